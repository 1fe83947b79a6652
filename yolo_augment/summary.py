"""What one pass did."""

import time
from dataclasses import dataclass, field

from yolo_augment.console import count
from yolo_augment.tasks import Outcome


@dataclass
class Summary:
    sources: int = 0
    copies: int = 0
    skipped: int = 0
    adopted: int = 0
    rejected: int = 0
    clipped: int = 0
    dropped: int = 0
    unfinished: int = 0
    started: float = field(default_factory=time.perf_counter)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    def add(self, outcome: Outcome) -> None:
        self.unfinished -= 1
        if not outcome.cause:
            self.sources += bool(outcome.written)
            self.skipped += not outcome.written
            self.copies += outcome.copies
            self.adopted += outcome.adopted
            self.clipped += outcome.clipped
            self.dropped += outcome.dropped

    def __str__(self) -> str:
        seconds = self.seconds
        parts = [count(self.sources, "source"), count(self.copies, "copy", "copies")]
        parts += [f"{self.skipped:,} skipped", f"{self.rejected:,} rejected"]
        parts += [f"{count(self.adopted, 'image')} adopted"] if self.adopted else []
        parts += [f"{self.unfinished:,} left for the next run"] if self.unfinished else []
        rate = (
            f" ({self.sources / seconds:,.1f} sources/s, {self.copies / seconds:,.0f} copies/s)" if self.sources else ""
        )
        return f"{', '.join(parts)}; boxes: {self.clipped:,} clipped, {self.dropped:,} dropped; {seconds:.1f} s{rate}"

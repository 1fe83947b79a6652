"""What one pass did."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from yolo_augment.job.balance import ClassCount
from yolo_augment.workers.meter import Meter
from yolo_augment.workers.task import Result


@dataclass
class Summary:
    sources: int = 0
    copies: int = 0
    skipped: int = 0
    adopted: int = 0
    rejected: int = 0
    clipped: int = 0
    dropped: int = 0
    masks: int = 0
    left_out: Counter[str] = field(default_factory=Counter)  # what the output's labels cannot hold
    unmatched_copies: int = 0  # adopted ones that got no mask
    unfinished: int = 0
    cancelled: bool = False
    seconds: float = 0.0
    stage_seconds: Mapping[str, float] = field(default_factory=dict)  # the main loop's
    devices: Sequence[Meter] = ()
    class_counts: list[ClassCount] = field(default_factory=list)  # with --balance

    def add(self, result: Result) -> None:
        self.unfinished -= 1
        if result.error:
            return
        if result.written:
            self.sources += 1
        else:
            self.skipped += 1
        self.copies += result.copies
        self.adopted += result.adopted
        self.clipped += result.clipped
        self.dropped += result.dropped
        self.masks += result.masks
        self.left_out.update(result.left_out)
        self.unmatched_copies += result.unmatched_copies

"""Measure what one worker does in one pass, and at what cost."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass

from yolo_augment.common.timing import CPU_TIME
from yolo_augment.workers.base import BatchResult, Fallbacks, Worker

WARM_UP_BATCHES = 2  # for each slot: these pay for building pipelines and growing memory pools


@dataclass
class Totals:
    batches: int = 0
    sources: int = 0
    copies: int = 0
    pixels: int = 0
    slot_seconds: float = 0.0
    cpu_seconds: float = 0.0

    def add(self, batch: BatchResult, seconds: float) -> None:
        self.batches += 1
        self.sources += len(batch.results)
        self.copies += sum(result.copies for result in batch.results if not result.error)
        self.pixels += sum(result.pixels for result in batch.results if not result.error)
        self.slot_seconds += seconds
        self.cpu_seconds += batch.seconds.get(CPU_TIME, 0)


class Meter:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.slots = worker.slots
        self.total = Totals()
        self.rendering = Totals()  # only the batches that made copies
        self.warm = Totals()  # only those of them after the warm-up
        self.stage_seconds: dict[str, float] = defaultdict(float)
        self.fallbacks = Fallbacks()  # what this worker did on the CPU because a device failed
        self.error = ""  # why it was dropped for failing
        self.too_slow = False

    def add(self, batch: BatchResult, seconds: float) -> None:
        self.total.add(batch, seconds)
        if any(result.pixels for result in batch.results):
            if self.rendering.batches >= WARM_UP_BATCHES * self.worker.slots:
                self.warm.add(batch, seconds)
            self.rendering.add(batch, seconds)
        for name, more in batch.seconds.items():
            if name != CPU_TIME:
                self.stage_seconds[name] += more
        self.fallbacks.add(batch.fallbacks)

    @property
    def is_warm(self) -> bool:
        return self.warm.batches >= self.worker.slots

    @property
    def is_dropped(self) -> bool:
        return bool(self.error) or self.too_slow

    @property
    def _best_evidence(self) -> Totals:
        return self.warm if self.is_warm else self.rendering

    @property
    def slot_rate(self) -> float:
        """Sources a second through one slot, or 0 while that is unknown."""
        totals = self._best_evidence
        return totals.sources / totals.slot_seconds if totals.slot_seconds else 0.0

    @property
    def cores_a_slot(self) -> float:
        """The cores that one busy slot keeps busy. Until it is warm, that is taken to be one."""
        return self.warm.cpu_seconds / self.warm.slot_seconds if self.is_warm else 1.0

    @property
    def pixels_a_core_second(self) -> float:
        """Copies for the cores used, weighted by their size. It is 0 while that is unknown."""
        totals = self._best_evidence
        return totals.pixels / totals.cpu_seconds if totals.cpu_seconds else 0.0


def merged_by_name(meters: Sequence[Meter]) -> list[Meter]:
    """Return one meter for all the cores of a node, whose workers have one name. Only totals are added up."""
    by_name: dict[str, Meter] = {}
    for meter in meters:
        first = by_name.setdefault(meter.worker.name, meter)
        if first is not meter:
            first.slots += meter.slots
            first.total = Totals(*map(sum, zip(astuple(first.total), astuple(meter.total))))
            first.fallbacks.add(meter.fallbacks)
            first.error = first.error and meter.error
            for name, seconds in meter.stage_seconds.items():
                first.stage_seconds[name] += seconds
    return list(by_name.values())

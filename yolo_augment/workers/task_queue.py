"""The one queue of a pass: which worker gets which tasks next, and when a device gets no more."""

import threading
from collections import Counter, deque
from collections.abc import Sequence

from yolo_augment.workers.base import BatchResult, Fallbacks, Role
from yolo_augment.workers.meter import Meter
from yolo_augment.workers.task import Task

FAILURES_IN_A_ROW = 3
END_OF_PASS_SECONDS = 8.0
LEAST_WAITING_A_SLOT = 256


class TaskQueue:
    """Each slot of each worker calls `take` and `finish` in turn from its own thread, until `take` returns nothing."""

    def __init__(self, meters: Sequence[Meter], has_cluster: bool = False) -> None:
        self._changed = threading.Condition()
        self._has_cluster = has_cluster  # so this machine's cores take only what comes back from there
        self._devices = [meter for meter in meters if meter.worker.role is Role.DEVICE]
        self._cpus = [meter for meter in meters if meter.worker.role is not Role.DEVICE]
        self._cores = sum(meter.worker.slots for meter in self._cpus)
        self._asked_for = [meter for meter in meters if meter.worker.role is not Role.STANDBY]
        self._shared: deque[Task] = deque()
        self._cpu_only: deque[Task] = deque()  # nothing to render, or a device failed on it
        self._returned: set[str] = set()
        self._unfinished = 0
        self._busy_cores = 0
        self._remote_slots = 0
        self._open_slots = {meter: meter.worker.slots for meter in meters}
        self._failures: Counter[Meter] = Counter()
        self._is_complete = self._closed = False
        # Every worker gets a batch, however late it starts. The CPU goes first, as it needs no warm-up.
        self._unserved = [meter for meter in self._cpus + self._devices if meter in self._asked_for]
        self._reserved: dict[Meter, Task] = {}

    def add(self, tasks: Sequence[Task]) -> None:
        with self._changed:
            for task in tasks:
                (self._shared if task.copies or self._has_cluster else self._cpu_only).append(task)
            self._unfinished += len(tasks)
            while self._unserved and self._shared:
                self._reserved[self._unserved.pop(0)] = self._shared.popleft()
            self._changed.notify_all()

    def complete(self) -> None:
        """Say that no more tasks will be added."""
        with self._changed:
            self._is_complete = True
            self._changed.notify_all()

    @property
    def wants_more(self) -> bool:
        """Whether so few tasks are waiting that the batches would shrink."""
        enough = LEAST_WAITING_A_SLOT * (self._cores + self._remote_slots)
        return not (self._is_complete or self._closed) and len(self._shared) + len(self._cpu_only) < enough

    @property
    def waiting(self) -> int:
        """The tasks that any worker may take."""
        return 0 if self._closed else len(self._shared)

    @property
    def has_work_left(self) -> bool:
        return not self._closed and (self._unfinished > 0 or not self._is_complete)

    def join(self, meter: Meter) -> None:
        """Let a remote worker take part from now on."""
        with self._changed:
            self._open_slots[meter] = meter.worker.slots
            self._remote_slots += meter.worker.slots

    def take(self, meter: Meter) -> list[Task]:
        """Return the next batch for one slot, or nothing when that slot has no more to do in this pass."""
        with self._changed:
            if meter.worker.role is Role.REMOTE:
                batch = self._take_for_remote(meter)
            else:
                batch = self._take_for_device(meter) if meter in self._devices else self._take_for_cpu(meter)
            if not batch:
                self._open_slots[meter] -= 1
                self._changed.notify_all()
            return batch

    def finish(self, meter: Meter, tasks: list[Task], batch: BatchResult, seconds: float, lost: bool) -> bool:
        """Take note of a batch's end. `lost` says that its device can do no more. Returns whether this drops it."""
        with self._changed:
            was_dropped = bool(meter.error)
            self._unfinished -= len(batch.results)
            if meter.worker.role in (Role.DEVICE, Role.REMOTE):
                meter.add(batch, seconds)
                self._return_unfinished(tasks, batch)
                self._judge(meter, batch, lost)
            else:
                self._busy_cores -= 1
                batch.fallbacks = self._fallbacks(meter, batch)
                meter.add(batch, seconds)
            self._changed.notify_all()
            return bool(meter.error) and not was_dropped

    def close(self) -> None:
        """Hand out nothing more."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    # ---- Handing out ----

    def _take_for_remote(self, meter: Meter) -> list[Task]:
        """There can be thousands of these, so no step here goes through them all."""
        while self.has_work_left and not meter.is_dropped:
            if self._shared:
                return _pop(self._shared, max(1, len(self._shared) // (2 * self._remote_slots)), meter)
            if self._is_complete:
                break
            self._changed.wait()
        self._remote_slots -= 1
        return []

    def _take_for_device(self, meter: Meter) -> list[Task]:
        while not (self._shared or meter in self._reserved or self._is_complete or self._closed):
            self._changed.wait()
        if self._closed or meter.is_dropped:
            return []
        if meter in self._reserved:
            return [self._reserved.pop(meter)]
        # Batches start small and double, so a device shows its speed before it is trusted with much.
        most = min(self._fair_share(meter), max(1, meter.total.sources))
        if most == 0 and (self._would_finish_first(meter) or not self._is_complete):
            most = 1
        return _pop(self._shared, most, meter)

    def _take_for_cpu(self, meter: Meter) -> list[Task]:
        while self.has_work_left:
            if self._busy_cores < self._cores_left_to_cpu() and (batch := self._next_for_cpu(meter)):
                self._busy_cores += 1
                return batch
            if not self._changed.wait(self._patience(meter)) and self._only_devices_are_left(meter):
                for device in self._devices:
                    if self._open_slots[device]:
                        device.worker.interrupt("it held up the end of the pass")
        return []

    def _patience(self, meter: Meter) -> float:
        """How long idle cores wait for a device's next result: never less than a source would take them."""
        return max(END_OF_PASS_SECONDS, 1 / meter.slot_rate if meter.slot_rate else 0)

    def _only_devices_are_left(self, meter: Meter) -> bool:
        is_idle = not (self._busy_cores or self._shared or self._cpu_only)
        return meter.worker.role is Role.CPU and self._is_complete and is_idle

    def _next_for_cpu(self, meter: Meter) -> list[Task]:
        if meter in self._reserved:
            return [self._reserved.pop(meter)]
        if self._cpu_only:
            return _pop(self._cpu_only, max(1, len(self._cpu_only) // (2 * self._cores)), meter)
        has_others = self._has_cluster or any(self._open_slots[device] for device in self._devices)
        if meter.worker.role is Role.CPU or not has_others:
            return _pop(self._shared, max(1, self._fair_share(meter)), meter)
        return []

    def _cores_left_to_cpu(self) -> int:
        used = sum(self._open_slots[device] * device.cores_a_slot for device in self._devices)
        return max(1, self._cores - round(used))

    def _fair_share(self, meter: Meter) -> int:
        """The sources that one slot gets through in half the time that the queue has left. So all end together."""
        drawing = {other: self._open_slots[other] for other in (*self._asked_for, meter)}
        if not meter.slot_rate:
            return max(1, len(self._shared) // (2 * sum(drawing.values())))
        total_rate = sum(other.slot_rate * slots for other, slots in drawing.items())
        return int(meter.slot_rate * len(self._shared) / total_rate / 2)

    def _would_finish_first(self, meter: Meter) -> bool:
        """Whether no other worker gets through one source sooner. Some worker must take the last ones."""
        others = [other for other in self._asked_for if other is not meter and self._open_slots[other]]
        return all(other.slot_rate <= meter.slot_rate for other in others)

    # ---- Taking back ----

    def _return_unfinished(self, tasks: list[Task], batch: BatchResult) -> None:
        finished = {result.name for result in batch.results}
        for task in tasks:
            if task.source.name not in finished:
                self._cpu_only.append(task)
                self._returned.add(task.source.name)

    def _judge(self, meter: Meter, batch: BatchResult, lost: bool) -> None:
        self._failures[meter] = self._failures[meter] + 1 if batch.device_error else 0
        if lost or self._failures[meter] >= FAILURES_IN_A_ROW:
            meter.error = meter.error or batch.device_error
        cpu_yields = [cpu.pixels_a_core_second for cpu in self._cpus if cpu.worker.role is Role.CPU]
        if meter.is_warm and meter.pixels_a_core_second < max(cpu_yields, default=0):
            meter.too_slow = True

    def _fallbacks(self, meter: Meter, batch: BatchResult) -> Fallbacks:
        fallbacks = Fallbacks()
        for result in batch.results:
            meant_for_device = meter.worker.role is Role.STANDBY or result.name in self._returned
            if meant_for_device and result.copies and not result.error:
                fallbacks.add(Fallbacks(decoded=1, rendered=result.copies, encoded=result.copies))
        return fallbacks


def _pop(tasks: deque[Task], most: int, meter: Meter) -> list[Task]:
    batch: list[Task] = []
    size = 0
    while tasks and len(batch) < min(most, meter.worker.batch_sources) and size < meter.worker.batch_bytes:
        batch.append(tasks.popleft())
        size += batch[-1].source.size
    return batch

"""What the dispatcher needs from a worker."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from yolo_augment.workers.task import Context, Result, Task


class Role(enum.Enum):
    CPU = enum.auto()  # takes any task, and is never dropped
    STANDBY = enum.auto()  # CPU cores that were not asked for: they take only what no device does
    DEVICE = enum.auto()  # a GPU, or DALI's CPU back end: dropped when it fails or does not pay for its cores
    REMOTE = enum.auto()  # a core or a card of a cluster: joins when it is ready, and is dropped when it fails


@dataclass
class Fallbacks:
    """Images that the CPU handled because a device failed on them."""

    decoded: int = 0
    rendered: int = 0
    encoded: int = 0

    def add(self, other: "Fallbacks") -> None:
        self.decoded += other.decoded
        self.rendered += other.rendered
        self.encoded += other.encoded


@dataclass
class BatchResult:
    """A task that has no result here goes back to the queue for the CPU, unless the run was cancelled."""

    results: list[Result] = field(default_factory=list)
    device_error: str = ""  # why some tasks have no result
    seconds: Mapping[str, float] = field(default_factory=dict)  # each stage, and timing.CPU_TIME
    fallbacks: Fallbacks = field(default_factory=Fallbacks)
    process_died: bool = False  # so temporary files may be left behind


class Worker(Protocol):
    name: str
    role: Role
    slots: int  # batches that it takes at a time
    batch_sources: int  # the largest batch that suits it, in sources
    batch_bytes: int  # and in bytes of source files
    stage_threads: Mapping[str, int]  # for --profile: the stages that do not have one thread for each slot

    def run(self, tasks: list[Task], context: Context) -> BatchResult:
        """Do one batch; called from one thread for each slot. A device that can do no more raises DeviceError."""
        ...

    def interrupt(self, why: str) -> None:
        """Make a device's running batches raise DeviceError at once."""

    def end_pass(self, failed: bool) -> None:
        """Give back what is not needed between passes. One that failed starts afresh in the next."""

    def close(self) -> None: ...


class Cluster(Protocol):
    """Other machines, whose workers come and go during a pass."""

    def new_workers(self, tasks: Sequence[Task], waiting: int, context: Context) -> list[Worker]:
        """Return those that have become ready for work like this. It is called often while some tasks are waiting."""
        ...

    def end_pass(self) -> None:
        """Give all cores and cards back."""

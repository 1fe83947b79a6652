"""The driver's side of one actor: a worker on the queue, which gives up on the actor when it dies or falls silent."""

import contextlib
import os
from collections.abc import Mapping
from concurrent.futures import Future, wait
from typing import Any

import ray

from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.errors import CannotRun, DeviceError, describe
from yolo_augment.output import leases, writer
from yolo_augment.workers.base import BatchResult, Role
from yolo_augment.workers.task import Context, Task

SILENCE_SECONDS = 60.0  # with no file written
CANCEL_SECONDS = 5.0
_TICK_SECONDS = 0.5
_TICKS_BETWEEN_LOOKS = 10


class RayWorker:
    role = Role.REMOTE
    batch_sources = 32

    def __init__(self, name: str, actor: Any, slots: int, lease: str, cancel: CancelToken) -> None:
        self.name, self.slots = name, slots
        self.batch_bytes = 8_000_000 * slots  # enough that the round trip does not count
        self.stage_threads: Mapping[str, int] = {}
        self.error = ""  # why it was given up
        self.is_lost = False  # its process, that is, so a new one may do better
        self._actor, self._lease, self._cancel = actor, lease, cancel

    def run(self, tasks: list[Task], context: Context) -> BatchResult:
        """The actor has had the context since its start."""
        reply = self._actor.run.remote(tasks).future()
        try:
            batch: BatchResult | None = reply.result() if self._await(reply, tasks) else None
        except ray.exceptions.RayTaskError as error:
            is_worded = isinstance(error.cause, CannotRun | DeviceError)
            why = str(error.cause) if is_worded else describe(error.cause)
            self.interrupt(why.replace(self._lease, tasks[0].paths.output))
            batch = None
        except ray.exceptions.RayError:
            batch = None
        if batch is None:
            self._lose("a worker there died, or the node did")
            raise DeviceError(self.error)
        return batch

    def interrupt(self, why: str) -> None:
        """The lease must be gone before the tasks go to another worker, or both could write the same file."""
        self.error = self.error or why
        with contextlib.suppress(FileNotFoundError):  # another slot was first
            leases.revoke(self._lease)

    def end_pass(self, failed: bool) -> None:
        pass

    def close(self) -> None:
        pass

    def _lose(self, why: str) -> None:
        self.is_lost = self.is_lost or not self.error
        self.interrupt(why)

    def _await(self, reply: Future[Any], tasks: list[Task]) -> bool:
        """Ticks are counted, not the clock, so that a suspended run does not wake up to a silence."""
        ticks = last_write = logged = 0
        while not (self._cancel.cancelled or self.error):
            if wait([reply], _TICK_SECONDS).done:
                return True
            ticks += 1
            if ticks % _TICKS_BETWEEN_LOOKS == 0 and (now := _bytes_logged(tasks)) != logged:
                last_write, logged = ticks, now
            if (ticks - last_write) * _TICK_SECONDS > SILENCE_SECONDS:
                ray.kill(self._actor, no_restart=False)
                self._lose(f"a worker there wrote nothing for {SILENCE_SECONDS:.0f} s")
        if self.error:
            return False
        self._actor.cancel.remote()
        if not wait([reply], CANCEL_SECONDS).done:
            self.interrupt("it did not stop when asked")
        return not self.error


def _bytes_logged(tasks: list[Task]) -> int:
    """Each file is logged as it is written, so this shows work where a reply would only show life."""
    total = 0
    for task in tasks:
        with contextlib.suppress(OSError):
            total += os.path.getsize(writer.log_path(task.paths.output, task.source.name))
    return total

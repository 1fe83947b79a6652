"""The CPU worker: a process for each core, each of which does all the work of its batch with OpenCV."""

import contextlib
from collections.abc import Callable, Mapping

from yolo_augment.common.cancel import CancelToken
from yolo_augment.render.opencv import OpenCvRenderer, decoded
from yolo_augment.workers.base import BatchResult, Role
from yolo_augment.workers.execute import execute, write_in_turn
from yolo_augment.workers.pool import ProcessPool
from yolo_augment.workers.prepare import prepare
from yolo_augment.workers.processes import ProcessDied
from yolo_augment.workers.task import Context, Task, task_failure

BatchFunction = Callable[[CancelToken, list[Task], Context], BatchResult]


def augment_batch(cancel: CancelToken, tasks: list[Task], context: Context) -> BatchResult:
    groups = prepare(tasks, context, decoded, cancel)
    return execute(groups, OpenCvRenderer(context.jpeg_quality), write_in_turn, cancel)


class CpuWorker:
    name = "cpu"
    batch_sources = 32
    batch_bytes = 2_000_000

    def __init__(self, pool: ProcessPool, run_batch: BatchFunction = augment_batch) -> None:
        self.role = Role.CPU
        self.slots = pool.size
        self.stage_threads: Mapping[str, int] = {}
        self._pool, self._run_batch = pool, run_batch

    def run(self, tasks: list[Task], context: Context) -> BatchResult:
        with contextlib.suppress(ProcessDied):
            return self._call(tasks, context)
        # Each source gets a try of its own, so that only one that loses its process again fails.
        batch = BatchResult(process_died=True)
        for task in tasks:
            try:
                batch.results += self._call([task], context).results
            except ProcessDied as error:
                batch.results.append(task_failure(task, error))
        return batch

    def _call(self, tasks: list[Task], context: Context) -> BatchResult:
        reply = self._pool.call(self._run_batch, tasks, context)
        batch: BatchResult = reply.value
        batch.seconds = reply.seconds
        return batch

    def interrupt(self, why: str) -> None:
        pass

    def end_pass(self, failed: bool) -> None:
        pass

    def close(self) -> None:
        pass

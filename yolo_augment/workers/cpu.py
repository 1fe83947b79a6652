"""The CPU worker: a process for each core, each of which does all the work of its batch with OpenCV."""

import functools
import os
import queue
from collections.abc import Callable, Mapping

from yolo_augment.common.cancel import CancelToken
from yolo_augment.images.decode import SourceImage
from yolo_augment.render.opencv import OpenCvRenderer
from yolo_augment.workers.base import BatchResult, Role
from yolo_augment.workers.execute import execute, write_in_turn
from yolo_augment.workers.prepare import prepare
from yolo_augment.workers.processes import ProcessDied, WorkerProcess
from yolo_augment.workers.task import Context, Result, Task

BatchFunction = Callable[[CancelToken, list[Task], Context], BatchResult]


def augment_batch(cancel: CancelToken, tasks: list[Task], context: Context) -> BatchResult:
    groups = prepare(tasks, context, SourceImage.decoded, cancel)
    return execute(groups, OpenCvRenderer(context.jpeg_quality), write_in_turn, cancel)


def without_cuda(cancel: CancelToken) -> CancelToken:
    """Set up a process that needs no card. Labels move on DALI's CPU back end, which would open one if it could."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    return cancel


class CpuWorker:
    """Create it before any thread is started and before CUDA is touched: it forks."""

    name = "cpu"
    batch_sources = 32
    batch_bytes = 2_000_000

    def __init__(self, cores: int, cancel: CancelToken, run_batch: BatchFunction = augment_batch) -> None:
        self.role = Role.CPU
        self.slots = cores
        self.stage_threads: Mapping[str, int] = {}
        self._run_batch = run_batch
        self._setup = functools.partial(without_cuda, cancel)
        self._idle: queue.LifoQueue[WorkerProcess] = queue.LifoQueue()
        for _ in range(cores):
            self._idle.put(WorkerProcess(self._setup, fork=True))

    def run(self, tasks: list[Task], context: Context) -> BatchResult:
        try:
            return self._call(tasks, context)
        except ProcessDied:
            pass
        # Each source gets a try of its own, so that only one that kills a process again fails.
        batch = BatchResult(process_died=True)
        for task in tasks:
            try:
                batch.results += self._call([task], context).results
            except ProcessDied as error:
                batch.results.append(Result(task.source.name, f"{task.source.image}: {error}"))
        return batch

    def _call(self, tasks: list[Task], context: Context) -> BatchResult:
        process = self._idle.get()
        try:
            if not process.alive:
                dead, process = process, WorkerProcess(self._setup, fork=False)
                dead.close()
            reply = process.call(self._run_batch, tasks, context)
        finally:
            self._idle.put(process)
        batch: BatchResult = reply.value
        batch.seconds = reply.seconds
        return batch

    def interrupt(self, why: str) -> None:
        pass

    def end_pass(self, failed: bool) -> None:
        pass

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()

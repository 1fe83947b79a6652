"""A process for each core. They render for the CPU worker, and do the main loop's heavier chores between batches."""

import functools
import itertools
import os
import queue
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from yolo_augment.common.cancel import CancelToken
from yolo_augment.workers.processes import ProcessDied, Reply, WorkerProcess

MOST_ITEMS_A_CALL = 32


def without_cuda(cancel: CancelToken) -> CancelToken:
    """Set up a process that needs no card. Labels move on DALI's CPU back end, which would open one if it could."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    return cancel


class ProcessPool:
    """Create it before any thread is started and before CUDA is touched: it forks. A process that dies is replaced."""

    def __init__(self, size: int, cancel: CancelToken) -> None:
        self.size = size
        self._setup = functools.partial(without_cuda, cancel)
        self._idle: queue.LifoQueue[WorkerProcess] = queue.LifoQueue()
        for _ in range(size):
            self._idle.put(WorkerProcess(self._setup, fork=True))

    def call(self, function: Callable[..., Any], *args: Any) -> Reply:
        """Run `function(cancel, *args)` in the next idle process. Raises what it raises, or ProcessDied."""
        process = self._idle.get()
        try:
            if not process.alive:
                dead, process = process, WorkerProcess(self._setup, fork=False)
                dead.close()
            return process.call(function, *args)
        finally:
            self._idle.put(process)

    def map[Item, Value](self, function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value | Exception]:
        """Return the function's value for each item, or the exception that it raised."""

        def map_chunk(chunk: Sequence[Item], is_retry: bool = False) -> list[Value | Exception]:
            try:
                return list(self.call(_apply_to_each, function, chunk).value)
            except ProcessDied as error:
                return [error] if is_retry else [map_chunk([item], is_retry=True)[0] for item in chunk]

        size = max(1, min(MOST_ITEMS_A_CALL, len(items) // (4 * self.size)))
        values: list[Value | Exception] = []
        with ThreadPoolExecutor(self.size) as threads:
            for chunk_values in threads.map(map_chunk, itertools.batched(items, size)):
                values += chunk_values
        return values

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()


def _apply_to_each(cancel: CancelToken, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    values = []
    for item in items:
        cancel.check()
        try:
            values.append(function(item))
        except Exception as error:
            values.append(error)
    return values

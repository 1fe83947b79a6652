"""Run one pass's tasks on any mix of workers, and bring the results back to the main loop."""

import contextlib
import logging
import queue
import threading
import time
from collections.abc import Generator, Iterator, Sequence

from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.errors import DeviceError
from yolo_augment.workers.base import BatchResult, Cluster, Role, Worker
from yolo_augment.workers.meter import Meter, merged_by_name
from yolo_augment.workers.pool import ProcessPool
from yolo_augment.workers.task import Context, Result, Task
from yolo_augment.workers.task_queue import TaskQueue

log = logging.getLogger(__name__)
TICK_SECONDS = 0.1  # the longest that the main loop waits for results before it looks for new tasks and workers


class Dispatcher:
    """At least one of the workers must be CPU cores."""

    def __init__(
        self, workers: Sequence[Worker], pool: ProcessPool, cancel: CancelToken, cluster: Cluster | None = None
    ) -> None:
        self.workers, self.pool, self.cluster = workers, pool, cluster
        self.sitting_out: list[Worker] = []  # of the next call to `run`, as they have just failed
        self.meters: list[Meter] = []  # of the last call to `run`
        self.process_died = False  # likewise
        self._cancel = cancel

    def run(self, steps: Iterator[list[Task]], context: Context) -> Generator[list[Result], None, None]:
        """Yield results as they arrive. An error that stops the run is raised after the last result.

        Further steps are asked for as the queue runs low, on the caller's thread.
        """
        meters = [Meter(worker) for worker in self.workers if worker not in self.sitting_out]
        self.sitting_out = []
        task_queue = TaskQueue(meters, has_cluster=self.cluster is not None)
        slots = _Slots(task_queue, context, self._cancel)
        latest: list[Task] = []
        try:
            for meter in meters:
                slots.open(meter)
            while slots.are_open:
                with slots.stopping_on_error():
                    if self._cancel.cancelled:
                        task_queue.close()
                    latest = _top_up(task_queue, steps) or latest
                    if self.cluster and (waiting := task_queue.waiting):
                        for meter in map(Meter, self.cluster.new_workers(latest, waiting, context)):
                            meters.append(meter)
                            task_queue.join(meter)
                            slots.open(meter)
                if results := slots.arrivals():
                    yield results
        finally:
            slots.close()
            self.meters, self.process_died = merged_by_name(meters), slots.process_died
            for meter in meters:
                meter.worker.end_pass(failed=bool(meter.error))
            if self.cluster:
                self.cluster.end_pass()
        if slots.error:
            raise slots.error

    def close(self) -> None:
        for worker in self.workers:
            worker.close()


def _top_up(task_queue: TaskQueue, steps: Iterator[list[Task]]) -> list[Task]:
    """Return the last tasks that were added."""
    added: list[Task] = []
    while task_queue.wants_more:
        if (tasks := next(steps, None)) is None:
            task_queue.complete()
        else:
            task_queue.add(tasks)
            added = tasks or added
    return added


class _Slots:
    """A thread for each slot of each worker."""

    def __init__(self, task_queue: TaskQueue, context: Context, cancel: CancelToken) -> None:
        self._queue, self._context, self._cancel = task_queue, context, cancel
        self._arrivals: queue.SimpleQueue[list[Result] | None] = queue.SimpleQueue()  # None: a slot has ended
        self._threads: list[threading.Thread] = []
        self._ended = 0
        self._warnings: set[str] = set()  # all the workers of a lost node fail alike
        self.error: BaseException | None = None
        self.process_died = False

    @property
    def are_open(self) -> bool:
        return self._ended < len(self._threads)

    def open(self, meter: Meter) -> None:
        for _ in range(meter.worker.slots):
            thread = threading.Thread(target=self._run_slot, args=[meter], daemon=True)
            thread.start()
            self._threads.append(thread)

    def arrivals(self) -> list[Result]:
        """Return all that has arrived at once, so that a busy journal writes fewer and larger transactions."""
        arrived = []
        with contextlib.suppress(queue.Empty):
            arrived.append(self._arrivals.get(timeout=TICK_SECONDS))
            arrived += [self._arrivals.get_nowait() for _ in range(self._arrivals.qsize())]
        self._ended += arrived.count(None)
        return [result for results in arrived for result in results or ()]

    @contextlib.contextmanager
    def stopping_on_error(self) -> Iterator[None]:
        """Running batches still end, and their results still arrive."""
        try:
            yield
        except BaseException as error:
            self.error = self.error or error
            self._queue.close()

    def close(self) -> None:
        self._queue.close()
        for thread in self._threads:
            thread.join()

    def _run_slot(self, meter: Meter) -> None:
        with self.stopping_on_error():
            while batch := self._queue.take(meter):
                self._arrivals.put(self._run_batch(meter, batch))
        self._arrivals.put(None)

    def _run_batch(self, meter: Meter, tasks: list[Task]) -> list[Result]:
        start, lost = time.perf_counter(), False
        try:
            batch = meter.worker.run(tasks, self._context)
        except DeviceError as error:
            batch, lost = BatchResult(device_error=str(error), process_died=True), True
        if batch.process_died:
            self.process_died = True
        if self._cancel.cancelled:
            self._queue.close()
        if self._queue.finish(meter, tasks, batch, time.perf_counter() - start, lost):
            warning = f"{meter.worker.name} is dropped for the rest of this pass: {meter.error}"
            if meter.worker.role is Role.REMOTE:
                meter.worker.interrupt(meter.error)
                warning = f"This machine takes over a batch from {meter.worker.name}: {meter.error}"
            if warning not in self._warnings:
                self._warnings.add(warning)
                log.warning("%s", warning)
        return batch.results

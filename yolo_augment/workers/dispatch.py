"""Run one pass's tasks on any mix of workers, and bring the results back to the main loop."""

import logging
import queue
import threading
import time
from collections.abc import Generator, Sequence

from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.errors import DeviceError
from yolo_augment.workers.base import BatchResult, Worker
from yolo_augment.workers.meter import Meter
from yolo_augment.workers.pool import ProcessPool
from yolo_augment.workers.task import Context, Result, Task
from yolo_augment.workers.task_queue import TaskQueue

log = logging.getLogger(__name__)


class Dispatcher:
    """Gives each slot of each worker a thread. At least one of the workers must be CPU cores."""

    def __init__(self, workers: Sequence[Worker], pool: ProcessPool, cancel: CancelToken) -> None:
        self.workers, self.pool = workers, pool
        self.sitting_out: list[Worker] = []  # of the next call to `run`, as they have just failed
        self.meters: list[Meter] = []  # of the last call to `run`
        self.process_died = False  # likewise
        self._cancel = cancel

    def run(self, tasks: Sequence[Task], context: Context) -> Generator[list[Result], None, None]:
        """Yield results as they arrive. An error that stops the run is raised after the last result."""
        workers = [worker for worker in self.workers if worker not in self.sitting_out]
        self.sitting_out, self.process_died = [], False
        self.meters = [Meter(worker) for worker in workers]
        task_queue = TaskQueue(tasks, self.meters)
        arrivals: queue.SimpleQueue[list[Result] | None] = queue.SimpleQueue()  # None: a slot has ended
        errors: list[BaseException] = []

        def run_slot(meter: Meter) -> None:
            try:
                while batch := task_queue.take(meter):
                    arrivals.put(self._run_batch(meter, batch, context, task_queue))
            except BaseException as error:
                errors.append(error)
                task_queue.close()
            finally:
                arrivals.put(None)

        slots = [meter for meter in self.meters for _ in range(meter.worker.slots)]
        threads = [threading.Thread(target=run_slot, args=[meter], daemon=True) for meter in slots]
        for thread in threads:
            thread.start()
        try:
            yield from _gather(arrivals, len(threads))
        finally:
            task_queue.close()
            for thread in threads:
                thread.join()
            for meter in self.meters:
                meter.worker.end_pass(failed=bool(meter.error))
        if errors:
            raise errors[0]

    def _run_batch(self, meter: Meter, tasks: list[Task], context: Context, task_queue: TaskQueue) -> list[Result]:
        start, lost = time.perf_counter(), False
        try:
            batch = meter.worker.run(tasks, context)
        except DeviceError as error:
            batch, lost = BatchResult(device_error=str(error), process_died=True), True
        if batch.process_died:
            self.process_died = True
        if self._cancel.cancelled:
            task_queue.close()
        if task_queue.finish(meter, tasks, batch, time.perf_counter() - start, lost):
            log.warning("%s is dropped for the rest of this pass: %s", meter.worker.name, meter.error)
        return batch.results

    def close(self) -> None:
        for worker in self.workers:
            worker.close()
        self.pool.close()


def _gather(arrivals: "queue.SimpleQueue[list[Result] | None]", slots: int) -> Generator[list[Result], None, None]:
    """Yield all that has arrived at once, so that a busy journal writes fewer and larger transactions."""
    results: list[Result] = []
    while slots:
        arrival = arrivals.get()
        if arrival is None:
            slots -= 1
        else:
            results += arrival
        if results and (arrivals.empty() or not slots):
            yield results
            results = []

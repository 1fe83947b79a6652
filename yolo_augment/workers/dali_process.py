"""What runs inside the process that drives one card, and inside its readers.

Readers do all that needs no graph, which keeps that work off this process's GIL. They write nothing, so killing this
process stops every write that the card was making.
"""

import functools
import gc
import queue
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from yolo_augment.common import timing
from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.errors import DeviceError
from yolo_augment.render.base import Rendered
from yolo_augment.render.dali import cuda
from yolo_augment.render.dali.encode import TensorPixels
from yolo_augment.render.dali.feed import for_dali
from yolo_augment.render.dali.pipeline import DaliOptions
from yolo_augment.render.dali.renderer import DaliRenderer
from yolo_augment.render.dali.selfcheck import Verdict, check_device
from yolo_augment.workers.base import BatchResult
from yolo_augment.workers.execute import execute
from yolo_augment.workers.pool import without_cuda
from yolo_augment.workers.prepare import PreparedGroup, prepare
from yolo_augment.workers.processes import WorkerProcess
from yolo_augment.workers.task import Context, Task

HANDOVER_BYTES = 200e6  # a reader stops once it holds this much


class Writers(Protocol):
    """augment.WriterPool."""

    def write_all(self, write: Callable[[Rendered], None], copies: Sequence[Rendered]) -> None: ...


@dataclass(frozen=True)
class DaliSetup:
    options: DaliOptions
    writer_pool: Callable[[int], Writers]
    writers: int
    slots: int
    needs_nv_encoder: bool  # or the CPU may stand in for one that fails its self-check


class DaliProcess:
    def __init__(self, setup: DaliSetup, cancel: CancelToken, progress: Any) -> None:
        self._setup, self._cancel = setup, cancel
        self._progress = progress  # shared with the parent, which kills this process if the number stops changing
        self._readers: queue.LifoQueue[WorkerProcess] = queue.LifoQueue()
        for _ in range(setup.slots):
            self._readers.put(WorkerProcess(functools.partial(without_cuda, cancel), fork=True))
        if setup.options.device_id is None:
            without_cuda(cancel)
        self._writers = setup.writer_pool(setup.writers)
        sys.setswitchinterval(0.0005)  # each file takes the GIL several times, and must not wait 5 ms for it

    def start(self) -> Verdict:
        """Check the device and create the renderer. Raises DeviceError if the device cannot be used."""
        options = self._setup.options
        on_gpu = options.device_id is not None
        if on_gpu:
            cuda.load_libraries()
        self._verdict = check_device(options) if on_gpu or options.nv_encoder else Verdict()
        if self._verdict.encoder_error and self._setup.needs_nv_encoder:
            raise DeviceError(f"ENCODER is 'gpu', but nvImageCodec failed: {self._verdict.encoder_error}")
        self._renderer = DaliRenderer(replace(options, nv_encoder=False) if self._verdict.encoder_error else options)
        self._renderer.release()  # what the self-check took
        return self._verdict

    def run(self, tasks: list[Task], context: Context) -> BatchResult:
        encoded_on_cpu: Counter[str] = Counter()

        def write_all(write: Callable[[Rendered], None], copies: Sequence[Rendered]) -> None:
            self._writers.write_all(write, copies)
            self._progress.value += 1
            encoded_on_cpu.update(copy.name for copy in copies if isinstance(copy.pixels, TensorPixels))

        batch = execute(self._read(tasks, context), self._renderer, write_all, self._cancel)
        # The CPU gets a try at whatever failed for a reason outside its files.
        for result in batch.results:
            if result.retry and result.written:  # it had been prepared, so the fault arose here
                batch.device_error = batch.device_error or result.error
        batch.results = [result for result in batch.results if not result.retry]
        if self._setup.options.nv_encoder:
            batch.fallbacks.encoded = sum(encoded_on_cpu[result.name] for result in batch.results)
        if self._verdict.decodes_on_cpu:
            batch.fallbacks.decoded = len([result for result in batch.results if result.copies])
        return batch

    def release(self) -> None:
        self._renderer.release()
        gc.collect()  # a traced graph is full of cycles, and the collector seldom runs here

    def _read(self, tasks: list[Task], context: Context) -> Iterator[PreparedGroup]:
        while tasks:
            reader = self._readers.get()
            try:
                reply = reader.call(read_for_dali, tasks, context)
            finally:
                self._readers.put(reader)
            timing.add(reply.seconds)
            self._progress.value += 1
            group: PreparedGroup = reply.value
            names = {prepared.task.source.name for prepared in group.prepared_tasks} | {
                result.name for result in group.failures
            }
            tasks = [task for task in tasks if task.source.name not in names]
            yield group


def read_for_dali(cancel: CancelToken, tasks: list[Task], context: Context) -> PreparedGroup:
    """In a reader: prepare as many of the tasks as can be handed over at once."""
    handover, held = PreparedGroup([], []), 0
    for prepared_tasks, failures in prepare(tasks, context, for_dali, cancel):
        handover.prepared_tasks.extend(prepared_tasks)
        handover.failures.extend(failures)
        held += sum(prepared.memory for prepared in prepared_tasks)
        if held > HANDOVER_BYTES:
            break
    return handover

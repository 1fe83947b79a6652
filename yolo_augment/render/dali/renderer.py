"""The DALI renderer: run batches through a few pipelines, within a memory budget.

While one pipeline renders, another's copies are encoded. A batch keeps its pipeline until its pixels have left the
card, so the number of pipelines bounds the memory in use.
"""

import contextlib
import itertools
import queue
import threading
from collections.abc import Generator, Iterator, Sequence

from yolo_augment.common.errors import DeviceError
from yolo_augment.render.base import Pixels, Rendered, RenderRequest
from yolo_augment.render.dali import cuda, memory
from yolo_augment.render.dali.encode import EncodedPixels, TensorPixels
from yolo_augment.render.dali.pipeline import DaliOptions, Pipeline, describe_error
from yolo_augment.render.dali.selfcheck import check_extras

CPU_BACK_END_BYTES = 300e6  # for each pipeline: it is so slow that larger batches would hold up a stop
OUT_OF_MEMORY = ("out of memory", "can't allocate", "bad_alloc", "memoryallocation")


class DaliRenderer:
    """Several threads may render at once. Any failure of the device is raised as DeviceError."""

    def __init__(self, options: DaliOptions) -> None:
        self._options = options
        self._card = None if options.device_id is None else cuda.Card(options.device_id)
        self._pipelines = [Pipeline(options) for _ in range(options.pipelines)]
        self._idle: queue.LifoQueue[Pipeline] = queue.LifoQueue()
        for pipeline in self._pipelines:
            self._idle.put(pipeline)
        self._lock = threading.Lock()
        self._budget: float | None = None  # for each pipeline; measured when a pass first needs it
        self._nvjpeg = options.nv_encoder and self._card is not None

    def render(self, requests: Sequence[RenderRequest]) -> Generator[list[Rendered], None, None]:
        try:
            yield from self._render(requests)
        except Exception as error:  # after a sticky CUDA error, even giving memory back fails
            raise DeviceError(describe_error(error)) from None

    def release(self) -> None:
        """Drop the pipelines and give the memory back, as training may share the card. Nothing may be rendering."""
        self._budget = None
        for pipeline in self._pipelines:
            pipeline.release()
        if self._card:
            self._card.release_memory()

    def _render(self, requests: Sequence[RenderRequest]) -> Iterator[list[Rendered]]:
        check_extras(self._options, requests)
        batches = self._into_batches(requests)
        while batches:
            batch = batches.pop(0)
            with self._idle_pipeline() as pipeline:
                try:
                    copies = self._run(pipeline, batch)
                except Exception as error:
                    self._halve_budget_or_raise(batch, error)
                    batches = self._into_batches([*batch, *itertools.chain(*batches)])
                    continue
                if any(isinstance(copy.pixels, TensorPixels) for copy in copies):
                    yield copies
                    copies.clear()
            if copies:  # all encoded, so the pipeline is free while they are written
                yield copies

    def _run(self, pipeline: Pipeline, batch: list[RenderRequest]) -> list[Rendered]:
        if self._nvjpeg:
            pipeline.limit_encoder(memory.encoder_bytes(batch))
        tensors = pipeline.render(batch)
        jpegs = pipeline.encode(tensors) if self._options.nv_encoder else [None] * len(tensors)
        keys = [(request.name, number) for request in batch for number in request.plans]
        copies = []
        for (name, number), tensor, jpeg in zip(keys, tensors, jpegs):
            pixels: Pixels = (
                EncodedPixels(jpeg) if jpeg else TensorPixels(tensor, self._card, self._options.jpeg_quality)
            )
            copies.append(Rendered(name, number, pixels))
        return copies

    def _into_batches(self, requests: Sequence[RenderRequest]) -> list[list[RenderRequest]]:
        options = self._options
        with self._lock:
            if self._budget is None and self._card:
                self._budget = memory.card_budget(self._card.free_bytes(), options.memory_gb) / options.pipelines
            elif self._budget is None:
                self._budget = CPU_BACK_END_BYTES
            budget = self._budget
        return memory.into_batches(requests, options.branches, budget, self._nvjpeg)

    def _halve_budget_or_raise(self, batch: list[RenderRequest], error: Exception) -> None:
        """Only a lack of memory is worth another try: each costs a new pipeline."""
        if not isinstance(error, MemoryError) and not any(phrase in str(error).lower() for phrase in OUT_OF_MEMORY):
            raise error
        if self._card:
            self._card.release_memory()
        if sum(len(request.plans) for request in batch) == 1:
            raise DeviceError("it ran out of memory")
        with self._lock:
            halved = memory.batch_bytes(batch, self._nvjpeg) - sum(map(memory.request_bytes, batch)) / 2
            self._budget = min(self._budget or halved, halved)

    @contextlib.contextmanager
    def _idle_pipeline(self) -> Iterator[Pipeline]:
        pipeline = self._idle.get()
        try:
            yield pipeline
        finally:
            self._idle.put(pipeline)

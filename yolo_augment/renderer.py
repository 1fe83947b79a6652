"""The DALI renderer: batch copies by their memory, run them through a few graphs, and encode them on a thread pool.

A batch keeps its graph until its copies are delivered. So the number of graphs bounds the memory in use, while one
graph's decoding overlaps another's rendering and a third's encoding.
"""

import contextlib
import queue
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, NamedTuple

from nvidia.dali import backend

from yolo_augment import console, stop
from yolo_augment.encoders import NvEncoder, encode_on_cpu
from yolo_augment.graph import MAX_BATCH, Definition, Graph, Row, copy_bytes, photo_bytes
from yolo_augment.images import Photo
from yolo_augment.plan import Plan
from yolo_augment.settings import Settings
from yolo_augment.timing import stage

GRAPHS = 3
MAX_BRANCHES = 32  # a source with more copies than the graph has branches is fed more than once
RESERVED_BYTES = 700e6  # of GPU_MEMORY_GB, for the CUDA context and the codecs
CPU_BACK_END_BYTES = 300e6  # it is so slow that larger batches would hold up a stop
OUT_OF_MEMORY = ("out of memory", "can't allocate", "bad_alloc", "memoryallocation")


@dataclass(eq=False)
class Order:
    photo: Photo
    plans: Mapping[int, Plan]
    deliver: Callable[[int, bytes], None]  # called on a writer thread, with a plan's key and its JPEG


class Piece(NamedTuple):
    """Those copies of an order that go through the graph as one row."""

    order: Order
    numbers: list[int]

    @property
    def row(self) -> Row:
        return Row(self.order.photo, [self.order.plans[number] for number in self.numbers])

    @property
    def memory(self) -> int:
        return photo_bytes(self.order.photo) + sum(map(copy_bytes, self.row.plans))


class Station:
    """A graph, and if its images are encoded where they lie, the encoder for them."""

    def __init__(self, settings: Settings, define: Definition, branches: int, gpu: bool, nv_encoder: bool) -> None:
        threads = min(8, settings.workers)
        self._graph = Graph(define, branches, gpu, not nv_encoder, threads)
        self._new_encoder = (lambda: NvEncoder(gpu, settings.jpeg_quality, threads)) if nv_encoder else None
        self._encoder: NvEncoder | None = None

    def render(self, rows: Sequence[Row]) -> list[tuple[Any, bytes | None]]:
        """Each copy's tensor, with its JPEG unless that is left to the CPU."""
        with stage("render"):
            tensors = self._graph.render(rows)
        if self._new_encoder is None:
            return [(tensor, None) for tensor in tensors]
        with stage("nv-encode"):
            self._encoder = self._encoder or self._new_encoder()
            return list(zip(tensors, self._encoder.encode(tensors)))

    def release(self) -> None:
        self._graph.release()
        self._encoder = None


class GraphRenderer:
    def __init__(self, settings: Settings, define: Definition, gpu: bool, nv_encoder: bool) -> None:
        self._gpu, self._quality = gpu, settings.jpeg_quality
        self._branches = min(max(settings.num_augmentations, 1), MAX_BRANCHES)
        self._full_budget = (settings.gpu_memory_gb * 1e9 - RESERVED_BYTES) / GRAPHS if gpu else CPU_BACK_END_BYTES
        self._budget, self._warned = self._full_budget, False
        self._writers = ThreadPoolExecutor(settings.workers, "writer")
        self._stations = [Station(settings, define, self._branches, gpu, nv_encoder) for _ in range(GRAPHS)]
        self._idle: queue.LifoQueue[Station] = queue.LifoQueue()
        for station in self._stations:
            self._idle.put(station)

    def render(self, orders: Sequence[Order]) -> set[Order]:
        """Deliver every copy, from any thread. Returns the orders that the graph fails on even when they are alone."""
        failed: set[Order] = set()
        batches = self._batches([Piece(order, list(order.plans)) for order in orders])
        while batches:
            batch = [piece for piece in batches.pop() if piece.order not in failed]
            if batch and (error := self._run(batch)):
                smaller = self._after_failure(batch, error)
                batches += smaller
                if not smaller:
                    failed.add(batch[0].order)
        return failed

    def _run(self, batch: list[Piece]) -> str | None:
        """Returns the error, if rendering or encoding has one."""
        with self._station() as station:
            stop.check()
            try:
                copies = station.render([piece.row for piece in batch])
            except Exception as error:
                return f"{type(error).__name__}: {error}"
            slots = [(piece.order, number) for piece in batch for number in piece.numbers]
            writes = [self._writers.submit(self._deliver, *slot, *copy) for slot, copy in zip(slots, copies)]
            del copies
            wait(writes)
        for write in writes:
            try:
                write.result()
            except (MemoryError, RuntimeError, ValueError) as error:  # from the download or the encoder
                return f"{type(error).__name__}: {error}"
        return None

    def _deliver(self, order: Order, number: int, tensor: Any, image: bytes | None) -> None:
        stop.check()
        if image is None:
            with stage("encode"):
                image = encode_on_cpu(tensor, self._quality)
        order.deliver(number, image)

    @contextlib.contextmanager
    def _station(self) -> Iterator[Station]:
        station = self._idle.get()
        try:
            yield station
        finally:
            self._idle.put(station)

    def _batches(self, pieces: Sequence[Piece]) -> list[list[Piece]]:
        """The same copies, in batches that fit the memory budget."""
        batches: list[list[Piece]] = []
        used = 0
        for piece in (row for whole in pieces for row in self._rows(whole)):
            used += (memory := piece.memory)
            if not batches or used > self._budget or len(batches[-1]) == MAX_BATCH:
                batches.append([])
                used = memory
            batches[-1].append(piece)
        return batches

    def _rows(self, piece: Piece) -> list[Piece]:
        """A source is one row, and so decoded once, unless it has too many copies for the branches or the budget."""
        order, numbers = piece
        if len(numbers) == 1 or (len(numbers) <= self._branches and piece.memory <= self._budget):
            return [piece]
        cut = self._branches if len(numbers) > self._branches else len(numbers) // 2
        return [row for start in range(0, len(numbers), cut) for row in self._rows(Piece(order, numbers[start:][:cut]))]

    def _after_failure(self, batch: list[Piece], error: str) -> list[list[Piece]]:
        """Smaller batches to try instead, if there are any that could help."""
        if self._gpu:
            backend.ReleaseUnusedMemory()
        out_of_memory = error.startswith("MemoryError") or any(phrase in error.lower() for phrase in OUT_OF_MEMORY)
        if not self._warned:
            self._warned = True
            cause = "ran out of memory" if out_of_memory else f"failed ({in_brief(error)})"
            console.warn(f"The DALI graph {cause}. Using smaller batches, and OpenCV for a source that still fails.")
        if out_of_memory and sum(len(piece.numbers) for piece in batch) > 1:
            self._budget = min(self._budget, sum(piece.memory for piece in batch) / 2)
            return self._batches(batch)
        return [batch[: len(batch) // 2], batch[len(batch) // 2 :]] if len(batch) > 1 else []

    def rest(self) -> None:
        """Training shares the card, so the graphs are dropped, and built again when there is work."""
        self._budget, self._warned = self._full_budget, False
        for station in self._stations:
            station.release()
        if self._gpu:
            backend.ReleaseUnusedMemory()

    def close(self) -> None:
        self._writers.shutdown()
        self.rest()


def in_brief(error: object) -> str:
    """DALI's messages quote the line that made the operator, and end with a stack trace; the cause lies between."""
    cause = str(error).rpartition("encountered:")[2]
    return " ".join(cause.split())[:200] or type(error).__name__

"""One instance of the graph that augment.py defines, with its encoder."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from yolo_augment.common.timing import stage
from yolo_augment.render.base import RenderRequest
from yolo_augment.render.dali.encode import NvEncoder
from yolo_augment.render.dali.feed import extras_of, feed

MAX_BATCH = 64
_building = threading.Lock()  # DALI traces conditionals through global state


@dataclass(frozen=True)
class DaliOptions:
    graph: Callable[..., Any]  # augment.augmentation_graph
    device_id: int | None  # None: DALI's CPU back end
    branches: int
    jpeg_quality: int
    nv_encoder: bool = False
    threads: int = 1
    pipelines: int = 1
    memory_gb: float | None = None  # None: from what is free on the card


class Pipeline:
    """Built on first use, and again for a new primitive or after a failure, which ruins it. Not thread-safe."""

    def __init__(self, options: DaliOptions) -> None:
        self.options = options
        self._built: Any = None
        self._extras: set[str] = set()
        self._encoder: NvEncoder | None = None
        self._encoder_bytes = 0

    def render(self, requests: Sequence[RenderRequest]) -> list[Any]:
        """Return an RGB tensor for each plan, request after request."""
        with stage("render"):
            pipeline, self._built = self._built, None
            missing = extras_of(requests) - self._extras
            if pipeline is None or missing:
                self._extras |= missing
                pipeline = self._build()
            branches = pipeline.run(**feed(requests, self.options.branches, self._extras))
            self._built = pipeline
            tensors = []
            for sample, request in enumerate(requests):
                tensors += [branch[sample] for branch in branches[: len(request.plans)]]
            return tensors

    def encode(self, tensors: Sequence[Any]) -> list[bytes | None]:
        """Return each tensor's JPEG from nvImageCodec, or None where it failed."""
        options = self.options
        with stage("nv-encode"):
            self._encoder = self._encoder or NvEncoder(options.device_id, options.jpeg_quality, options.threads)
            return self._encoder.encode(tensors)

    def limit_encoder(self, most_bytes: int) -> None:
        """An encoder keeps the memory of its largest image, so start a new one if that is more than is allowed now."""
        if self._encoder_bytes > most_bytes:
            self._encoder = None
        self._encoder_bytes = most_bytes

    def release(self) -> None:
        self._built = self._encoder = None

    def _build(self) -> Any:
        options = self.options
        with _building:
            pipeline = options.graph(
                options.branches,
                options.device_id is not None,
                extras=sorted(self._extras),
                batch_size=MAX_BATCH,
                num_threads=options.threads,
                device_id=options.device_id,
                prefetch_queue_depth=1,
            )
            pipeline.build()
        return pipeline


def describe_error(error: BaseException) -> str:
    """DALI's messages quote the line that made the operator, and end with a stack trace; the cause lies between."""
    cause = str(error).rpartition("encountered:")[2]
    return " ".join(cause.split())[:200] or type(error).__name__

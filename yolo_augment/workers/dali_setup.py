"""Size a DALI worker's threads and pipelines to its share of the cores."""

from collections.abc import Callable
from typing import Any, NamedTuple

from yolo_augment.common.cancel import CancelToken
from yolo_augment.render.dali.pipeline import DaliOptions
from yolo_augment.workers.dali import DaliWorker
from yolo_augment.workers.dali_process import DaliSetup, Writers
from yolo_augment.workers.options import DeviceOptions, Encoder, card_number

MAX_BRANCHES = 32  # a source with more copies than the graph has branches is fed more than once
MAX_DALI_THREADS = 8
MAX_GPU_SLOTS = 6  # some are read or written while two are on the card
PIPELINES = 2


class DaliParts(NamedTuple):
    """What augment.py defines, and each DALI worker runs."""

    graph: Callable[..., Any]
    writer_pool: Callable[[int], Writers]


def dali_worker(name: str, cores: int, options: DeviceOptions, parts: DaliParts, cancel: CancelToken) -> DaliWorker:
    device_id = card_number(name)
    on_gpu = device_id is not None
    slots = min(max(cores, PIPELINES), MAX_GPU_SLOTS) if on_gpu else min(cores, PIPELINES)
    dali_options = DaliOptions(
        parts.graph,
        device_id,
        branches=min(max(options.num_augmentations, 1), MAX_BRANCHES),
        jpeg_quality=options.jpeg_quality,
        nv_encoder=options.encoder == Encoder.GPU or (options.encoder == Encoder.AUTO and on_gpu),
        threads=min(cores, MAX_DALI_THREADS),
        pipelines=min(slots, PIPELINES),
        memory_gb=options.gpu_memory_gb,
    )
    setup = DaliSetup(dali_options, parts.writer_pool, cores, slots, options.encoder == Encoder.GPU)
    return DaliWorker(name, setup, cancel)

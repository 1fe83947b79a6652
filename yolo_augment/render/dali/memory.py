"""Estimate the memory that copies take on a card, and divide them into batches that fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from yolo_augment.plan import BLACK, Plan
from yolo_augment.render.base import RenderRequest
from yolo_augment.render.dali.encode import ENCODER_BYTES_A_PIXEL, ENCODER_THREADS
from yolo_augment.render.dali.pipeline import MAX_BATCH

MOST_DEFAULT_BYTES = 8e9
LEAST_ENCODER_BYTES = 300_000_000  # always allowed for, so that an encoder of ordinary size can be kept
CONTEXT_BYTES = 700e6  # CUDA's own, and the decoder's


def card_budget(free_bytes: float, memory_gb: float | None) -> float:
    """Return the bytes for all pipelines and their encoders. By default most of the card is left to training."""
    total = memory_gb * 1e9 if memory_gb else min(free_bytes / 3, MOST_DEFAULT_BYTES)
    return total - CONTEXT_BYTES


def batch_bytes(batch: Sequence[RenderRequest], nvjpeg: bool) -> int:
    return sum(map(request_bytes, batch)) + (encoder_bytes(batch) if nvjpeg else 0)


def encoder_bytes(batch: Sequence[RenderRequest]) -> int:
    """Return what an nvJPEG encoder holds after this batch: a state for each thread, sized for the largest copy."""
    pixels = [math.prod(plan.size) for request in batch for plan in request.plans.values()]
    return max(LEAST_ENCODER_BYTES, ENCODER_THREADS * ENCODER_BYTES_A_PIXEL * max(pixels))


def request_bytes(request: RenderRequest) -> int:
    """Return what one sample takes if no buffer is reused."""
    bytes_a_pixel = 9  # the decoded image and the decoder's coefficients
    if request.image.is_turned:
        bytes_a_pixel += 3
    return math.prod(request.image.size) * bytes_a_pixel + sum(map(_copy_bytes, request.plans.values()))


def _copy_bytes(plan: Plan) -> int:
    byte_steps = [plan.recolours, plan.moves, plan.kernel is not None]
    bytes_a_pixel = 3 * (1 + byte_steps.count(True))
    if plan.field is not None:
        bytes_a_pixel += 35  # float temporaries
    if plan.adds_grain:
        bytes_a_pixel += 11
    bytes_a_pixel += 45 * [plan.tones, plan.fill != BLACK, bool(plan.patches)].count(True)  # likewise
    if plan.jpeg_quality:
        bytes_a_pixel += 5
    return max(math.prod(plan.source_size), math.prod(plan.size)) * bytes_a_pixel


def into_batches(
    requests: Sequence[RenderRequest], branches: int, budget: float, nvjpeg: bool = False
) -> list[list[RenderRequest]]:
    """Return the same copies in few batches within the budget. A single copy is a batch whatever it takes."""
    batches: list[_Batch] = []
    for request in requests:
        for sample in _into_samples(request, branches, budget, nvjpeg):
            sample_bytes = request_bytes(sample)
            encoder = encoder_bytes([sample]) if nvjpeg else 0
            for batch in batches:
                if batch.used + sample_bytes + max(batch.encoder, encoder) <= budget and len(batch.samples) < MAX_BATCH:
                    break
            else:
                batch = _Batch([])
                batches.append(batch)
            batch.samples.append(sample)
            batch.used += sample_bytes
            batch.encoder = max(batch.encoder, encoder)
    return [batch.samples for batch in batches]


@dataclass
class _Batch:
    samples: list[RenderRequest]
    used: int = 0
    encoder: int = 0


def _into_samples(request: RenderRequest, branches: int, budget: float, nvjpeg: bool) -> list[RenderRequest]:
    """A source is one sample, and so decoded once, unless it has too many copies for the branches or the budget."""
    plans = list(request.plans.items())
    if len(plans) > branches:
        step = branches
    elif len(plans) > 1 and batch_bytes([request], nvjpeg) > budget:
        step = len(plans) // 2
    else:
        return [request] if plans else []
    samples = []
    for start in range(0, len(plans), step):
        samples += _into_samples(request._replace(plans=dict(plans[start : start + step])), branches, budget, nvjpeg)
    return samples

"""Estimate the memory that copies take on a card, and divide them into batches that fit."""

import math
from collections.abc import Sequence

from yolo_augment.plan import Plan
from yolo_augment.render.base import RenderRequest
from yolo_augment.render.dali.encode import ENCODER_BYTES_A_PIXEL, ENCODER_THREADS
from yolo_augment.render.dali.pipeline import MAX_BATCH

MOST_DEFAULT_BYTES = 8e9
CONTEXT_BYTES = 700e6  # CUDA's own, and the decoder's


def card_budget(free_bytes: float, memory_gb: float | None) -> float:
    """Return the bytes for all pipelines and their encoders. By default most of the card is left to training."""
    total = memory_gb * 1e9 if memory_gb else min(free_bytes / 3, MOST_DEFAULT_BYTES)
    return total - CONTEXT_BYTES


def encoder_bytes(requests: Sequence[RenderRequest]) -> int:
    """Return what one nvJPEG encoder keeps once it has seen the largest of these copies."""
    pixels = [math.prod(plan.size) for request in requests for plan in request.plans.values()]
    return ENCODER_THREADS * ENCODER_BYTES_A_PIXEL * max(pixels, default=0)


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
    if plan.noise:
        bytes_a_pixel += 10
    return math.prod(plan.size) * bytes_a_pixel


def into_batches(requests: Sequence[RenderRequest], branches: int, budget: float) -> list[list[RenderRequest]]:
    """Return the same copies in the fewest batches within the budget. A single copy is a batch whatever it takes."""
    samples = []
    for request in requests:
        samples += _into_samples(request, branches, budget)
    batches: list[list[RenderRequest]] = []
    room: list[float] = []
    for sample in samples:
        size = request_bytes(sample)
        fitting = (index for index, batch in enumerate(batches) if size <= room[index] and len(batch) < MAX_BATCH)
        index = next(fitting, len(batches))
        if index == len(batches):
            batches.append([])
            room.append(budget)
        batches[index].append(sample)
        room[index] -= size
    return batches


def _into_samples(request: RenderRequest, branches: int, budget: float) -> list[RenderRequest]:
    """A source is one sample, and so decoded once, unless it has too many copies for the branches or the budget."""
    plans = list(request.plans.items())
    if len(plans) > branches:
        step = branches
    elif len(plans) > 1 and request_bytes(request) > budget:
        step = len(plans) // 2
    else:
        return [request] if plans else []
    samples = []
    for start in range(0, len(plans), step):
        samples += _into_samples(request._replace(plans=dict(plans[start : start + step])), branches, budget)
    return samples

"""Turn render requests into the batches that the graph's external sources take."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from yolo_augment.common.geometry import Size
from yolo_augment.images.decode import SourceImage
from yolo_augment.plan import Plan
from yolo_augment.render.base import RenderRequest

# Every input needs a sample, used or not.
_IDLE_BRANCH = Plan((0, 0), (1, 1))  # renders a single pixel
_NO_FIELD = np.zeros((2, 1, 1, 1), np.float32)
_NO_KERNEL = np.ones((1, 1), np.float32)
_NO_NOISE = np.zeros((1, 1, 1), np.int8)


def for_dali(image: SourceImage) -> SourceImage:
    """DALI gets only plain JPEGs as they are. Its decoders differ from a trainer's on the rest, so that goes as BMP."""
    if image.rgb is None:
        return image.checked()
    _, bitmap = cv2.imencode(".bmp", cv2.cvtColor(image.rgb, cv2.COLOR_RGB2BGR))
    return replace(image, rgb=None, encoded=bitmap.tobytes())


def feed(requests: Sequence[RenderRequest], branches: int) -> dict[str, Any]:
    """Return the batch for each external source, by name. A request is one sample, with a plan for each branch."""
    plans: list[Plan] = []
    for request in requests:
        plans += request.plans.values()
        plans += [_IDLE_BRANCH] * (branches - len(request.plans))
    batch = _source_inputs(requests)
    for name, values in _plan_tables(plans).items():
        batch[name] = values.reshape(len(requests), branches, *values.shape[1:])
    for branch in range(branches):
        column = plans[branch::branches]
        batch[f"field{branch}"] = [_NO_FIELD if plan.field is None else plan.field[..., None] for plan in column]
        batch[f"kernel{branch}"] = [_NO_KERNEL if plan.kernel is None else plan.kernel for plan in column]
        batch[f"noise{branch}"] = [plan.noise_plane()[..., None] if plan.noise else _NO_NOISE for plan in column]
    return batch


def _source_inputs(requests: Sequence[RenderRequest]) -> dict[str, Any]:
    images = [request.image for request in requests]
    sizes = [next(iter(request.plans.values())).source_size for request in requests]
    return {
        "encoded": [np.frombuffer(image.encoded, np.uint8) for image in images],
        "is_turned": np.array([image.is_turned for image in images]),
        "upright_matrix": _matrices([image.upright_matrix for image in images]),
        "upright_size": _heights_and_widths([image.size for image in images]),
        "is_shrunk": np.array([image.size != size for image, size in zip(images, sizes)]),
        "source_size": _heights_and_widths(sizes),
    }


def _plan_tables(plans: Sequence[Plan]) -> dict[str, np.ndarray]:
    return {
        "recolours": np.array([plan.recolours for plan in plans]),
        "shades": np.array([plan.field is not None for plan in plans]),
        "moves": np.array([plan.moves for plan in plans]),
        "blurs": np.array([plan.kernel is not None for plan in plans]),
        "adds_noise": np.array([plan.noise is not None for plan in plans]),
        "colour_matrix": np.array([plan.colour_matrix() for plan in plans]),
        "matrix": _matrices([plan.matrix for plan in plans]),
        "size": _heights_and_widths([plan.size for plan in plans]),
    }


def _matrices(matrices: Sequence[Sequence[float]]) -> np.ndarray:
    return np.array(matrices, np.float32).reshape(-1, 2, 3)


def _heights_and_widths(sizes: Sequence[Size]) -> np.ndarray:
    return np.array([(height, width) for width, height in sizes], np.float32)

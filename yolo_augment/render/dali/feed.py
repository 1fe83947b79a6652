"""Turn render requests into the batches that the graph's external sources take."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from yolo_augment.common.geometry import Size, as_3x3
from yolo_augment.images.decode import SourceImage
from yolo_augment.plan import BLACK, Copy, Plan
from yolo_augment.render.base import RenderRequest
from yolo_augment.render.grain import grain
from yolo_augment.render.operators import lay_over
from yolo_augment.render.rgb import render_rgb, retouched

# Every input needs a sample, used or not.
_IDLE_BRANCH = Plan((0, 0), (1, 1))  # renders a single pixel
_NO_FIELD = np.zeros((2, 1, 1, 1), np.float32)
_NO_KERNEL = np.ones((1, 1), np.float32)
_NO_NOISE = np.zeros((1, 1, 1), np.int16)
_NO_OVERLAY = np.zeros((1, 1, 4), np.uint8)

# Primitives that a graph has only once a plan needs them, as even an idle operator costs time. Each is named for its
# condition, and has these tables.
EXTRAS: dict[str, dict[str, Callable[[Plan], Any]]] = {
    "tones": {"tones": lambda plan: plan.tones, "gamma": lambda plan: np.float32(plan.gamma)},
    "equalises": {"equalises": lambda plan: plan.equalised > 0, "equalised": lambda plan: np.float32(plan.equalised)},
    "projects": {
        "projects": lambda plan: plan.has_perspective,
        "projection": lambda plan: as_3x3(plan.pixel_matrix()).astype(np.float32),
    },
    "fills": {
        "fills": lambda plan: plan.moves and plan.fill != BLACK,
        "fill": lambda plan: np.array(plan.fill, np.float32),
    },
    "overlays": {"overlays": lambda plan: bool(plan.patches)},
    "compresses": {
        "compresses": lambda plan: bool(plan.jpeg_quality),
        "quality": lambda plan: np.int32(plan.jpeg_quality or 100),
    },
}


def extras_of(requests: Sequence[RenderRequest]) -> set[str]:
    plans = [plan for request in requests for plan in request.plans.values()]
    return {name for name, tables in EXTRAS.items() if any(map(tables[name], plans))}


def for_dali(request: RenderRequest) -> list[RenderRequest]:
    """Do what the graph cannot: call a user's functions, and render the patches, which come from other photos.

    The graph shrinks a sample once, so a tile's original is a request of its own if MAX_SIZE shrinks its copies.
    """
    name, image, plans = request
    by_size: dict[Size, dict[int, Plan]] = {}
    own = []
    for number, plan in plans.items():
        plan = _with_rendered_patches(plan) if plan.patches else plan
        if plan.retouches:
            image = image.decoded()
            own.append(RenderRequest(name, as_file(retouched(image, plan)), {number: replace(plan, retouches=())}))
        else:
            by_size.setdefault(plan.source_size, {})[number] = plan
    return [*(RenderRequest(name, as_file(request.image), same) for same in by_size.values()), *own]


def as_file(image: SourceImage) -> SourceImage:
    """DALI gets only plain JPEGs as they are. Its decoders differ from a trainer's on the rest, so that goes as BMP."""
    if image.rgb is None:
        return image.checked()
    _, bitmap = cv2.imencode(".bmp", cv2.cvtColor(image.rgb, cv2.COLOR_RGB2BGR))
    return replace(image, rgb=None, encoded=bitmap.tobytes())


def _with_rendered_patches(plan: Plan) -> Plan:
    patches = []
    for patch in plan.patches:
        if patch.copy:
            (photo, inner), size = patch.copy, patch.place.size
            rendered = photo._replace(image=SourceImage(size, render_rgb(photo.image, inner)), mask=None)
            patch = patch._replace(copy=Copy(rendered, Plan(size, size)))
        patches.append(patch)
    return replace(plan, patches=tuple(patches))


def feed(requests: Sequence[RenderRequest], branches: int, extras: Collection[str] = ()) -> dict[str, Any]:
    """Return the batch for each external source, by name. A request is one sample, with a plan for each branch."""
    plans: list[Plan] = []
    for request in requests:
        plans += request.plans.values()
        plans += [_IDLE_BRANCH] * (branches - len(request.plans))
    batch, tables = _source_inputs(requests), _plan_tables(plans)
    for extra in extras:
        tables |= {name: np.array(list(map(value_of, plans))) for name, value_of in EXTRAS[extra].items()}
    for name, values in tables.items():
        batch[name] = values.reshape(len(requests), branches, *values.shape[1:])
    for branch in range(branches):
        column = plans[branch::branches]
        batch[f"field{branch}"] = [_NO_FIELD if plan.field is None else plan.field[..., None] for plan in column]
        batch[f"kernel{branch}"] = [_NO_KERNEL if plan.kernel is None else plan.kernel for plan in column]
        batch[f"noise{branch}"] = [
            grain(plan).astype(np.int16)[..., None] if plan.adds_grain else _NO_NOISE for plan in column
        ]
        if "overlays" in extras:
            batch[f"overlay{branch}"] = [_overlay(plan) if plan.patches else _NO_OVERLAY for plan in column]
    return batch


def _overlay(plan: Plan) -> np.ndarray:
    """Return all the patches as one RGBA picture, with premultiplied colours."""
    overlay = np.zeros((*plan.size[::-1], 4), np.uint8)
    for place, copy, opacity in plan.patches:
        rgb = render_rgb(copy.photo.image, copy.plan) if copy else np.full((*place.size[::-1], 3), plan.fill, np.uint8)
        lay_over(overlay[place.slices], cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA), opacity)
    return overlay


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
        "adds_noise": np.array([plan.adds_grain for plan in plans]),
        "colour_matrix": np.array([plan.colour_matrix() for plan in plans]),
        "matrix": _matrices([plan.matrix for plan in plans]),
        "size": _heights_and_widths([plan.size for plan in plans]),
    }


def _matrices(matrices: Sequence[Sequence[float]]) -> np.ndarray:
    return np.array(matrices, np.float32).reshape(-1, 2, 3)


def _heights_and_widths(sizes: Sequence[Size]) -> np.ndarray:
    return np.array([(height, width) for width, height in sizes], np.float32)

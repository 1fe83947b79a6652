"""Effects that move pixels, and their labels with them."""

import math
from random import Random

import cv2
import numpy as np

from yolo_augment.common.geometry import projected
from yolo_augment.effects.registry import Between, Range, Rgb, effect
from yolo_augment.plan import Colour, Plan


@effect()
def horizontal_flip(plan: Plan, rng: Random) -> None:
    plan.transform(-1, 0, 0, 1)


@effect()
def vertical_flip(plan: Plan, rng: Random) -> None:
    plan.transform(1, 0, 0, -1)


@effect(turns=Between(0, 3))
def quarter_turn(plan: Plan, rng: Random, turns: Range) -> None:
    for _ in range(rng.randint(*map(round, turns))):
        width, height = plan.size
        plan.transform(0, 1, -1, 0, size=(height, width))


@effect(scale=Between(0.1, 10), rotate=Between(-180, 180), shift=Between(-1, 1))
def affine(plan: Plan, rng: Random, scale: Range, rotate: Range, shift: Range) -> None:
    x_scale, y_scale, angle = rng.uniform(*scale), rng.uniform(*scale), math.radians(rng.uniform(*rotate))
    cos, sin = math.cos(angle), math.sin(angle)
    width, height = plan.size
    pixels = (rng.uniform(*shift) * width, rng.uniform(*shift) * height)
    plan.transform(cos * x_scale, sin * y_scale, -sin * x_scale, cos * y_scale, pixels)


@effect(degrees=Between(-60, 60))
def shear(plan: Plan, rng: Random, degrees: Range) -> None:
    plan.transform(1, math.tan(math.radians(rng.uniform(*degrees))), 0, 1)
    plan.transform(1, 0, math.tan(math.radians(rng.uniform(*degrees))), 1)


@effect(side=Between(0.05, 1, default=(0.5, 1.0)))
def random_crop(plan: Plan, rng: Random, side: Range) -> None:
    _crop_around(plan, rng, rng.uniform(*side), low=np.ones(2), high=np.zeros(2))


@effect(side=Between(0.05, 1, default=(0.3, 1.0)))
def object_crop(plan: Plan, rng: Random, side: Range) -> None:
    """A random crop that keeps one object whole, as far as it is still in the frame."""
    boxes = np.empty((0, 4)) if plan.boxes is None else plan.boxes
    corners = projected(boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 2), plan.label_matrix()).reshape(-1, 4, 2)
    lows, highs = corners.min(1).clip(0, 1), corners.max(1).clip(0, 1)
    if in_frame := np.flatnonzero((highs > lows).all(1)).tolist():
        row = rng.choice(in_frame)
        _crop_around(plan, rng, max(rng.uniform(*side), *(highs[row] - lows[row])), lows[row], highs[row])
    else:
        random_crop(plan, rng, side)


def _crop_around(plan: Plan, rng: Random, side: float, low: np.ndarray, high: np.ndarray) -> None:
    """Enlarge a window to the whole frame. It starts at `low` or before, and ends at `high` or after."""
    starts = [rng.uniform(max(0, end - side), min(start, 1 - side)) for start, end in zip(low, high)]
    right, down = ((0.5 - start - side / 2) * pixels / side for start, pixels in zip(starts, plan.size))
    plan.transform(1 / side, 0, 0, 1 / side, (right, down))
    plan.crops = True


@effect(strength=Between(0, 0.3, default=(0.05, 0.15)))
def perspective(plan: Plan, rng: Random, strength: Range) -> None:
    """Stretch a quadrilateral inside the frame over the whole of it, so that no fill shows."""
    corners, most = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]), rng.uniform(*strength)
    inner = np.abs(corners - [(rng.uniform(0, most), rng.uniform(0, most)) for _ in corners])
    plan.project(cv2.getPerspectiveTransform(*((points * plan.size).astype(np.float32) for points in (inner, corners))))


@effect(colour=Rgb(default=(114, 114, 114)))
def fill(plan: Plan, rng: Random, colour: Colour) -> None:
    plan.fill = colour

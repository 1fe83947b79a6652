"""Effects that move pixels, and their labels with them."""

import math
from random import Random

from yolo_augment.effects.registry import Between, Range, effect
from yolo_augment.plan import Plan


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

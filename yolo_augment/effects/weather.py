"""Rain, snow and glare. Their sizes are fractions of the long side, so they look alike at any resolution."""

import math
from random import Random

import numpy as np

from yolo_augment.effects.registry import Between, Range, effect
from yolo_augment.plan import Plan, Strokes

# From far to near: how many at full amount, their length, their width, and their brightness.
RAINDROPS = ((2200, 0.018, 0.001, 45), (700, 0.035, 0.001, 75), (120, 0.06, 0.0017, 85))
SNOWFLAKES = ((3000, 0.001, 0.002, 110), (700, 0.002, 0.0035, 170), (90, 0.004, 0.006, 200))
GHOSTS = 4  # the discs that a lens reflects along the line from the sun through the centre


@effect(amount=Between(0, 1, default=(0.3, 1.0)), slant=Between(-60, 60, default=(-20, 20)))
def rain(plan: Plan, rng: Random, amount: Range, slant: Range) -> None:
    share = rng.uniform(*amount)
    plan.recolour(gain=1 - 0.25 * share, offset=8 * share, saturation=1 - 0.3 * share)
    _fall(plan, rng, RAINDROPS, share, rng.uniform(*slant), flutter=1.5)


@effect(amount=Between(0, 1, default=(0.3, 1.0)))
def snow(plan: Plan, rng: Random, amount: Range) -> None:
    share = rng.uniform(*amount)
    plan.recolour(gain=1 - 0.25 * share, offset=45 * share, saturation=1 - 0.35 * share)
    _fall(plan, rng, SNOWFLAKES, share, rng.uniform(-30, 30), flutter=25)


def _fall(
    plan: Plan,
    rng: Random,
    layers: tuple[tuple[int, float, float, int], ...],
    share: float,
    slant: float,
    flutter: float,
) -> None:
    draws, long_sides = np.random.default_rng(rng.getrandbits(64)), max(plan.size) / np.array(plan.size)
    for most, length, width, level in layers:
        count = max(1, round(most * share / long_sides.prod()))
        angles = np.radians(draws.normal(slant, flutter, count))
        half = np.column_stack([np.sin(angles), np.cos(angles)]) * draws.uniform(0.3, 0.7, (count, 1)) * length
        centres = draws.random((count, 2))
        ends = np.stack([centres - half * long_sides, centres + half * long_sides], 1)
        plan.strokes += (Strokes(ends.astype(np.float32), width, level),)


@effect(strength=Between(0, 1, default=(0.4, 0.8)), radius=Between(0.02, 1, default=(0.1, 0.3)))
def glare(plan: Plan, rng: Random, strength: Range, radius: Range) -> None:
    rows, columns = plan.field_shape
    places = np.arange(columns, dtype=np.float32) + 1j * np.arange(rows, dtype=np.float32)[:, None]
    sun, centre = complex(rng.uniform(0, columns), rng.uniform(0, rows / 2)), complex(columns, rows) / 2
    reach = rng.uniform(*radius) * max(rows, columns)
    distance = np.abs(places - sun) / reach
    rays = 1 + 0.12 * np.cos(rng.choice((6, 8, 10)) * np.angle(places - sun) + rng.uniform(0, math.tau))
    glow = 1 / (1 + (distance * rays) ** 2)
    for _ in range(GHOSTS):
        ghost, size = sun + (centre - sun) * rng.uniform(0.5, 2), reach * rng.uniform(0.08, 0.25)
        glow += 0.15 * (size - np.abs(places - ghost)).clip(0, 1)
    opacity = np.minimum(glow, 1) * rng.uniform(*strength)
    plan.shade(1 - opacity, 255 * opacity)

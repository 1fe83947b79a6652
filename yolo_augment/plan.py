"""The plan for one copy: the few primitives that every effect folds into, and all that a renderer knows."""

import itertools
import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from yolo_augment.common.errors import Rejected

Size = tuple[int, int]  # width, height
Range = tuple[float, float]

FIELD_SIDE = 160  # the long side of the gain and offset field
NOISE_TILE = (251, 257)  # primes, so that the repeat never lines up with JPEG blocks or a network's strides
MAX_DRAWS = 2000
BOLD_DRAWS = 10  # for this many tries a copy must differ in a way that shows on a grey or smooth photo too
IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)


class Step(NamedTuple):
    """One line of the recipe."""

    name: str
    effect: Callable[..., None]
    p: float
    ranges: dict[str, Range]


@dataclass(slots=True)
class Plan:
    """Renderers apply the primitives in this order: colour, field, matrix, kernel, noise."""

    source_size: Size  # the upright photo, after MAX_SIZE
    size: Size  # the copy
    luma_gain: float = 1.0
    luma_offset: float = 0.0
    chroma: complex = 1  # multiplies Cb + i Cr
    field: np.ndarray | None = None  # (2, rows, columns): gain and offset, stretched over the photo
    matrix: tuple[float, ...] = IDENTITY  # 2x3 by rows, photo to copy, in pixels from the top left corner
    kernel: np.ndarray | None = None
    noise: tuple[float, int] | None = None  # standard deviation and seed
    effects: tuple[str, ...] = ()

    # ---- For effects ----

    def transform(
        self, xx: float, xy: float, yx: float, yy: float, shift: Range = (0, 0), size: Size | None = None
    ) -> None:
        """Apply a 2x2 matrix about the centre, then shift by some pixels. `size` gives the copy a new frame."""
        a, b, x, c, d, y = self.matrix
        x, y = x - self.size[0] / 2, y - self.size[1] / 2
        self.size = size or self.size
        self.matrix = (
            *(xx * a + xy * c, xx * b + xy * d, xx * x + xy * y + self.size[0] / 2 + shift[0]),
            *(yx * a + yy * c, yx * b + yy * d, yx * x + yy * y + self.size[1] / 2 + shift[1]),
        )

    def recolour(self, gain: float = 1.0, offset: float = 0.0, saturation: float = 1.0, hue: float = 0.0) -> None:
        """Make each pixel `pixel * gain + offset`, scale its saturation, and turn its hue by some degrees."""
        self.luma_gain, self.luma_offset = self.luma_gain * gain, self.luma_offset * gain + offset
        self.chroma *= gain * saturation * complex(math.cos(math.radians(hue)), math.sin(math.radians(hue)))

    def shade(self, gain: np.ndarray, offset: np.ndarray | float = 0.0) -> None:
        """Make each pixel `pixel * gain + offset`, from maps of `field_shape`. Gains run to 1, offsets to 255."""
        field = np.empty((2, *self.field_shape), np.float32)
        field[0], field[1] = np.clip(gain, 0, 1), np.clip(offset, 0, 255)
        if self.field is not None:
            field[1] += self.field[1] * field[0]
            field[0] *= self.field[0]
        self.field = field

    def blur(self, kernel: np.ndarray) -> None:
        """Filter with a square kernel of odd size. It must be centred, or pixels would leave their labels."""
        kernel = (kernel / kernel.sum()).astype(np.float32)
        if self.kernel is not None:
            kernel = cv2.filter2D(np.pad(self.kernel, len(kernel) // 2), -1, kernel, borderType=cv2.BORDER_CONSTANT)
        self.kernel = kernel

    @property
    def field_shape(self) -> tuple[int, int]:
        width, height = fit(self.source_size, min(FIELD_SIDE, max(self.source_size) // 2))
        return height, width

    # ---- For renderers ----

    @property
    def moves(self) -> bool:
        return self.matrix != IDENTITY or self.size != self.source_size

    @property
    def recolours(self) -> bool:
        return (self.luma_gain, self.luma_offset, self.chroma) != (1, 0, 1)

    def label_matrix(self) -> np.ndarray:
        """The matrix for coordinates that are shares of the frame."""
        a, b, x, c, d, y = self.matrix
        (from_x, from_y), (to_x, to_y) = self.source_size, self.size
        return np.array(
            [[a * from_x / to_x, b * from_y / to_x, x / to_x], [c * from_x / to_y, d * from_y / to_y, y / to_y]]
        )

    def noise_plane(self) -> np.ndarray:
        """What is added to each pixel's brightness."""
        sigma, seed = self.noise or (0, 0)
        tile = np.random.default_rng(seed).standard_normal(NOISE_TILE, np.float32) * sigma
        width, height = self.size
        tile = np.rint(tile).clip(-127, 127).astype(np.int8)[:height, :width]
        return cv2.copyMakeBorder(tile, 0, height - tile.shape[0], 0, width - tile.shape[1], cv2.BORDER_WRAP)


def fit(size: Size, long_side: int | None) -> Size:
    """The size shrunk, never enlarged, to this long side."""
    if long_side is None or max(size) <= long_side:
        return size
    return max(1, round(size[0] * long_side / max(size))), max(1, round(size[1] * long_side / max(size)))


def draw_plans(
    recipe: Sequence[Step], seed: int, name: str, size: Size, max_size: int | None, copies: int
) -> list[Plan]:
    """Plans for copies 1 to N. Each depends on the seed, the name and its number, so raising N only adds some."""
    shrunk, recipe = fit(size, max_size), [step for step in recipe if step.p > 0]
    plans = [Plan(size, size)]
    for number in range(1, copies + 1):
        rng = random.Random(f"{seed}/{number}/{name}".encode(errors="surrogateescape"))
        for attempt in range(MAX_DRAWS):
            if attempt % 3 == 0 or not recipe:
                fires = [rng.random() < step.p for step in recipe]
            else:  # adding one effect disturbs the stated rates less than a whole new draw would
                fires[rng.choices(range(len(recipe)), [step.p for step in recipe])[0]] = True
            plan = Plan(shrunk, shrunk)
            for step in itertools.compress(recipe, fires):
                step.effect(plan, rng, **step.ranges)
                plan.effects += (step.name,)
            if all(
                _differs(plan, other) or (attempt >= BOLD_DRAWS and _differs_subtly(plan, other)) for other in plans
            ):
                plans.append(plan)
                break
        else:
            raise Rejected(f"RECIPE has too little variety for {copies} copies that all differ")
    return plans[1:]


def _differs(one: Plan, other: Plan) -> bool:
    """Whether some corner lies a pixel apart, or some brightness two levels."""
    if one.size != other.size or one.noise != other.noise:
        return True
    width, height = one.source_size
    for mine, theirs, lever in zip(one.matrix, other.matrix, (width, height, 1, width, height, 1)):
        if abs(mine - theirs) * lever >= 1:
            return True
    return bool(np.max(np.abs(_mid_grey(one) - _mid_grey(other))) >= 2)


def _mid_grey(plan: Plan) -> np.ndarray | float:
    level = 128 * plan.luma_gain + plan.luma_offset
    return level if plan.field is None else level * plan.field[0] + plan.field[1]


def _differs_subtly(one: Plan, other: Plan) -> bool:
    """Whether contrast, colour or blur differ enough to survive JPEG on an ordinary photo."""
    if abs(one.luma_gain - other.luma_gain) >= 0.02 or abs(one.chroma - other.chroma) >= 0.02:
        return True
    small, large = sorted((np.ones((1, 1)) if plan.kernel is None else plan.kernel for plan in (one, other)), key=len)
    return bool(np.abs(np.pad(small, (len(large) - len(small)) // 2) - large).sum() >= 0.05)

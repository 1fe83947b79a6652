"""The plan for one copy: the few primitives that every effect folds into, and all that a renderer knows."""

import contextlib
import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from yolo_augment.common.geometry import IDENTITY, Matrix, Size, fit, then_about_centre

FIELD_SIDE = 160  # the long side of the gain and offset field
NOISE_TILE = (251, 257)  # primes, so that the repeat never lines up with JPEG blocks or a network's strides

_TO_YCC = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])
_TO_RGB = np.linalg.inv(_TO_YCC)
# A plan's colour transform in RGB is a weighted sum of these: luma gain, chroma's real and imaginary part, luma offset.
_COLOUR_BASIS = np.zeros((4, 3, 4), np.float32)
_QUARTER_TURN = [[0, 0, 0], [0, 0, -1], [0, 1, 0]]
_COLOUR_BASIS[:3, :, :3] = _TO_RGB @ np.array([np.diag([1, 0, 0]), np.diag([0, 1, 1]), _QUARTER_TURN]) @ _TO_YCC
_COLOUR_BASIS[3, :, 3] = 1


class Noise(NamedTuple):
    sigma: float
    seed: int


@dataclass(slots=True)
class Plan:
    """Renderers apply the primitives in this order: colour, field, matrix, kernel, noise."""

    source_size: Size  # the upright photo, after MAX_SIZE
    size: Size  # the copy
    luma_gain: float = 1.0
    luma_offset: float = 0.0
    chroma: complex = 1  # multiplies Cb + i Cr
    field: np.ndarray | None = None  # (2, rows, columns): gain and offset, stretched over the photo
    matrix: Matrix = IDENTITY  # 2x3 by rows, photo to copy, in pixels from the top left corner
    kernel: np.ndarray | None = None
    noise: Noise | None = None
    effects: tuple[str, ...] = ()

    # ---- For effects ----

    def transform(
        self, xx: float, xy: float, yx: float, yy: float, shift: tuple[float, float] = (0, 0), size: Size | None = None
    ) -> None:
        """Apply a 2x2 matrix about the centre, then shift by some pixels. `size` gives the copy a new frame."""
        xx, xy, yx, yy, right, down = _finite("transform", xx, xy, yx, yy, *shift)
        if xx * yy == xy * yx:
            raise ValueError("plan.transform needs a matrix that does not flatten the image")
        width, height = map(round, size or self.size)
        if min(width, height) < 1:
            raise ValueError("plan.transform needs a size of at least one pixel")
        new_size = width, height
        self.matrix = then_about_centre(self.matrix, (xx, xy, yx, yy), self.size, new_size, (right, down))
        self.size = new_size

    def recolour(self, gain: float = 1.0, offset: float = 0.0, saturation: float = 1.0, hue: float = 0.0) -> None:
        """Make each pixel `pixel * gain + offset`, scale its saturation, and turn its hue by some degrees."""
        gain, offset, saturation, hue = _finite("recolour", gain, offset, saturation, hue)
        self.luma_gain, self.luma_offset = self.luma_gain * gain, self.luma_offset * gain + offset
        self.chroma *= gain * saturation * complex(math.cos(math.radians(hue)), math.sin(math.radians(hue)))

    def shade(self, gain: np.ndarray, offset: np.ndarray | float = 0.0) -> None:
        """Make each pixel `pixel * gain + offset`, from maps of `field_shape`. Gains run to 1, offsets to 255."""
        field = np.empty((2, *self.field_shape), np.float32)
        new_gain, new_offset = field
        new_gain[:], new_offset[:] = np.clip(gain, 0, 1), np.clip(offset, 0, 255)
        _finite("shade", field.max())
        if self.field is not None:
            old_gain, old_offset = self.field
            new_offset += old_offset * new_gain
            new_gain *= old_gain
        self.field = field

    def blur(self, kernel: np.ndarray) -> None:
        """Filter with a square kernel of odd size. It must be centred, or pixels would leave their labels."""
        if kernel.shape != (len(kernel), len(kernel)) or len(kernel) % 2 == 0 or not kernel.sum() > 0:
            raise ValueError("plan.blur needs a square kernel of odd size, with a sum above 0")
        _finite("blur", kernel.sum())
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
    def mirrors(self) -> bool:
        a, b, _, c, d, _ = self.matrix
        return a * d < b * c

    @property
    def recolours(self) -> bool:
        return (self.luma_gain, self.luma_offset, self.chroma) != (1, 0, 1)

    def label_matrix(self) -> np.ndarray:
        """Return the matrix for normalised coordinates."""
        a, b, x, c, d, y = self.matrix
        (from_x, from_y), (to_x, to_y) = self.source_size, self.size
        return np.array(
            [[a * from_x / to_x, b * from_y / to_x, x / to_x], [c * from_x / to_y, d * from_y / to_y, y / to_y]]
        )

    def colour_matrix(self) -> np.ndarray:
        """Return the colour primitive for RGB, as a 3x4 matrix."""
        weights = np.array([self.luma_gain, self.chroma.real, self.chroma.imag, self.luma_offset], np.float32)
        return np.asarray((weights[:, None, None] * _COLOUR_BASIS).sum(0))

    def noise_plane(self) -> np.ndarray:
        """Return what is added to each pixel's brightness."""
        sigma, seed = self.noise or (0, 0)
        tile = np.random.default_rng(seed).standard_normal(NOISE_TILE, np.float32) * sigma
        width, height = self.size
        tile = np.rint(tile).clip(-127, 127).astype(np.int8)[:height, :width]
        return cv2.copyMakeBorder(tile, 0, height - tile.shape[0], 0, width - tile.shape[1], cv2.BORDER_WRAP)


def _finite(method: str, *values: float) -> list[float]:
    """A user's effect must fail here, where its line is known, and not later in a renderer."""
    with contextlib.suppress(TypeError):
        if all(map(math.isfinite, values)):
            return list(map(float, values))
    raise ValueError(f"plan.{method} needs finite numbers, one for each value")

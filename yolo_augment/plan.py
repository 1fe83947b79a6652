"""The plan for one copy: the few primitives that every effect folds into, and all that a renderer knows."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np

from yolo_augment.common.geometry import FLAT, IDENTITY, Matrix, Rect, Size, as_3x3, fit, then_about_centre
from yolo_augment.photo import Photo

FIELD_SIDE = 160  # the long side of the gain and offset field
Colour = tuple[int, int, int]  # red, green, blue
BLACK: Colour = (0, 0, 0)
Retouch = Callable[[np.ndarray], np.ndarray]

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


class Strokes(NamedTuple):
    """Bright lines and dots, which are added along with the noise."""

    ends: np.ndarray  # (strokes, 2, 2), normalised
    width: float  # as a fraction of the long side
    level: int


class Patch(NamedTuple):
    """What is laid over a part of the copy: a copy of some photo, or else the fill colour."""

    place: Rect  # its corner is even, as chroma has half the resolution
    copy: "Copy | None" = None
    opacity: np.ndarray | None = None  # 0 to 255; None: it covers its whole place


@dataclass(slots=True)
class Plan:
    """Renderers apply the primitives in the order of these fields."""

    source_size: Size  # the upright photo, after MAX_SIZE
    size: Size  # the copy
    retouches: tuple[Retouch, ...] = ()
    equalised: float = 0.0  # how far luma moves to its CLAHE
    gamma: float = 1.0
    luma_gain: float = 1.0
    luma_offset: float = 0.0
    chroma: complex = 1  # multiplies Cb + i Cr
    field: np.ndarray | None = None  # (2, rows, columns): gain and offset, stretched over the photo
    matrix: Matrix = IDENTITY  # 2x3 by rows, photo to copy, in pixels from the top left corner
    horizon: tuple[float, ...] = FLAT  # the matrix's third row
    fill: Colour = BLACK
    patches: tuple[Patch, ...] = ()
    kernel: np.ndarray | None = None
    noise: Noise | None = None
    strokes: tuple[Strokes, ...] = ()
    jpeg_quality: int | None = None

    window: Rect | None = None  # in a mosaic: the photo's own cell
    crops: bool = False  # so a small part of a large object can fill much of the frame
    effects: tuple[str, ...] = ()
    boxes: np.ndarray | None = None  # the photo's, for effects to aim at
    pending: tuple[Callable[..., Any], ...] = ()  # effects that wait until the frame is final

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
        start = IDENTITY if self.has_perspective else self.matrix
        matrix = then_about_centre(start, (xx, xy, yx, yy), self.size, new_size, (right, down))
        if self.has_perspective:
            matrix = tuple((np.reshape(matrix, (2, 3)) @ self.pixel_matrix()).ravel().tolist())
        self.matrix, self.size = matrix, new_size

    def project(self, matrix: np.ndarray) -> None:
        """Apply a 3x3 matrix for pixels, unless it would take a part of the photo near or beyond the horizon."""
        total, (width, height) = matrix @ as_3x3(self.pixel_matrix()), self.source_size
        depths = np.array([[0, 0, 1], [width, 0, 1], [0, height, 1], [width, height, 1]]) @ total[2]
        if depths.min() > 0.1 * depths.max():
            values = _finite("project", *(total / depths.mean()).ravel())
            self.matrix, self.horizon = tuple(values[:6]), tuple(values[6:])

    def letterbox(self, size: Size) -> None:
        """Scale the copy to fit in this frame, with whole pixels to spare on each side."""
        scale = min(size[0] / self.size[0], size[1] / self.size[1])
        across, down = (whole - round(side * scale) for whole, side in zip(size, self.size))
        self.transform(scale, 0, 0, scale, (-(across % 2) / 2, -(down % 2) / 2), size)

    def retouch(self, function: Retouch) -> None:
        """Pass the photo's RGB pixels through a function, on the CPU. It must leave every object where it is."""
        if not callable(function):
            raise ValueError("plan.retouch needs a function from pixels to pixels")
        self.retouches += (function,)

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
        return self.matrix != IDENTITY or self.size != self.source_size or self.has_perspective

    @property
    def has_perspective(self) -> bool:
        return self.horizon != FLAT

    @property
    def mirrors(self) -> bool:
        a, b, _, c, d, _ = self.matrix
        return bool(np.linalg.det(self.pixel_matrix()) < 0) if self.has_perspective else a * d < b * c

    @property
    def tones(self) -> bool:
        return (self.equalised, self.gamma) != (0, 1)

    @property
    def adds_grain(self) -> bool:
        return bool(self.noise or self.strokes)

    @property
    def recolours(self) -> bool:
        return (self.luma_gain, self.luma_offset, self.chroma) != (1, 0, 1)

    @property
    def whole_matrix(self) -> Matrix:
        """Six values, or nine with perspective."""
        return self.matrix + self.horizon if self.has_perspective else self.matrix

    def pixel_matrix(self) -> np.ndarray:
        return np.reshape(self.whole_matrix, (-1, 3))

    def label_matrix(self) -> np.ndarray:
        """Return the matrix for normalised coordinates."""
        if self.has_perspective:
            return self.pixel_matrix() * (*self.source_size, 1) / np.array([*self.size, 1])[:, None]
        a, b, x, c, d, y = self.matrix
        (from_x, from_y), (to_x, to_y) = self.source_size, self.size
        return np.array(
            [[a * from_x / to_x, b * from_y / to_x, x / to_x], [c * from_x / to_y, d * from_y / to_y, y / to_y]]
        )

    def colour_matrix(self) -> np.ndarray:
        """Return the colour primitive for RGB, as a 3x4 matrix."""
        weights = np.array([self.luma_gain, self.chroma.real, self.chroma.imag, self.luma_offset], np.float32)
        return np.asarray((weights[:, None, None] * _COLOUR_BASIS).sum(0))


class Copy(NamedTuple):
    photo: Photo
    plan: Plan


def _finite(method: str, *values: float | np.floating) -> list[float]:
    """A user's effect must fail here, where its line is known, and not later in a renderer."""
    with contextlib.suppress(TypeError):
        if all(map(math.isfinite, values)):
            return list(map(float, values))
    raise ValueError(f"plan.{method} needs finite numbers, one for each value")

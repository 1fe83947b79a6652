"""Sizes and matrices, in pixels from the image's top left corner."""

from typing import NamedTuple

import numpy as np

Size = tuple[int, int]  # width, height
Matrix = tuple[float, ...]  # 2x3, by rows
IDENTITY: Matrix = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
FLAT = (0.0, 0.0, 1.0)  # the third row of a matrix with no perspective


class Rect(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    @property
    def size(self) -> Size:
        return self.width, self.height

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    def within(self, other: "Rect") -> "Rect":
        """Return the same place, counted from the other's corner."""
        return self._replace(left=self.left - other.left, top=self.top - other.top)

    def overlap(self, other: "Rect") -> "Rect | None":
        left, top = max(self.left, other.left), max(self.top, other.top)
        width = min(self.left + self.width, other.left + other.width) - left
        height = min(self.top + self.height, other.top + other.height) - top
        return Rect(left, top, width, height) if min(width, height) > 0 else None


def then_about_centre(
    matrix: Matrix, linear: tuple[float, ...], size: Size, new_size: Size, shift: tuple[float, float] = (0, 0)
) -> Matrix:
    """Follow `matrix` by a 2x2 matrix that takes the centre of `size` to that of `new_size`, and then a shift."""
    a, b, x, c, d, y = matrix
    xx, xy, yx, yy = linear
    x, y = x - size[0] / 2, y - size[1] / 2
    top_row = (xx * a + xy * c, xx * b + xy * d, xx * x + xy * y + new_size[0] / 2 + shift[0])
    bottom_row = (yx * a + yy * c, yx * b + yy * d, yx * x + yy * y + new_size[1] / 2 + shift[1])
    return top_row + bottom_row


def fit(size: Size, long_side: int | None) -> Size:
    """Shrink a size to this long side. It is never enlarged."""
    return size if long_side is None or max(size) <= long_side else with_long_side(size, long_side)


def with_long_side(size: Size, long_side: int) -> Size:
    width, height = size
    return max(1, round(width * long_side / max(size))), max(1, round(height * long_side / max(size)))


def from_pixel_centres(matrix: np.ndarray) -> np.ndarray:
    """Return the same 2x3 or 3x3 move for OpenCV, which counts from the first pixel's centre, not from its corner."""
    if len(matrix) == 3:
        return np.array([[1, 0, -0.5], [0, 1, -0.5], FLAT]) @ matrix @ np.array([[1, 0, 0.5], [0, 1, 0.5], FLAT])
    a, b, x, c, d, y = matrix.ravel().tolist()
    return np.array([[a, b, x + (a + b - 1) / 2], [c, d, y + (c + d - 1) / 2]])


def as_3x3(matrix: np.ndarray) -> np.ndarray:
    return matrix if len(matrix) == 3 else np.vstack([matrix, FLAT])


def projected(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return where a 2x3 or 3x3 matrix takes a few points."""
    moved = np.column_stack([points, np.ones(len(points))]) @ as_3x3(matrix).T
    return moved[:, :2] / moved[:, 2:]

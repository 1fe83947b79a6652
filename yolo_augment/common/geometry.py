"""Sizes and affine matrices, in pixels from the image's top left corner."""

Size = tuple[int, int]  # width, height
Matrix = tuple[float, ...]  # 2x3, by rows
IDENTITY: Matrix = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)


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
    if long_side is None or max(size) <= long_side:
        return size
    width, height = size
    return max(1, round(width * long_side / max(size))), max(1, round(height * long_side / max(size)))


def from_pixel_centres(matrix: Matrix) -> Matrix:
    """Return the same move for OpenCV, which counts from the first pixel's centre and not from its corner."""
    a, b, x, c, d, y = matrix
    return a, b, x + (a + b - 1) / 2, c, d, y + (c + d - 1) / 2

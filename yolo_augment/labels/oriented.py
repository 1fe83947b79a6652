"""Oriented boxes, which must stay rectangles. That holds in pixels, so each function takes its images' sizes."""

import cv2
import numpy as np

from yolo_augment.labels import polygons

LARGEST_EXTENT = 1.0  # Ultralytics takes corners outside the frame, but not a box that is wider or higher than it
LOOSEST_FIT = 4  # times the visible area


def as_rectangles(points: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Replace each four corners by the rectangle around them that runs along their long sides."""
    return _enclose(points, np.arange(len(sizes)).repeat(4), _axes(points, sizes), sizes)


def around_visible(corners: np.ndarray, visible: np.ndarray, visible_rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return, for each box, the smallest one of its angle around what the frame leaves of it.

    Its corners can lie outside the frame: a rectangle that stayed inside would miss part of the object.
    """
    fitted = _enclose(visible, visible_rows, _axes(corners, sizes), sizes).reshape(-1, 4, 2)
    for row in np.flatnonzero(np.ptp(fitted, axis=1).max(1, initial=0) > LARGEST_EXTENT + 1e-6):
        fitted[row] = _four_corners_for(visible[visible_rows == row], sizes[row])
    return fitted.reshape(-1, 2)


def _axes(points: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the two unit axes of each four corners: along their first side, then along their second."""
    corners = points.reshape(-1, 4, 2) * sizes[:, None]
    a, b, c, d = (corners @ (1, 1j)).T  # as complex numbers
    first, second = b - a + c - d, d - a + c - b
    turn = np.where((first.conj() * second).imag < 0, -1j, 1j)
    direction = np.exp(1j * np.angle(np.where(abs(first) >= abs(second), first, second / turn)))
    return np.stack([direction, direction * turn], 1).view(float).reshape(-1, 2, 2)


def _enclose(points: np.ndarray, point_rows: np.ndarray, axes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the corners of the rectangle along each row's axes that is around its points."""
    along_axes = (axes[point_rows] @ (points * sizes[point_rows])[..., None])[..., 0]
    spans = polygons.bounds(along_axes, point_rows, len(axes))
    corners = spans[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)
    return (corners @ axes / sizes[:, None]).reshape(-1, 2)


def _four_corners_for(outline: np.ndarray, size: np.ndarray) -> np.ndarray:
    """For an object that crosses the whole frame. Trainers fit their own rectangle to any four corners."""
    hull = cv2.convexHull(outline.astype(np.float32))[:, 0].astype(float)
    around = _four_corners_around(hull)
    return (
        around
        if len(hull) < 4 or polygons.area(around) <= LOOSEST_FIT * polygons.area(hull)
        else _along_diagonal(hull, size)
    )


def _along_diagonal(hull: np.ndarray, size: np.ndarray) -> np.ndarray:
    """For a thin object through two opposite corners of the frame, whose rectangle is wider than the frame.

    One long side of that rectangle and the middle of the other fit in, and a trainer fits the whole of it to them.
    """
    along = size * (1, np.sign(np.cov(hull.T)[0, 1])) / np.hypot(*size)
    axes = np.array([[along, (-along[1], along[0])]])
    start, end, _, opposite = _enclose(hull, np.zeros(len(hull), int), axes, size[None])
    lead = (opposite - start) / (end - start)
    return np.array([start, end, opposite + (1 - lead.max()) * (end - start), opposite - lead.min() * (end - start)])


def _four_corners_around(hull: np.ndarray) -> np.ndarray:
    low, high = hull.min(0), hull.max(0)
    best = np.array([low, (high[0], low[1]), high, (low[0], high[1])])
    while len(hull) > 4:  # drop the side whose neighbours meet at the least cost
        options = [merged for side in range(len(hull)) if (merged := _without_side(hull, side)) is not None]
        if not options:
            return best
        hull = min(options, key=polygons.area)
    return hull if len(hull) == 4 else best


def _without_side(hull: np.ndarray, side: int) -> np.ndarray | None:
    """Extend the two sides next to this one until they meet, if they do so within the largest extent."""
    before, start, end, after, *rest = np.roll(hull, 1 - side, 0)
    directions = np.stack([start - before, after - end], 1)
    if abs(np.linalg.det(directions)) < 1e-12:
        return None
    reach, _ = np.linalg.solve(directions, end - start)
    merged = np.array([before, start + reach * (start - before), after, *rest])
    return merged if reach >= 0 and np.ptp(merged, axis=0).max() <= LARGEST_EXTENT + 1e-6 else None

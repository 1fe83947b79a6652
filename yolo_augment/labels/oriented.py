"""Oriented boxes, which must stay rectangles. That holds in pixels, so each function takes its images' sizes."""

import numpy as np

from yolo_augment.labels.polygons import EDGES


def as_rectangles(points: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Replace each four corners by the rectangle around them that runs along their long sides."""
    return _corners(*_rectangles(points, sizes), sizes)


def fit_to_frame(points: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Shorten oriented boxes until they lie in the frame, keeping the angle and as much area as each edge allows."""
    axes, spans = _rectangles(points, sizes)
    for axis, position, inward in EDGES:
        slopes = axes[:, :, axis] * inward
        lengths = spans[..., 1] - spans[..., 0]
        reaches = np.abs(slopes) * lengths  # how far each side runs towards this edge
        deepest = (slopes[..., None] * spans).max(2).sum(1) - position * inward * sizes[:, axis]
        room = deepest.clip(0, reaches.sum(1))
        first = (room / 2).clip(room - reaches[:, 1], reaches[:, 0])
        excess = reaches - np.stack([first, room - first], 1)
        trims = np.minimum(excess / np.maximum(np.abs(slopes), 1e-9), lengths)
        spans[..., 0] += trims * (slopes > 0)
        spans[..., 1] -= trims * (slopes <= 0)
    return _corners(axes, spans, sizes)


def _rectangles(points: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Around each four corners, the rectangle along their long sides: its unit axes, and its span on each in pixels."""
    corners = points.reshape(-1, 4, 2) * sizes[:, None]
    a, b, c, d = (corners @ (1, 1j)).T
    first, second = b - a + c - d, d - a + c - b
    turn = np.where((first.conj() * second).imag < 0, -1j, 1j)
    direction = np.exp(1j * np.angle(np.where(abs(first) >= abs(second), first, second / turn)))
    axes = np.stack([direction, direction * turn], 1).view(float).reshape(-1, 2, 2)
    along = axes @ corners.transpose(0, 2, 1)
    return axes, np.stack([along.min(2), along.max(2)], 2)


def _corners(axes: np.ndarray, spans: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    along = np.stack([spans[:, 0, [0, 1, 1, 0]], spans[:, 1, [0, 0, 1, 1]]], 2)
    return (along @ axes / sizes[:, None]).reshape(-1, 2)

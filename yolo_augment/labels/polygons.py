"""Geometry on many polygons at once. `points` holds all their vertices, and `point_rows` says whose each one is."""

from typing import NamedTuple

import cv2
import numpy as np


class Edge(NamedTuple):
    """One side of the frame."""

    axis: int
    position: float
    inward: float


EDGES = (Edge(0, 0.0, 1.0), Edge(0, 1.0, -1.0), Edge(1, 0.0, 1.0), Edge(1, 1.0, -1.0))


def bounds(points: np.ndarray, point_rows: np.ndarray, count: int) -> np.ndarray:
    """Return the box around each of `count` polygons. One with no vertices gets an empty box."""
    boxes, starts = np.zeros((count, 4)), _first_vertices(point_rows)
    boxes[point_rows[starts]] = np.hstack([np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)])
    return boxes


def areas(points: np.ndarray, point_rows: np.ndarray, count: int) -> np.ndarray:
    """Return each polygon's area, by the shoelace formula."""
    after = points.take(_next_vertices(point_rows), 0)
    return np.abs(np.bincount(point_rows, points[:, 0] * after[:, 1] - points[:, 1] * after[:, 0], count)) / 2


def area(polygon: np.ndarray) -> float:
    return float(cv2.contourArea(polygon.astype(np.float32)))


def clip_to_frame(points: np.ndarray, point_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut the polygons at each edge in turn (Sutherland-Hodgman)."""
    for axis, position, inward in EDGES:
        depth = (points[:, axis] - position) * inward
        inside = depth >= 0
        if inside.all():
            continue
        following = _next_vertices(point_rows)
        start = np.flatnonzero(depth * depth[following] < 0)  # of each side that crosses the edge
        end = following[start]
        along = depth[start] / (depth[start] - depth[end])
        crossings = points[start] + along[:, None] * (points[end] - points[start])
        crossings[:, axis] = position
        # A vertex is kept if it is inside, and is followed by a crossing if its side has one.
        places = np.where(inside, 1, 0)
        places[start] += 1
        taken = np.arange(len(points)).repeat(places)
        points, point_rows = points.take(taken, 0), point_rows[taken]
        points[np.searchsorted(taken, start, "right") - 1] = crossings
    return points, point_rows


def drop_spurs(points: np.ndarray, point_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Remove the lines of no width that clipping a concave polygon leaves along the frame. They would widen its box."""
    for edge in EDGES * 2:  # twice, as a spur can run around a corner
        on_edge = points[:, edge.axis] == edge.position
        if np.count_nonzero(on_edge) > 2:
            following = _next_vertices(point_rows)
            starts_three_on_edge = on_edge & on_edge[following] & on_edge[following[following]]
            needed = np.ones(len(points), bool)
            needed[following[starts_three_on_edge]] = False
            if not needed.all():
                points, point_rows = points[needed], point_rows[needed]
    return points, point_rows


def _first_vertices(point_rows: np.ndarray) -> np.ndarray:
    is_first = np.ones(len(point_rows), bool)
    is_first[1:] = point_rows[1:] != point_rows[:-1]
    return np.flatnonzero(is_first)


def _next_vertices(point_rows: np.ndarray) -> np.ndarray:
    """Return the index of the vertex after each one, going round."""
    firsts = _first_vertices(point_rows)
    lasts = np.concatenate([firsts[1:], firsts[:1]]) - 1  # the final one is at -1
    following = np.arange(1, len(point_rows) + 1)
    following[lasts] = firsts
    return following

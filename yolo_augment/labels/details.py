"""Objects in several parts, and those given by their pixels: move them, clip them, and make single polygons of them."""

import itertools
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from yolo_augment.common.geometry import as_3x3
from yolo_augment.labels import polygons, rle
from yolo_augment.labels.masks import move_mask
from yolo_augment.labels.model import ROUNDING, Details, LabelKind, Labels

_COORDINATE_KEYS = frozenset(("x", "x1", "cx", "xmin", "bndbox"))
SMALLEST_AREA = 1e-12


def ring_points(details: Sequence[Details]) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertices of all rings, and the row that each belongs to."""
    counts = [sum(map(len, each.rings)) for each in details]
    rings = [ring for each in details for ring in each.rings]
    return np.concatenate([np.empty((0, 2)), *rings]), np.arange(len(details)).repeat(counts)


def with_rings(labels: Labels, points: np.ndarray, visible: np.ndarray) -> Labels:
    """Put new vertices into the rings and clip them. Rows with rings get their box from them, and `visible` too."""
    lengths = [len(ring) for each in labels.details for ring in each.rings]
    owners = np.arange(len(labels.details)).repeat([len(each.rings) for each in labels.details])
    rings = np.arange(len(lengths)).repeat(lengths)
    left, left_rings = polygons.drop_spurs(*polygons.clip_to_frame(points, rings))
    before, after = polygons.areas(points, rings, len(lengths)), polygons.areas(left, left_rings, len(lengths))
    is_kept = (after > SMALLEST_AREA)[left_rings]
    left, left_rings = left[is_kept].clip(0, 1), left_rings[is_kept]

    count, rows = len(labels.details), np.unique(owners)
    whole, rest = np.bincount(owners, before, count), np.bincount(owners, after, count)
    visible[rows] = rest[rows] / np.maximum(whole[rows], SMALLEST_AREA)
    boxes = labels.boxes.copy()
    boxes[rows] = polygons.bounds(left, owners[left_rings], count)[rows]
    parts: list[list[np.ndarray]] = [[] for _ in range(count)]
    ends = np.searchsorted(left_rings, np.arange(len(lengths) + 1)).tolist()
    for owner, start, end in zip(owners.tolist(), ends, ends[1:]):
        if end > start:
            parts[owner].append(left[start:end])
    details = tuple(each._replace(rings=tuple(own)) for each, own in zip(labels.details, parts))
    return labels._replace(boxes=boxes, details=details)


def for_copies(labels: Labels, matrices: np.ndarray, sizes: np.ndarray, visible: np.ndarray) -> Labels:
    """Move the rows that are given by their pixels, and bring all attributes up to date. `visible` is updated."""
    details = []
    for row, each in enumerate(labels.details):
        if each.rle and (area := rle.area(each.rle)):
            size = tuple(sizes[row].tolist())
            mask = move_mask(rle.decode(each.rle), matrices[row], size)
            left, top, width, height = cv2.boundingRect(mask)
            labels.boxes[row] = np.divide((left, top, left + width, top + height), size * 2)
            if visible[row] < 1 - ROUNDING:
                whole = area / np.prod(each.rle["size"]) * abs(np.linalg.det(as_3x3(matrices[row]))) * mask.size
                visible[row] = min(1, np.count_nonzero(mask) / whole)
            each = each._replace(rle=rle.encode(mask))
        elif each.rle:
            each = each._replace(rle=None)
        attributes = {key: value for key, value in each.attributes.items() if not may_be_coordinates(key, value)}
        if "truncated" in attributes and visible[row] < 1 - ROUNDING:
            attributes["truncated"] = 1
        details.append(each._replace(attributes=attributes, area=None))
    return labels._replace(details=tuple(details))


def may_be_coordinates(key: str, value: Any) -> bool:
    """Return whether an attribute could be wrong in a copy: it holds a list of numbers, or a key such as x or xmin."""
    if isinstance(value, dict):
        return not _COORDINATE_KEYS.isdisjoint(value) or any(itertools.starmap(may_be_coordinates, value.items()))
    if not isinstance(value, list) or key.endswith(("id", "ids")):
        return False
    numbers = [item for item in value if type(item) in (int, float)]
    return len(numbers) > 1 or any(may_be_coordinates(key, item) for item in value)


def outlines_of(labels: Labels) -> list[tuple[np.ndarray, ...]]:
    """Return each row's rings, which are none for a plain box."""
    if labels.kind.is_outline:
        ends = np.searchsorted(labels.point_rows, np.arange(len(labels.classes) + 1)).tolist()
        return [(labels.points[start:end],) for start, end in itertools.pairwise(ends)]
    return [each.rings for each in labels.details] or [()] * len(labels.classes)


def corners_of(box: np.ndarray) -> np.ndarray:
    return box[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2)


def as_polygons(labels: Labels) -> Labels:
    """Return one polygon for each row, as YOLO has: its parts joined by lines of no width, or else its box."""
    if labels.kind.is_outline:
        return labels
    joined = [_joined(rings) if rings else corners_of(box) for rings, box in zip(outlines_of(labels), labels.boxes)]
    point_rows = np.arange(len(joined)).repeat([len(outline) for outline in joined])
    points = np.concatenate([np.empty((0, 2)), *joined])
    return Labels(LabelKind.POLYGON, labels.classes, labels.boxes, points, point_rows, np.empty((len(joined), 0)))


def _joined(rings: Sequence[np.ndarray]) -> np.ndarray:
    outline, *others = sorted(rings, key=len, reverse=True)
    for ring in others:
        there = _nearest(ring, outline[_nearest(outline, ring.mean(0))])
        here = _nearest(outline, ring[there])
        outline = np.concatenate([outline[: here + 1], ring[there:], ring[: there + 1], outline[here:]])
    return outline


def _nearest(points: np.ndarray, to: np.ndarray) -> int:
    return int(np.square(points - to).sum(1).argmin())

"""Labels in a copy that is made of layers: what the upper ones hide, and all layers' labels in one frame."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from yolo_augment.common.geometry import Rect, Size
from yolo_augment.labels import details, rle
from yolo_augment.labels.model import Details, LabelKind, Labels, join

OPAQUE = 128  # of 255


class Cover(NamedTuple):
    place: Rect
    opacity: np.ndarray | None  # None: it hides its whole place


def hidden_shares(labels: Labels, size: Size, covers: Sequence[Cover]) -> np.ndarray:
    """Return how much of each object is covered, going by its outline if it has one."""
    shares, outlines = np.zeros(len(labels.classes)), details.outlines_of(labels)
    corners = labels.boxes * (size * 2)
    is_touched = np.zeros(len(shares), bool)
    for (left, top, width, height), _ in covers:
        is_touched |= (corners[:, 2:] > (left, top)).all(1) & (corners[:, :2] < (left + width, top + height)).all(1)
    for row in np.flatnonzero(is_touched).tolist():
        left, top, right, bottom = np.rint(corners[row]).astype(int).tolist()
        box = Rect(left, top, max(1, right - left), max(1, bottom - top))
        hidden = _hidden(box, covers)
        own = silhouette([ring * size - (left, top) for ring in outlines[row]], box.size) > 0
        shares[row] = (hidden[own] if own.any() else hidden).mean()
    return shares


def with_hidden_keypoints(labels: Labels, size: Size, covers: Sequence[Cover]) -> Labels:
    """A covered keypoint keeps its place, and gets COCO's visibility 1."""
    if labels.kind is not LabelKind.POSE:
        return labels
    pixels = np.minimum(labels.points * size, np.subtract(size, 1)).astype(int)
    is_hidden = _hidden(Rect(0, 0, *size), covers)[pixels[:, 1], pixels[:, 0]].reshape(labels.visibility.shape)
    return labels._replace(visibility=np.where(is_hidden, np.minimum(labels.visibility, 1), labels.visibility))


def silhouette(rings: Sequence[np.ndarray], size: Size) -> np.ndarray:
    """Return 255 inside rings that are given in pixels, and 0 outside."""
    canvas = np.zeros(size[::-1], np.uint8)
    for ring in filter(len, rings):  # the frame may have left nothing of one
        cv2.fillPoly(canvas, [np.rint((ring - 0.5) * 16).astype(np.int32)], 255, shift=4)
    return canvas


def _hidden(box: Rect, covers: Sequence[Cover]) -> np.ndarray:
    hidden = np.zeros((box.height, box.width), bool)
    for place, opacity in covers:
        if shared := place.overlap(box):
            hidden[shared.within(box).slices] |= opacity is None or opacity[shared.within(place).slices] >= OPAQUE
    return hidden


def placed(labels: Labels, place: Rect, size: Size) -> Labels:
    """Return the labels of a part of a frame in the coordinates of the whole."""
    scale, corner = np.divide(place.size, size), np.divide((place.left, place.top), size)
    moved = []
    for each in labels.details:
        each = each._replace(rings=tuple(ring * scale + corner for ring in each.rings))
        if each.rle:
            pixels = np.zeros(size[::-1], np.uint8)
            pixels[place.slices] = rle.decode(each.rle)
            each = each._replace(rle=rle.encode(pixels))
        moved.append(each)
    boxes = labels.boxes * np.tile(scale, 2) + np.tile(corner, 2)
    return labels._replace(boxes=boxes, points=labels.points * scale + corner, details=tuple(moved))


def merged(layers: Sequence[Labels]) -> Labels:
    """Join labels from several files. Where some have polygons and others boxes, all become polygons."""
    layers = [labels for labels in layers if len(labels.classes)] or layers[:1]
    if len({labels.kind for labels in layers}) > 1:
        layers = list(map(details.as_polygons, layers))
    if any(labels.details for labels in layers):
        layers = [labels._replace(details=labels.details or (Details({}),) * len(labels.classes)) for labels in layers]
    return join(layers)

"""Check what a caller gives an Augmenter, and turn it into the arrays that the label code takes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from yolo_augment.images.decode import MAX_SIDE
from yolo_augment.labels import polygons
from yolo_augment.labels.model import LabelKind, Labels

FARTHEST = 2  # from the image's centre; a coordinate beyond that is taken to be in pixels


@dataclass
class Augmented:
    """One copy. What was not given is None. Coordinates are normalised."""

    image: np.ndarray  # (height, width, 3), RGB, uint8
    boxes: np.ndarray  # (objects, 4): centre x, centre y, width, height; around the polygons if those were given
    classes: np.ndarray  # (objects,); zeros if none were given
    indices: np.ndarray  # (objects,): which of the given objects are still in the frame
    polygons: list[np.ndarray] | None = None  # each (vertices, 2)
    oriented_boxes: np.ndarray | None = None  # (objects, 4, 2)
    keypoints: np.ndarray | None = None  # (objects, keypoints, 2 or 3)
    mask: np.ndarray | None = None


def read_image(image: ArrayLike) -> np.ndarray:
    pixels = _array(image, "image")
    if isinstance(image, list) and pixels.dtype.kind == "i" and ((pixels >= 0) & (pixels <= 255)).all():
        pixels = pixels.astype(np.uint8)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        found = f"{pixels.dtype} of shape {pixels.shape}" if pixels.ndim else type(image).__name__
        raise ValueError(f"image must be RGB pixels, uint8 of shape (height, width, 3), not {found}")
    if max(pixels.shape) > MAX_SIDE:
        raise ValueError(f"image must be at most {MAX_SIDE:,} pixels on each side, not {pixels.shape[:2]}")
    return np.ascontiguousarray(pixels)


def read_mask(mask: ArrayLike, image: np.ndarray, fill: int) -> np.ndarray:
    values = _array(mask, "mask")
    if values.dtype.kind not in "buif" or values.ndim not in (2, 3) or values.shape[:2] != image.shape[:2]:
        expected = f"numbers of shape {image.shape[:2]} like the image, with or without a last axis for channels"
        raise ValueError(f"mask must be {expected}, not {values.dtype} of shape {values.shape}")
    if values.dtype.kind != "f" and fill > (1 if values.dtype == bool else np.iinfo(values.dtype).max):
        raise ValueError(f"a mask of {values.dtype} cannot hold mask_fill {fill}")
    return values


def read_boxes(boxes: ArrayLike) -> Labels:
    table = _coordinates(boxes, "boxes", (4,), "(objects, 4): centre x, centre y, width, height")
    if (table[:, 2:] < 0).any():
        raise ValueError("boxes must be centre x, centre y, width, height, but a width or height is negative")
    centres, halves = table[:, :2], table[:, 2:] / 2
    return _labels(LabelKind.BOX, np.concatenate([centres - halves, centres + halves], 1))


def read_polygons(outlines: Iterable[ArrayLike], name: str = "polygons") -> Labels:
    rings = []
    for outline in outlines:
        values = _array(outline, name)
        values = values.reshape(-1, 2) if values.ndim == 1 and len(values) % 2 == 0 else values
        rings.append(_coordinates(values, f"each of {name}", (2,), "(vertices, 2), or x, y, x, y and so on"))
        if len(rings[-1]) < 3:
            raise ValueError(f"each of {name} must have at least 3 vertices, not {len(rings[-1])}")
    points = np.concatenate([np.empty((0, 2)), *rings])
    point_rows = np.arange(len(rings)).repeat([len(ring) for ring in rings])
    boxes = polygons.bounds(points, point_rows, len(rings))
    return _labels(LabelKind.POLYGON, boxes)._replace(points=points, point_rows=point_rows)


def read_oriented_boxes(corners: ArrayLike) -> Labels:
    values = _array(corners, "oriented_boxes")
    values = values.reshape(-1, 4, 2) if values.shape[1:] == (8,) else values
    table = _coordinates(values, "oriented_boxes", (4, 2), "(objects, 4, 2) or (objects, 8): four corners each")
    return read_polygons(list(table), "oriented_boxes")._replace(kind=LabelKind.OBB)


def read_keypoints(keypoints: ArrayLike, flip_idx: Sequence[int] | None) -> tuple[Labels, int]:
    """Return them with a box that never leaves the frame, and their number of columns."""
    table = _array(keypoints, "keypoints", float)
    if table.shape == (0,):
        table = table.reshape(0, len(flip_idx or ()), 3)
    if table.ndim != 3 or table.shape[2] not in (2, 3):
        raise ValueError(f"keypoints must have the shape (objects, keypoints, 2 or 3), not {table.shape}")
    count, each, depth = table.shape
    if flip_idx and len(flip_idx) != each:
        raise ValueError(f"flip_idx has {len(flip_idx)} entries, so each object needs that many keypoints, not {each}")
    visibility = table[..., 2] if depth == 3 else np.where((table > 0).any(2), 2.0, 0.0)
    if not (visibility >= 0).all():
        raise ValueError("a keypoint's visibility must be 0 or more")
    points = np.where(visibility[..., None] > 0, table[..., :2], 0).reshape(-1, 2)
    _coordinates(points, "keypoints", (2,), "")
    labels = _labels(LabelKind.POSE, np.tile([-99.0, -99, 100, 100], (count, 1)))
    return labels._replace(points=points, point_rows=np.arange(count).repeat(each), visibility=visibility), depth


def read_classes(classes: ArrayLike | None, count: int) -> np.ndarray:
    values = np.zeros(count, int) if classes is None else _array(classes, "classes")
    if values.shape not in ((count,), (count, 1)):
        raise ValueError(f"classes must have one value for each of the {count} objects, not the shape {values.shape}")
    return values if count or isinstance(classes, np.ndarray) else values.astype(int)


def _labels(kind: LabelKind, boxes: np.ndarray) -> Labels:
    """Each row's class is its own number, by which the caller's values are picked afterwards."""
    return Labels(kind, np.arange(len(boxes)), boxes, np.empty((0, 2)), np.empty(0, int), np.empty((len(boxes), 0)))


def _coordinates(values: ArrayLike, name: str, row_shape: tuple[int, ...], shape_in_words: str) -> np.ndarray:
    table = _array(values, name, float)
    if table.shape == (0,):
        return table.reshape(0, *row_shape)
    if table.shape[1:] != row_shape:
        raise ValueError(f"{name} must have the shape {shape_in_words}; not {table.shape}")
    if not (np.abs(table - 0.5) <= FARTHEST).all():
        worst = table.flat[np.abs(table).argmax()]
        raise ValueError(f"{name} must be normalised, from 0 to 1 of the image's width and height, but hold {worst:g}")
    return table


def _array(values: Any, name: str, dtype: type | None = None) -> np.ndarray:
    try:
        return np.asarray(values, dtype)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array, or lists of numbers of equal length: {error}") from None

"""Move labels with the matrix that moves the pixels, and drop those that leave the frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from yolo_augment import bbox_utils
from yolo_augment.bbox_utils import MovedBoxes, Operators
from yolo_augment.common.geometry import Size
from yolo_augment.labels import details, oriented, polygons
from yolo_augment.labels.clip import clip, tighten_boxes
from yolo_augment.labels.layers import Cover, hidden_shares, with_hidden_keypoints
from yolo_augment.labels.model import ROUNDING, Fitted, LabelKind, Labels, indices_by_kind, join


@dataclass(frozen=True)
class MoveOptions:
    box_outline: str
    min_visible: float
    min_box_pixels: float


class Motion(NamedTuple):
    """What happens to one image's labels in one copy."""

    labels: Labels
    matrix: np.ndarray  # 2x3 or 3x3, from the source's normalised coordinates to the copy's
    size: Size  # the copy's
    shrunk_by: float = 1.0  # MAX_SIZE has made this many of the source's pixels into one
    covers: Sequence[Cover] = ()
    clear_area: float = math.inf  # pixels; a part with so large a box keeps its label, however much the frame cuts off
    is_original: bool = False  # a tile or a resized photo, which keeps every whole object, however small


class _Batch(NamedTuple):
    """The labels of many copies, joined."""

    labels: Labels
    matrices: np.ndarray  # for each copy
    row_counts: np.ndarray
    point_counts: np.ndarray
    sizes: np.ndarray  # for each row
    operators: Operators


def move(
    motions: Sequence[Motion],
    options: MoveOptions,
    flip_idx: Sequence[int] | None = None,
    operators: Operators = bbox_utils.in_dali,
) -> list[Fitted]:
    """Return each copy's labels. Give it many copies at once: the cost is in the calls, not in the rows."""
    results = [Fitted(motion.labels) for motion in motions]
    for of_one_kind in indices_by_kind([motion.labels for motion in motions]):
        for rows in {len(motions[index].matrix) for index in of_one_kind}:  # only perspective pays for perspective
            indices = [index for index in of_one_kind if len(motions[index].matrix) == rows]
            moved = _move_one_kind([motions[index] for index in indices], options, flip_idx, operators)
            for index, fitted in zip(indices, moved):
                results[index] = fitted
    return results


def _move_one_kind(
    motions: list[Motion], options: MoveOptions, flip_idx: Sequence[int] | None, operators: Operators
) -> list[Fitted]:
    row_counts = np.array([len(motion.labels.classes) for motion in motions])
    batch = _Batch(
        labels=join([motion.labels for motion in motions]),
        matrices=np.array([motion.matrix for motion in motions]),
        row_counts=row_counts,
        point_counts=np.array([len(motion.labels.points) for motion in motions]),
        sizes=np.array([motion.size for motion in motions]).repeat(row_counts, 0),
        operators=operators,
    )
    if batch.labels.kind is LabelKind.POSE:
        batch = batch._replace(labels=_move_keypoints(batch, flip_idx))
    labels, visible = _move_outlines(batch) if batch.labels.kind.is_outline else _move_boxes(batch, options.box_outline)
    if labels.details:
        labels = _move_details(batch._replace(labels=labels), visible)
    uncovered = np.ones(len(visible))
    if any(motion.covers for motion in motions):
        labels = _cover(labels, uncovered, motions, row_counts)

    by_motion = np.array([(motion.shrunk_by, motion.clear_area, motion.is_original) for motion in motions])
    shrunk_by, clear_area, is_original = by_motion.repeat(row_counts, 0).T
    pixels, shown = labels.extents * batch.sizes, visible * uncovered
    large_enough = pixels.min(1) * shrunk_by >= max(options.min_box_pixels - 1e-3, 0.1)
    is_clear = (pixels.prod(1) * uncovered >= clear_area) & (uncovered >= options.min_visible)
    kept = (shown > 0) & ((shown >= options.min_visible) | is_clear) & large_enough
    kept |= (is_original > 0) & (visible >= 1 - ROUNDING)
    copy_of_row = np.arange(len(motions)).repeat(row_counts)
    kept_counts = np.bincount(copy_of_row[kept], minlength=len(motions))
    clipped = np.bincount(copy_of_row[kept & (visible < 1 - ROUNDING)], minlength=len(motions))
    dropped = row_counts - kept_counts
    return list(map(Fitted, labels.keep(kept).divide(kept_counts), clipped.tolist(), dropped.tolist()))


def _cover(labels: Labels, uncovered: np.ndarray, motions: list[Motion], row_counts: np.ndarray) -> Labels:
    """Take what is covered off `uncovered`, in place."""
    parts = []
    for motion, own, end in zip(motions, labels.divide(row_counts), np.cumsum(row_counts).tolist()):
        if motion.covers:
            uncovered[end - len(own.classes) : end] -= hidden_shares(own, motion.size, motion.covers)
            own = with_hidden_keypoints(own, motion.size, motion.covers)
        parts.append(own)
    return join(parts)


def _move_points(points: np.ndarray, counts: np.ndarray, matrices: np.ndarray, operators: Operators) -> np.ndarray:
    moved = bbox_utils.move_points(points, counts, matrices[:, :2], operators)
    if matrices.shape[1] == 2:
        return moved
    horizons = matrices[:, 2].repeat(counts, 0)
    return moved / ((points * horizons[:, :2]).sum(1) + horizons[:, 2])[:, None]


def _is_mirrored(matrices: np.ndarray) -> np.ndarray:
    return bbox_utils.is_mirrored(matrices) if matrices.shape[1] == 2 else np.linalg.det(matrices) < 0


def _move_boxes(batch: _Batch, outline: str) -> tuple[Labels, np.ndarray]:
    if batch.matrices.shape[1] == 3:
        return _project_boxes(batch, outline)
    moved = bbox_utils.move_boxes(batch.labels.boxes, batch.row_counts, batch.matrices, batch.operators)
    labels, visible = clip(batch.labels._replace(boxes=moved.enclosing(outline)), batch.sizes)
    cut = np.flatnonzero(moved.is_rotated & (visible > 0) & (visible < 1))
    if len(cut):
        tighten_boxes(labels.boxes, visible, cut, moved.outlines(outline, cut))
    return labels, visible


def _project_boxes(batch: _Batch, outline: str) -> tuple[Labels, np.ndarray]:
    """Perspective makes no parallelogram of a box, so its outline moves point by point."""
    labels = batch.labels
    unmoved = MovedBoxes(labels.boxes[:, :2] + labels.extents / 2, labels.extents[:, None] * np.eye(2) / 2)
    outlines = unmoved.outlines(outline, np.arange(len(labels.boxes)))
    points = _move_points(
        outlines.reshape(-1, 2), batch.row_counts * outlines.shape[1], batch.matrices, batch.operators
    )
    outlines = points.reshape(outlines.shape)
    labels, visible = clip(labels._replace(boxes=np.hstack([outlines.min(1), outlines.max(1)])), batch.sizes)
    cut = np.flatnonzero((visible > 0) & (visible < 1))
    if len(cut):
        tighten_boxes(labels.boxes, visible, cut, outlines[cut])
    return labels, visible


def _move_outlines(batch: _Batch) -> tuple[Labels, np.ndarray]:
    labels = batch.labels
    points = _move_points(labels.points, batch.point_counts, batch.matrices, batch.operators)
    if labels.kind is LabelKind.OBB:
        points = oriented.as_rectangles(points, batch.sizes)
    boxes = polygons.bounds(points, labels.point_rows, len(labels.classes))
    return clip(labels._replace(boxes=boxes, points=points), batch.sizes)


def _move_details(batch: _Batch, visible: np.ndarray) -> Labels:
    """Where an object has a segmentation, that decides its box and how much of it is visible."""
    labels, copy_of_row = batch.labels, np.arange(len(batch.matrices)).repeat(batch.row_counts)
    points, point_rows = details.ring_points(labels.details)
    if len(points):
        copies, counts = np.unique(copy_of_row[point_rows], return_counts=True)
        points = _move_points(points, counts, batch.matrices[copies], batch.operators)
        labels = details.with_rings(labels, points, visible)
    return details.for_copies(labels, batch.matrices[copy_of_row], batch.sizes, visible)


def _move_keypoints(batch: _Batch, flip_idx: Sequence[int] | None) -> Labels:
    visibility = batch.labels.visibility.copy()
    points = _move_points(batch.labels.points, batch.point_counts, batch.matrices, batch.operators)
    keypoints = points.reshape(*visibility.shape, 2)
    if flip_idx:
        mirrored = _is_mirrored(batch.matrices).repeat(batch.row_counts)
        keypoints[mirrored] = keypoints[mirrored][:, flip_idx]
        visibility[mirrored] = visibility[mirrored][:, flip_idx]
    return batch.labels._replace(points=keypoints.reshape(-1, 2), visibility=visibility)

"""Move labels with the matrix that moves the pixels, and drop those that leave the frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from yolo_augment import bbox_utils
from yolo_augment.bbox_utils import Operators
from yolo_augment.common.geometry import Size
from yolo_augment.labels import details, oriented, polygons
from yolo_augment.labels.clip import clip, tighten_rotated_boxes
from yolo_augment.labels.model import ROUNDING, Fitted, LabelKind, Labels, indices_by_kind, join


@dataclass(frozen=True)
class MoveOptions:
    box_outline: str
    min_visible: float
    min_box_pixels: float


class Motion(NamedTuple):
    """What happens to one image's labels in one copy."""

    labels: Labels
    matrix: np.ndarray  # (2, 3), from the source's normalised coordinates to the copy's
    size: Size  # the copy's
    shrunk_by: float = 1.0  # MAX_SIZE has made this many of the source's pixels into one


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
    for indices in indices_by_kind([motion.labels for motion in motions]):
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

    shrunk_by = np.array([motion.shrunk_by for motion in motions]).repeat(row_counts)
    short_sides = (labels.extents * batch.sizes).min(1) * shrunk_by
    large_enough = short_sides >= max(options.min_box_pixels - 1e-3, 0.1)
    kept = (visible > 0) & (visible >= options.min_visible) & large_enough
    copy_of_row = np.arange(len(motions)).repeat(row_counts)
    kept_counts = np.bincount(copy_of_row[kept], minlength=len(motions))
    clipped = np.bincount(copy_of_row[kept & (visible < 1 - ROUNDING)], minlength=len(motions))
    dropped = row_counts - kept_counts
    return list(map(Fitted, labels.keep(kept).divide(kept_counts), clipped.tolist(), dropped.tolist()))


def _move_boxes(batch: _Batch, outline: str) -> tuple[Labels, np.ndarray]:
    moved = bbox_utils.move_boxes(batch.labels.boxes, batch.row_counts, batch.matrices, batch.operators)
    labels, visible = clip(batch.labels._replace(boxes=moved.enclosing(outline)), batch.sizes)
    tighten_rotated_boxes(labels.boxes, visible, moved, outline)
    return labels, visible


def _move_outlines(batch: _Batch) -> tuple[Labels, np.ndarray]:
    labels = batch.labels
    points = bbox_utils.move_points(labels.points, batch.point_counts, batch.matrices, batch.operators)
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
        points = bbox_utils.move_points(points, counts, batch.matrices[copies], batch.operators)
        labels = details.with_rings(labels, points, visible)
    return details.for_copies(labels, batch.matrices[copy_of_row], batch.sizes, visible)


def _move_keypoints(batch: _Batch, flip_idx: Sequence[int] | None) -> Labels:
    visibility = batch.labels.visibility.copy()
    points = bbox_utils.move_points(batch.labels.points, batch.point_counts, batch.matrices, batch.operators)
    keypoints = points.reshape(*visibility.shape, 2)
    if flip_idx:
        mirrored = bbox_utils.is_mirrored(batch.matrices).repeat(batch.row_counts)
        keypoints[mirrored] = keypoints[mirrored][:, flip_idx]
        visibility[mirrored] = visibility[mirrored][:, flip_idx]
    return batch.labels._replace(points=keypoints.reshape(-1, 2), visibility=visibility)

"""Cut labels at the edge of the frame."""

import numpy as np

from yolo_augment.common.geometry import Size
from yolo_augment.labels import oriented, polygons
from yolo_augment.labels.model import ROUNDING, Fitted, LabelKind, Labels, join, trainer_accepts

SLIVER = 0.02  # a label that misses the frame or a positive size by less is dropped; by more, its file is in doubt
SMALLEST_EXTENT = 2e-6  # anything less would be written as zero


def fit_to_frame(given: Labels, size: Size, keep_values: bool = False) -> Fitted:
    """Clip a source's labels, and drop the empty ones. With `keep_values`, clip only those that a trainer refuses."""
    from_centre = np.abs(given.boxes - 0.5)
    clipped = np.asarray((from_centre > 0.5 + ROUNDING).any(1))
    labels, kept = given, np.asarray((given.extents > 0).all(1))
    if (from_centre > 0.5).any() or given.kind is LabelKind.POSE:
        labels, visible = clip(given, np.tile(size, (len(kept), 1)))
        kept &= visible > 0
    kept &= (labels.extents > SMALLEST_EXTENT).all(1)
    if keep_values:
        clipped = ~trainer_accepts(given)
        labels = join([given.keep(kept & ~clipped), labels.keep(kept & clipped)])
    else:
        labels = labels.keep(kept)
    return Fitted(labels, int((clipped & kept).sum()), int((~kept).sum()))


def clip(labels: Labels, sizes: np.ndarray) -> tuple[Labels, np.ndarray]:
    """Return the labels cut to the frame, and the fraction of each that is left. `sizes` has each row's image size."""
    return _clip_outlines(labels, sizes) if labels.kind.is_outline else _clip_boxes(labels)


def tighten_boxes(boxes: np.ndarray, visible: np.ndarray, rows: np.ndarray, outlines: np.ndarray) -> None:
    """Where the frame cuts a rotated box, box what is left of its outline, which is often much tighter. In place."""
    points, point_rows = outlines.reshape(-1, 2), np.arange(len(rows)).repeat(outlines.shape[1])
    left = polygons.clip_to_frame(points, point_rows)
    boxes[rows] = polygons.bounds(*left, len(rows))
    visible[rows] = _fraction(polygons.areas(*left, len(rows)), polygons.areas(points, point_rows, len(rows)))


def _clip_boxes(labels: Labels) -> tuple[Labels, np.ndarray]:
    in_frame = (np.abs(labels.points - 0.5) <= 0.5 + ROUNDING).all(1).reshape(labels.visibility.shape)
    clipped = labels._replace(
        boxes=labels.boxes.clip(0, 1),
        points=labels.points.clip(0, 1),
        visibility=np.where(in_frame, labels.visibility, 0),
    )
    return clipped, _fraction(clipped.extents.prod(1), labels.extents.prod(1))


def _clip_outlines(labels: Labels, sizes: np.ndarray) -> tuple[Labels, np.ndarray]:
    count = len(labels.classes)
    crossing = (np.abs(labels.boxes - 0.5) > 0.5 + 1e-6).any(1)
    is_cut = crossing[labels.point_rows]
    whole, whole_rows = labels.points[is_cut], labels.point_rows[is_cut]
    left, left_rows = polygons.drop_spurs(*polygons.clip_to_frame(whole, whole_rows))
    fractions = _fraction(polygons.areas(left, left_rows, count), polygons.areas(whole, whole_rows, count))
    boxes = np.where(crossing[:, None], polygons.bounds(left, left_rows, count), labels.boxes).clip(0, 1)
    if labels.kind is LabelKind.OBB:
        among_cut = np.cumsum(crossing)[left_rows] - 1
        left, left_rows = oriented.around_visible(whole, left, among_cut, sizes[crossing]), whole_rows
    else:
        left = left.clip(0, 1)

    point_rows = np.concatenate([labels.point_rows[~is_cut], left_rows])
    order = np.argsort(point_rows, kind="stable")
    points = np.concatenate([labels.points[~is_cut].clip(0, 1), left]).take(order, 0)
    return labels._replace(boxes=boxes, points=points, point_rows=point_rows[order]), np.where(crossing, fractions, 1.0)


def _fraction(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.maximum(whole, 1e-30)

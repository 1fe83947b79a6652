"""Turn a YOLO label file into labels, repairing what is certain and rejecting what is not."""

import math

import numpy as np

from yolo_augment.common.geometry import Size
from yolo_augment.formats.yolo_kinds import BOX_COLUMNS, kind_of
from yolo_augment.formats.yolo_text import LabelError, Row, read_rows
from yolo_augment.labels import polygons
from yolo_augment.labels.clip import SLIVER, fit_to_frame
from yolo_augment.labels.model import MAX_CLASS, Fitted, LabelKind, LabelRules, Labels


def parse(data: bytes, size: Size, rules: LabelRules, max_rows: int = 10**9, keep_values: bool = False) -> Fitted:
    """Read the label file of an image of this size. Raises LabelError with the line and the cause.

    With `keep_values`, a row that overhangs the frame is clipped only if a trainer would refuse it.
    """
    all_rows = read_rows(data, max_rows)
    lines: dict[Row, int] = {}  # without repeats
    for line, row in all_rows.items():
        _check_class(line, row[0], rules)
        if rules.kind is LabelKind.BOX and rules.kpt_shape and len(row) == BOX_COLUMNS + math.prod(rules.kpt_shape):
            row = row[:BOX_COLUMNS]
        lines.setdefault(row, line)
    kind = kind_of(lines, rules)
    given = _as_outlines(lines, kind) if kind.is_outline else _as_boxes(list(lines), kind, rules)
    _check_coordinates(given, list(lines.values()))
    fitted = fit_to_frame(given, size, keep_values)
    return fitted._replace(dropped=fitted.dropped + len(all_rows) - len(lines))


def _check_class(line: int, value: float, rules: LabelRules) -> None:
    if not (0 <= value <= MAX_CLASS and value.is_integer()):
        raise LabelError(f"line {line}: the class, {value:g}, is not a whole number from 0 to {MAX_CLASS:,}")
    if rules.class_count is not None and value >= rules.class_count:
        raise LabelError(f"line {line}: class {value:g}, but the data.yaml names only {rules.class_count} classes")


def _check_coordinates(labels: Labels, line_numbers: list[int]) -> None:
    def refuse(faulty_rows: np.ndarray | np.bool, cause: str) -> None:
        if faulty_rows.any():
            raise LabelError(f"line {line_numbers[faulty_rows.argmax()]}: {cause}")

    boxes = labels.boxes
    refuse(~(np.abs(boxes - 0.5) <= 2).all(1), "looks like pixel coordinates; they must be normalised, from 0 to 1")
    refuse((labels.extents < -SLIVER).any(1), "the width or height is negative")
    outside = ((boxes[:, :2] >= 1 + SLIVER) | (boxes[:, 2:] <= -SLIVER)).any(1)
    refuse(outside & (labels.extents > 0).all(1), "lies wholly outside the image")
    if labels.kind is LabelKind.POSE:
        visibility = labels.visibility
        far = (np.abs(labels.points - 0.5) > 2).any(1).reshape(visibility.shape)
        refuse((far & (visibility > 0)).any(1), "a keypoint looks like pixel coordinates; they must be normalised")
        refuse(((visibility < 0) | (visibility > 2)).any(1), "a keypoint's visibility is not 0, 1 or 2")


@np.errstate(all="ignore")  # values such as 1e999 are refused afterwards
def _as_boxes(rows: list[Row], kind: LabelKind, rules: LabelRules) -> Labels:
    count, depth = rules.kpt_shape if kind is LabelKind.POSE and rules.kpt_shape else (0, 3)
    table = np.array(rows).reshape(len(rows), BOX_COLUMNS + count * depth)
    centres, halves = table[:, 1:3], table[:, 3:5] / 2
    keypoints = table[:, BOX_COLUMNS:].reshape(len(rows), count, depth)
    return Labels(
        kind,
        classes=table[:, 0].astype(int),
        boxes=np.concatenate([centres - halves, centres + halves], 1),
        points=keypoints[..., :2].reshape(-1, 2),
        point_rows=np.arange(len(rows)).repeat(count),
        visibility=keypoints[..., 2] if depth == 3 else np.where((keypoints > 0).any(2), 2.0, 0.0),
    )


@np.errstate(all="ignore")
def _as_outlines(lines: dict[Row, int], kind: LabelKind) -> Labels:
    outlines = [row[1:] if len(row) > BOX_COLUMNS else _box_as_polygon(line, *row[1:]) for row, line in lines.items()]
    points = np.concatenate([(), *outlines]).reshape(-1, 2)
    point_rows = np.repeat(np.arange(len(lines)), [len(outline) // 2 for outline in outlines])
    classes = np.array([row[0] for row in lines], int)
    boxes = polygons.bounds(points, point_rows, len(lines))
    return Labels(kind, classes, boxes, points, point_rows, visibility=np.empty((len(lines), 0)))


def _box_as_polygon(line: int, x: float, y: float, width: float, height: float) -> Row:
    """Trainers refuse a file that mixes boxes with polygons, so such a box becomes a polygon."""
    if min(width, height) < -SLIVER:
        raise LabelError(f"line {line}: the width or height is negative")
    width, height = max(width, 0), max(height, 0)
    left, top, right, bottom = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    return left, top, right, top, right, bottom, left, bottom

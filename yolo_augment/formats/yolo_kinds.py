"""Tell from their columns whether YOLO rows are boxes, polygons, oriented boxes or keypoints."""

from collections.abc import Mapping

import numpy as np

from yolo_augment.formats.yolo_text import LabelError, Row
from yolo_augment.labels.model import LabelKind, LabelRules

BOX_COLUMNS = 5
OBB_COLUMNS = 9


def kind_of(lines: Mapping[Row, int], rules: LabelRules) -> LabelKind:
    """Return the kind of one file's rows, which map to their line numbers. Raises LabelError if a row does not fit."""
    kind = rules.kind
    if kind is None or kind is LabelKind.POLYGON:
        long_rows = [row for row in lines if len(row) > BOX_COLUMNS + 1]
        if kind is None and long_rows and (doubt := _doubt(long_rows, rules)):
            raise LabelError(f"line {lines[long_rows[0]]}: {doubt}")
        kind = LabelKind.POLYGON if long_rows else LabelKind.BOX
    columns = _columns(kind, rules)
    for row, line in lines.items():
        if columns is None and (len(row) < BOX_COLUMNS or len(row) % 2 == 0):
            raise LabelError(f"line {line}: {len(row)} columns, where a polygon has a class and then x y pairs")
        if columns is not None and len(row) != columns:
            hint = "; the last looks like a confidence score or a track id" if len(row) == columns + 1 else ""
            raise LabelError(f"line {line}: {len(row)} columns, where {kind} rows have {columns}{hint}")
    return kind


def _columns(kind: LabelKind, rules: LabelRules) -> int | None:
    if kind is LabelKind.POLYGON:
        return None
    if kind is LabelKind.POSE and rules.kpt_shape:
        keypoints, depth = rules.kpt_shape
        return BOX_COLUMNS + keypoints * depth
    return OBB_COLUMNS if kind is LabelKind.OBB else BOX_COLUMNS


def _doubt(rows: list[Row], rules: LabelRules) -> str | None:
    """Return why a file's long rows might be something other than polygons, if they might."""
    lengths = {len(row) for row in rows}
    if rules.keypoint_columns not in lengths:
        varied_and_long = len(lengths) > 1 and max(lengths) > OBB_COLUMNS
        among_boxes = lengths == {OBB_COLUMNS} and rules.boxes_seen
        if rules.polygons_seen or varied_and_long or among_boxes:
            return None
    columns = rules.keypoint_columns if rules.keypoint_columns in lengths else min(lengths)
    if columns == OBB_COLUMNS:
        return (
            "9 columns can be a four-point polygon or an oriented box; "
            "give --label-kind polygon or --label-kind obb (LABEL_KIND), or KPT_SHAPE for keypoints"
        )
    if columns == 7:
        return (
            "7 columns can be a triangle, a box with one keypoint, or a box with a score and a track id; "
            "give --label-kind polygon or --kpt-shape 1 2, or remove the last two columns"
        )
    depths = keypoint_depths(np.array([row for row in rows if len(row) == columns]))
    if columns == rules.keypoint_columns:
        depths = depths or [depth for depth in (3, 2) if (columns - BOX_COLUMNS) % depth == 0]
    if not depths:
        return None
    flags = [f"--kpt-shape {(columns - BOX_COLUMNS) // depth} {depth}" for depth in depths]
    if columns % 2 == 1:
        flags.append("--label-kind polygon")
    advice = f"give {' or '.join(flags)} (or kpt_shape in data.yaml)"
    return f"{columns} columns look like a box with keypoints; {advice}"


def keypoint_depths(table: np.ndarray) -> list[int]:
    """Return the numbers of values for each keypoint with which these rows of one length look like pose data."""
    return [depth for depth in (3, 2) if _fits_keypoints(table, depth)]


@np.errstate(all="ignore")  # values such as 1e999 are refused afterwards
def _fits_keypoints(table: np.ndarray, depth: int) -> bool:
    """Return whether, read as a box and keypoints, these rows have visibility flags or most points in their box."""
    if (table.shape[1] - BOX_COLUMNS) % depth:
        return False
    centres, extents = table[:, None, 1:3], table[:, None, 3:5]
    keypoints = table[:, BOX_COLUMNS:].reshape(len(table), -1, depth)
    if depth == 3 and np.isin(keypoints[..., 2], (0, 1, 2)).all():
        return True
    in_box = (np.abs(keypoints[..., :2] - centres) <= extents * 0.6).all(2)
    invisible = (keypoints[..., :2] <= 0).all(2)
    return bool((in_box | invisible).mean() >= 0.5)

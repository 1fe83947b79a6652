"""Write labels in the plain form that every trainer reads: integer class, six decimals, single spaces, LF."""

import itertools
import re
from collections.abc import Sequence

import numpy as np

from yolo_augment.labels.model import LabelKind, LabelRules, Labels, indices_by_kind, join

INVISIBLE = -0.001  # trainers take a keypoint with no visibility column as invisible only when it is negative
_MILLION = 1_000_000
_PLAIN_ROWS = re.compile(rb"(?:\d+(?: -?[012](?:\.\d*)?)+(?:\n|\Z))*")


def to_texts(files: Sequence[Labels], rules: LabelRules) -> list[bytes]:
    """Return the text of each label file. Give it many at once: the cost is in the calls, not in the rows."""
    texts = [b""] * len(files)
    for indices in indices_by_kind(files):
        labels = join([files[index] for index in indices])
        millionths, row_lengths = _outline_values(labels) if labels.kind.is_outline else _box_values(labels, rules)
        rows_per_file = [len(files[index].classes) for index in indices]
        for index, text in zip(indices, format_rows(labels.classes, millionths, row_lengths, rows_per_file)):
            texts[index] = text
    return texts


def is_plain(data: bytes, kind: LabelKind) -> bool:
    """Return whether a trainer can read this label file as it stands."""
    if not _PLAIN_ROWS.fullmatch(data):
        return False
    is_box_row = [line.count(b" ") == 4 for line in data.splitlines()]
    return all(is_box_row) if kind is LabelKind.BOX else not any(is_box_row)


def _outline_values(labels: Labels) -> tuple[np.ndarray, np.ndarray]:
    vertices = np.bincount(labels.point_rows, minlength=len(labels.classes))
    return np.rint(labels.points * _MILLION).ravel(), vertices * 2


def _box_values(labels: Labels, rules: LabelRules) -> tuple[np.ndarray, np.ndarray]:
    count = len(labels.classes)
    low, high = labels.boxes[:, :2] * _MILLION, labels.boxes[:, 2:] * _MILLION
    centres = np.rint((low + high) / 2)
    room = 2 * np.minimum(centres, _MILLION - centres)  # rounding must not push a side over the edge
    overhangs = (low < 0) | (high > _MILLION)  # only a held-out label does
    columns = [centres, np.where(overhangs, np.rint(high - low), np.minimum(np.rint(high - low), room))]
    if labels.kind is LabelKind.POSE and rules.kpt_shape:
        _, depth = rules.kpt_shape
        visibility = labels.visibility[..., None]
        points = np.where(visibility > 0, labels.points.reshape(count, -1, 2), 0 if depth == 3 else INVISIBLE)
        keypoints = np.concatenate([points, visibility], 2)[..., :depth]
        columns.append(np.rint(keypoints * _MILLION).reshape(count, -1))
    table = np.concatenate(columns, 1)
    return table.ravel(), np.full(count, table.shape[1])


# Printing floats one by one would cost more than all the geometry. Instead each number fills a cell of fixed width
# from tables, with room for a class before it and a newline after it, and the padding is then deleted.
_CELL = np.dtype([("class", "u8"), ("whole", "u4"), ("thousandths", "u4"), ("millionths", "u4"), ("newline", "u1")])
_WHOLE_PARTS = np.array([b" 0.", b" 1.", b" 2.", b" -0."], "S4").view(np.uint32)
_THREE_DIGITS = np.array([b"%03d" % value for value in range(1000)], "S4").view(np.uint32)


def format_rows(
    classes: np.ndarray, millionths: np.ndarray, row_lengths: np.ndarray, rows_per_file: Sequence[int]
) -> list[bytes]:
    """Return files of rows as "%d" and "%.6f" would print them, for values above -1 and below 3."""
    values = millionths.astype(np.int32)
    thousandths, rest = np.divmod(np.abs(values), 1000)
    cells = np.zeros(len(values), _CELL)
    cells["whole"] = _WHOLE_PARTS[np.where(values < 0, -1, thousandths // 1000)]
    cells["thousandths"] = _THREE_DIGITS[thousandths % 1000]
    cells["millionths"] = _THREE_DIGITS[rest]
    row_ends = np.cumsum(row_lengths)
    distinct, which = np.unique(classes, return_inverse=True)
    cells["class"][row_ends - row_lengths] = distinct.astype("S8").view(np.uint64)[which]
    cells["newline"][row_ends - 1] = ord("\n")
    file_ends = row_ends[np.cumsum(rows_per_file) - 1].tolist()
    padded = cells.view(np.uint8).reshape(len(cells), -1)
    return [padded[start:end].tobytes().translate(None, b"\0") for start, end in itertools.pairwise([0, *file_ends])]

"""Labels of every kind as arrays. Coordinates are normalised to the upright image's width and height."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

MAX_CLASS = 999_999
TOLERANCE = 0.01  # how far outside the frame Ultralytics lets a centre or a keypoint be
ROUNDING = 1e-4  # an overhang this small comes from printing few decimals, and is not counted


class LabelKind(StrEnum):
    BOX = "box"
    POLYGON = "polygon"
    OBB = "obb"
    POSE = "pose"

    @property
    def is_outline(self) -> bool:
        """Whether the points are the object's outline, and its box follows from them."""
        return self in (LabelKind.POLYGON, LabelKind.OBB)


class LabelFormat(StrEnum):
    YOLO = "yolo"
    COCO = "coco"
    VOC = "voc"

    @property
    def suffix(self) -> str:
        return _SUFFIXES[self]


_SUFFIXES = {LabelFormat.YOLO: ".txt", LabelFormat.COCO: ".json", LabelFormat.VOC: ".xml"}


class ClassMap(NamedTuple):
    """The output's number for each of the source's classes."""

    table: tuple[int, ...]  # -1 drops a class
    shift: int  # for the numbers beyond the table

    def of(self, number: int) -> int:
        return self.table[number] if number < len(self.table) else number + self.shift


@dataclass(frozen=True)
class LabelRules:
    """What is known about a dataset's labels before a file is read."""

    kind: LabelKind | None = None  # None: each file is boxes or polygons, by its columns
    kpt_shape: Sequence[int] | None = None
    flip_idx: Sequence[int] | None = None
    class_count: int | None = None
    polygons_seen: bool = False  # some rows of the dataset can only be polygons
    boxes_seen: bool = False  # some are boxes, which a dataset of oriented boxes never has
    keypoint_columns: int = 0  # nearly all rows have this many columns, and look like a box with keypoints
    names: tuple[str, ...] = ()  # the classes', where a format that is read or written goes by name
    keeps_outlines: bool = False  # COCO's segmentation travels with the boxes
    written_as: LabelFormat = LabelFormat.YOLO
    class_map: ClassMap | None = None
    mapped_names: tuple[str, ...] | None = None  # the output's, with CLASS_MAP

    @property
    def written_names(self) -> tuple[str, ...]:
        return self.names if self.mapped_names is None else self.mapped_names

    @functools.cached_property
    def numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    @property
    def may_mirror(self) -> bool:
        """Without flip_idx, a mirrored copy would have its left and right keypoints the wrong way round."""
        return self.kind is not LabelKind.POSE or bool(self.flip_idx)


class Details(NamedTuple):
    """What COCO and Pascal VOC say about an object besides its class, box and keypoints."""

    attributes: Mapping[str, Any]
    rings: tuple[np.ndarray, ...] = ()  # the outline of each of its parts
    rle: Mapping[str, Any] | None = None  # or else its pixels, as COCO codes them
    is_crowd: bool = False
    area: float | None = None  # in pixels, as stated
    keypoint_count: int = 0  # its class may have fewer than the dataset's most


class Labels(NamedTuple):
    """Objects of one kind, a row for each."""

    kind: LabelKind
    classes: np.ndarray  # (rows,)
    boxes: np.ndarray  # (rows, 4): left, top, right, bottom
    points: np.ndarray  # (points, 2): the vertices, corners or keypoints of all rows, in order
    point_rows: np.ndarray  # (points,): the row that each point belongs to
    visibility: np.ndarray  # (rows, keypoints)
    details: tuple[Details, ...] = ()  # for every row, or for none

    @property
    def extents(self) -> np.ndarray:
        """Each box's width and height."""
        return self.boxes[:, 2:] - self.boxes[:, :2]

    def keep(self, wanted: np.ndarray) -> "Labels":
        """Return the rows for which a boolean mask is true."""
        if wanted.all():
            return self
        kept_points = wanted[self.point_rows]
        new_row_numbers = np.cumsum(wanted) - 1
        return Labels(
            self.kind,
            self.classes[wanted],
            self.boxes[wanted],
            self.points[kept_points],
            new_row_numbers[self.point_rows[kept_points]],
            self.visibility[wanted],
            tuple(itertools.compress(self.details, wanted)),
        )

    def mapped(self, class_map: ClassMap) -> "Labels":
        classes = np.array(list(map(class_map.of, self.classes.tolist())), self.classes.dtype)
        return self._replace(classes=classes).keep(classes >= 0)

    def divide(self, row_counts: np.ndarray) -> list["Labels"]:
        """Undo `join`: return consecutive parts with these numbers of rows."""
        if len(row_counts) == 1:
            return [self]
        row_ends = np.cumsum(row_counts)
        point_ends = np.searchsorted(self.point_rows, row_ends)
        point_rows = self.point_rows - (row_ends - row_counts).repeat(row_counts)[self.point_rows]
        parts = []
        row_start = point_start = 0
        for row_end, point_end in zip(row_ends.tolist(), point_ends.tolist()):
            rows, points = slice(row_start, row_end), slice(point_start, point_end)
            parts.append(
                Labels(
                    self.kind,
                    self.classes[rows],
                    self.boxes[rows],
                    self.points[points],
                    point_rows[points],
                    self.visibility[rows],
                    self.details[rows],
                )
            )
            row_start, point_start = row_end, point_end
        return parts


def trainer_accepts(labels: Labels) -> np.ndarray:
    """Return, for each row, whether Ultralytics takes it as it is. It drops a whole image for one that it does not."""
    centres = (labels.boxes[:, :2] + labels.boxes[:, 2:]) / 2
    accepted = np.asarray((np.abs(centres - 0.5) <= 0.5 + TOLERANCE).all(1) & (labels.extents <= 1 + TOLERANCE).all(1))
    if labels.kind is LabelKind.POSE:
        accepted &= (np.abs(labels.points - 0.5) <= 0.5 + TOLERANCE).all(1).reshape(labels.visibility.shape).all(1)
    return accepted


class Fitted(NamedTuple):
    """Labels that lie within their frame, and what it took to get them there."""

    labels: Labels
    clipped: int = 0
    dropped: int = 0
    left_out: Mapping[str, int] | None = None  # of a source: what the output cannot hold, and how many of each
    about: Mapping[str, Any] | None = None  # of a source: what its format says about the whole image


def join(parts: Sequence[Labels]) -> Labels:
    """Put labels of one kind together. A NumPy or DALI call costs far more than one more row does."""
    if len(parts) == 1:
        return parts[0]
    row_counts = np.array([len(part.classes) for part in parts])
    first_rows = np.cumsum(row_counts) - row_counts
    point_rows = np.concatenate([part.point_rows for part in parts])
    return Labels(
        parts[0].kind,
        np.concatenate([part.classes for part in parts]),
        np.concatenate([part.boxes for part in parts]),
        np.concatenate([part.points for part in parts]),
        point_rows + first_rows.repeat([len(part.points) for part in parts]),
        np.concatenate([part.visibility for part in parts]),
        tuple(itertools.chain.from_iterable(part.details for part in parts)),
    )


def indices_by_kind(parts: Sequence[Labels]) -> list[list[int]]:
    """Return the indices of the parts that have rows, in groups that can be joined."""
    groups: dict[LabelKind, list[int]] = {}
    for index, part in enumerate(parts):
        if len(part.classes):
            groups.setdefault(part.kind, []).append(index)
    return list(groups.values())


def _is_index_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(type(item) is int and item >= 0 for item in value)


def is_kpt_shape(value: Any) -> bool:
    return _is_index_list(value) and len(value) == 2 and value[0] > 0 and value[1] in (2, 3)


def is_flip_idx(value: Any) -> bool:
    return _is_index_list(value) and sorted(value) == list(range(len(value)))

"""Judge from a whole dataset what its rows are, where one file's columns do not say."""

import contextlib
import functools
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from yolo_augment.common.errors import CannotRun
from yolo_augment.common.sampling import spread
from yolo_augment.datasets.options import DatasetOptions
from yolo_augment.datasets.source import Source, read_label
from yolo_augment.formats.description import Classes
from yolo_augment.formats.yolo_kinds import BOX_COLUMNS, OBB_COLUMNS, keypoint_depths
from yolo_augment.formats.yolo_text import Row, read_rows
from yolo_augment.labels.model import LabelKind, LabelRules

SAMPLE = 1000  # label files that are always read; the rest only while something is in doubt
KEYPOINT_SAMPLE = 50
LEAST_BOX_SHARE = 0.25  # fewer files with boxes, for each with longer rows, may be strays among oriented boxes


def find_rules(
    options: DatasetOptions, classes: Classes, sources: Sequence[Source], class_count: int
) -> tuple[LabelRules, str]:
    """Return the rules, and words for the kind of label and where that comes from."""
    kind: LabelKind | None
    if options.label_kind != "auto":
        kind, origin = LabelKind(options.label_kind), "LABEL_KIND"
    else:
        kind, origin = (LabelKind.POSE if classes.kpt_shape else None), "kpt_shape"
    if kind is LabelKind.POSE and not classes.kpt_shape:
        raise CannotRun("LABEL_KIND 'pose' needs KPT_SHAPE (--kpt-shape), or kpt_shape in data.yaml")
    if classes.kpt_shape and classes.flip_idx and len(classes.flip_idx) != classes.kpt_shape[0]:
        raise CannotRun(f"flip_idx has {len(classes.flip_idx)} entries for {classes.kpt_shape[0]} keypoints")
    rules = LabelRules(kind, classes.kpt_shape, classes.flip_idx, class_count or None)
    if kind:
        return rules, f"{kind}, from {origin}"
    sample = spread(sources, SAMPLE)
    rules, found = _judge(rules, sample, options.max_label_rows)
    if found is None and len(sample) < len(sources):
        rules, found = _judge(rules, sources, options.max_label_rows)
    return rules, f"{found}, from the rows" if found else "unclear from the rows"


def _peek_rows(source: Source, max_rows: int) -> Collection[Row]:
    """Return a label file's rows, or none if it is faulty, which is reported when the source is read in full."""
    with contextlib.suppress(Exception):
        return read_rows(read_label(source), max_rows).values()
    return ()


def _judge(rules: LabelRules, sources: Sequence[Source], max_rows: int) -> tuple[LabelRules, LabelKind | None]:
    files_with = Counter(columns for source in sources for columns in _column_counts(source))
    long = Counter({columns: files for columns, files in files_with.items() if columns > BOX_COLUMNS + 1})
    keypoint_columns = 0
    for columns, files in long.most_common(1):
        if columns > OBB_COLUMNS and files > 0.8 * long.total():  # polygons vary in length, and keypoints never do
            holders = [source for source in sources if columns in _column_counts(source)]
            keypoint_columns = (
                columns if _look_like_keypoints(spread(holders, KEYPOINT_SAMPLE), columns, max_rows) else 0
            )
    polygons_seen = any(columns > OBB_COLUMNS and columns % 2 == 1 and columns != keypoint_columns for columns in long)
    boxes_seen = files_with[BOX_COLUMNS] > LEAST_BOX_SHARE * long.total()
    rules = replace(rules, polygons_seen=polygons_seen, boxes_seen=boxes_seen, keypoint_columns=keypoint_columns)
    if not long:
        return rules, LabelKind.BOX
    is_settled = not keypoint_columns and (polygons_seen or (boxes_seen and long.keys() == {OBB_COLUMNS}))
    return rules, LabelKind.POLYGON if is_settled else None


def _look_like_keypoints(sources: Sequence[Source], columns: int, max_rows: int) -> bool:
    rows = [row for source in sources for row in _peek_rows(source, max_rows) if len(row) == columns]
    return bool(rows and keypoint_depths(np.array(rows)))


@functools.lru_cache(maxsize=2**19)
def _column_counts(source: Source) -> frozenset[int]:
    """A source holds its files' times, so a poll reads only the labels that have changed."""
    with contextlib.suppress(Exception):
        lines = read_label(source).splitlines()
        return _shared(frozenset(len(line.split()) for line in lines if line.lstrip(b"\xef\xbb\xbf \t")[:1].isdigit()))
    return frozenset()


@functools.lru_cache(maxsize=1024)
def _shared(counts: frozenset[int]) -> frozenset[int]:
    return counts

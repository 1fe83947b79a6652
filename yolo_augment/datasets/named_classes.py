"""Classes and label rules for COCO and Pascal VOC, which name each object's class."""

import contextlib
import functools
import os
from collections.abc import Sequence

from yolo_augment.common.errors import CannotRun
from yolo_augment.datasets.class_names import find_classes
from yolo_augment.datasets.layout import Layout
from yolo_augment.datasets.options import DatasetOptions
from yolo_augment.datasets.source import Source, read_label
from yolo_augment.formats import coco_file, convert, darknet
from yolo_augment.formats.description import Classes
from yolo_augment.formats.objects import class_name
from yolo_augment.labels.model import LabelFormat, LabelKind


def find_named_classes(
    layout: Layout, options: DatasetOptions, sources: Sequence[Source], known: Sequence[str]
) -> tuple[Classes, str]:
    """Return the classes and where they come from. Those that are `known` keep their numbers, and new ones follow."""
    if catalogue := layout.catalogue:
        categories = catalogue.categories
        keypoint_count = max((file.keypoint_count for file in catalogue.files.values()), default=0)
        classes = coco_file.keypoint_classes(list(categories.values()), keypoint_count)._replace(names=list(categories))
        origin = os.path.relpath(next(iter(catalogue.files), layout.root), layout.root)
    else:
        classes, origin = _voc_classes(layout, options, sources)
    return classes._replace(names=list(dict.fromkeys([*map(class_name, known), *classes.names]))), origin


def named_kind(options: DatasetOptions, classes: Classes, label_format: LabelFormat) -> tuple[LabelKind, bool]:
    """Return the kind, and whether outlines are kept. The default is boxes, or all there is from COCO to COCO."""
    holds_all = label_format is LabelFormat.COCO and options.format == LabelFormat.COCO
    if options.label_kind == "auto":
        return LabelKind.POSE if holds_all and classes.kpt_shape else LabelKind.BOX, holds_all
    kind = LabelKind(options.label_kind)
    if kind is LabelKind.POSE and not classes.kpt_shape:
        raise CannotRun("LABEL_KIND is 'pose', but the annotations have no keypoints")
    return kind, kind is LabelKind.POLYGON or (holds_all and kind is LabelKind.POSE)


def _voc_classes(layout: Layout, options: DatasetOptions, sources: Sequence[Source]) -> tuple[Classes, str]:
    """A list of names gives the order if it has them all; a labelling tool's stock list does not."""
    seen = set().union(*map(_names_in, sources))
    listed, file = Classes(), f"{layout.root}/labelmap.txt"
    with contextlib.suppress(CannotRun):
        listed, file = (
            (darknet.read_label_map(file), file) if os.path.isfile(file) else find_classes(layout, options.labels)
        )
    names = list(map(class_name, listed.names))
    if seen and seen.issubset(names):
        return Classes(names), os.path.relpath(file, layout.root)
    return Classes(sorted(seen)), "the XML files"


@functools.lru_cache(maxsize=2**19)
def _names_in(source: Source) -> frozenset[str]:
    """A source holds its files' times, so a poll reads only those that have changed. Faults are reported later."""
    with contextlib.suppress(Exception):
        return frozenset(convert.class_names_in(read_label(source), LabelFormat.VOC))
    return frozenset()

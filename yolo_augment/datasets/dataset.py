"""A source as a run sees it: its images, its classes, and the rules for reading its labels."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.mapper import Mapper
from yolo_augment.common.text import count, some
from yolo_augment.datasets.accounting import account, mask_notes
from yolo_augment.datasets.class_map import Stated, map_classes, with_category_names
from yolo_augment.datasets.class_names import find_classes
from yolo_augment.datasets.label_kind import find_rules
from yolo_augment.datasets.layout import Layout
from yolo_augment.datasets.named_classes import find_named_classes, named_kind
from yolo_augment.datasets.options import DatasetOptions, Unlabelled
from yolo_augment.datasets.scan import Listing, scan
from yolo_augment.datasets.source import Source
from yolo_augment.formats import yolo_yaml
from yolo_augment.formats.description import Classes
from yolo_augment.formats.splits import HELD_OUT, SPLITS, Split
from yolo_augment.labels.model import LabelFormat, LabelKind, LabelRules


@dataclass
class Dataset:
    layout: Layout
    listing: Listing
    unlabelled: list[Source]
    has_backgrounds: bool  # at a first pass, an image with no label file is a background
    has_masks: bool
    orphans: list[str]
    classes: Classes
    rules: LabelRules
    notes: list[str]

    @cached_property
    def sources(self) -> list[Source]:
        """Those that a first pass uses."""
        return [
            source for source in self.listing.sources.values() if source.label_folder or self._needs_no_label(source)
        ]

    @property
    def has_only_masks(self) -> bool:
        """Whether it has masks and no label files, so that a mask is all that a photo waits for."""
        return self.has_masks and len(self.unlabelled) == len(self.listing.sources)

    @property
    def is_converted(self) -> bool:
        return self.layout.tree.label_format is not LabelFormat.YOLO or self.rules.written_as is not LabelFormat.YOLO

    @cached_property
    def has_held_out(self) -> bool:
        return any(source.split in HELD_OUT for source in self.sources)

    @property
    def first_pass_notes(self) -> list[str]:
        """The notes, with what a first pass does about images that have no label file."""
        waiting = {source.name for source in self.unlabelled if not self._needs_no_label(source)}
        return self.notes + unlabelled_notes(self, waiting)

    def _needs_no_label(self, source: Source) -> bool:
        return self.has_backgrounds or bool(self.has_only_masks and source.mask)


def read_dataset(
    layout: Layout,
    options: DatasetOptions,
    cancel: CancelToken,
    known_classes: Sequence[str] = (),
    pool: Mapper | None = None,
) -> Dataset:
    """Where labels name their classes, `known_classes` keep their numbers."""
    listing, split_notes = _scan_splits(layout, options, cancel, pool)
    sources, is_yolo = listing.sources.values(), layout.tree.label_format is LabelFormat.YOLO
    labelled = [source for source in sources if source.label_folder]
    unlabelled = [source for source in sources if not source.label_folder]
    has_labelled_train = is_yolo and layout.has_yaml and any(source.split is Split.TRAIN for source in labelled)
    has_backgrounds = has_labelled_train or options.unlabelled == Unlabelled.BACKGROUND
    has_masks = any(source.mask for source in sources)
    unused = account(layout, listing, has_backgrounds)

    read = (
        _yolo_labels(layout, options, labelled) if is_yolo else _named_labels(layout, options, labelled, known_classes)
    )
    classes, rules = read.classes, replace(read.rules, written_as=LabelFormat(options.format))
    if rules.kind is not LabelKind.POSE:
        classes = classes.without_keypoints()
    if not is_yolo or rules.written_as is not LabelFormat.YOLO:
        classes = classes.with_distinct_names()
        rules = replace(rules, names=tuple(classes.names))
    notes = [_describe_splits(layout, listing), _describe_labels(read)] if listing.sources else []
    if options.class_map and (labelled or classes.names):
        classes, class_map = map_classes(_by_name(options.class_map, layout), classes)
        rules = replace(rules, class_map=class_map, mapped_names=tuple(classes.names))
        masks_stay = " The values in masks stay as they are." if has_masks else ""
        notes.append(f"With CLASS_MAP, the output's classes are {some(classes.names, 20)}.{masks_stay}")
    notes += mask_notes(layout, sources) + layout.notes + split_notes + unused.notes
    return Dataset(layout, listing, unlabelled, has_backgrounds, has_masks, unused.orphans, classes, rules, notes)


def _by_name(stated: Stated, layout: Layout) -> Stated:
    """A COCO file's ids are its own, and not the classes' numbers."""
    if not layout.catalogue:
        return stated
    return with_category_names(stated, {name: each["id"] for name, each in layout.catalogue.categories.items()})


class _LabelReading(NamedTuple):
    classes: Classes
    classes_origin: str
    rules: LabelRules
    kind: str  # in words, with where it comes from


def _yolo_labels(layout: Layout, options: DatasetOptions, labelled: list[Source]) -> _LabelReading:
    classes, origin = find_classes(layout, options.labels)
    classes = _with_keypoint_settings(classes, options)
    is_bounded = layout.has_yaml and origin.lower().endswith(yolo_yaml.SUFFIXES)
    rules, kind = find_rules(options, classes, labelled, len(classes.names) if is_bounded else 0)
    return _LabelReading(classes, origin and os.path.relpath(origin, layout.root), rules, kind)


def _named_labels(
    layout: Layout, options: DatasetOptions, labelled: list[Source], known: Sequence[str]
) -> _LabelReading:
    classes, origin = find_named_classes(layout, options, labelled, known)
    classes = _with_keypoint_settings(classes, options)
    kind, keeps_outlines = named_kind(options, classes, layout.tree.label_format)
    rules, _ = find_rules(replace(options, label_kind=kind), classes, (), 0)
    more = " with outlines" if keeps_outlines and kind is not LabelKind.POLYGON else ""
    words = f"{kind}{more}, from {'COCO' if layout.catalogue else 'Pascal VOC'} annotations"
    return _LabelReading(classes, origin, replace(rules, keeps_outlines=keeps_outlines), words)


def _with_keypoint_settings(classes: Classes, options: DatasetOptions) -> Classes:
    return classes._replace(
        kpt_shape=options.kpt_shape or classes.kpt_shape, flip_idx=options.flip_idx or classes.flip_idx
    )


def unlabelled_notes(dataset: Dataset, waiting: Collection[str]) -> list[str]:
    notes = []
    if waiting:
        what = (
            "a mask"
            if dataset.has_only_masks
            else "an entry in the JSON"
            if dataset.layout.catalogue
            else "a label file"
        )
        notes.append(f"Waiting for {what}: {count(len(waiting), 'image')} ({some(sorted(waiting))})")
    backgrounds = [source for source in dataset.unlabelled if not (dataset.has_only_masks and source.mask)]
    if names := [source.name for source in backgrounds if source.name not in waiting]:
        notes.append(f"Backgrounds, as they have no label file: {count(len(names), 'image')} ({some(names)})")
    return notes


def _scan_splits(
    layout: Layout, options: DatasetOptions, cancel: CancelToken, pool: Mapper | None
) -> tuple[Listing, list[str]]:
    """A held-out split keeps a photo that train has too, unless that leaves train empty."""
    for left_out in ((), (Split.VAL,), HELD_OUT):
        listing = scan(
            layout, [entry for entry in layout.entries if entry.split not in left_out], options, cancel, pool
        )
        if not listing.in_two_splits or any(source.split not in HELD_OUT for source in listing.sources.values()):
            break
    notes = []
    if left_out:
        notes.append(f"Every training photo is in two splits, so the output leaves out {' and '.join(left_out)}.")
    if listing.sources and all(source.split in HELD_OUT for source in listing.sources.values()):
        notes.append("Every image is held out, so none is augmented. To augment a folder, give it as --source.")
    if listing.in_two_splits:
        notes.append(f"Listed in two splits, and kept only in the held-out one: {some(listing.in_two_splits)}")
    return listing, notes


def _describe_splits(layout: Layout, listing: Listing) -> str:
    images = Counter(source.split for source in listing.sources.values())
    labels = Counter(source.split for source in listing.sources.values() if source.label_folder)

    def counts(split: Split) -> str:
        labelled = f"{labels[split]:,} listed" if layout.catalogue else count(labels[split], "label file")
        return f"{count(images[split], 'image')}, {labelled}"

    if images.keys() <= {Split.NONE}:
        return f"Dataset: {counts(Split.NONE)}. It has no splits."
    for counter in (images, labels):
        counter[Split.TRAIN] += counter[Split.NONE]
    parts = [f"{split} has {counts(split)}" for split in SPLITS if images[split]]
    files = [os.path.relpath(file, layout.root) for statement in layout.stated_by for file in statement.files]
    return f"Dataset: {'; '.join(parts)}. The splits are from {', '.join(files) or 'the folder names'}."


def _describe_labels(read: _LabelReading) -> str:
    names = read.classes.names
    classes = f"{len(names):,} ({some(names)}), from {read.classes_origin}" if names else "no names were found"
    return f"Label kind: {read.kind}. Classes: {classes}."

"""A source as a run sees it: its images, its classes, and the rules for reading its labels."""

import os
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.text import count, some
from yolo_augment.datasets.accounting import account
from yolo_augment.datasets.class_names import find_classes
from yolo_augment.datasets.label_kind import find_rules
from yolo_augment.datasets.layout import Layout
from yolo_augment.datasets.options import DatasetOptions, Unlabelled
from yolo_augment.datasets.scan import Listing, scan
from yolo_augment.datasets.source import Source
from yolo_augment.formats import yolo_yaml
from yolo_augment.formats.description import Classes
from yolo_augment.formats.splits import HELD_OUT, SPLITS, Split
from yolo_augment.labels.model import LabelKind, LabelRules


@dataclass
class Dataset:
    layout: Layout
    listing: Listing
    unlabelled: list[Source]
    has_backgrounds: bool  # at a first pass, an image with no label file is a background
    orphans: list[str]
    classes: Classes
    rules: LabelRules
    notes: list[str]

    @cached_property
    def sources(self) -> list[Source]:
        """Those that a first pass uses."""
        return [source for source in self.listing.sources.values() if source.label_folder or self.has_backgrounds]

    @cached_property
    def has_held_out(self) -> bool:
        return any(source.split in HELD_OUT for source in self.sources)

    @property
    def first_pass_notes(self) -> list[str]:
        """The notes, with what a first pass does about images that have no label file."""
        waiting = set() if self.has_backgrounds else {source.name for source in self.unlabelled}
        return self.notes + unlabelled_notes(self.unlabelled, waiting)


def read_dataset(layout: Layout, options: DatasetOptions, cancel: CancelToken) -> Dataset:
    listing, split_notes = _scan_splits(layout, cancel)
    labelled = [source for source in listing.sources.values() if source.label_folder]
    unlabelled = [source for source in listing.sources.values() if not source.label_folder]
    has_labelled_train = layout.has_yaml and any(source.split is Split.TRAIN for source in labelled)
    has_backgrounds = has_labelled_train or options.unlabelled == Unlabelled.BACKGROUND
    unused = account(layout, listing, has_backgrounds)

    classes, classes_origin = find_classes(layout, options.labels)
    classes = classes._replace(
        kpt_shape=options.kpt_shape or classes.kpt_shape, flip_idx=options.flip_idx or classes.flip_idx
    )
    is_bounded = layout.has_yaml and classes_origin.lower().endswith(yolo_yaml.SUFFIXES)
    rules, kind = find_rules(options, classes, labelled, len(classes.names) if is_bounded else 0)
    if rules.kind is not LabelKind.POSE:
        classes = classes.without_keypoints()
    notes = [_describe_splits(layout, listing), _describe_labels(kind, classes, classes_origin, layout.root)]
    notes = (notes if listing.sources else []) + layout.notes + split_notes + unused.notes
    return Dataset(layout, listing, unlabelled, has_backgrounds, unused.orphans, classes, rules, notes)


def unlabelled_notes(unlabelled: Collection[Source], waiting: Collection[str]) -> list[str]:
    notes = []
    if waiting:
        notes.append(f"Waiting for a label file: {count(len(waiting), 'image')} ({some(sorted(waiting))})")
    if names := [source.name for source in unlabelled if source.name not in waiting]:
        notes.append(f"Backgrounds, as they have no label file: {count(len(names), 'image')} ({some(names)})")
    return notes


def _scan_splits(layout: Layout, cancel: CancelToken) -> tuple[Listing, list[str]]:
    """A held-out split keeps a photo that train has too, unless that leaves train empty."""
    for left_out in ((), (Split.VAL,), HELD_OUT):
        listing = scan(layout, [entry for entry in layout.entries if entry.split not in left_out], cancel)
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
        return f"{count(images[split], 'image')}, {count(labels[split], 'label file')}"

    if images.keys() <= {Split.NONE}:
        return f"Dataset: {counts(Split.NONE)}. It has no splits."
    for counter in (images, labels):
        counter[Split.TRAIN] += counter[Split.NONE]
    parts = [f"{split} has {counts(split)}" for split in SPLITS if images[split]]
    files = [os.path.relpath(file, layout.root) for statement in layout.stated_by for file in statement.files]
    return f"Dataset: {'; '.join(parts)}. The splits are from {', '.join(files) or 'the folder names'}."


def _describe_labels(kind: str, classes: Classes, origin: str, root: str) -> str:
    if not classes.names:
        return f"Label kind: {kind}. Classes: no names were found."
    names = f"{len(classes.names):,} ({some(classes.names)})"
    return f"Label kind: {kind}. Classes: {names}, from {os.path.relpath(origin, root)}."

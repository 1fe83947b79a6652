"""A source as a run sees it: what to augment, and the rules for reading its labels."""

import contextlib
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from yolo_augment.common import text
from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.errors import CannotRun
from yolo_augment.common.sampling import spread
from yolo_augment.datasets.layout import Layout
from yolo_augment.datasets.options import DatasetOptions, Unlabelled
from yolo_augment.datasets.scan import Listing, scan
from yolo_augment.datasets.source import Source, read_label
from yolo_augment.formats.splits import HELD_OUT
from yolo_augment.formats.yolo_text import read_rows
from yolo_augment.formats.yolo_yaml import Classes
from yolo_augment.labels.model import LabelKind, LabelRules

KIND_SAMPLE = 200  # label files that are read to tell polygons from look-alikes


@dataclass
class Dataset:
    layout: Layout
    listing: Listing
    sources: list[Source]  # ready to be used
    unlabelled: list[Source]
    has_backgrounds: bool  # at a first pass, an image with no label file is a background
    classes: Classes
    rules: LabelRules
    notes: list[str]

    @property
    def first_pass_notes(self) -> list[str]:
        """The notes, with what a first pass does about images that have no label file."""
        waiting = set() if self.has_backgrounds else {source.name for source in self.unlabelled}
        return self.notes + unlabelled_notes(self.unlabelled, waiting)

    @cached_property
    def has_held_out(self) -> bool:
        return any(source.split in HELD_OUT for source in self.listing.sources.values())


def read_dataset(layout: Layout, options: DatasetOptions, cancel: CancelToken) -> Dataset:
    listing, notes = _scan_splits(layout, options.output, cancel)
    has_backgrounds = options.unlabelled == Unlabelled.BACKGROUND or bool(
        layout.yaml and any(source.label_folder for source in listing.sources.values() if source.split == "train")
    )
    unlabelled = [source for source in listing.sources.values() if not source.label_folder]
    sources = [source for source in listing.sources.values() if source.label_folder or has_backgrounds]
    if listing.orphans:
        files = [path.rpartition("/")[2] for path in listing.orphans]
        notes.append(f"Ignored: {text.count(len(files), 'orphan label')} with no image ({text.some(files)})")

    classes = layout.classes._replace(
        kpt_shape=options.kpt_shape or layout.classes.kpt_shape, flip_idx=options.flip_idx or layout.classes.flip_idx
    )
    rules = _rules(options, classes, sources, len(classes.names) if layout.yaml else 0)
    return Dataset(layout, listing, sources, unlabelled, has_backgrounds, classes, rules, notes)


def unlabelled_notes(unlabelled: Collection[Source], waiting: Collection[str]) -> list[str]:
    backgrounds = [source.name for source in unlabelled if source.name not in waiting]
    notes = []
    for words, names in (
        ("Waiting for a label file", sorted(waiting)),
        ("Backgrounds, as they have no label file", backgrounds),
    ):
        if names:
            notes.append(f"{words}: {text.count(len(names), 'image')} ({text.some(names)})")
    return notes


def _scan_splits(layout: Layout, output: str, cancel: CancelToken) -> tuple[Listing, list[str]]:
    """The listing and notes. A held-out split keeps a photo that train lists too, unless that leaves train empty."""
    for left_out in ((), ("val",), HELD_OUT):
        listing = scan(layout, [entry for entry in layout.entries if entry.split not in left_out], output, cancel)
        if not listing.on_two_splits or any(source.split == "train" for source in listing.sources.values()):
            break
    notes = list(layout.notes)
    if left_out:
        notes.append(
            f"Every training photo is listed on two splits, so the output leaves out {' and '.join(left_out)}."
        )
    if listing.on_two_splits:
        notes.append(f"Listed on two splits, and kept only on the held-out one: {text.some(listing.on_two_splits)}")
    return listing, notes


def _rules(options: DatasetOptions, classes: Classes, sources: list[Source], class_count: int) -> LabelRules:
    kind = "pose" if options.label_kind == "auto" and classes.kpt_shape else options.label_kind
    if kind == "pose" and not classes.kpt_shape:
        raise CannotRun("LABEL_KIND 'pose' needs KPT_SHAPE (--kpt-shape), or kpt_shape in data.yaml")
    if classes.kpt_shape and classes.flip_idx and len(classes.flip_idx) != classes.kpt_shape[0]:
        raise CannotRun(f"flip_idx has {len(classes.flip_idx)} entries for {classes.kpt_shape[0]} keypoints")
    return LabelRules(
        None if kind == "auto" else LabelKind(kind),
        classes.kpt_shape,
        classes.flip_idx,
        class_count or None,
        polygons_seen=kind == "auto" and _lengths_vary(sources, options.max_label_rows),
    )


def _lengths_vary(sources: list[Source], max_rows: int) -> bool:
    """By a margin, so that a few broken rows among oriented boxes do not turn them all into polygons."""
    lengths: Counter[int] = Counter()
    for source in spread(sources, KIND_SAMPLE):
        lengths.update(len(row) for row in peek_rows(source, max_rows) if len(row) > 6)
        if lengths.total() > 10 * KIND_SAMPLE:
            break
    return bool(lengths) and max(lengths.values()) <= 0.8 * lengths.total()


def peek_rows(source: Source, max_rows: int) -> Collection[tuple[float, ...]]:
    """A label file's rows, or none if it is faulty, which is reported when the source is read in full."""
    with contextlib.suppress(Exception):
        return read_rows(read_label(source), max_rows).values()
    return ()

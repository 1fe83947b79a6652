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
    classes: Classes
    rules: LabelRules
    notes: list[str]

    @cached_property
    def has_held_out(self) -> bool:
        return any(source.split in HELD_OUT for source in self.listing.sources.values())


def read_dataset(
    layout: Layout, options: DatasetOptions, cancel: CancelToken, labelled_before: Collection[str] = ()
) -> Dataset:
    """`labelled_before` names the folders that are known to have had label files."""
    listing, notes = _scan_splits(layout, options.output, cancel)
    # A folder with no label file left has more likely lost its labels than turned into backgrounds.
    lost = set(labelled_before) - {source.folder for source in listing.sources.values() if source.label_folder}
    as_backgrounds = options.unlabelled == Unlabelled.BACKGROUND or (
        layout.yaml and any(source.label_folder for source in listing.sources.values() if source.split == "train")
    )
    sources, waiting, backgrounds = [], [], []
    for source in listing.sources.values():
        if source.label_folder:
            sources.append(source)
        elif as_backgrounds and source.folder not in lost:
            sources.append(source)
            backgrounds.append(source.name)
        else:
            waiting.append(source.name)
            listing.complete &= source.folder not in lost
    for words, names in (
        ("Waiting for a label file", waiting),
        ("Backgrounds, as they have no label file", backgrounds),
    ):
        if names:
            notes.append(f"{words}: {text.count(len(names), 'image')} ({text.some(names)})")
    if listing.orphans:
        files = [path.rpartition("/")[2] for path in listing.orphans]
        notes.append(f"Ignored: {text.count(len(files), 'orphan label')} with no image ({text.some(files)})")

    classes = layout.classes._replace(
        kpt_shape=options.kpt_shape or layout.classes.kpt_shape, flip_idx=options.flip_idx or layout.classes.flip_idx
    )
    rules = _rules(options, classes, sources, len(classes.names) if layout.yaml else 0)
    return Dataset(layout, listing, sources, classes, rules, notes)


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

"""A source as a run sees it: what to augment, and the rules for reading its labels."""

import contextlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from bbox_utils import LabelError, Rules, read_numbers
from yolo_augment import console
from yolo_augment.common.errors import CannotRun, Rejected
from yolo_augment.data_yaml import Classes
from yolo_augment.effects import MIRRORING
from yolo_augment.layout import Layout
from yolo_augment.scan import HELD_OUT, Listing, Source, scan
from yolo_augment.settings import Settings
from yolo_augment.tasks import Context, read_label

Item = TypeVar("Item")
KIND_SAMPLE = 200  # label files that are read to tell polygons from look-alikes


@dataclass
class Dataset:
    layout: Layout
    listing: Listing
    sources: list[Source]  # ready to be used
    classes: Classes
    context: Context
    notes: list[str]

    @cached_property
    def has_held_out(self) -> bool:
        return any(source.side in HELD_OUT for source in self.listing.sources.values())


def read_dataset(layout: Layout, settings: Settings, labelled_before: Collection[str] = ()) -> Dataset:
    """`labelled_before` names the folders that are known to have had label files."""
    listing, notes = _scan_sides(layout, settings.output)
    # A folder with no label file left has more likely lost its labels than turned into backgrounds.
    lost = set(labelled_before) - {source.folder for source in listing.sources.values() if source.label_folder}
    as_backgrounds = settings.unlabelled == "background" or (
        layout.yaml and any(source.label_folder for source in listing.sources.values() if source.side == "train")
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
            notes.append(f"{words}: {console.count(len(names), 'image')} ({console.some(names)})")
    if listing.orphans:
        files = [path.rpartition("/")[2] for path in listing.orphans]
        notes.append(f"Ignored: {console.count(len(files), 'orphan label')} with no image ({console.some(files)})")

    classes = layout.classes._replace(
        kpt_shape=settings.kpt_shape or layout.classes.kpt_shape, flip_idx=settings.flip_idx or layout.classes.flip_idx
    )
    rules = _rules(settings, classes, sources, len(classes.names) if layout.yaml else 0)
    recipe = tuple(step for step in settings.recipe if step.p > 0)
    if rules.kind == "pose" and not rules.flip_idx and any(step.name in MIRRORING for step in recipe):
        notes.append("Pose data with no flip_idx (or FLIP_IDX) is not flipped, as left and right would be wrong.")
        recipe = tuple(step for step in recipe if step.name not in MIRRORING)
    return Dataset(layout, listing, sources, classes, Context(replace(settings, recipe=recipe), rules), notes)


def _scan_sides(layout: Layout, output: str) -> tuple[Listing, list[str]]:
    """The listing and notes. A held-out side keeps a photo that train lists too, unless that leaves train empty."""
    for left_out in ((), ("val",), HELD_OUT):
        listing = scan(layout, [entry for entry in layout.entries if entry.side not in left_out], output)
        if not listing.on_two_sides or any(source.side == "train" for source in listing.sources.values()):
            break
    notes = list(layout.notes)
    if left_out:
        notes.append(f"Every training photo is listed on two sides, so the output leaves out {' and '.join(left_out)}.")
    if listing.on_two_sides:
        notes.append(f"Listed on two sides, and kept only on the held-out one: {console.some(listing.on_two_sides)}")
    return listing, notes


def _rules(settings: Settings, classes: Classes, sources: list[Source], class_count: int) -> Rules:
    kind = "pose" if settings.label_kind == "auto" and classes.kpt_shape else settings.label_kind
    if kind == "pose" and not classes.kpt_shape:
        raise CannotRun("LABEL_KIND 'pose' needs KPT_SHAPE (--kpt-shape), or kpt_shape in data.yaml")
    if classes.kpt_shape and classes.flip_idx and len(classes.flip_idx) != classes.kpt_shape[0]:
        raise CannotRun(f"flip_idx has {len(classes.flip_idx)} entries for {classes.kpt_shape[0]} keypoints")
    return Rules(
        kind,
        settings.box_outline,
        settings.min_visible,
        settings.min_box_pixels,
        settings.max_label_rows,
        classes.kpt_shape,
        classes.flip_idx,
        class_count or None,
        polygons_seen=kind == "auto" and _lengths_vary(sources, settings.max_label_rows),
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
    with contextlib.suppress(OSError, LabelError, Rejected):
        return read_numbers(read_label(source), max_rows).values()
    return ()


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """A sample at even steps."""
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]

"""Account for every image and label file of a source that a run does not use, with the way to include it."""

import functools
import os
from collections.abc import Collection
from dataclasses import dataclass, field

from yolo_augment.common.errors import CannotRun
from yolo_augment.common.text import count, some
from yolo_augment.datasets.layout import Layout
from yolo_augment.datasets.scan import Listing
from yolo_augment.datasets.source import Source
from yolo_augment.datasets.tree import Folder, Place, is_foreign, stem_of
from yolo_augment.datasets.words import parts_below, says_labels, split_named
from yolo_augment.formats.splits import Split
from yolo_augment.formats.yolo_text import starts_like_labels

NOT_LABELS = frozenset(
    "classes labels _classes predefined_classes label_list readme license source requirements".split()
)
MOST_FOLDERS_NAMED = 10


@dataclass
class Unused:
    orphans: list[str] = field(default_factory=list)  # label files that no image uses
    notes: list[str] = field(default_factory=list)


def account(layout: Layout, listing: Listing, has_backgrounds: bool) -> Unused:
    """Raises CannotRun where a split, or a folder that would become backgrounds, seems to have lost its labels."""
    places = {place.folder: place for place in reversed(layout.places)}
    for entry in layout.entries:  # these may lie outside the source's own folder
        for path in (entry.folder, *layout.pairer.pairing(entry.folder).label_folders):
            places.setdefault(layout.tree.folder(path), Place(path, layout.tree.folder(path)))
    in_order = sorted(places.values(), key=lambda place: place.path)
    unused = Unused(notes=_unused_images(layout, listing, in_order))
    unmatched = _unused_labels(layout, listing, in_order, unused)
    _refuse_lost_labels(layout, listing, unmatched, has_backgrounds)
    unsupported, loops = [], []
    for place in in_order:
        unsupported += [os.path.relpath(f"{place.path}/{name}", layout.root) for name in place.folder.unsupported]
        loops += [os.path.relpath(f"{place.path}/{name}", layout.root) for name in place.folder.loops]
    if unsupported:
        unused.notes.append(f"Not used, as their format is not read; save them as JPEG or PNG: {some(unsupported)}")
    if loops:
        unused.notes.append(f"Skipped, as they are links to themselves: {some(loops)}")
    if unused.orphans:
        files = [os.path.basename(path) for path in unused.orphans]
        unused.notes.append(f"Ignored: {count(len(files), 'orphan label')} with no image ({some(files)})")
    return unused


def _unused_images(layout: Layout, listing: Listing, places: list[Place]) -> list[str]:
    notes = {}
    for place in places:
        name, taken = f"{os.path.relpath(place.path, layout.root)}/", listing.taken.get(place.folder)
        if taken is None and place.path != layout.root and is_foreign(place.path, place.folder):
            notes[name] = f"Not used: {name}, which holds a tool's results. To use it, give it as --source."
        elif len(taken or ()) < len(place.folder.images):
            files = sorted(set(place.folder.images).difference(taken or ()))
            what = count(len(files), "image") + (" with labels" if layout.pairer.has_label_files(place.path) else "")
            notes[name] = f"Not used: {what} in {name} ({some(files, 2)}), {_why_unused(layout)}"
    first, rest = list(notes.values())[:MOST_FOLDERS_NAMED], list(notes)[MOST_FOLDERS_NAMED:]
    return [*first, f"Not used either: the images in {some(rest, 50)}"] if rest else first


def mask_notes(layout: Layout, sources: Collection[Source]) -> list[str]:
    """Count the masks that are used, the photos that lack one, and the masks that no photo uses."""
    used = {source.mask for source in sources if source.mask}
    notes = [f"Masks: {len(used):,}."] if used else []
    if used and (lacking := [source.name for source in sources if source.label_folder and not source.mask]):
        notes.append(f"Made without a mask, as they have none: {count(len(lacking), 'photo')} ({some(lacking)})")
    places = [place for place in layout.places if not place.is_repeat]
    found = (f"{place.path}/{stem}{suffix}" for place in places for stem, suffix in place.folder.masks.items())
    if unused := [os.path.relpath(path, layout.root) for path in sorted(found) if path not in used]:
        why = "A mask is used if it lies in masks/ under its image's name, unless MASKS is 'ignore'."
        if "SegmentationClass" in unused[0]:
            why += " SegmentationClass counts as masks/ unless ImageSets/Segmentation disagrees with ImageSets/Main."
        notes.append(f"Not used: {count(len(unused), 'mask')} ({some(unused, 3)}). {why}")
    return notes


def _why_unused(layout: Layout) -> str:
    if layout.catalogue and (layout.stated_by or all(entry.files for entry in layout.entries)):
        return "as no COCO file in use lists them."
    if layout.stated_by:
        title = " or ".join(os.path.basename(file) for file in layout.stated_by[0].files)
        return f"as no split has them. To use them, add them to {title}."
    if any(entry.split is Split.TRAIN for entry in layout.entries):
        return (
            "as their split is unclear. To use them, move them into the train folder, or name them in a dataset yaml."
        )
    return "as they lie outside images/. To use them, move them there, or name them in a dataset yaml."


def _unused_labels(layout: Layout, listing: Listing, places: list[Place], unused: Unused) -> list[Place]:
    """Record the label files that no image uses, and return the folders in which none is used and none is a spare."""
    image_folders: dict[Folder, list[Folder]] = {}
    for place in places:
        if place.folder.images:
            for path in layout.pairer.pairing(place.path).label_folders:
                image_folders.setdefault(layout.tree.folder(path), []).append(place.folder)
    labelled = functools.cache(lambda: {stem_of(s.file) for s in listing.sources.values() if s.label_folder})
    unmatched, spare = [], []
    for place in places:
        texts, partners = layout.tree.labels(place.folder), image_folders.get(place.folder, [])
        stems = texts.keys() - map(stem_of, place.folder.loops)
        for partner in partners:
            stems.difference_update(map(stem_of, partner.images))
        is_among_others = place.path == layout.root or bool(place.folder.images)
        labels = [stem for stem in sorted(stems) if _is_label_name(stem, is_among_others)]
        paths = [f"{place.path}/{stem}{texts[stem]}" for stem in labels]
        names = parts_below(place.path, layout.root)
        if not paths or not (partners or any(map(says_labels, names)) or any(map(starts_like_labels, paths[:5]))):
            continue
        if not partners and labelled().issuperset(labels):
            spare.append("/".join(names) + "/")
            continue
        unused.orphans += paths
        if len(stems) == len(texts):
            unmatched.append(place)
    if spare:
        unused.notes.append(f"Not used, as their images have other label files: the labels in {some(spare)}")
    return unmatched


def _refuse_lost_labels(layout: Layout, listing: Listing, unmatched: list[Place], has_backgrounds: bool) -> None:
    if not unmatched:
        return
    labelled = [source for source in listing.sources.values() if source.label_folder]
    labelled_splits = {source.split for source in labelled}
    labelled_folders = {source.image_folder for source in labelled}
    holders = {stem: place.path for place in unmatched for stem in layout.tree.labels(place.folder)}
    for source in listing.sources.values():
        holder = holders.get(stem_of(source.file))
        is_split_unlabelled = source.split not in labelled_splits
        if holder and source.image_folder not in labelled_folders and (has_backgrounds or is_split_unlabelled):
            raise CannotRun(
                f"no image in {source.image_folder} has a label, while {holder} has files with their names. "
                "If those are their labels, mirror the images' folder, or use --images and --labels"
            )
        if is_split_unlabelled:
            what = f"the {source.split} split" if source.split else "the dataset"
            raise CannotRun(
                f"no image of {what} has a label, such as {source.image}, while the labels in {unmatched[0].path} "
                "match no image. Give each label its image's name, in a folder that mirrors the image's, "
                "or use --images and --labels"
            )


def _is_label_name(stem: str, is_among_others: bool) -> bool:
    name = stem.lower().partition(".")[0]
    return name not in NOT_LABELS and not (is_among_others and split_named(name))

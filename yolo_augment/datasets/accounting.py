"""Account for every image and label file of a source that a run does not use, with the way to include it."""

import os
from dataclasses import dataclass, field

from yolo_augment.common.errors import CannotRun
from yolo_augment.common.text import count, some
from yolo_augment.datasets.layout import Layout
from yolo_augment.datasets.scan import Listing
from yolo_augment.datasets.tree import Folder, Place, is_foreign, stem_of
from yolo_augment.datasets.words import says_labels, split_named
from yolo_augment.formats.splits import Split

NOT_LABELS = frozenset(
    "classes labels _classes predefined_classes label_list readme license source requirements".split()
)
MOST_FOLDERS_NAMED = 10


@dataclass
class Unused:
    orphans: list[str] = field(default_factory=list)  # label files that no image uses
    notes: list[str] = field(default_factory=list)


def account(layout: Layout, listing: Listing) -> Unused:
    """Raises CannotRun where a split seems to have lost its labels."""
    places = {place.folder: place for place in reversed(layout.places)}
    for entry in layout.entries:  # these may lie outside the source's own folder
        for path in (entry.folder, *layout.pairer.pairing(entry.folder).label_folders):
            places.setdefault(layout.tree.folder(path), Place(path, layout.tree.folder(path)))
    in_order = sorted(places.values(), key=lambda place: place.path)
    unused = Unused(notes=_unused_images(layout, listing, in_order))
    unmatched = _orphans(layout, in_order, unused.orphans)
    _refuse_unlabelled_splits(listing, unmatched)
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
            what = count(len(files), "image") + (" with labels" if layout.pairer.has_labels(place.path) else "")
            notes[name] = f"Not used: {what} in {name} ({some(files, 2)}), {_why_unused(layout)}"
    first, rest = list(notes.values())[:MOST_FOLDERS_NAMED], list(notes)[MOST_FOLDERS_NAMED:]
    return [*first, f"Not used either: the images in {some(rest, 50)}"] if rest else first


def _why_unused(layout: Layout) -> str:
    if layout.stated_by:
        title = " or ".join(os.path.basename(file) for file in layout.stated_by[0].files)
        return f"as no split has them. To use them, add them to {title}."
    if any(entry.split is Split.TRAIN for entry in layout.entries):
        return (
            "as their split is unclear. To use them, move them into the train folder, or name them in a dataset yaml."
        )
    return "as they lie outside images/. To use them, move them there, or name them in a dataset yaml."


def _orphans(layout: Layout, places: list[Place], orphans: list[str]) -> list[str]:
    """Collect the label files that belong to no image, and return the folders in which none does."""
    image_folders: dict[Folder, list[Folder]] = {}
    for place in places:
        if place.folder.images:
            for path in layout.pairer.pairing(place.path).label_folders:
                image_folders.setdefault(layout.tree.folder(path), []).append(place.folder)
    unmatched = []
    for place in places:
        texts, partners = place.folder.texts, image_folders.get(place.folder, [])
        if not texts or not (partners or any(map(says_labels, os.path.relpath(place.path, layout.root).split("/")))):
            continue
        stems = texts.keys() - (stem_of(file) for partner in partners for file in partner.images)
        stems -= set(map(stem_of, place.folder.loops))
        is_among_others = place.path == layout.root or bool(place.folder.images)
        labels = [stem for stem in sorted(stems) if _is_label_name(stem, is_among_others)]
        orphans += [f"{place.path}/{stem}{texts[stem]}" for stem in labels]
        if labels and len(stems) == len(texts):
            unmatched.append(place.path)
    return unmatched


def _refuse_unlabelled_splits(listing: Listing, unmatched: list[str]) -> None:
    if not unmatched:
        return
    labelled = {source.split for source in listing.sources.values() if source.label_folder}
    for source in listing.sources.values():
        if source.split not in labelled:
            what = f"the {source.split} split" if source.split else "the dataset"
            raise CannotRun(
                f"no image of {what} has a label, such as {source.image}, while the labels in {unmatched[0]} match "
                "no image. Give each label its image's name, in a folder that mirrors the image's, "
                "or use --images and --labels"
            )


def _is_label_name(stem: str, is_among_others: bool) -> bool:
    name = stem.lower().partition(".")[0]
    return name not in NOT_LABELS and not (is_among_others and split_named(name))

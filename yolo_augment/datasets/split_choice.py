"""Choose among all that states a source's splits, and fill in its layout's entries."""

import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from yolo_augment.common.errors import CannotRun
from yolo_augment.datasets import roles
from yolo_augment.datasets.layout import Layout
from yolo_augment.datasets.lists import Entry
from yolo_augment.datasets.locate import Locator
from yolo_augment.datasets.statements import Statement, read_statement
from yolo_augment.datasets.tree import Folder, Place, Tree, is_foreign
from yolo_augment.datasets.words import parts_below, says_only_images, split_named
from yolo_augment.formats import yolo_yaml
from yolo_augment.formats.splits import HELD_OUT, Split

DESCRIPTIONS = (*yolo_yaml.SUFFIXES, ".data")


def dataset_part(layout: Layout) -> list[Place]:
    """Where `images/` has labels, it is the dataset, with any splits beside it. The rest may be a tool's output."""
    root = layout.root
    places = [place for place in layout.places if place.path == root or not is_foreign(place.path, place.folder)]
    top_names = [(*parts_below(place.path, root), "")[0] for place in places]
    in_images = [place for place, top in zip(places, top_names) if top == "images"]
    if in_images and (os.path.isdir(f"{root}/labels") or any(layout.pairer.has_labels(p.path) for p in in_images)):
        return [place for place, top in zip(places, top_names) if top == "images" or split_named(top)]
    return places


def find_statements(layout: Layout, part: set[Folder]) -> list[Statement]:
    """Return the topmost yamls and .data files that lead to this dataset's images; else those that lead nowhere."""
    locator, idle = Locator(layout.places), []
    chosen: list[Statement] = []
    places = [place for place in layout.places if place.folder.descriptions and not place.is_repeat]
    for depth, level in itertools.groupby(places, key=lambda place: len(parts_below(place.path, layout.root))):
        live = []
        for place in level:
            if depth and place.folder.is_output:
                continue
            for statement in _statements_in(place, layout.tree, locator):
                folders = {layout.tree.folder(entry.folder) for entry in statement.entries}
                if folders and (depth == 0 or not folders.isdisjoint(part)):
                    live.append(statement)
                elif not folders and (depth == 0 or not statement.dead):
                    idle.append(statement)
        # A trainer's stock yamls can match by their tails, so one whose paths exist wins, also from further down.
        exact = [statement for statement in live if not statement.is_from_elsewhere and statement.has(Split.TRAIN)]
        chosen = chosen or live
        if exact:
            chosen = _without_rivals(chosen, exact)
        if not all(statement.is_from_elsewhere for statement in chosen):
            break
    _refuse_conflicts(chosen, layout.tree)
    return chosen + [statement for statement in idle if not (chosen and statement.dead)]


def _without_rivals(chosen: list[Statement], exact: list[Statement]) -> list[Statement]:
    """Put the exact statements in place of those from elsewhere that lead to the same folders."""
    folders = {entry.folder for statement in exact for entry in statement.entries}
    kept = []
    for statement in chosen:
        if not statement.is_from_elsewhere or folders.isdisjoint(entry.folder for entry in statement.entries):
            kept.append(statement)
    return chosen if kept == chosen else kept + [statement for statement in exact if statement not in kept]


def _statements_in(place: Place, tree: Tree, locator: Locator) -> Iterator[Statement]:
    for name in place.folder.descriptions:
        if name.lower().endswith(DESCRIPTIONS):
            statement = read_statement(f"{place.path}/{name}", tree, locator, was_named=False)
            if statement:
                yield statement


def apply(layout: Layout, statements: list[Statement], part: list[Place]) -> None:
    """Fill in the entries: from a stated train split, or else from list files and folder names."""
    live = [statement for statement in statements if statement.entries]
    layout.described_by = [statement for statement in live if statement.classes.names] or statements
    # Darknet and CVAT write a list of all the images and call it train. Beside nothing held out, that is no split.
    stated = [statement for statement in live if statement.is_yaml or statement.has(*HELD_OUT) or statement.dead]
    if any(statement.has(Split.TRAIN) for statement in stated):
        layout.entries = [entry for statement in stated for entry in statement.entries]
        if not any(statement.has(*HELD_OUT) for statement in stated):
            lists = [statement for statement in _lists(layout, part) if statement.has(*HELD_OUT)]
            layout.entries += [entry for statement in lists for entry in statement.entries if entry.split in HELD_OUT]
            stated += lists
        if all(statement.is_from_elsewhere for statement in stated):
            layout.entries += _other_held_out(layout, part)
    else:
        stated = stated or _lists(layout, part) or stated_beside(layout)
        layout.entries = roles.combine(stated, part, layout.root, layout.tree, layout.pairer)
    layout.stated_by = stated
    _judge_dead_paths(layout, live or statements)


def apply_catalogue(layout: Layout) -> bool:
    """Fill in the entries from COCO files, if one of them holds images out. Returns whether one does."""
    statements = layout.catalogue.statements if layout.catalogue else []
    if not any(statement.has(*HELD_OUT) for statement in statements):
        return False
    by_name = roles.folder_splits(layout.places, layout.root)
    splits_in: dict[str, set[Split]] = {}
    for entry in (entry for statement in statements for entry in statement.entries):
        layout.entries.append(entry._replace(split=entry.split or by_name.get(entry.folder, Split.NONE)))
        splits_in.setdefault(entry.folder, set()).add(layout.entries[-1].split)
    # In a folder of one split, an image that is not listed yet waits for its entry.
    layout.entries += [Entry(folder, splits.pop()) for folder, splits in splits_in.items() if len(splits) == 1]
    layout.stated_by = statements
    return True


def _other_held_out(layout: Layout, part: list[Place]) -> list[Entry]:
    """No trainer can read a yaml for another machine as it is, so folder names may add a split that it lacks."""
    stated = {entry.split for entry in layout.entries}
    used = {layout.tree.folder(entry.folder) for entry in layout.entries}
    splits = roles.folder_splits(part, layout.root)
    others = [Entry(place.path, splits[place.path]) for place in part if place.folder not in used]
    return [entry for entry in others if entry.split in HELD_OUT and entry.split not in stated]


def _lists(layout: Layout, part: list[Place]) -> list[Statement]:
    places = [place for place in layout.places if place.path == layout.root or not is_foreign(place.path, place.folder)]
    folders = {place.folder for place in part}
    found = []
    for statement in roles.find_lists(places, layout.root, layout.tree, Locator(part)):
        if any(layout.tree.folder(entry.folder) in folders for entry in statement.entries):
            found.append(statement)
    splits = roles.folder_splits(part, layout.root)
    has_held_out = any(splits[place.path] in HELD_OUT and place.folder.images for place in part)
    if not has_held_out and not any(statement.has(*HELD_OUT) for statement in found):
        return []
    _refuse_conflicts(found, layout.tree)
    return found


def stated_beside(layout: Layout) -> list[Statement]:
    """Given only a dataset's `images` folder, the files beside it may still hold some of it out."""
    root, tree = layout.root, layout.tree
    if not says_only_images(os.path.basename(root)):
        return []
    parent = Place(os.path.dirname(root), tree.folder(os.path.dirname(root)))
    locator, found = Locator([parent, *layout.places]), []
    with contextlib.suppress(CannotRun):  # they may be about something else
        found = list(_statements_in(parent, tree, locator))
    for statements in (found, roles.find_lists([parent], parent.path, tree, locator)):
        for statement in statements:
            statement.entries = [entry for entry in statement.entries if PurePath(entry.folder).is_relative_to(root)]
        if holding_out := [statement for statement in statements if statement.has(*HELD_OUT)]:
            _refuse_conflicts(holding_out, tree)
            return holding_out
    return []


def _judge_dead_paths(layout: Layout, statements: Sequence[Statement]) -> None:
    """A path that leads nowhere is an error if it is train, or if it may mean labelled images that are here unused."""
    used = {layout.tree.folder(entry.folder) for entry in layout.entries}
    for statement in statements:
        if dead_train := [dead for dead in statement.dead if dead.split is Split.TRAIN]:
            if statement.has(Split.TRAIN) or not dead_train[0].is_foreign:
                raise CannotRun(dead_train[0].message)
            layout.notes.append(f"{dead_train[0].message}. Such paths are ignored, and the folder is scanned.")
            continue
        for dead in statement.dead:
            unused = (place.path for place in layout.places if place.folder not in used)
            if dead.split is Split.VAL and any(map(layout.pairer.has_labels, unused)):
                raise CannotRun(dead.message)
            layout.notes.append(f"{dead.message}; it is left out.")


def _refuse_conflicts(statements: Sequence[Statement], tree: Tree) -> None:
    """Two statements must give a photo the same split, and have the same train and val or no train in common."""
    if len(statements) < 2:
        return
    readings = [_splits_by_image(statement, tree) for statement in statements]
    for (one, ours), (other, theirs) in itertools.combinations(zip(statements, readings), 2):
        train, other_train = _images_of(ours, Split.TRAIN), _images_of(theirs, Split.TRAIN)
        val, other_val = _images_of(ours, Split.VAL), _images_of(theirs, Split.VAL)
        differ = any(ours[image] is not theirs[image] for image in ours.keys() & theirs.keys())
        if differ or (train & other_train and (train != other_train or (val and other_val and val != other_val))):
            raise CannotRun(f"{one.title} and {other.title} state different splits; give --source the one to use")


def _images_of(splits: dict[tuple[Folder, str], Split], wanted: Split) -> set[tuple[Folder, str]]:
    return {image for image, split in splits.items() if split is wanted}


def _splits_by_image(statement: Statement, tree: Tree) -> dict[tuple[Folder, str], Split]:
    splits: dict[tuple[Folder, str], Split] = {}
    for entry in sorted(statement.entries, key=lambda entry: entry.split in HELD_OUT):
        folder = tree.folder(entry.folder)
        files = folder.images if entry.files is None else entry.files
        splits |= {(folder, file): entry.split for file in files}
    return splits

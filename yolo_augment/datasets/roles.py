"""Splits that no yaml states: by list files and by the names of folders."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path, PurePath

from yolo_augment.common.errors import CannotRun
from yolo_augment.common.text import some
from yolo_augment.datasets.lists import Entry, read_list
from yolo_augment.datasets.locate import Locator
from yolo_augment.datasets.pairing import Pairer
from yolo_augment.datasets.statements import Statement
from yolo_augment.datasets.tree import LIST_SUFFIXES, Place, Tree, stem_of
from yolo_augment.datasets.words import parts_below, says_only_split, split_named
from yolo_augment.formats.splits import HELD_OUT, Split
from yolo_augment.formats.yolo_text import starts_like_labels

MOST_TEXTS_BESIDE_A_LIST = 200  # with more, a file's split word is taken to be part of a label's name


def folder_splits(places: Sequence[Place], root: str) -> dict[str, Split]:
    """Return each folder's split by its path. A held-out name anywhere in the path wins over train."""
    named = {place.path: split_named(os.path.basename(place.path)) for place in places if place.path != root}
    below: dict[str, set[Split]] = {}
    for path, split in named.items():
        if split:
            for parent in PurePath(path).parents:
                below.setdefault(str(parent), set()).add(split)
    with_images = [place.path for place in places if place.folder.images]
    wrapper = os.path.commonpath(with_images) + "/" if with_images else ""
    splits = {root: Split.NONE}
    for path, split in named.items():  # parents come first
        inherited, inside = splits.get(os.path.dirname(path), Split.NONE), below.get(path, set())
        holds_splits = Split.TRAIN in inside and len(inside) > 1
        holds_all = split in HELD_OUT and wrapper.startswith(f"{path}/") and not says_only_split(os.path.basename(path))
        if holds_splits or holds_all:  # such as field-test/, which is a whole dataset
            split = Split.NONE
        splits[path] = inherited if inherited in HELD_OUT else split or inherited
    return splits


def find_lists(places: Sequence[Place], root: str, tree: Tree, locator: Locator) -> list[Statement]:
    """Return a statement for each folder that has lists named for splits, the topmost first."""
    statements = []
    for place in places:
        statement = Statement([], root)
        for path in _list_files(place):
            split = split_named(Path(path).stem)
            may_be_a_list = os.path.isfile(path) and not starts_like_labels(path)
            if may_be_a_list and (entries := read_list(path, split, [root], tree, locator)):
                statement.entries += entries
                statement.files.append(path)
        if statement.entries:
            _refuse_folds(statement)
            statements.append(statement)
    return statements


def _list_files(place: Place) -> list[str]:
    """Return a folder's text files that are named for a split."""
    folder, (parent, name) = place.folder, os.path.split(place.path)
    is_image_set = os.path.basename(parent).lower() == "imagesets"
    if place.is_repeat or (is_image_set and name != "Main" and os.path.isdir(f"{parent}/Main")):
        return []  # Pascal VOC's other tasks have other splits
    stems = list(itertools.islice(folder.texts_without_image(), MOST_TEXTS_BESIDE_A_LIST + 1)) if folder.texts else []
    if len(stems) > MOST_TEXTS_BESIDE_A_LIST:  # a folder of labels, any of which may have "test" in its name
        stems = [
            stem for stem in ("train", "val", "valid", "test") if stem in folder.texts and not folder.has_image(stem)
        ]
    files = [stem + folder.texts[stem] for stem in stems]
    files += [file for file in folder.descriptions if file.lower().endswith(LIST_SUFFIXES)]
    files = sorted(file for file in files if split_named(stem_of(file)))
    plain = [file for file in files if is_image_set and says_only_split(stem_of(file))]  # and not one class's
    return [f"{place.path}/{file}" for file in plain or files]


def _refuse_folds(statement: Statement) -> None:
    """Several train lists that share images with held-out ones are alternatives, and not parts."""
    if [split_named(Path(file).stem) for file in statement.files].count(Split.TRAIN) > 1:
        images: dict[bool, set[tuple[str, str]]] = {True: set(), False: set()}
        for entry in statement.entries:
            images[entry.split in HELD_OUT].update((entry.folder, file) for file in entry.files or ())
        if images[True] & images[False]:
            raise CannotRun(
                f"{some(statement.files, 6)} state different splits, like the folds of a cross-validation; "
                "give --source a dataset yaml that names the lists to use"
            )


def combine(stated: Sequence[Statement], places: Sequence[Place], root: str, tree: Tree, pairer: Pairer) -> list[Entry]:
    """Return the entries from lists and folder names together. What has no split is train only if nothing else is."""
    splits = folder_splits(places, root)
    entries = []
    for statement in stated:
        for entry in statement.entries:
            by_name = splits.get(entry.folder, Split.NONE)
            if by_name and entry.files and (by_name in HELD_OUT) != (entry.split in HELD_OUT):
                where = "/".join([*parts_below(entry.folder, root), min(entry.files)])
                raise CannotRun(
                    f"{statement.title} lists {where} for {entry.split}, but its folder says {by_name}; "
                    "remove the list, or give --source a dataset yaml that states the splits"
                )
            entries.append(entry)
    has_train_list = any(statement.has(Split.TRAIN) for statement in stated)
    has_train = has_train_list or any(splits[p.path] is Split.TRAIN and pairer.has_labels(p.path) for p in places)
    for place in places:
        split = splits[place.path]
        is_wanted = {Split.TRAIN: not has_train_list, Split.NONE: not has_train}.get(split, True)
        if place.is_repeat:  # its name can give a split to the folder that it leads to
            if is_wanted and split_named(os.path.basename(place.path)):
                entries += [Entry(inner.path, split) for inner in tree.walk(place.path) if not inner.is_repeat]
        elif is_wanted or not place.folder.images:  # an empty one is looked at too, as it may be a mount point
            entries.append(Entry(place.path, split))
    return entries

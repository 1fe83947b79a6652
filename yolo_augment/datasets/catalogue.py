"""A source's COCO files: which images here they mean, with each one's entry and split."""

import itertools
import operator
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, NamedTuple
from urllib.parse import unquote

import xxhash

from yolo_augment.common.errors import CannotRun
from yolo_augment.common.text import count, some
from yolo_augment.datasets import roles
from yolo_augment.datasets.lists import Entry
from yolo_augment.datasets.locate import Locator, as_posix
from yolo_augment.datasets.statements import Statement
from yolo_augment.datasets.tree import Folder, Place, Tree, stem_of
from yolo_augment.datasets.words import parts_below, says_only_images, split_named, words
from yolo_augment.formats import coco_file
from yolo_augment.formats.coco_file import CocoFile, ListedImage
from yolo_augment.formats.splits import Split

TASKS = ("instances", "person_keypoints", "captions", "panoptic", "stuff", "image_info", "labels")  # COCO's and CVAT's
_DECISIVE = 3  # of a folder's likelihood; the rest only chooses among namesakes


class Listed(NamedTuple):
    json: str
    image: ListedImage
    stamp: int


@dataclass
class Catalogue:
    files: dict[str, CocoFile] = field(default_factory=dict)
    listed: dict[Folder, dict[str, Listed]] = field(default_factory=dict)  # by the image's file name
    statements: list[Statement] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # each a path and a cause
    notes: list[str] = field(default_factory=list)

    @property
    def categories(self) -> dict[str, dict[str, Any]]:
        """By class name. Where files differ, the first decides."""
        merged: dict[str, dict[str, Any]] = {}
        for file in self.files.values():
            merged |= {name: category for name, category in file.categories.items() if name not in merged}
        return merged


class _Read(NamedTuple):
    status: tuple[int, ...]
    file: CocoFile | None
    stamps: list[int]  # for each image


_read_before: dict[str, _Read] = {}  # so that a poll reads only the files that have changed


def forget_files() -> None:
    _read_before.clear()


def first_coco(paths: Sequence[str]) -> str | None:
    return next((path for path in paths if _read(path).file), None)


def _read(path: str) -> _Read:
    status = os.stat(path)
    now = status.st_size, status.st_mtime_ns, status.st_ctime_ns
    if path not in _read_before or _read_before[path].status != now:
        _read_before.pop(path, None)  # first, or both versions would be in memory
        file = coco_file.read(path)
        _read_before[path] = _Read(
            now, file, [xxhash.xxh3_64_intdigest(i.entry) for i in (file.images if file else ())]
        )
    return _read_before[path]


def for_task(paths: Sequence[str], is_pose: bool) -> list[str]:
    """COCO has a file for each task side by side. Leave out those of the other tasks."""

    def task(path: str) -> str | None:
        return next((name for name in TASKS if os.path.basename(path).startswith(f"{name}_")), None)

    present = set(map(task, paths))
    wanted = next((name for name in (TASKS[1::-1] if is_pose else TASKS[:2]) if name in present), None)
    return [path for path in paths if not wanted or task(path) in (None, wanted)]


def read_catalogue(paths: Sequence[str], places: Sequence[Place], root: str, tree: Tree) -> Catalogue:
    catalogue, finder = Catalogue(), _ImageFinder(places, root, tree)
    folder_splits = roles.folder_splits(places, root)
    splits = {
        path: split_named(stem_of(os.path.basename(path))) or folder_splits.get(os.path.dirname(path), Split.NONE)
        for path in paths
    }
    has_train = Split.TRAIN in splits.values()
    for path in sorted(paths, key=lambda path: splits[path] is not Split.TRAIN):
        name = os.path.relpath(path, root)
        if has_train and not splits[path]:
            catalogue.notes.append(f"Not used, as its split is unclear: {name}. To use it, give it as --source.")
        elif (file := _read(path).file) and (found := finder.find(path, splits[path], file.images)):
            _add(catalogue, path, splits[path], found, root, tree)
        elif file:
            catalogue.notes.append(f"Not used, as none of its images is here: {name}")
    return catalogue


def _add(
    catalogue: Catalogue, path: str, split: Split, found: Mapping[int, tuple[str, str]], root: str, tree: Tree
) -> None:
    _, file, stamps = _read(path)
    assert file is not None
    by_folder: dict[str, set[str]] = {}
    for place, image in enumerate(file.images):
        if place not in found:
            catalogue.missing.append(f"{path}: it lists {image.file_name}, but there is no such image")
            continue
        folder, name = found[place]
        by_folder.setdefault(folder, set()).add(name)
        known = catalogue.listed.setdefault(tree.folder(folder), {}).setdefault(
            name, Listed(path, image, stamps[place])
        )
        if known.stamp != stamps[place]:
            if known.json == path:
                raise CannotRun(f"{path} lists {folder}/{name} twice, with different annotations; remove one")
            raise CannotRun(
                f"{known.json} and {path} annotate {folder}/{name} differently; give --source the one to use"
            )
    catalogue.files[path] = file
    entries = [Entry(folder, split, frozenset(names)) for folder, names in by_folder.items()]
    catalogue.statements.append(Statement([path], root, entries=entries))
    if file.orphans:
        catalogue.notes.append(
            f"Ignored: {count(file.orphans, 'annotation')} of no image in {os.path.relpath(path, root)}"
        )


class _ImageFinder:
    def __init__(self, places: Sequence[Place], root: str, tree: Tree) -> None:
        self._locator, self._root, self._tree = Locator(places), root, tree
        self._inside = {place.folder for place in places}
        self._folder_names = {os.path.basename(place.path) for place in places}

    def find(self, path: str, split: Split, images: Sequence[ListedImage]) -> dict[int, tuple[str, str]]:
        """Return the folder and file of each image that is here, by its place in the list."""
        by_stated: dict[str, dict[int, str]] = {}
        for place, image in enumerate(images):
            stated, _, name = as_posix(image.file_name).rpartition("/")
            by_stated.setdefault(stated, {})[place] = name
        found: dict[int, tuple[str, str]] = {}
        base, stated_names = os.path.dirname(path), set(map(os.path.basename, by_stated))
        for stated, names in by_stated.items():
            folder = os.path.normpath(os.path.join(base, stated))
            contents = self._tree.folder(folder)
            if contents in self._inside and set(contents.images).issuperset(names.values()):
                found |= {place: (folder, name) for place, name in names.items()}
            elif searched := self._search(path, split, stated, names, stated_names):
                found |= searched
                folder, _ = next(iter(searched.values()))
                base = folder.removesuffix(f"/{stated}") if folder.endswith(f"/{stated}") else base  # for the next
        return found

    def _search(
        self, path: str, split: Split, stated: str, names: Mapping[int, str], stated_names: set[str]
    ) -> dict[int, tuple[str, str]]:
        """Only the likeliest folders count. An image that val/ lacks must not be taken for its namesake in train/."""
        named = self._locator.images_named
        namesakes = {place: named(name) or named(unquote(name)) for place, name in names.items()}
        folders = {folder for found in namesakes.values() for folder, _ in found}
        folders = {folder for folder in folders if not self._contradicts(folder, stated, stated_names)}
        namesakes = {place: [each for each in found if each[0] in folders] for place, found in namesakes.items()}
        ranks = {folder: self._likelihood(folder, path, split, stated) for folder in folders}
        best = max(ranks.values(), default=())
        rivals = {folder for found in namesakes.values() if len(found) > 1 for folder, _ in found}
        likely = {
            f for f in folders if ranks[f] == best or (ranks[f][:_DECISIVE] == best[:_DECISIVE] and f not in rivals)
        }
        chosen = {}
        for place, found in namesakes.items():
            likeliest = [(folder, file) for folder, file in found if folder in likely]
            if len(likeliest) > 1:
                options = some([f"{folder}/{file}" for folder, file in likeliest], 2)
                raise CannotRun(f"{path} lists {names[place]}, which can mean {options}; give file_name its folder")
            if likeliest:
                chosen[place] = likeliest[0]
        return chosen

    def _contradicts(self, folder: str, stated: str, stated_names: set[str]) -> bool:
        """A stated folder may be another machine's, but `day2` is not `day1` where either is known to be itself."""
        name, stated_name = os.path.basename(folder), os.path.basename(stated)
        if not stated or name == stated_name or says_only_images(name) or says_only_images(stated_name):
            return False
        if split_named(name) and split_named(stated_name):
            return split_named(name) is not split_named(stated_name)
        return name in stated_names or stated_name in self._folder_names

    def _likelihood(self, folder: str, path: str, split: Split, stated: str) -> tuple[int, ...]:
        agreeing = map(operator.eq, reversed(folder.split("/")), reversed(stated.split("/")))
        tail = len(list(itertools.takewhile(bool, agreeing)))
        nearness = len(PurePath(os.path.commonpath([folder, path])).parts)
        parts = parts_below(folder, self._root)
        shared_words = len({word for part in parts for word in words(part)} & set(words(os.path.basename(path))))
        is_its_split = bool(split) and split in map(split_named, parts)
        return (
            tail,
            nearness,
            is_its_split,
            shared_words,
            folder == os.path.dirname(path),
            any(map(says_only_images, parts)),
        )

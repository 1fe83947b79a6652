"""Read a file that states a dataset's splits or classes: a dataset yaml, or Darknet's obj.data."""

import contextlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from yolo_augment.datasets.lists import Entry, read_list
from yolo_augment.datasets.locate import Locator, as_posix, first_existing, is_absolute
from yolo_augment.datasets.tree import LIST_SUFFIXES, Tree, is_foreign
from yolo_augment.formats import darknet, yolo_yaml
from yolo_augment.formats.description import Classes, Description
from yolo_augment.formats.splits import Split


@dataclass
class DeadPath:
    split: Split
    message: str
    is_foreign: bool  # it looks as if it was written for another machine


@dataclass
class Statement:
    files: list[str]  # one, or several lists
    root: str
    classes: Classes = field(default_factory=Classes)
    entries: list[Entry] = field(default_factory=list)
    dead: list[DeadPath] = field(default_factory=list)
    is_from_elsewhere: bool = False  # some path was matched by its tail

    @property
    def title(self) -> str:
        return " and ".join(self.files)

    @property
    def is_yaml(self) -> bool:
        return self.title.lower().endswith(yolo_yaml.SUFFIXES)

    def has(self, *splits: Split) -> bool:
        return any(entry.split in splits for entry in self.entries)


def read_statement(path: str, tree: Tree, locator: Locator, was_named: bool) -> Statement | None:
    """Return None for a file that describes no dataset. `was_named` says that the user chose this file."""
    here = os.path.dirname(path)
    is_darknet = path.lower().endswith(".data")
    description = darknet.read(Path(path)) if is_darknet else yolo_yaml.read(Path(path), must_be=was_named)
    if description is None:
        return None
    statement = Statement([path], _root(description, here, was_named), description.classes)
    if description.names_file:
        names_file = first_existing([here], as_posix(description.names_file))
        if names_file := names_file or locator.file(as_posix(description.names_file), here):
            statement.classes = darknet.read_names(Path(names_file))
    matched: dict[str, str] = {}
    for split, items in description.splits.items():
        for item in items:
            stated = as_posix(item)
            found = _where_a_trainer_looks(statement.root, stated)
            if not found:
                whole = stated if is_absolute(stated) else os.path.join(as_posix(description.root), stated)
                locate = locator.file if whole.lower().endswith(LIST_SUFFIXES) else locator.folder
                found = locate(whole, here)
                if found and matched.setdefault(found, stated) != stated:
                    found = None  # two paths cannot both mean this one
                statement.is_from_elsewhere |= found is not None
            entries = _entries(found, split, statement.root, tree, locator) if found else None
            statement.entries += entries or []
            if entries is None:
                statement.dead.append(_dead_path(statement, description, split, item, found))
    return statement


def _entries(found: str, split: Split, root: str, tree: Tree, locator: Locator) -> list[Entry] | None:
    if not os.path.isdir(found):
        return read_list(found, split, [root], tree, locator)
    places = [place for place in tree.walk(found) if not place.is_repeat]
    return [
        Entry(place.path, split) for place in places if place.path == found or not is_foreign(place.path, place.folder)
    ]


def _dead_path(statement: Statement, description: Description, split: Split, item: str, found: str | None) -> DeadPath:
    if found:
        return DeadPath(split, f"{statement.title}: none of the images in {found} exists", True)
    path = item if is_absolute(item) else os.path.join(statement.root, item)
    leads_away = item.startswith("../") and not item.startswith("../train/")
    foreign = is_absolute(item) or is_absolute(description.root) or leads_away or not statement.is_yaml
    return DeadPath(split, f"{statement.title}: {split} leads to {path}, which does not exist", foreign)


def _root(description: Description, here: str, was_named: bool) -> str:
    """A relative `path:` is meant from the folder that the trainer runs in, or from its datasets folder."""
    stated = as_posix(description.root)
    if not stated:
        return here
    bases = [
        os.getcwd(),
        *_ultralytics_datasets(),
        f"{here}/datasets",
        f"{os.getcwd()}/datasets",
        f"{here}/../datasets",
    ]
    elsewhere = [os.path.join(base, stated) for base in bases]
    roots = [os.path.join(here, stated), *([*elsewhere, here] if was_named else [here, *elsewhere])]
    first_path = next((as_posix(items[0]) for items in description.splits.values()), "")
    for root in roots:
        if os.path.isdir(root) and _where_a_trainer_looks(root, first_path):
            return os.path.abspath(root)
    return os.path.abspath(here)


def _where_a_trainer_looks(root: str, item: str) -> str | None:
    """Roboflow writes ../train/images for a folder that lies beside the yaml."""
    return first_existing([root], item) or first_existing([root], item.removeprefix("../"))


def _ultralytics_datasets() -> list[str]:
    folder = os.environ.get("YOLO_CONFIG_DIR") or os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        return [str(json.loads(Path(folder, "Ultralytics/settings.json").read_bytes())["datasets_dir"])]
    return []

"""Read a list file: one image on each line, by its path, its name or its stem."""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from yolo_augment.common.errors import CannotRun
from yolo_augment.datasets.locate import Locator, as_posix, first_existing
from yolo_augment.datasets.tree import Tree
from yolo_augment.datasets.words import parts_below, split_named
from yolo_augment.formats.splits import Split

_FURTHER_COLUMNS = re.compile(
    r"(?<=[a-zA-Z])[ \t]+[\d.,;+\- \t]*,[\d.,;+\- \t]*$"
)  # boxes, as in "a.jpg 10,10,50,50,0"

_CLASS_FLAG = re.compile(r"[ \t]+-?[01][ \t]*$")  # Pascal VOC's lists for one class have "000005 -1"
_CELL_END = re.compile(r"[,;\t]")


class Entry(NamedTuple):
    """The images in one folder: all of them, or only `files`."""

    folder: str
    split: Split = Split.NONE
    files: frozenset[str] | None = None


def read_list(path: str, split: Split, bases: Sequence[str], tree: Tree, locator: Locator) -> list[Entry] | None:
    """Return what a list names, or None if it has lines and none of them is here. Lines may start from `bases`."""
    text = Path(path).read_text("utf-8-sig", "surrogateescape")  # the lines are file names, in whatever encoding
    if "\0" in text:
        raise CannotRun(f"{path} holds NUL bytes, so it is damaged or is UTF-16; save it as UTF-8 text")
    by_stated_folder: dict[str, set[str]] = {}
    for line in _first_column(text, path, locator):
        stated, file = os.path.split(as_posix(line).strip('"'))
        by_stated_folder.setdefault(stated, set()).add(file)

    here = os.path.dirname(path)
    found: dict[str, set[str]] = {}
    missing: dict[str, set[str]] = {}
    for stated, files in by_stated_folder.items():
        folder = _folder_of(stated, files, [here, *bases], tree, locator)
        present = files.intersection(tree.folder(folder).images) if folder else set()
        if folder and present:
            found.setdefault(folder, set()).update(present)
        for file in files - present:
            namesakes = locator.images_named(file)
            in_folder = [(place, name) for place, name in namesakes if folder and os.path.samefile(place, folder)]
            # Only a line that names no folder of this dataset is matched by its name alone.
            if in_folder or (stated and present):
                namesakes = in_folder
            namesakes = _likeliest(namesakes, here, split)
            if len({place for place, _ in namesakes}) > 1:
                raise CannotRun(
                    f"{path} lists {file}, which is in {namesakes[0][0]} and in {namesakes[-1][0]}; list its path"
                )
            for place, name in namesakes:
                found.setdefault(place, set()).add(name)
            if not namesakes:
                missing.setdefault(folder or os.path.abspath(os.path.join(here, stated)), set()).add(file)
    if missing and not found:
        return None
    return [Entry(folder, split, frozenset(files)) for folder, files in (*found.items(), *missing.items())]


def _first_column(text: str, path: str, locator: Locator) -> list[str]:
    lines = list(filter(str.strip, text.splitlines()))
    if path.lower().endswith(".csv"):
        cells = [_CELL_END.split(line)[0] for line in lines]
        has_header = cells and not locator.images_named(os.path.basename(as_posix(cells[0]).strip('"')))
        return cells[1:] if has_header else cells
    further = _CLASS_FLAG if "imagesets" in path.lower() else _FURTHER_COLUMNS
    return [further.sub("", line) for line in lines]


def _likeliest(namesakes: list[tuple[str, str]], here: str, split: Split) -> list[tuple[str, str]]:
    """Of images with one name, prefer those below the list's folder, and then those in a folder named for its split."""
    below = [(place, name) for place, name in namesakes if PurePath(place).is_relative_to(here)] or namesakes
    return [(place, name) for place, name in below if split in map(split_named, parts_below(place, here))] or below


def _folder_of(stated: str, files: set[str], bases: Sequence[str], tree: Tree, locator: Locator) -> str | None:
    """Return the first reading of a stated folder that has some of the files; else one that at least exists."""
    readings = [first_existing([base], stated) for base in (*bases, os.getcwd())]
    for folder in readings:
        if folder and not files.isdisjoint(tree.folder(folder).images):
            return folder
    return locator.folder(stated, bases[0]) or next(filter(None, readings), None)

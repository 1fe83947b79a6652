"""Give each source a folder and a stem in the output, so that no two ever share a file name."""

import functools
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from yolo_augment.datasets.source import Source
from yolo_augment.datasets.tree import IMAGE_SUFFIXES
from yolo_augment.output.files import OutputPaths
from yolo_augment.output.record import Record

_SPLIT_FOLDER = re.compile(r"(obj_)?(train|val|valid|validation|test)(20\d\d|_data)?", re.IGNORECASE)
COPY_NUMBER = re.compile(r"(.*)_[1-9]\d{0,2}", re.DOTALL)  # up to MAX_COPIES, as N may be raised later
TILE_POSITION = re.compile(r"(.*)_x\d+_y\d+", re.DOTALL)


def output_folder(name: str, split: str) -> str:
    """Return the source's folder, mirrored; with a split, below that one's. It never leads out of the output."""
    parts = [
        part
        for part in name.split("/")[:-1]
        if part not in ("..", "images") and not (split and _SPLIT_FOLDER.fullmatch(part))
    ]
    return "".join(f"{part}/" for part in ([split, *parts] if split else parts))


def own_stem(name: str) -> str:
    return name.rpartition("/")[2].rpartition(".")[0]


def fallback_stem(name: str) -> str:
    return f"{own_stem(name)}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:6]}"


class _Listing(NamedTuple):
    names: set[str]
    image_suffixes: list[str]


class Names:
    """The stems that are taken, and the image files that the output already has. Made anew for each pass."""

    def __init__(self, output: str, records: Iterable[Record]) -> None:
        self._output = output
        self._listings: dict[str, _Listing] = {}
        self._taken: dict[str, str] = {}  # folder and stem, in one letter case for disks that ignore it: the source
        self._blocked: dict[str, str] = {}  # `a`, where `a_1` is taken
        self.contested: set[str] = set()  # sources whose names another one wanted too
        for record in records:
            self._take(record.name, record.folder + record.stem)

    def assign(self, source: Source, folder: str) -> str:
        name = source.name
        stem = fallback_stem(name)
        if not self.has_original(source, folder, stem):  # as it would, had it been renamed before a journal was lost
            rival = self._rival(folder + own_stem(name))
            if rival is None:
                stem = own_stem(name)
            else:
                self.contested.add(rival)
        while self._rival(folder + stem) is not None:
            stem += "-"
        self._take(name, folder + stem)
        return stem

    def has_original(self, source: Source, folder: str, stem: str) -> bool:
        return stem + source.suffix in self._listing(folder).names

    @functools.cached_property
    def is_divided(self) -> bool:
        return os.path.isdir(f"{self._output}/images/val")

    def has_outputs(self, folder: str, stem: str) -> bool:
        """Return whether the original or one of its first copies is there."""
        return any(self.existing_images(OutputPaths(self._output, folder, stem, ""), copies=7))

    def existing_images(self, paths: OutputPaths, copies: int) -> Iterator[tuple[int, str]]:
        """Yield the number and path of each image in the output that has one of these stems, whatever its suffix."""
        names, suffixes = self._listing(paths.folder)
        for suffix in suffixes:
            for number in range(copies + 1):
                name = f"{paths.stem}_{number}{suffix}" if number else paths.stem + suffix
                if name in names:
                    yield number, f"{self._output}/images/{paths.folder}{name}"

    def _rival(self, key: str) -> str | None:
        key = key.casefold()
        copy_of = COPY_NUMBER.fullmatch(key)
        return self._taken.get(key) or self._blocked.get(key) or (self._taken.get(copy_of[1]) if copy_of else None)

    def _take(self, name: str, key: str) -> None:
        key = key.casefold()
        self._taken[key] = name
        if copy_of := COPY_NUMBER.fullmatch(key):
            self._blocked[copy_of[1]] = name

    def _listing(self, folder: str) -> _Listing:
        if folder not in self._listings:
            path = f"{self._output}/images/{folder}"
            names = set(os.listdir(path)) if os.path.isdir(path) else set()
            suffixes = {name[name.rfind(".") :] for name in names}
            self._listings[folder] = _Listing(
                names, [suffix for suffix in suffixes if suffix.lower() in IMAGE_SUFFIXES]
            )
        return self._listings[folder]

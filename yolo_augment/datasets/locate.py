"""Find what a stated path means here, also when it was written on another machine."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import PurePath, PureWindowsPath

from yolo_augment.common.errors import CannotRun
from yolo_augment.datasets.tree import IMAGE_SUFFIXES, Place, stem_of
from yolo_augment.datasets.words import split_named, subject


def as_posix(path: str) -> str:
    """Return a path from a text file as this machine spells file names."""
    return os.path.expanduser(os.fsdecode(path.strip().replace("\\", "/").encode("utf-8", "surrogateescape")))


def loose_name(file: str) -> str:
    """Return what is left of an image's name in its label's, or after converting or copying from Windows or macOS."""
    stem, suffix = os.path.splitext(unicodedata.normalize("NFC", file).casefold())
    return stem if suffix in IMAGE_SUFFIXES or suffix == ".txt" else stem + suffix


def is_absolute(path: str) -> bool:
    return bool(PureWindowsPath(as_posix(path)).anchor)


def first_existing(bases: Iterable[str], path: str) -> str | None:
    candidates = (os.path.abspath(os.path.join(base, path)) for base in bases)
    return next(filter(os.path.exists, candidates), None)


class Locator:
    """Matches the tails of paths against the source's folders."""

    def __init__(self, places: Sequence[Place]) -> None:
        self._places = places

    def folder(self, stated: str, near: str) -> str | None:
        """Return the folder whose path ends most like this one. `valid` counts as `val` if nothing matches exactly."""
        parts = PurePath(stated).parts
        exact = self._exact_folders.best(parts, near)
        if exact or not any(map(split_named, parts[-2:])):
            return exact
        return self._loose_folders.best(parts, near)

    def file(self, stated: str, near: str) -> str | None:
        """Return the list or other text file whose path ends most like this one."""
        parts = PurePath(stated).parts
        if not parts:
            return None
        candidates = []
        for place in self._places:
            names = [stem + suffix for stem, suffix in place.folder.texts.items()] + place.folder.descriptions
            candidates += [f"{place.path}/{name}" for name in names if name.casefold() == parts[-1].casefold()]
        return _Tails(candidates, str.casefold).best(parts, near)

    def images_named(self, name: str) -> list[tuple[str, str]]:
        """Return the folder and file of each image that has this name or, failing that, this loose name."""
        alike = self._images.get(loose_name(name), [])
        return [(folder, file) for folder, file in alike if file == name] or alike

    @cached_property
    def _with_images(self) -> list[str]:
        """The folders that have images in or below them."""
        holding: set[str] = set()
        for place in self._places:
            if place.folder.images or (place.is_repeat and place.folder.subfolders):
                holding.update(map(str, [place.path, *PurePath(place.path).parents]))
        return [place.path for place in self._places if place.path in holding]

    @cached_property
    def _exact_folders(self) -> "_Tails":
        return _Tails(self._with_images, str.casefold)

    @cached_property
    def _loose_folders(self) -> "_Tails":
        return _Tails(self._with_images, _spelling)

    @cached_property
    def _images(self) -> dict[str, list[tuple[str, str]]]:
        images: dict[str, list[tuple[str, str]]] = {}
        for place in self._places:
            if place.is_repeat:
                continue
            for file in place.folder.images:
                images.setdefault(loose_name(file), []).append((place.path, file))
        return images


class _Tails:
    """Paths, by each of their endings."""

    def __init__(self, paths: Iterable[str], spelling: Callable[[str], object]) -> None:
        self._spelling = spelling
        self._by_tail: dict[tuple[object, ...], list[str]] = {}
        for path in paths:
            for tail in self._tails(PurePath(path).parts):
                self._by_tail.setdefault(tail, []).append(path)

    def best(self, parts: Sequence[str], near: str) -> str | None:
        """Return the path with the longest ending in common, and of several the nearest."""
        least = 1
        if len(parts) > 1 and split_named(parts[-2]) and not split_named(stem_of(parts[-1]) or parts[-1]):
            least = 2  # `images` alone is no match for `valid/images`
        tail = next((tail for tail in self._tails(parts) if tail in self._by_tail), ())
        if len(tail) < least:
            return None
        steps = {path: os.path.relpath(path, near).count("/") for path in self._by_tail[tail]}
        fewest = min(steps.values())
        best = [path for path in steps if steps[path] == fewest]
        if len(set(map(os.path.realpath, best))) > 1:
            raise CannotRun(
                f"{PurePath(*parts)} does not exist, and can mean {' or '.join(best[:3])}; correct the path"
            )
        return best[0]

    def _tails(self, parts: Sequence[str]) -> list[tuple[object, ...]]:
        """The longest comes first."""
        spelled = tuple(map(self._spelling, parts))
        return [spelled[start:] for start in range(len(spelled))]


def _spelling(name: str) -> object:
    return subject(name) if split_named(name) else name.casefold()

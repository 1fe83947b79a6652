"""The one way by which anything leaves the output folder.

Only bytes that this tool wrote, and that nobody has changed since, are deleted. Everything else is moved to set-aside/.
"""

import contextlib
import itertools
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

import xxhash

from yolo_augment.datasets.tree import OUTPUT_KINDS
from yolo_augment.output.files import OutputPaths
from yolo_augment.output.state import FileState, OutputState, is_zero_filled

SET_ASIDE = "set-aside"
_BLOCK = 1 << 22


class Guard:
    def __init__(self, output: str) -> None:
        self.output = output
        self.moved: list[str] = []  # what was set aside, by its path in the output

    def clear(self, path: str, ours: Sequence[FileState] = ()) -> None:
        """Free a path. A file is deleted if it is one of `ours` or holds only zeros; anything else is set aside."""
        if not os.access(path, os.F_OK, follow_symlinks=False):  # nearly always so, and quicker than an exception
            return
        if self.is_deletable(path, ours):
            os.unlink(path)
        else:
            self._set_aside(path)

    def is_deletable(self, path: str, ours: Sequence[FileState]) -> bool:
        with contextlib.suppress(OSError):
            if stat.S_ISREG(os.lstat(path).st_mode):
                found, is_all_zeros = _read_through(path)
                return is_all_zeros or any(state.matches(found) for state in ours if not state.edited)
        return False

    def clear_output(self, paths: OutputPaths, number: int, state: OutputState, delete: bool) -> None:
        """Take a recorded output out of training. Without `delete`, even our own bytes are set aside."""
        delete = delete and state.ours
        if state.image.exists:  # first, as an image with no label would be a background
            self.clear(paths.find_image(number), [state.image] if delete else [])
        if state.label.exists:
            self.clear(paths.label(number), [state.label] if delete else [])
        if state.mask.exists:
            self.clear(paths.mask(number), [state.mask] if delete else [])

    def obstacles(self, folder: str) -> list[str]:
        """Return the links and files that stand where this output folder, or one above it, must be."""
        found = []
        for kind in OUTPUT_KINDS:
            top = f"{self.output}/{kind}"  # this one may be a link, to another disk
            if os.path.isfile(top):
                found.append(top)
                continue
            paths = itertools.accumulate(folder.split("/")[:-1], os.path.join, initial=top)
            found += itertools.islice(filter(_is_obstacle, list(paths)[1:]), 1)
        return found

    def _set_aside(self, path: str) -> None:
        """Move it to set-aside/ under its own path; if that is taken, to set-aside/2/, set-aside/3/ and so on."""
        relative = Path(path).relative_to(self.output)
        top = next(top for top in self._numbered(SET_ASIDE, "-") if not _is_obstacle(top))
        places = (Path(folder, relative) for folder in self._numbered(os.path.basename(top), "/"))
        place = next(place for place in places if self._is_free(place))
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, place)
        self.moved.append(str(relative))

    def _numbered(self, name: str, separator: str) -> Iterator[str]:
        more = (f"{self.output}/{name}{separator}{number}" for number in itertools.count(2))
        return itertools.chain([f"{self.output}/{name}"], more)

    def _is_free(self, place: Path) -> bool:
        folders = itertools.takewhile(lambda folder: folder != Path(self.output), place.parents)
        return not os.path.lexists(place) and not any(map(_is_obstacle, folders))


def _read_through(path: str) -> tuple[FileState, bool]:
    """Return a file's state and whether it is zero-filled, without holding it in memory."""
    digest, is_all_zeros = xxhash.xxh3_64(), True
    with open(path, "rb", buffering=0) as file:
        while block := file.read(_BLOCK):
            digest.update(block)
            is_all_zeros = is_all_zeros and is_zero_filled(block)
        return FileState(file.tell(), digest.intdigest()), is_all_zeros and file.tell() > 0


def _is_obstacle(path: str | Path) -> bool:
    return os.path.lexists(path) and (os.path.islink(path) or not os.path.isdir(path))

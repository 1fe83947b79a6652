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

from yolo_augment.output.files import KINDS, OutputPaths
from yolo_augment.output.state import FileState, OutputState, is_zero_filled

SET_ASIDE = "set-aside"
_LARGEST_READ = 2_000_000_000  # no output is larger


class Guard:
    def __init__(self, output: str) -> None:
        self.output = output
        self.moved: list[str] = []  # what was set aside, by its path in the output

    def clear(self, path: str, ours: Sequence[FileState] = ()) -> None:
        """Free a path. A file is deleted if it is one of `ours` or holds only zeros; anything else is set aside."""
        if not os.access(path, os.F_OK, follow_symlinks=False):  # nearly always so, and quicker than an exception
            return
        status, deletable = os.lstat(path), False
        if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_READ:
            with contextlib.suppress(OSError, MemoryError):
                data = Path(path).read_bytes()
                deletable = is_zero_filled(data) or any(state.describes(data) for state in ours if not state.edited)
        if deletable:
            os.unlink(path)
        else:
            self._set_aside(path)

    def clear_output(self, paths: OutputPaths, number: int, state: OutputState, delete: bool) -> None:
        """Take a recorded image and its label out of training. Without `delete`, even our own bytes are set aside."""
        delete = delete and state.ours
        if state.image.exists:  # first, as an image with no label would be a background
            self.clear(paths.find_image(number), [state.image] if delete else [])
        if state.label.exists:
            self.clear(paths.label(number), [state.label] if delete else [])

    def obstacles(self, folder: str) -> list[str]:
        """Return the links and files that stand where this output folder, or one above it, must be."""
        found = []
        for kind in KINDS:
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


def _is_obstacle(path: str | Path) -> bool:
    return os.path.lexists(path) and (os.path.islink(path) or not os.path.isdir(path))

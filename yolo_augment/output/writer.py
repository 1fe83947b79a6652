"""Write one source's outputs, and log each one first, so that a killed run's files are still known to be ours."""

import contextlib
import errno
import functools
import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from yolo_augment.common.errors import Rejected
from yolo_augment.output.files import PRIVATE, OutputPaths, cannot_write, create, temporary_beside
from yolo_augment.output.guard import Guard
from yolo_augment.output.state import MISSING, UNWANTED, UNWRITTEN, FileState, OutputState

# These come from one source's name. Any other failure to write would hit every source.
_NAME_ERRORS = (errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ)


class Version(NamedTuple):
    """What outputs are made from."""

    name: str
    digest: str
    settings: str
    parts: tuple[str, ...] = ()

    def has_names_and_source_of(self, other: "Version") -> bool:
        return (self.digest, self.parts) == (other.digest, other.parts)


class NewMask(NamedTuple):
    """What takes the place of an output's mask."""

    data: bytes = b""  # empty: none does
    origin: int = 0

    def recorded_in(self, state: OutputState) -> OutputState:
        return state._replace(mask=FileState.of(self.data) if self.data else MISSING, mask_origin=self.origin)


class LogEntry(NamedTuple):
    version: Version
    number: int
    state: OutputState


class Obsolete(NamedTuple):
    """Outputs of another version, under the names that they had."""

    paths: OutputPaths
    outputs: Sequence[OutputState]


class SourceWriter:
    """`outputs` is kept up to date as files are written. Different copies may be written from different threads."""

    def __init__(
        self, paths: OutputPaths, version: Version, outputs: list[OutputState], obsolete: Obsolete | None = None
    ) -> None:
        self.paths = paths
        self.version = version
        self.outputs = outputs
        self.guard = Guard(paths.output)
        self._obsolete = obsolete or Obsolete(paths, ())
        self._version_json = json.dumps(version)
        self._log = log_path(paths.output, version.name)

    def start(self, adopting: bool) -> None:
        """Remove all outputs of another version of the source first. So an original always vouches for its copies."""
        with self._explaining_errors():
            for number, state in reversed(list(enumerate(self._obsolete.outputs))):
                self._clear(self._obsolete.paths, number, state)
            if adopting:
                self._append([(number, state) for number, state in enumerate(self.outputs) if state.exists])

    def write(self, number: int, image: bytes, label: bytes | None, mask: NewMask | None = None) -> None:
        """The image comes last and by a rename, so it is never partial and never beside another's label or mask.

        With no `mask`, the one on record stands.
        """
        old = self.outputs[number]
        new = old._replace(image=FileState.of(image), label=UNWANTED if label is None else FileState.of(label))
        new = (mask.recorded_in(new) if mask else new)._replace(ours=True, current=True)
        path, label_path = self.paths.image(number), self.paths.label(number)
        # Where only one file of a pair has to be made again, an edit of the other still fits it.
        if old.current and old.ours and old.image.edited:
            new = new._replace(image=old.image)
        if old.current and old.ours and old.label.edited:
            new = new._replace(label=old.label)
        temporary = temporary_beside(path)
        with self._explaining_errors(temporary):
            if not new.image.edited:
                create(temporary, image)
            self._clear(self.paths, number, old, new, with_mask=mask is not None)
            self._append([(number, new)])
            if label is not None and not new.label.edited:
                create(label_path, label)
            if mask and mask.data:
                create(self.paths.mask(number), mask.data)
            if not new.image.edited:
                os.rename(temporary, path)
        self.outputs[number] = new

    def write_mask(self, number: int, mask: NewMask) -> None:
        """Give an image that stands another mask, or none. One that cannot be made again is set aside."""
        old, path = self.outputs[number], self.paths.mask(number)
        new, temporary = mask.recorded_in(old), temporary_beside(path)
        with self._explaining_errors(temporary):
            if mask.data:
                create(temporary, mask.data)
            self.guard.clear(path, [old.mask, new.mask] if mask.data else [])
            self._append([(number, new)])
            if mask.data:
                os.rename(temporary, path)
        self.outputs[number] = new

    def _clear(
        self, paths: OutputPaths, number: int, old: OutputState, new: OutputState = UNWRITTEN, with_mask: bool = True
    ) -> None:
        """Free the paths of what is not kept. Bytes that equal their replacement need no setting aside."""
        masks = [old.mask, new.mask]
        old = old if old.ours else UNWRITTEN
        if not new.image.edited:
            for path in paths.images(number):
                self.guard.clear(path, [old.image, new.image])
        if not new.label.edited:
            self.guard.clear(paths.label(number), [old.label, new.label])
        if with_mask and self._may_have_masks:
            self.guard.clear(paths.mask(number), masks)

    @functools.cached_property
    def _may_have_masks(self) -> bool:
        return os.path.isdir(f"{self.paths.output}/masks")

    def _append(self, states: Sequence[tuple[int, OutputState]]) -> None:
        lines = "".join(f"\n[{self._version_json}, {number}, {state.to_list()}]" for number, state in states)
        descriptor = os.open(self._log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        try:
            os.write(descriptor, lines.encode())
        finally:
            os.close(descriptor)

    @contextlib.contextmanager
    def _explaining_errors(self, temporary: str = "") -> Iterator[None]:
        try:
            yield
        except OSError as error:
            with contextlib.suppress(OSError):
                os.unlink(temporary)
            if error.errno in _NAME_ERRORS:
                raise Rejected(f"cannot write {error.filename}: {error.strerror}") from None
            raise cannot_write(self.paths.output, error) from None


def all_logs(output: str) -> list[Path]:
    return list(Path(output, PRIVATE).glob("writing-*"))


def log_path(output: str, name: str) -> str:
    return f"{output}/{PRIVATE}/writing-{hashlib.sha256(os.fsencode(name)).hexdigest()[:32]}"


def read_log(path: str | Path) -> list[LogEntry]:
    entries = []
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        for line in file:
            with contextlib.suppress(ValueError, TypeError):  # cut short
                values, number, state = json.loads(line)
                version = Version(*values)
                entries.append(
                    LogEntry(version._replace(parts=tuple(version.parts)), number, OutputState.from_list(state))
                )
    return entries


def replay(
    entries: Sequence[LogEntry], version: Version, outputs: Sequence[OutputState]
) -> tuple[Version, list[OutputState]]:
    """Return a source's version and outputs after these logged writes. The last may not have been finished."""
    outputs = list(outputs)
    for entry in entries:
        if not entry.version.has_names_and_source_of(version):
            version, outputs = entry.version._replace(settings=version.settings), []
        outputs += [UNWRITTEN] * (entry.number + 1 - len(outputs))
        current = entry.state.current and entry.version.settings == version.settings
        outputs[entry.number] = entry.state._replace(current=current)
    return version, outputs


def without_unfinished(paths: OutputPaths, outputs: Sequence[OutputState]) -> list[OutputState]:
    """Mark the files that a log promised and that are not there."""
    checked = []
    for number, state in enumerate(outputs):
        if not os.path.lexists(paths.find_image(number)):
            state = state._replace(image=MISSING)
        if state.label.exists and not os.path.lexists(paths.label(number)):
            state = state._replace(label=MISSING)
        if state.mask.exists and not os.path.lexists(paths.mask(number)):
            state = state._replace(mask=MISSING)
        checked.append(state)
    return checked

"""The files that one source has in the output folder, and how they are written and removed safely."""

import contextlib
import errno
import os
import threading
from pathlib import Path
from typing import NamedTuple

from yolo_augment.common.errors import CannotRun, Rejected

MAX_COPIES = 999
NAME_BYTES = 255
TEMPORARY = ".yolo-augment-part-"
# These come from one source's name. Any other failure to write would hit every source.
_NAME_ERRORS = (errno.ENAMETOOLONG, errno.EISDIR, errno.ENOTDIR, errno.EEXIST, errno.EINVAL, errno.EILSEQ)


class OutputState(NamedTuple):
    """What is known about one output image and its label. OutputState 0 is the original."""

    ours: bool  # this tool wrote it, or was about to
    current: bool  # it is whole, and stems from today's source and settings
    image_bytes: int = 0
    label_bytes: int = 0


UNWRITTEN = OutputState(ours=True, current=False)


class OutputPaths(NamedTuple):
    """Where one source's outputs go."""

    output: str
    folder: str  # below images/ and labels/; empty, or ending in a slash
    stem: str
    suffix: str  # the source's

    def images(self, number: int) -> list[str]:
        """The image's path, then the one that the Albumentations script used, where that differs."""
        base = f"{self.output}/images/{self.folder}{self.stem}"
        if number == 0:
            return [base + self.suffix]
        return [f"{base}_{number}.jpg"] + ([] if self.suffix == ".jpg" else [f"{base}_{number}{self.suffix}"])

    def label(self, number: int) -> str:
        return f"{self.output}/labels/{self.folder}{self.stem}{f'_{number}' if number else ''}.txt"

    def check_name(self, copies: int) -> None:
        """Raises Rejected, so that the original is not written where its copies cannot be."""
        if len(os.fsencode(os.path.basename(self.images(copies)[0]))) > NAME_BYTES:
            raise Rejected(f"its name is too long: with a copy's number it passes {NAME_BYTES} bytes")

    def find_image(self, number: int) -> str | None:
        return next(filter(os.path.isfile, self.images(number)), None)

    def sizes(self, number: int) -> tuple[int | None, int | None]:
        """The image's and the label's; None for one that is missing."""
        image, *other = self.images(number)
        image_bytes = _size(image)
        return _size(other[0]) if image_bytes is None and other else image_bytes, _size(self.label(number))

    def write(self, number: int, image: bytes, label: bytes) -> OutputState:
        """The image comes last and by a rename, so it is never partial and never beside another's label."""
        path, *_ = paths = self.images(number)
        temporary, label_path = _temporary(path), self.label(number)
        written = [temporary]
        try:
            _create(temporary, image)
            for old in paths:
                _remove(old)
            written.append(label_path)
            _create(label_path, label)
            os.rename(temporary, path)
        except OSError as error:
            for unfinished in written:
                with contextlib.suppress(OSError):
                    os.unlink(unfinished)
            if error.errno in _NAME_ERRORS:
                raise Rejected(f"cannot write {path}: {error.strerror}") from None
            raise cannot_write(self.output, error) from None
        return OutputState(True, True, len(image), len(label))

    def remove(self, number: int) -> None:
        for path in [*self.images(number), self.label(number)]:
            if os.path.isfile(path):
                _remove(path)


def cannot_write(output: str, error: Exception) -> CannotRun:
    cause = getattr(error, "strerror", None) or error
    return CannotRun(f"cannot write to {output}: {cause}. What is done is kept, and the work resumes from there")


def write_whole(path: Path, data: bytes) -> None:
    """Replace a file in one step, unless it already holds this."""
    if path.is_file() and path.read_bytes() == data:
        return
    temporary = _temporary(str(path.absolute()))
    try:
        _create(temporary, data)
        os.rename(temporary, path)
    except OSError as error:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise CannotRun(f"cannot write {path}: {error.strerror}") from None


def sweep(output: str) -> None:
    """Remove the temporary files of a process that was killed."""
    for folder, subfolders, files in os.walk(output, followlinks=True):
        if folder == output:
            subfolders[:] = ["images"]
        for file in files:
            if file.startswith(TEMPORARY):
                _remove(f"{folder}/{file}")


def _temporary(beside: str) -> str:
    return f"{beside.rpartition('/')[0]}/{TEMPORARY}{threading.get_native_id()}"


def _create(path: str, data: bytes) -> None:
    """Always a new file: writing into an old one could reach a source through a link."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    try:
        descriptor = os.open(path, flags, 0o666)
    except (FileExistsError, FileNotFoundError):
        _remove(path)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        descriptor = os.open(path, flags, 0o666)
    try:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
    finally:
        os.close(descriptor)


def _remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)


def _size(path: str) -> int | None:
    try:
        return os.stat(path).st_size
    except OSError:
        return None

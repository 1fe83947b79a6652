"""Where one source's outputs lie, and how a file is written so that it is never seen half done."""

import contextlib
import os
import threading
from pathlib import Path
from typing import NamedTuple

from yolo_augment.common.errors import CannotRun, Rejected
from yolo_augment.labels.model import LabelFormat

MAX_COPIES = 999
NAME_BYTES = 255
PRIVATE = ".yolo-augment"  # the folder of the journal
TEMPORARY = ".yolo-augment-part-"
_WRITER = os.urandom(4).hex()  # threads on two machines can have the same id


class OutputPaths(NamedTuple):
    """The originals come first, one for each part, then the first copy of each, and so on."""

    output: str
    folder: str  # below images/ and labels/; empty, or ending in a slash
    stem: str
    suffix: str  # the source's, for an original that is its very file
    label_format: LabelFormat = LabelFormat.YOLO
    parts: tuple[str, ...] = ()  # each tile's addition to the stem; ("",) for a photo that is only resized

    @property
    def originals(self) -> int:
        return len(self.parts) or 1

    def image(self, number: int) -> str:
        return self._beside("images", number) + (".jpg" if number or self.parts else self.suffix)

    def images(self, number: int) -> list[str]:
        """Return the image's path, then the one that the Albumentations script used, where that differs."""
        if number == 0 or self.suffix == ".jpg" or self.parts:
            return [self.image(number)]
        return [self.image(number), self._beside("images", number) + self.suffix]

    def label(self, number: int) -> str:
        return self._beside(label_folder(self.label_format), number) + self.label_format.suffix

    def mask(self, number: int) -> str:
        return self._beside("masks", number) + ".png"

    def _beside(self, kind: str, number: int) -> str:
        base = f"{self.output}/{kind}/{self.folder}{self.stem}"
        if self.parts:
            number, part = divmod(number, len(self.parts))
            base += self.parts[part]
        return f"{base}_{number}" if number else base

    def find_image(self, number: int) -> str:
        """Return the first of the image's paths that exists, or the usual one."""
        usual, *others = self.images(number)
        if others and not os.path.lexists(usual):
            return next(filter(os.path.lexists, others), usual)
        return usual

    def check_name(self, copies: int) -> None:
        """Raises Rejected, so that the original is not written where its copies cannot be."""
        last = range(copies * self.originals, (copies + 1) * self.originals)
        paths = [path for number in last for path in (self.image(number), self.label(number))]
        if max(len(os.fsencode(os.path.basename(path))) for path in paths) > NAME_BYTES:
            raise Rejected(f"its name is too long: with a copy's number it passes {NAME_BYTES} bytes")


def label_folder(label_format: LabelFormat) -> str:
    """COCO has an entry for each image there, and annotations/ has them joined."""
    return "annotations" if label_format is LabelFormat.VOC else "labels"


def companions_of(output: str, image: str, label_format: LabelFormat) -> tuple[str, str]:
    """Return the paths of the label and the mask of an image, given by its path below images/."""
    paths = OutputPaths(output, "", *os.path.splitext(image), label_format)
    return paths.label(0), paths.mask(0)


def cannot_write(output: str, error: Exception) -> CannotRun:
    cause = getattr(error, "strerror", None) or error
    return CannotRun(f"cannot write to {output}: {cause}. What is done is kept, and the work resumes from there")


def write_whole(path: Path, data: bytes) -> None:
    """Replace a file in one step."""
    temporary = temporary_beside(str(path.absolute()))
    try:
        create(temporary, data)
        os.rename(temporary, path)
    except OSError as error:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise CannotRun(f"cannot write {path}: {error.strerror}") from None


def temporary_beside(path: str) -> str:
    return f"{path.rpartition('/')[0]}/{TEMPORARY}{_WRITER}-{threading.get_native_id()}"


def create(path: str, data: bytes) -> None:
    """Write a file that does not exist yet. Writing into an old one could reach a source through a link."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    try:
        descriptor = os.open(path, flags, 0o666)
    except (FileNotFoundError, FileExistsError):
        if TEMPORARY in path:  # a killed process may have had this thread's id
            Path(path).unlink(missing_ok=True)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        descriptor = os.open(path, flags, 0o666)
    try:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
    except OSError:
        os.unlink(path)
        raise
    finally:
        os.close(descriptor)

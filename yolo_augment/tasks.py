"""The plain data that travels between the main loop and the workers, and the reading of one source."""

import hashlib
import os
from dataclasses import dataclass, field
from typing import NamedTuple

import bbox_utils
from bbox_utils import LabelError, Parsed, Rules
from yolo_augment.common.errors import Rejected
from yolo_augment.images import Photo, open_photo
from yolo_augment.outputs import Pair, Target
from yolo_augment.scan import Source
from yolo_augment.settings import Settings

MAX_LABEL_BYTES = 64_000_000


class Context(NamedTuple):
    """What all tasks of a pass share. Here the recipe holds only the effects that can fire."""

    settings: Settings
    rules: Rules


class Task(NamedTuple):
    source: Source
    target: Target
    copies: int
    pairs: tuple[Pair, ...] = ()  # the current ones among these stand, if the source still has `digest`
    digest: str = ""
    adopt: bool = False  # the output has files under these names that the journal does not know


@dataclass
class Outcome:
    name: str
    cause: str = ""  # why it was rejected
    lasting: bool = True  # False: the cause lies outside the file, so the next poll tries again
    digest: str = ""
    pairs: list[Pair] = field(default_factory=list)
    classes: dict[int, tuple[int, int]] = field(default_factory=dict)  # labels in the source, and in all its outputs
    written: list[int] = field(default_factory=list)  # pair numbers
    pixels: int = 0  # the source's, once for each copy written: the measure of work for comparing workers
    adopted: int = 0
    clipped: int = 0
    dropped: int = 0

    @property
    def copies(self) -> int:
        return len([number for number in self.written if number > 0])


class Loaded(NamedTuple):
    """A source that has passed every check but the one that Photo leaves to its user."""

    data: bytes
    photo: Photo
    label_data: bytes
    parsed: Parsed
    digest: str  # of the image, a slash, of the label


def load(source: Source, context: Context) -> Loaded:
    """The one reader behind a run, a preview and a check."""
    settings, at_fault = context.settings, source.image
    try:
        data = _read_file(source.image, settings.max_file_mb * 1e6, " (MAX_FILE_MB)")
        photo = open_photo(data, settings.max_megapixels)
        at_fault = source.label or at_fault
        label_data = read_label(source)
        parsed = bbox_utils.parse(label_data, photo.size, context.rules)
    except (Rejected, LabelError) as error:
        raise Rejected(f"{at_fault}: {error}") from None
    return Loaded(data, photo, label_data, parsed, f"{digest_of(data)}/{digest_of(label_data)}")


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def image_part(digest: str) -> str:
    """The image's half of a source's digest."""
    return digest.partition("/")[0]


def read_label(source: Source) -> bytes:
    return _read_file(source.label, MAX_LABEL_BYTES, "") if source.label else b""


def _read_file(path: str, most_bytes: float, setting: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size > most_bytes:
            raise Rejected(f"the file is larger than {most_bytes / 1e6:g} MB{setting}")
        return file.readall()


def failure(source: Source, error: Exception) -> Outcome:
    """The outcome for a source that raised this."""
    if isinstance(error, Rejected):
        named = str(error).startswith((source.image, source.label or source.image))
        return Outcome(source.name, str(error) if named else f"{source.image}: {error}")
    if isinstance(error, OSError):
        cause = f"{error.filename or source.image}: cannot be read: {error.strerror}"
        return Outcome(source.name, cause, lasting=False)
    cause = " ".join(f"{type(error).__name__}: {error}".split())
    if isinstance(error, MemoryError) or "Insufficient memory" in cause:
        return Outcome(source.name, f"{source.image}: there was not enough memory for it", lasting=False)
    return Outcome(source.name, f"{source.image}: {cause}", lasting=False)

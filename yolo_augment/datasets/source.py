"""One source, as the scan lists it and as it is once read."""

import hashlib
import os
from dataclasses import dataclass
from typing import NamedTuple

from yolo_augment.common.errors import Rejected
from yolo_augment.formats.splits import HELD_OUT, Split
from yolo_augment.formats.yolo_rows import parse
from yolo_augment.images.decode import SourceImage, is_heic, open_image
from yolo_augment.labels.model import Fitted, LabelRules

_TRAINERS_SUFFIX = {".jpe": ".jpg", ".jfif": ".jpg", ".gif": ".jpg", ".j2k": ".jp2", ".jpx": ".jp2"}
LARGEST_FILE_MB = 2000
MAX_LABEL_BYTES = 64_000_000


@dataclass(frozen=True)
class ReadLimits:
    max_megapixels: float
    max_file_mb: float
    max_label_rows: int


class Source(NamedTuple):
    name: str  # the path below the dataset's root less any `images`: its key in the journal, and its seed
    image_folder: str
    label_folder: str | None  # None: it has no label file
    label_suffix: str
    split: Split
    size: int
    stamp: int  # changes whenever the image or the label does

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def file(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        """For its original in the output: its own, unless trainers would overlook that."""
        suffix = self.name[self.name.rindex(".") :]
        return _TRAINERS_SUFFIX.get(suffix.lower(), suffix)

    @property
    def image(self) -> str:
        return f"{self.image_folder}/{self.file}"

    @property
    def label(self) -> str | None:
        return self.label_folder and f"{self.label_folder}/{self.file.rpartition('.')[0]}{self.label_suffix}"


class Sample(NamedTuple):
    """A source in memory. It has passed every check but the one that SourceImage leaves to its user."""

    name: str
    image_data: bytes
    image: SourceImage
    label_data: bytes
    parsed: Fitted
    digest: str  # of the image, a slash, of the label


def read_sample(source: Source, limits: ReadLimits, rules: LabelRules) -> Sample:
    """Read a source for a run, a preview or a check. Raises Rejected with the file and the cause."""
    at_fault = source.image
    try:
        image_data = read_image_file(source.image, limits)
        image = open_image(image_data, limits.max_megapixels)
        if is_heic(image_data) and source.suffix.lower() not in (".heic", ".heif"):
            raise Rejected("a HEIC image, which trainers cannot read under this suffix; rename it to .heic")
        at_fault = source.label or at_fault
        label_data = read_label(source)
        parsed = parse(label_data, image.size, rules, limits.max_label_rows, keep_values=source.split in HELD_OUT)
    except Rejected as error:
        raise Rejected(f"{at_fault}: {error}") from None
    return Sample(
        source.name, image_data, image, label_data, parsed, f"{digest_of(image_data)}/{digest_of(label_data)}"
    )


def read_image_file(path: str, limits: ReadLimits) -> bytes:
    return _read_file(path, limits.max_file_mb * 1e6, " (MAX_FILE_MB)")


def read_image(path: str, limits: ReadLimits) -> SourceImage:
    return open_image(read_image_file(path, limits), limits.max_megapixels)


def source_digest(source: Source) -> str:
    """Return what `Sample.digest` would be, whatever the files hold, or "" if they cannot be read."""
    image, label = file_digest(source.image), file_digest(source.label) if source.label else digest_of(b"")
    return f"{image}/{label}" if image and label else ""


def file_digest(path: str) -> str:
    """Return a file's digest without holding it in memory, or "" if it cannot be read."""
    digest = hashlib.sha256()
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > LARGEST_FILE_MB * 1e6:
                return "too large"
            while block := file.read(1 << 20):
                digest.update(block)
    except OSError:
        return ""
    return digest.hexdigest()[:16]


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def image_part(digest: str) -> str:
    """Return the image's half of a source's digest."""
    return digest.partition("/")[0]


def label_part(digest: str) -> str:
    return digest.partition("/")[2]


def read_label(source: Source) -> bytes:
    return _read_file(source.label, MAX_LABEL_BYTES, "") if source.label else b""


def _read_file(path: str, most_bytes: float, setting: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size > most_bytes:
            raise Rejected(f"the file is larger than {most_bytes / 1e6:g} MB{setting}")
        return file.readall()

"""One source, as the scan lists it and as it is once read."""

import contextlib
import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from yolo_augment.common.errors import Rejected
from yolo_augment.formats.convert import classes_in, read_labels
from yolo_augment.formats.splits import HELD_OUT, Split
from yolo_augment.images.decode import SourceImage, is_heic, open_image
from yolo_augment.labels.masks import Mask, read_mask
from yolo_augment.labels.model import Fitted, LabelFormat, LabelRules
from yolo_augment.photo import Photo

_TRAINERS_SUFFIX = {".jpe": ".jpg", ".jfif": ".jpg", ".gif": ".jpg", ".j2k": ".jp2", ".jpx": ".jp2"}
_FORMAT_OF = {label_format.suffix: label_format for label_format in LabelFormat}
LARGEST_FILE_MB = 2000
MAX_LABEL_BYTES = 64_000_000


@dataclass(frozen=True)
class ReadLimits:
    max_megapixels: float
    max_file_mb: float
    max_label_rows: int
    mask_fill: int = 0  # a mask must be able to hold it


class Source(NamedTuple):
    name: str  # the path below the dataset's root less any `images`: its key in the journal, and its seed
    image_folder: str
    label_folder: str | None  # None: it has no label file. For COCO, this is the JSON file itself
    label_suffix: str
    split: Split
    size: int
    stamp: int  # changes whenever the image, the label or the mask does
    entry: bytes = b""  # its part of a COCO file
    mask: str = ""

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def file(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        """For its original in the output."""
        return for_trainers(self.name[self.name.rindex(".") :])

    @property
    def image(self) -> str:
        return f"{self.image_folder}/{self.file}"

    @property
    def label(self) -> str | None:
        if self.entry or not self.label_folder:
            return self.label_folder
        return f"{self.label_folder}/{self.file.rpartition('.')[0]}{self.label_suffix}"

    @property
    def label_format(self) -> LabelFormat:
        return _FORMAT_OF.get(self.label_suffix.lower(), LabelFormat.YOLO)


def for_trainers(suffix: str) -> str:
    """Return the suffix itself, unless trainers would overlook it."""
    return _TRAINERS_SUFFIX.get(suffix.lower(), suffix)


class Sample(NamedTuple):
    """A source in memory. It has passed every check but the one that SourceImage leaves to its user."""

    name: str
    image_data: bytes
    image: SourceImage
    label_data: bytes
    parsed: Fitted
    digest: str  # of the image, a slash, of the label
    mask: Mask | None = None

    @property
    def photo(self) -> Photo:
        return Photo(self.name, self.image, self.parsed.labels, self.mask)


class Known(NamedTuple):
    """What an earlier reading found. It holds as long as the files have this digest."""

    digest: str
    parsed: Fitted


def read_sample(source: Source, limits: ReadLimits, rules: LabelRules, known: Known | None = None) -> Sample:
    """Read a source for a run, a preview, a check or a loader. Raises Rejected with the file and the cause."""
    at_fault = source.image
    try:
        image_data = read_image_file(source.image, limits)
        image = open_image(image_data, limits.max_megapixels)
        if is_heic(image_data) and source.suffix.lower() not in (".heic", ".heif"):
            raise Rejected("a HEIC image, which trainers cannot read under this suffix; rename it to .heic")
        at_fault = f"{source.label}: {source.name}" if source.entry else source.label or at_fault
        label_data = read_label(source)
        digest = f"{digest_of(image_data)}/{digest_of(label_data)}"
        if known and known.digest == digest:
            parsed = known.parsed
        else:
            keep_values = source.split in HELD_OUT
            parsed = read_labels(label_data, source.label_format, image.size, rules, limits.max_label_rows, keep_values)
            if rules.class_map:
                parsed = parsed._replace(labels=parsed.labels.mapped(rules.class_map))
        at_fault = source.mask
        mask = read_mask(read_image_file(source.mask, limits), image.size, limits.mask_fill) if source.mask else None
    except Rejected as error:
        raise Rejected(f"{at_fault}: {error}") from None
    return Sample(source.name, image_data, image, label_data, parsed, digest, mask)


def peek_classes(source: Source, rules: LabelRules, max_rows: int) -> set[float]:
    """Return none for faulty labels, which are reported when the source is read in full."""
    with contextlib.suppress(Exception):
        classes = classes_in(read_label(source), source.label_format, rules, max_rows)
        return {float(rules.class_map.of(int(number))) for number in classes} - {-1} if rules.class_map else classes
    return set()


def read_image_file(path: str, limits: ReadLimits) -> bytes:
    return _read_file(path, limits.max_file_mb * 1e6, " (MAX_FILE_MB)")


def read_image(path: str, limits: ReadLimits) -> SourceImage:
    return open_image(read_image_file(path, limits), limits.max_megapixels)


def source_digest(source: Source) -> str:
    """Return what `Sample.digest` would be, whatever the files hold, or "" if they cannot be read."""
    image = file_digest(source.image)
    label = file_digest(source.label) if source.label and not source.entry else digest_of(source.entry)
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
    return _read_file(source.label, MAX_LABEL_BYTES, "") if source.label and not source.entry else source.entry


def read_ahead(sources: Iterable[Source]) -> None:
    """Have the disk fetch these sources' files while the processor works on the first."""
    for source in sources:
        for path in filter(None, (source.image, None if source.entry else source.label, source.mask)):
            with contextlib.suppress(OSError):  # reading it will say why
                descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
                try:
                    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_WILLNEED)
                finally:
                    os.close(descriptor)


def _read_file(path: str, most_bytes: float, setting: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size > most_bytes:
            raise Rejected(f"the file is larger than {most_bytes / 1e6:g} MB{setting}")
        return file.readall()

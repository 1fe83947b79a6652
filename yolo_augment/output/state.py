"""What the journal knows about each output: enough to tell this tool's bytes from anyone else's."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
import xxhash

UNKNOWN_DIGEST = 0  # journal format 1 recorded only sizes
_SECTOR = 512


class FileState(NamedTuple):
    size: int = -1
    digest: int = UNKNOWN_DIGEST
    edited: bool = False  # someone has changed it; the size and digest are those of the edit

    @classmethod
    def of(cls, data: bytes, edited: bool = False) -> "FileState":
        return cls(len(data), xxhash.xxh3_64_intdigest(data), edited)

    @property
    def exists(self) -> bool:
        return self.size >= 0

    def describes(self, data: bytes) -> bool:
        return len(data) == self.size and self.matches(FileState.of(data))

    def matches(self, found: "FileState") -> bool:
        return found.size == self.size and self.digest in (UNKNOWN_DIGEST, found.digest)


MISSING = FileState()
UNWANTED = FileState(size=-2)  # the label of an image whose dataset has only masks


class OutputState(NamedTuple):
    """One image with its label, and its mask if it has one."""

    image: FileState = MISSING
    label: FileState = MISSING
    ours: bool = True  # False: adopted
    current: bool = False  # it stems from today's source and settings
    mask: FileState = MISSING
    mask_origin: int = 0  # a digest of the source's mask and the settings for it; 0 if it is to have none

    @property
    def exists(self) -> bool:
        return self.image.exists or self.label.exists or self.mask.exists

    @property
    def is_done(self) -> bool:
        """Its mask is judged apart."""
        return self.current and self.image.exists and (self.label.exists or self.label == UNWANTED)

    def to_list(self) -> list[int]:
        image, label = self.image, self.label
        values = [self.ours, self.current, image.size, label.size, image.digest, label.digest]
        values += [image.edited, label.edited]
        return list(map(int, [*values, *self.mask, self.mask_origin] if self.mask_origin else values))

    @classmethod
    def from_list(cls, values: Sequence[int]) -> "OutputState":
        ours, current, image_size, label_size, image_digest, label_digest, image_edited, label_edited = values[:8]
        image = FileState(image_size, image_digest, bool(image_edited))
        label = FileState(label_size, label_digest, bool(label_edited))
        if len(values) == 8:
            return cls(image, label, bool(ours), bool(current))
        size, digest, edited, origin = values[8:]
        return cls(image, label, bool(ours), bool(current), FileState(size, digest, bool(edited)), origin)


UNWRITTEN = OutputState()


def outdated(outputs: Iterable[OutputState]) -> list[OutputState]:
    return [output._replace(current=False) for output in outputs]


def to_json(outputs: Sequence[OutputState]) -> str:
    end = len(outputs)
    while end and not outputs[end - 1].exists:
        end -= 1
    return json.dumps([output.to_list() for output in outputs[:end]], separators=(",", ":"))


def from_json(text: str) -> list[OutputState]:
    return [OutputState.from_list(values) for values in msgspec.json.decode(text)]


def is_zero_filled(data: bytes) -> bool:
    return bool(data) and not data.strip(b"\0")


def has_zeroed_sector(data: bytes) -> bool:
    """Return whether some sector's worth is all zeros, or the end is, as where a power cut kept it from the disk."""
    return bytes(_SECTOR) in data or data.endswith(bytes(16)) or is_zero_filled(data)


def is_cut_at_sector(data: bytes, size: int) -> bool:
    return len(data) < size and len(data) % _SECTOR == 0

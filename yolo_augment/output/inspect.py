"""Compare recorded outputs with the disk, and tell a user's edit from damage."""

import os
import stat
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from yolo_augment.common.errors import Rejected
from yolo_augment.images.decode import open_image
from yolo_augment.labels.model import LabelFormat
from yolo_augment.output import schema
from yolo_augment.output.files import OutputPaths
from yolo_augment.output.guard import Guard
from yolo_augment.output.record import Record
from yolo_augment.output.state import (
    MISSING,
    UNKNOWN_DIGEST,
    FileState,
    OutputState,
    has_zeroed_sector,
    is_cut_at_sector,
    is_zero_filled,
)

ANY_SIZE = 10**6  # megapixels
LABEL_DELAY_NS = 250_000_000  # a label is written right after its image


class Suspect(NamedTuple):
    """A source whose outputs may not be as recorded."""

    paths: OutputPaths
    outputs: list[OutputState]
    checked: int  # when they last were
    read_all: bool = False  # a power cut may have hit them, which leaves no sign in their size or times

    @classmethod
    def of(cls, record: Record, output: str, label_format: LabelFormat, read_after: float) -> "Suspect":
        """Outputs that were written after `read_after` are read, however they look."""
        return cls(record.paths(output, label_format), record.outputs, record.checked, record.checked > read_after)


class Findings(NamedTuple):
    outputs: list[OutputState]
    checked: int
    set_aside: list[str]


def changed_among(output: str, label_format: LabelFormat, read_after: float, page: list[schema.Row]) -> list[str]:
    """Return the names of the rows, of OUTPUT_COLUMNS, whose outputs look changed."""
    try:
        suspects = {
            each.name: Suspect.of(each, output, label_format, read_after) for each in map(schema.read_outputs, page)
        }
    except (AttributeError, TypeError, ValueError):  # their checksums were right when the journal was opened
        raise schema.Damaged("a row cannot be read") from None
    return [name for name, suspect in suspects.items() if looks_changed(suspect)]


def looks_changed(suspect: Suspect) -> bool:
    """Go by sizes and change times, which no program can set back. No file is opened."""
    paths = suspect.paths
    for number, output in enumerate(suspect.outputs):
        files = [(paths.find_image(number), output.image), (paths.label(number), output.label)]
        for path, recorded in [*files, (paths.mask(number), output.mask)] if output.mask_origin else files:
            if recorded.exists and (suspect.read_all or _looks_changed(_status(path), recorded, suspect.checked)):
                return True
    return False


def examine(suspect: Suspect) -> Findings:
    """Read the files that look changed. Edits are marked, and damaged files are cleared away and marked missing."""
    examiner, paths = _Examiner(suspect), suspect.paths
    outputs = []
    for number, output in enumerate(suspect.outputs):
        image_path = paths.find_image(number)
        written = _label_writing_time(image_path, suspect)
        image = examiner.examine(image_path, output.image, output.ours, _is_image, range(suspect.checked + 1))
        label = examiner.examine(paths.label(number), output.label, output.ours, _is_text, written)
        mask = examiner.examine(paths.mask(number), output.mask, True, _is_image, range(suspect.checked + 1))
        outputs.append(output._replace(image=image, label=label, mask=mask))
    return Findings(outputs, examiner.checked, examiner.guard.moved)


def _label_writing_time(image_path: str, suspect: Suspect) -> range:
    """Return when a label can have been written. People empty labels too, so this must be narrow."""
    image = _status(image_path)
    if image is None or suspect.read_all:
        return range(suspect.checked + 1)
    return range(image.st_mtime_ns, min(image.st_mtime_ns + LABEL_DELAY_NS, suspect.checked) + 1)


class _Examiner:
    def __init__(self, suspect: Suspect) -> None:
        self._suspect = suspect
        self.guard = Guard(suspect.paths.output)
        self.checked = time.time_ns()

    def examine(
        self, path: str, recorded: FileState, ours: bool, is_usable: Callable[[bytes], bool], written: range
    ) -> FileState:
        if not recorded.exists:
            return recorded
        if (status := _status(path)) is None:
            return MISSING
        if not (self._suspect.read_all or _looks_changed(status, recorded, self._suspect.checked)):
            return recorded
        self.checked = max(self.checked, status.st_ctime_ns)  # a file server's clock may be ahead
        data = Path(path).read_bytes()
        # A power cut leaves sectors unwritten, and the file's time as it was.
        lost_sectors = is_cut_at_sector(data, recorded.size) or (len(data) == recorded.size and has_zeroed_sector(data))
        is_remnant = lost_sectors and status.st_mtime_ns in written
        if recorded.describes(data):
            if recorded.digest != UNKNOWN_DIGEST or not lost_sectors or is_usable(data):
                return FileState.of(data, recorded.edited)
        elif is_usable(data) and not is_remnant:
            return FileState.of(data, edited=True)
        is_worthless = not data or is_zero_filled(data) or (is_remnant and ours and not recorded.edited)
        self.guard.clear(path, [FileState.of(data)] if is_worthless else [])
        return MISSING


def _status(path: str) -> os.stat_result | None:
    """A link or a folder in a file's place is not that file."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def _looks_changed(status: os.stat_result | None, recorded: FileState, checked: int) -> bool:
    return status is None or status.st_size != recorded.size or status.st_ctime_ns > checked


def _is_text(data: bytes) -> bool:
    return b"\0" not in data


def _is_image(data: bytes) -> bool:
    try:
        open_image(data, ANY_SIZE).checked()
    except Rejected:
        return False
    return True

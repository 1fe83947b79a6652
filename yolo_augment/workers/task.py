"""The plain data that travels between the main loop and the workers."""

import contextlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from yolo_augment.common.errors import Rejected, describe
from yolo_augment.copies import CopyOptions
from yolo_augment.datasets.source import ReadLimits, Source, source_digest
from yolo_augment.labels.masks import MaskOptions
from yolo_augment.labels.model import LabelRules
from yolo_augment.output.files import OutputPaths
from yolo_augment.output.state import OutputState
from yolo_augment.parts import PartOptions
from yolo_augment.workers.processes import ProcessDied


class Context(NamedTuple):
    """What all tasks of a pass share."""

    limits: ReadLimits
    rules: LabelRules
    copying: CopyOptions
    jpeg_quality: int
    masking: MaskOptions
    preparing: PartOptions
    has_masks: bool = False  # if the dataset has none, perhaps only for now, the output keeps its own
    has_only_masks: bool = False  # so no label files are written


class Task(NamedTuple):
    """The copies still to be made from one source."""

    source: Source
    paths: OutputPaths
    copies: int
    outputs: tuple[OutputState, ...] = ()  # the current ones among these stand, if the source still has `digest`
    digest: str = ""
    settings: str = ""  # their fingerprint
    draw_name: str = ""  # the name that seeds the copies, if it is not the source's
    rebuild: bool = False
    adopt: bool = False  # the output has files under these names that the journal does not know
    partners: tuple[Source, ...] = ()


@dataclass
class Result:
    name: str
    error: str = ""  # why the source failed
    retry: bool = False  # the cause lies outside its files, so the next poll tries again
    has_stale_files: bool = False  # it failed, and has changed since files that the journal has lost were made from it
    digest: str = ""
    outputs: list[OutputState] = field(default_factory=list)
    classes: dict[int, tuple[int, int]] = field(default_factory=dict)  # labels in the source, and in all its outputs
    written: list[int] = field(default_factory=list)  # the outputs' numbers
    parts: tuple[str, ...] = ()
    pixels: int = 0  # the source's, once for each copy written: the measure of work for comparing workers
    set_aside: list[str] = field(default_factory=list)
    adopted: int = 0
    clipped: int = 0
    dropped: int = 0
    left_out: Mapping[str, int] = field(default_factory=dict)  # what the output's format cannot hold
    masks: int = 0  # written
    unmatched_copies: int = 0  # adopted ones that get no mask, as the recipe does not give their picture
    has_faulty_mask: bool = False

    @property
    def copies(self) -> int:
        return len([number for number in self.written if number >= (len(self.parts) or 1)])


def task_failure(task: Task, error: Exception) -> Result:
    """Return the result for a task that raised this. Its digest tells whether existing outputs are still right."""
    result = failure(task.source, error)
    result.has_faulty_mask = bool(task.source.mask) and not result.retry and result.error.startswith(task.source.mask)
    result.digest = source_digest(task.source) if task.outputs else ""
    result.has_stale_files = task.adopt and not result.retry and _is_newer_than_its_original(task)
    return result


def _is_newer_than_its_original(task: Task) -> bool:
    with contextlib.suppress(OSError):
        changed = max(map(os.path.getmtime, filter(None, (task.source.image, task.source.label))))
        return changed > os.path.getmtime(task.paths.image(0))
    return False


def failure(source: Source, error: Exception) -> Result:
    """Return the result for a source that raised this."""
    if isinstance(error, Rejected):
        names_its_file = str(error).startswith(tuple(filter(None, (source.image, source.label, source.mask))))
        return Result(source.name, str(error) if names_its_file else f"{source.image}: {error}")
    if isinstance(error, OSError):
        return Result(source.name, f"{error.filename or source.image}: cannot be read: {error.strerror}", retry=True)
    if isinstance(error, ProcessDied):
        return Result(source.name, f"{source.image}: {error}", retry=True)
    if isinstance(error, MemoryError) or "Insufficient memory" in str(error):
        return Result(source.name, f"{source.image}: there was not enough memory for it", retry=True)
    return Result(source.name, f"{source.image}: {describe(error)}", retry=True)

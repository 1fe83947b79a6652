"""One source's row in the journal."""

import json
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

import msgspec

from yolo_augment.formats.splits import Split
from yolo_augment.labels.model import LabelFormat
from yolo_augment.output import state
from yolo_augment.output.files import OutputPaths
from yolo_augment.output.state import OutputState

_read_classes = msgspec.json.Decoder(dict[int, list[int]]).decode


class Status(StrEnum):
    PENDING = "pending"
    DONE = "done"
    REJECTED = "rejected"
    WRONG = "wrong"  # a class that its outputs use has changed its meaning, and they could not be removed yet
    TWIN = "twin"  # left out of train, as it is the same picture as a held-out source


class Traits(NamedTuple):
    """What a poll must know of a record. Most records have the same, so they can stay in memory for any number."""

    folder: str
    split: Split
    is_divided: bool  # --split gave it its split
    repeat: float
    status: Status
    settings: str
    copies: int
    suffix: str
    labelled: bool
    was_read: bool  # it has a digest
    has_error: bool
    has_partners: bool
    output_count: int
    wanted_count: int
    lacks_a_file: bool
    top_class: int  # the highest id in its outputs, or -1


class Record(NamedTuple):
    """docs/journal.md describes the fields. They are in the order of the columns."""

    name: str
    folder: str
    stem: str
    split: Split = Split.NONE
    split_group: str = ""
    repeat: float = 0.0
    status: Status = Status.PENDING
    stamp: int = 0
    digest: str = ""
    settings: str = ""
    copies: int = 0
    outputs_json: str = "[]"  # these are parsed only when they are needed
    classes_json: str = "{}"
    error: str = ""
    suffix: str = ""
    draw_name: str = ""  # the name that seeds its copies, if that is no longer `name`
    labelled: bool = False
    checked: int = 0  # nanoseconds: when its outputs were last known to be as recorded
    parts_json: str = ""
    partners_json: str = ""

    @property
    def traits(self) -> Traits:
        return Traits(
            self.folder,
            self.split,
            bool(self.split_group),
            self.repeat,
            self.status,
            self.settings,
            self.copies,
            self.suffix,
            self.labelled,
            bool(self.digest),
            bool(self.error),
            bool(self.partners_json),
            self.output_count,
            self.wanted_count,
            self.lacks_a_file,
            max(_read_classes(self.classes_json), default=-1),
        )

    def paths(self, output: str, label_format: LabelFormat) -> OutputPaths:
        return OutputPaths(output, self.folder, self.stem, self.suffix, label_format, self.parts)

    def original(self, output: str) -> str:
        return self.paths(output, LabelFormat.YOLO).image(0)

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(json.loads(self.parts_json)) if self.parts_json else ()

    def with_parts(self, parts: Sequence[str]) -> "Record":
        return self._replace(parts_json=json.dumps(parts, separators=(",", ":")) if parts else "")

    @property
    def originals(self) -> int:
        return len(self.parts) or 1

    @property
    def wanted_count(self) -> int:
        """How many outputs it should have."""
        return (self.copies + 1) * self.originals

    @property
    def partners(self) -> dict[str, int]:
        """The sources whose pixels its copies may hold, with their stamps."""
        return json.loads(self.partners_json) if self.partners_json else {}

    def with_partners(self, partners: Mapping[str, int]) -> "Record":
        return self._replace(partners_json=json.dumps(partners, separators=(",", ":")) if partners else "")

    @property
    def outputs(self) -> list[OutputState]:
        return state.from_json(self.outputs_json)

    def with_outputs(self, outputs: Sequence[OutputState]) -> "Record":
        return self._replace(outputs_json=state.to_json(outputs))

    @property
    def output_count(self) -> int:
        """The number after that of the last output, found without parsing."""
        return self.outputs_json.count("[") - 1

    @property
    def lacks_a_file(self) -> bool:
        return "-1" in self.outputs_json  # only a size can be negative

    @property
    def classes(self) -> dict[int, list[int]]:
        """For each class, its labels in the source and in all its outputs."""
        return _read_classes(self.classes_json)

    @property
    def own_classes(self) -> set[int]:
        """Without those that only its partners bring."""
        return {number for number, (in_source, _) in self.classes.items() if in_source}

"""One source's row in the journal."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from yolo_augment.common.text import StrEnum
from yolo_augment.formats.splits import Split
from yolo_augment.labels.model import LabelFormat
from yolo_augment.output import state
from yolo_augment.output.files import OutputPaths
from yolo_augment.output.state import OutputState


class Status(StrEnum):
    PENDING = "pending"
    DONE = "done"
    REJECTED = "rejected"
    WRONG = "wrong"  # a class that its outputs use has changed its meaning, and they could not be removed yet
    TWIN = "twin"  # left out of train, as it is the same picture as a held-out source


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
    outputs_json: str = "[]"  # these two stay JSON in memory, which takes a fifth of the space
    classes_json: str = "{}"
    error: str = ""
    suffix: str = ""
    draw_name: str = ""  # the name that seeds its copies, if that is no longer `name`
    labelled: bool = False
    checked: int = 0  # nanoseconds: when its outputs were last known to be as recorded

    def paths(self, output: str, label_format: LabelFormat) -> OutputPaths:
        return OutputPaths(output, self.folder, self.stem, self.suffix, label_format)

    def original(self, output: str) -> str:
        return OutputPaths(output, self.folder, self.stem, self.suffix).image(0)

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
        return {int(number): counts for number, counts in json.loads(self.classes_json).items()}

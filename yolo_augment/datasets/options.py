"""The settings that decide how a dataset is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum


class Unlabelled(StrEnum):
    WAIT = "wait"
    BACKGROUND = "background"


@dataclass(frozen=True)
class DatasetOptions:
    source: str
    images: str | None
    labels: str | None
    output: str
    unlabelled: str
    label_kind: str
    kpt_shape: Sequence[int] | None
    flip_idx: Sequence[int] | None
    max_label_rows: int
    format: str
    masks: str
    mask_fill: int
    class_map: Mapping[str | int, str | int | None] | None

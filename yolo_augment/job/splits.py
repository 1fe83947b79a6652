"""--split: the rule in force for an output folder, and the groups that names make."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from yolo_augment.common.errors import CannotRun
from yolo_augment.datasets.dataset import Dataset
from yolo_augment.formats.splits import SPLITS, Split
from yolo_augment.output.journal import Journal
from yolo_augment.output.record import Record
from yolo_augment.settings.model import Settings

SIGNS_OF_A_SPLIT = ("data.yaml", "classes.txt", "annotations")  # beside images/val


class SplitRule(NamedTuple):
    percentages: str
    pattern: str | None

    @property
    def fractions(self) -> dict[Split, float]:
        return {split: int(part) / 100 for split, part in zip(SPLITS, self.percentages.split("/")) if int(part)}


class Assignment(NamedTuple):
    split: Split
    group: str


def choose_split(settings: Settings, dataset: Dataset, journal: Journal) -> tuple[SplitRule | None, list[str]]:
    """Return the rule in force, and notes. It outlasts its flags, as forgetting one must not put val into train."""
    remembered = journal.recall("split")
    earlier = SplitRule(*remembered) if remembered else None
    percentages = settings.split or (earlier and earlier.percentages)
    if not percentages:
        has_sign = any(os.path.exists(f"{journal.output}/{name}") for name in SIGNS_OF_A_SPLIT)
        was_split = not journal.records and has_sign and os.path.exists(f"{journal.output}/images/val")
        if was_split and not dataset.has_held_out:
            raise CannotRun(f"{journal.output} has a val split and has lost its journal; give --split again")
        return None, []
    if dataset.has_held_out:
        given = "SPLIT is set" if settings.split else "this output was made with --split"
        raise CannotRun(
            f"{given}, but the source has a val or test split of its own; "
            "to divide train, give only its folder as --source"
        )
    rule = SplitRule(percentages, settings.split_group or (earlier.pattern if earlier else None))
    if earlier and rule.pattern != earlier.pattern:
        _refuse_parted_groups(journal.records.each(), rule.pattern)
    journal.remember("split", list(rule))
    if earlier and rule.percentages != earlier.percentages:
        return rule, [f"Sources keep their splits, so only new ones move the split towards {percentages}."]
    return rule, [] if settings.split else [f"This output keeps the {percentages} split that it was made with."]


def group_by_name(name: str, pattern: str | None) -> str | None:
    # Roboflow names its own variants of one photo `photo_jpg.rf.<hash>.jpg`.
    match = (pattern and re.search(pattern, name)) or re.match(r"(.*)\.rf\.", name)
    return f"name:{match[1 if match.re.groups else 0]}" if match else None


def _refuse_parted_groups(records: Iterable[Record], pattern: str | None) -> None:
    first_of: dict[str, Record] = {}
    for record in records:
        group = group_by_name(record.name, pattern)
        if group and (first := first_of.setdefault(group, record)).split is not record.split:
            raise CannotRun(
                f"SPLIT_GROUP joins {first.name} and {record.name}, which this output has in two splits; "
                "use a new OUTPUT"
            )

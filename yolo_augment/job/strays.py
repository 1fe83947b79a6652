"""Strays: images in the output that training will read, although no record names them."""

import contextlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from yolo_augment.common.errors import Rejected
from yolo_augment.common.text import count, some
from yolo_augment.datasets.dataset import Dataset
from yolo_augment.datasets.source import ReadLimits
from yolo_augment.datasets.words import split_named
from yolo_augment.formats.convert import classes_in
from yolo_augment.formats.splits import HELD_OUT
from yolo_augment.job.keeper import Keeper
from yolo_augment.job.notes import Notes
from yolo_augment.output import cleanup
from yolo_augment.output.files import companions_of
from yolo_augment.output.finder import SourceFinder


def sweep(keeper: Keeper, dataset: Dataset, limits: ReadLimits, notes: Notes) -> None:
    """Delete temporary files, and name the strays. After a lost journal, set aside those that are known to be wrong."""
    journal, output = keeper.journal, keeper.journal.output
    strays = cleanup.sweep(output, journal.records)
    if not journal.recall("swept"):
        wrong = _second_sets(strays, dataset, journal.records, output, limits)
        if changed_ids := journal.recall("changed ids"):
            labels = {stray: companions_of(output, stray, journal.label_format)[0] for stray in strays}
            wrong |= {stray for stray, label in labels.items() if _uses(label, changed_ids, dataset, limits)}
        for stray in sorted(wrong):
            for path in (f"{output}/images/{stray}", *companions_of(output, stray, journal.label_format)):
                keeper.guard.clear(path)
        strays = [stray for stray in strays if stray not in wrong]
        journal.remember("changed ids", [])
        # A source that waits for its label may yet turn out to have a second set.
        journal.remember("swept", not strays or all(name in journal.records for name in dataset.listing.sources))
    if strays:
        what = f"{count(len(strays), 'image')} of no known source ({some(strays)})"
        notes.state([f"The output also holds {what}; they are left for you to remove."])


def _second_sets(
    strays: list[str], dataset: Dataset, recorded: Collection[str], output: str, limits: ReadLimits
) -> set[str]:
    """Return the strays that stem from a source which has its outputs elsewhere, or is now held out."""
    if not strays:
        return set()
    sources = dataset.listing.sources.values()
    placed = SourceFinder((source for source in sources if source.name in recorded), limits)
    held_out = SourceFinder((source for source in sources if source.split in HELD_OUT), limits)
    in_train = [stray for stray in strays if not any(split_named(part) in HELD_OUT for part in stray.split("/")[:-1])]
    return {*cleanup.made_from(placed, strays, output), *cleanup.made_from(held_out, in_train, output)}


def _uses(label: str, class_ids: Collection[int], dataset: Dataset, limits: ReadLimits) -> bool:
    rules = replace(dataset.rules, names=dataset.rules.written_names)
    with contextlib.suppress(OSError, Rejected):
        used = classes_in(Path(label).read_bytes(), rules.written_as, rules, limits.max_label_rows)
        return not used.isdisjoint(class_ids)
    return False

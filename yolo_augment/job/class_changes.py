"""When a class id gets another meaning, find the outputs whose labels cannot follow."""

import contextlib
from collections.abc import Collection, Sequence
from pathlib import Path

from yolo_augment.common.errors import CannotRun
from yolo_augment.datasets.dataset import Dataset
from yolo_augment.formats import darknet, yolo_yaml
from yolo_augment.formats.description import Classes, placeholder_name
from yolo_augment.labels.model import LabelFormat
from yolo_augment.output.journal import Journal
from yolo_augment.output.manifest import CLASS_LIST, DATA_YAML
from yolo_augment.output.record import Record, Status
from yolo_augment.output.state import outdated


def note_class_changes(dataset: Dataset, journal: Journal, frozen: Collection[str]) -> None:
    """Mark the outputs of absent and waiting sources, the `frozen`, as wrong. Others are in doubt until made."""
    names, rules = dataset.classes.names, dataset.rules
    if len(dataset.unlabelled) < len(dataset.listing.sources):
        _note_class_map(dataset, journal, frozen)
        journal.remember("source classes", None if rules.mapped_names is None else rules.names)
    if not names:
        return
    before = journal.recall("classes")
    is_new_journal = before is None
    if is_new_journal:
        before = names_in_output(journal.output) if yolo_yaml.is_ours(Path(journal.output, DATA_YAML)) else ()
    changed = _changed_ids(before, names)
    if changed:
        # An interrupted source's classes are not on record yet.
        users = [
            record
            for record in journal.records.each()
            if record.output_count and (changed & record.classes.keys() or record.status is Status.PENDING)
        ]
        _doubt(users, dataset, journal, frozen)
        if is_new_journal:
            journal.remember("changed ids", sorted(changed))
    journal.remember("classes", list(names))


def _note_class_map(dataset: Dataset, journal: Journal, frozen: Collection[str]) -> None:
    """A new CLASS_MAP can give labels another meaning and leave the list of names as it was."""
    class_map = dataset.rules.class_map
    now = [list(class_map.table), class_map.shift] if class_map else None
    if journal.recall("class map") != now:
        _doubt(journal.records.having(lambda traits: traits.output_count), dataset, journal, frozen)
        journal.remember("class map", now)


def _doubt(records: Sequence[Record], dataset: Dataset, journal: Journal, frozen: Collection[str]) -> None:
    journal.remember("in doubt", sorted({*journal.recall("in doubt", []), *(record.name for record in records)}))
    journal.save(filter(None, (_marked(record, record.name in frozen, dataset) for record in records)))


def outdate_renamed(dataset: Dataset, journal: Journal, frozen: Collection[str]) -> None:
    """COCO and Pascal VOC outputs hold the classes' names, so they are made again when one of theirs changes."""
    if journal.label_format is LabelFormat.YOLO:
        return
    now = dataset.classes
    before = Classes(journal.recall("written names", now.names))
    if list(before.names) != list(now.names):
        live = [
            record
            for record in journal.records.each()
            if record.status is not Status.TWIN and record.name not in frozen
        ]
        users = [record for record in live if any(before.name(number) != now.name(number) for number in record.classes)]
        journal.save(record._replace(status=Status.PENDING).with_outputs(outdated(record.outputs)) for record in users)
    journal.remember("written names", list(now.names))


def mark_failed_sources(journal: Journal) -> None:
    """Mark the outputs of sources that were in doubt, and that could not be made."""
    doubted = [journal.records[name] for name in journal.recall("in doubt", []) if name in journal.records]
    journal.save(record._replace(status=Status.WRONG) for record in doubted if record.error and record.output_count)
    if doubted:
        journal.remember("in doubt", [r.name for r in doubted if r.status is Status.PENDING and not r.error])


def names_in_output(output: str) -> Sequence[str]:
    with contextlib.suppress(OSError, CannotRun):
        if Path(output, CLASS_LIST).exists() and not Path(output, DATA_YAML).exists():
            return darknet.read_names(Path(output, CLASS_LIST)).names
        if Path(output, DATA_YAML).exists() and (description := yolo_yaml.read(Path(output, DATA_YAML))):
            return description.classes.names
    return ()


def _changed_ids(before: Sequence[str], names: Sequence[str]) -> set[int]:
    changed = set()
    for number, old in enumerate(before):
        is_same = number < len(names) and names[number].strip().casefold() == old.strip().casefold()
        if not is_same and old != placeholder_name(number):
            changed.add(number)
    return changed


def _marked(record: Record, is_frozen: bool, dataset: Dataset) -> Record | None:
    if is_frozen:
        return record._replace(status=Status.WRONG)
    class_count = dataset.rules.class_count
    if class_count and max(record.classes, default=0) >= class_count:  # to be read again, and rejected if still so
        return record._replace(status=Status.PENDING)
    return None

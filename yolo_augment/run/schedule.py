"""Compare a dataset with the journal and decide what to make. Every name is claimed before a file is written."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field

from yolo_augment.common import text
from yolo_augment.common.cancel import CancelToken
from yolo_augment.datasets.dataset import Dataset, peek_rows
from yolo_augment.datasets.source import Source
from yolo_augment.formats.splits import HELD_OUT
from yolo_augment.output.files import OutputState
from yolo_augment.output.journal import DONE, PENDING, REJECTED, Journal, Record
from yolo_augment.output.names import Names, output_folder, own_stem
from yolo_augment.run import balance
from yolo_augment.run.context import Fingerprints, digest
from yolo_augment.run.splits import assign_splits, choose_split
from yolo_augment.settings.model import Settings
from yolo_augment.workers.task import Result, Task


@dataclass
class Work:
    tasks: list[Task] = field(default_factory=list)
    skipped: int = 0
    notes: list[str] = field(default_factory=list)


class Scheduler:
    """One pass's view of the journal."""

    def __init__(
        self, settings: Settings, dataset: Dataset, fingerprints: Fingerprints, journal: Journal, cancel: CancelToken
    ) -> None:
        self.dataset, self.journal, self.settings, self.cancel = dataset, journal, settings, cancel
        self.fingerprints = fingerprints
        self.made_with, self.rejected_with = fingerprints.made_with, fingerprints.rejected_with
        self.split_rule, notes = choose_split(settings, dataset, journal)
        self.has_splits = dataset.has_held_out or any(record.split for record in journal.records.values())
        self.work = Work(notes=notes)

    def schedule(self, damaged: Collection[str], rebuild: bool) -> Work:
        """`damaged` names the sources with an output that is no longer as it was written."""
        records, work = self.journal.records, self.work
        self._explain_changes(rebuild)
        due = []
        for source in self.dataset.sources:
            record = records.get(source.name)
            if rebuild or record is None or source.name in damaged or not self._is_settled(source, record):
                due.append(source)
            else:
                work.skipped += record.state == DONE
        if not due:
            return work
        names = Names(self.settings.output, records.values())
        placed = self._place(due, names)
        self._set_repeats(due, placed)
        claims = []
        for source in due:
            self.cancel.check()
            claim, task = self._claim(source, placed.pop(source.name), names, source.name in damaged, rebuild)
            claims.append(claim)
            work.tasks.append(task)
        self.journal.save(claims)
        return work

    def record(self, result: Result) -> Record:
        """The row for a source whose task has ended."""
        record = self.journal.records[result.name]
        if result.error and result.retry:
            return record._replace(cause=result.error)
        if result.error:
            return record._replace(state=REJECTED, settings=self.rejected_with, cause=result.error)
        classes = json.dumps(result.classes, separators=(",", ":"))
        return record._replace(state=DONE, digest=result.digest, classes=classes, cause="").with_pairs(result.outputs)

    def _is_settled(self, source: Source, record: Record) -> bool:
        if record.stamp != source.stamp or (
            not record.family if self.split_rule else record.split != self._split(source)
        ):
            return False
        if record.state == REJECTED:
            return record.settings == self.rejected_with
        return (
            record.state == DONE
            and record.settings == self.made_with
            and record.pair_count > record.copies == self._copies(record)
            and (record.repeat > 0 or not self._is_balanced(record))
        )

    def _split(self, source: Source) -> str:
        return source.split or ("train" if self.has_splits else "")

    def _is_balanced(self, record: Record) -> bool:
        return self.settings.balance and record.split not in HELD_OUT

    def _copies(self, record: Record) -> int:
        if self._is_balanced(record):
            return balance.copies_for(self.settings.num_augmentations, min(record.repeat, self.settings.balance_cap))
        return 0 if record.split in HELD_OUT else self.settings.num_augmentations

    def _explain_changes(self, rebuild: bool) -> None:
        before = self.journal.recall("settings", self.fingerprints.values)
        changed = self.fingerprints.changed_since(before)
        if not changed and (earlier := digest(before)) != self.made_with:  # the same settings, recorded another way
            same = [record for record in self.journal.records.values() if record.settings == earlier]
            self.journal.save(record._replace(settings=self.made_with) for record in same)
        if self.journal.records and (changed or rebuild):
            why = " and ".join(changed) + " changed" if changed else "--rebuild was given"
            self.work.notes.append(f"Making the outputs again, because {why}.")
        self.journal.remember("settings", self.fingerprints.values)

    def _place(self, due: list[Source], names: Names) -> dict[str, Record]:
        """Each source's row, with its split, folder and stem settled."""
        records = self.journal.records
        splits = (
            assign_splits(due, records, self.split_rule, self.settings.seed, names, self.cancel)
            if self.split_rule
            else {}
        )
        placed, renamed, moved = {}, [], []
        # Longest first: of a.jpg and a_1.jpg to a_99.jpg, only a.jpg then needs another name.
        for source in sorted(due, key=lambda source: (-len(own_stem(source.name)), source.name)):
            self.cancel.check()
            name, record = source.name, records.get(source.name)
            if self.split_rule and record and name not in splits:
                placed[name] = record
                continue
            split, family = splits.get(name, (self._split(source), ""))
            folder = output_folder(name, split if self.split_rule or self.dataset.layout.yaml else "")
            if record and record.folder != folder:
                if record.pair_count:
                    moved.append(name)
                record.remove_outputs(self.settings.output)  # or they would be on two splits at once
                record = None
            if record is None:
                record = Record(name, folder, names.assign(name, folder))
                if record.stem != own_stem(name):
                    renamed.append(f"{name} as {record.stem}")
            placed[name] = record._replace(side=split, family=family)
        if renamed:
            self.work.notes.append(f"Renamed, as another source's outputs have the name: {text.some(renamed, 20)}")
        if moved:
            self.work.notes.append(f"Moving the outputs of sources that changed splits: {text.some(moved)}")
        return placed

    def _set_repeats(self, due: list[Source], placed: dict[str, Record]) -> None:
        """A source keeps its factor until its classes change, so new arrivals never set off a remake."""
        new = {}
        for source in due:
            self.cancel.check()
            record = placed[source.name]
            if self._is_balanced(record) and (not record.repeat or record.stamp != source.stamp):
                classes = {row[0] for row in peek_rows(source, self.settings.max_label_rows)}
                if not record.repeat or classes != record.read_classes().keys():
                    new[source.name] = classes
        if new:
            others = (
                self.journal.records.get(source.name) for source in self.dataset.sources if source.name not in new
            )
            known = [record.read_classes() for record in others if record and self._is_balanced(record)]
            for name, repeat in balance.repeat_factors(new, known).items():
                placed[name] = placed[name]._replace(repeat=repeat)

    def _claim(self, source: Source, record: Record, names: Names, damaged: bool, rebuild: bool) -> tuple[Record, Task]:
        """The task, and the row that stands if the process is killed before that task ends."""
        target, copies, pairs = record.target(self.settings.output), self._copies(record), record.read_pairs()
        foreign = not pairs and names.has_any(target, copies)
        if rebuild or record.settings != self.made_with:
            pairs = _outdated(pairs)
        elif damaged:
            pairs = [
                pair._replace(current=pair.current and target.sizes(n) == pair[2:]) for n, pair in enumerate(pairs)
            ]
        adopt = foreign and not rebuild and source.name not in names.contested
        claimed = pairs if record.stamp == source.stamp else _outdated(pairs)
        if not adopt:
            claimed = claimed + [OutputState(ours=not foreign, current=False)] * (copies + 1 - len(pairs))
        claim = record._replace(state=PENDING, stamp=source.stamp, settings=self.made_with, copies=copies)
        source = source if source.split == record.split else source._replace(split=record.split)
        task = Task(source, target, copies, tuple(pairs), record.digest, adopt)
        return claim.with_pairs(claimed), task


def _outdated(pairs: list[OutputState]) -> list[OutputState]:
    return [pair._replace(current=False) for pair in pairs]

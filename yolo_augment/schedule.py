"""Compare a dataset with the journal and decide what to make. Every name is claimed before a file is written."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from yolo_augment import balance, console, stop
from yolo_augment.dataset import Dataset, peek_rows
from yolo_augment.journal import DONE, PENDING, REJECTED, Journal, Record
from yolo_augment.naming import Names, output_folder, own_stem
from yolo_augment.outputs import Pair
from yolo_augment.recipe import describe_step
from yolo_augment.scan import HELD_OUT, Source
from yolo_augment.splits import assign_sides, choose_split
from yolo_augment.tasks import Context, Outcome, Task

# Settings that change what is written, and those that change only what is accepted.
SHAPING = ("seed", "jpeg_quality", "max_size", "box_outline", "min_visible", "min_box_pixels")
LIMITS = ("max_megapixels", "max_file_mb", "max_label_rows")


@dataclass
class Work:
    tasks: list[Task] = field(default_factory=list)
    skipped: int = 0
    notes: list[str] = field(default_factory=list)


class Scheduler:
    """One pass's view of the journal."""

    def __init__(self, dataset: Dataset, journal: Journal) -> None:
        self.dataset, self.journal, self.settings = dataset, journal, dataset.context.settings
        self.shaping = _shaping_settings(dataset.context)
        rules = dataset.context.rules
        limits = [getattr(self.settings, name) for name in LIMITS]
        self.made_with = _fingerprint(self.shaping)
        self.rejected_with = _fingerprint([self.shaping, limits, rules.class_count, rules.polygons_seen])
        self.split, notes = choose_split(dataset, journal)
        self.has_sides = dataset.has_held_out or any(record.side for record in journal.records.values())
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
            stop.check()
            claim, task = self._claim(source, placed.pop(source.name), names, source.name in damaged, rebuild)
            claims.append(claim)
            work.tasks.append(task)
        self.journal.save(claims)
        return work

    def record(self, outcome: Outcome) -> Record:
        """The row for a source whose task has ended."""
        record = self.journal.records[outcome.name]
        if outcome.cause and not outcome.lasting:
            return record._replace(cause=outcome.cause)
        if outcome.cause:
            return record._replace(state=REJECTED, settings=self.rejected_with, cause=outcome.cause)
        classes = json.dumps(outcome.classes, separators=(",", ":"))
        return record._replace(state=DONE, digest=outcome.digest, classes=classes, cause="").with_pairs(outcome.pairs)

    def _is_settled(self, source: Source, record: Record) -> bool:
        if record.stamp != source.stamp or (not record.family if self.split else record.side != self._side(source)):
            return False
        if record.state == REJECTED:
            return record.settings == self.rejected_with
        return (
            record.state == DONE
            and record.settings == self.made_with
            and record.pair_count > record.copies == self._copies(record)
            and (record.repeat > 0 or not self._is_balanced(record))
        )

    def _side(self, source: Source) -> str:
        return source.side or ("train" if self.has_sides else "")

    def _is_balanced(self, record: Record) -> bool:
        return self.settings.balance and record.side not in HELD_OUT

    def _copies(self, record: Record) -> int:
        if self._is_balanced(record):
            return balance.copies_for(self.settings.num_augmentations, min(record.repeat, self.settings.balance_cap))
        return 0 if record.side in HELD_OUT else self.settings.num_augmentations

    def _explain_changes(self, rebuild: bool) -> None:
        before = self.journal.recall("settings", self.shaping)
        changed = [name for name, value in self.shaping.items() if before.get(name) != value]
        if self.journal.records and (changed or rebuild):
            why = " and ".join(changed) + " changed" if changed else "--rebuild was given"
            self.work.notes.append(f"Making the outputs again, because {why}.")
        self.journal.remember("settings", self.shaping)

    def _place(self, due: list[Source], names: Names) -> dict[str, Record]:
        """Each source's row, with its side, folder and stem settled."""
        records = self.journal.records
        sides = assign_sides(due, records, self.split, self.settings.seed, names) if self.split else {}
        placed, renamed, moved = {}, [], []
        # Longest first: of a.jpg and a_1.jpg to a_99.jpg, only a.jpg then needs another name.
        for source in sorted(due, key=lambda source: (-len(own_stem(source.name)), source.name)):
            stop.check()
            name, record = source.name, records.get(source.name)
            if self.split and record and name not in sides:
                placed[name] = record
                continue
            side, family = sides.get(name, (self._side(source), ""))
            folder = output_folder(name, side if self.split or self.dataset.layout.yaml else "")
            if record and record.folder != folder:
                if record.pair_count:
                    moved.append(name)
                record.remove_outputs(self.settings.output)  # or they would be on two sides at once
                record = None
            if record is None:
                record = Record(name, folder, names.assign(name, folder))
                if record.stem != own_stem(name):
                    renamed.append(f"{name} as {record.stem}")
            placed[name] = record._replace(side=side, family=family)
        if renamed:
            self.work.notes.append(f"Renamed, as another source's outputs have the name: {console.some(renamed, 20)}")
        if moved:
            self.work.notes.append(f"Moving the outputs of sources that changed sides: {console.some(moved)}")
        return placed

    def _set_repeats(self, due: list[Source], placed: dict[str, Record]) -> None:
        """A source keeps its factor until its classes change, so new arrivals never set off a remake."""
        new = {}
        for source in due:
            stop.check()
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
            claimed = claimed + [Pair(ours=not foreign, current=False)] * (copies + 1 - len(pairs))
        claim = record._replace(state=PENDING, stamp=source.stamp, settings=self.made_with, copies=copies)
        source = source if source.side == record.side else source._replace(side=record.side)
        task = Task(source, target, copies, tuple(pairs), record.digest, adopt)
        return claim.with_pairs(claimed), task


def _outdated(pairs: list[Pair]) -> list[Pair]:
    return [pair._replace(current=False) for pair in pairs]


def _shaping_settings(context: Context) -> dict[str, Any]:
    settings, rules = context
    return {
        "RECIPE": [describe_step(step) for step in settings.recipe],
        **{name.upper(): getattr(settings, name) for name in SHAPING},
        "LABEL_KIND": rules.kind,
        "KPT_SHAPE": list(rules.kpt_shape or ()),
        "FLIP_IDX": list(rules.flip_idx or ()),
    }


def _fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]

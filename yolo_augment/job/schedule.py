"""Compare sources with the journal and decide what to make. Every name is claimed before a file is written."""

import json
import time
from collections.abc import Iterable, Mapping, Sequence

from yolo_augment.common.cancel import CancelToken
from yolo_augment.datasets.source import Source, for_trainers, peek_classes
from yolo_augment.effects import recipe
from yolo_augment.formats.splits import HELD_OUT, Split
from yolo_augment.job import balance
from yolo_augment.job.context import Fingerprints, digest
from yolo_augment.job.partners import Partners
from yolo_augment.job.placement import Placer
from yolo_augment.output.journal import Journal
from yolo_augment.output.record import Record, Status, Traits
from yolo_augment.output.state import outdated
from yolo_augment.settings.model import Settings
from yolo_augment.workers.task import Result, Task


class Scheduler:
    """One pass's view of the journal."""

    def __init__(self, settings: Settings, fingerprints: Fingerprints, journal: Journal, placer: Placer) -> None:
        self._settings = settings
        self._fingerprints = fingerprints
        self._journal = journal
        self._placer = placer

    def note_new_settings(self, rebuild: bool) -> list[str]:
        """Record the settings, and return a note if they make the outputs again."""
        journal, fingerprints = self._journal, self._fingerprints
        before = journal.recall("settings", fingerprints.values)
        changed = fingerprints.changed_since(before)
        if not changed and (earlier := digest(before)) != fingerprints.made_with:  # the same, recorded another way
            same = journal.records.having(lambda traits: traits.settings == earlier)
            journal.save(record._replace(settings=fingerprints.made_with) for record in same)
        journal.remember("settings", fingerprints.values)
        if not journal.records or not (changed or rebuild):
            return []
        why = f"{' and '.join(changed)} changed" if changed else "--rebuild was given"
        return [f"Making the outputs again, because {why}."]

    def unsettled(self, sources: Iterable[Source]) -> list[Source]:
        """Return the sources with something to do, going by their records alone. This is most of an idle poll."""
        records, found = self._journal.records, []
        stamps, traits_of = records.stamps, records.traits
        # By the split that the dataset states; each holds the ids of the shared traits that leave nothing to do.
        settled = {
            split: {id(traits) for traits in records.distinct_traits if self._is_settled(split, traits)}
            for split in Split
        }
        for source in sources:
            name = source.name
            if stamps.get(name) != source.stamp or id(traits_of[name]) not in settled[source.split]:
                found.append(source)
        return found

    def _is_settled(self, split: Split, traits: Traits) -> bool:
        if not self._placer.is_placed(split, traits) or traits.suffix != for_trainers(traits.suffix):
            return False
        if traits.status is Status.TWIN:
            return True
        if traits.status is Status.REJECTED:
            return traits.settings == self._fingerprints.rejected_with
        if traits.status is not Status.DONE or traits.settings != self._fingerprints.made_with:
            return False
        return traits.copies == self._copies(traits) and (traits.repeat > 0 or not self._is_balanced(traits))

    def claim(
        self,
        due: Sequence[Source],
        placed: Mapping[str, Record],
        ready: Iterable[Source],
        partners: Partners,
        rebuild: bool,
        cancel: CancelToken,
    ) -> list[Task]:
        """Return the tasks, after saving the rows that stand if the process is killed before they end."""
        repeats = self._new_repeats(due, placed, ready, cancel)
        claims, tasks, needs_partners = [], [], recipe.needs_partners(self._settings.recipe)
        for source in due:
            cancel.check()
            record = placed[source.name]
            claim, task = self._claim(source, record._replace(repeat=repeats.get(source.name, record.repeat)), rebuild)
            claim, own_partners = partners.assign(source, claim, needs_partners)
            claims.append(claim)
            tasks.append(task._replace(partners=own_partners))
        self._journal.save(claims, forget=self._placer.leaving)
        self._placer.leaving = set()
        return tasks

    def leave_out(self, due: Sequence[Source], placed: Mapping[str, Record]) -> None:
        """Record twins, whose outputs have been removed."""
        twins = [(source, placed[source.name]) for source in due]
        for _, record in twins:
            self._placer.clear_names(record)
        self._journal.save(
            record._replace(status=Status.TWIN, stamp=source.stamp, labelled=bool(source.label_folder), error="")
            for source, record in twins
        )

    def finished(self, result: Result) -> Record:
        """Return the row for a source whose task has ended."""
        record = self._journal.records[result.name]
        if result.error and result.retry:
            return record._replace(error=result.error)
        if result.error:
            settings = self._fingerprints.rejected_with
            return record._replace(status=Status.REJECTED, settings=settings, error=result.error)
        record = record.with_parts(result.parts).with_outputs(result.outputs)
        return record._replace(
            status=Status.DONE,
            digest=result.digest,
            classes_json=json.dumps(result.classes, separators=(",", ":")),
            error="",
            checked=time.time_ns(),
        )

    def _is_balanced(self, record: Record | Traits) -> bool:
        return self._settings.balance and record.split not in HELD_OUT

    def _copies(self, record: Record | Traits) -> int:
        settings = self._settings
        if self._is_balanced(record):
            return balance.copies_for(settings.num_augmentations, min(record.repeat, settings.balance_cap))
        return 0 if record.split in HELD_OUT else settings.num_augmentations

    def _new_repeats(
        self, due: Sequence[Source], placed: Mapping[str, Record], ready: Iterable[Source], cancel: CancelToken
    ) -> dict[str, float]:
        """A source keeps its repeat factor until its classes change, so new arrivals never set off a remake."""
        new = {}
        for source in due:
            cancel.check()
            record = placed[source.name]
            if self._is_balanced(record) and (not record.repeat or record.stamp != source.stamp):
                classes = peek_classes(source, self._fingerprints.rules, self._settings.max_label_rows)
                if not record.repeat or classes != record.own_classes:
                    new[source.name] = classes
        if not new:
            return {}
        names = {source.name for source in ready if source.name not in new}
        others = (other for other in self._journal.records.each() if other.name in names)
        return balance.repeat_factors(new, [other.own_classes for other in others if self._is_balanced(other)])

    def _claim(self, source: Source, record: Record, rebuild: bool) -> tuple[Record, Task]:
        made_with, copies, outputs = self._fingerprints.made_with, self._copies(record), record.outputs
        if rebuild or record.settings != made_with:
            outputs = outdated(outputs)
        if rebuild:  # it may replace adopted files too, as long as they are unchanged
            wanted = (copies + 1) * record.originals
            outputs[:wanted] = [output._replace(ours=True) for output in outputs[:wanted]]
        claim = record.with_outputs(outputs)._replace(
            status=Status.PENDING,
            stamp=source.stamp,
            settings=made_with,
            copies=copies,
            labelled=bool(source.label_folder),
        )
        task = Task(
            source if source.split is record.split else source._replace(split=record.split),
            self._journal.paths(record),
            copies,
            tuple(outputs),
            record.digest,
            made_with,
            record.draw_name,
            adopt=self._placer.finds_files(claim) and not outputs,
            rebuild=rebuild,
        )
        return claim, task

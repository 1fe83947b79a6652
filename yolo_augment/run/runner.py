"""One pass over the dataset: scan, schedule, make, record, clean up."""

import contextlib
import time
from dataclasses import replace

from yolo_augment.common import timing
from yolo_augment.common.cancel import Cancelled, CancelToken
from yolo_augment.common.text import count
from yolo_augment.common.timing import stage
from yolo_augment.datasets.dataset import Dataset, read_dataset, unlabelled_notes
from yolo_augment.datasets.options import DatasetOptions, Unlabelled
from yolo_augment.datasets.source import ReadLimits, Source
from yolo_augment.formats.splits import HELD_OUT
from yolo_augment.output.finder import SourceFinder
from yolo_augment.output.journal import Journal
from yolo_augment.output.manifest import REJECTED_FILE
from yolo_augment.output.record import Status
from yolo_augment.run import balance, disk_space, top_files
from yolo_augment.run.absent import Absence
from yolo_augment.run.context import Fingerprints, make_context
from yolo_augment.run.keeper import Keeper
from yolo_augment.run.making import REJECTIONS_SHOWN, Maker, Progress
from yolo_augment.run.notes import Notes
from yolo_augment.run.opening import confirm_dataset, locate_source
from yolo_augment.run.pictures import Pictures
from yolo_augment.run.placement import Placer
from yolo_augment.run.renames import Renames
from yolo_augment.run.retire import Retirer
from yolo_augment.run.schedule import Scheduler
from yolo_augment.run.splits import assign_splits, choose_split
from yolo_augment.run.summary import Summary
from yolo_augment.run.waiting import find_waiting
from yolo_augment.settings.model import Settings
from yolo_augment.workers.dispatch import Dispatcher
from yolo_augment.workers.task import Task


class Runner:
    """Keeps the little that one pass hands to the next."""

    def __init__(
        self, settings: Settings, journal: Journal, dispatcher: Dispatcher, cancel: CancelToken, progress: Progress
    ) -> None:
        self.settings, self.journal, self.dispatcher, self.cancel = settings, journal, dispatcher, cancel
        self.progress = progress
        self.prune = self.rebuild = False
        self.notes = Notes()
        self.limits = settings.options(ReadLimits)
        self.keeper = Keeper(journal, dispatcher.pool, cancel, self.notes)
        self.pictures = Pictures(journal, dispatcher.pool, self.limits)
        self.renames = Renames(journal, self.pictures)
        self.last_seen: object = None

    def run(self) -> Summary:
        """Do all that is new. Raises CannotRun if the source or the output's disk fails."""
        summary, start = Summary(), time.perf_counter()
        self.notes.start_pass()
        timing.take()
        with contextlib.suppress(Cancelled), self.journal.writing():
            try:
                with stage("scan"):
                    dataset = self._read_dataset()
                _Pass(self, dataset, summary).run()
            finally:
                self.keeper.report()
        summary.cancelled, summary.stage_seconds = self.cancel.cancelled, timing.take()
        summary.seconds = time.perf_counter() - start
        return summary

    def _read_dataset(self) -> Dataset:
        layout = locate_source(self.settings)
        if layout.yaml:  # or its vanishing for a moment would turn val into train
            self.settings = replace(self.settings, source=str(layout.yaml))
        dataset = read_dataset(layout, self.settings.options(DatasetOptions), self.cancel)
        if confirm_dataset(dataset, self.journal, self.limits):
            self.keeper.forget_the_disk()
        if not dataset.listing.sources:
            dataset.notes.append(f"There are no images in {layout.root}. Is its disk mounted?")
        return dataset


class _Pass:
    def __init__(self, runner: Runner, dataset: Dataset, summary: Summary) -> None:
        self._runner, self._dataset, self._summary = runner, dataset, summary
        self._settings, self._journal, self._keeper, self._notes = (
            runner.settings,
            runner.journal,
            runner.keeper,
            runner.notes,
        )
        self._context, context_notes = make_context(self._settings, dataset.rules)
        self._split_rule, split_notes = choose_split(self._settings, dataset, self._journal)
        self._notes.state(dataset.notes + context_notes + split_notes)
        self._absence = Absence(dataset, self._journal)
        self._retirer = Retirer(self._keeper, dataset, self._absence, runner.limits, self._notes)
        self._placer = Placer(dataset, self._keeper, self._retirer, self._split_rule is not None, self._notes)
        fingerprints = Fingerprints(self._settings, self._context)
        self._scheduler = Scheduler(self._settings, fingerprints, self._journal, self._placer)
        self._classes_changed = False

    def run(self) -> None:
        runner, keeper = self._runner, self._keeper
        with stage("scan"):
            inspected = keeper.start_pass(self._dataset.layout.root)
            tasks = self._schedule()
            if inspected:
                self._sweep()
        if tasks:
            self._make(tasks)
        runner.dispatcher.sitting_out.clear()
        with stage("tidy"):
            self._list_rejected()
            runner.cancel.check()
            listing = self._dataset.listing
            seen = (
                self._absence.names,
                len(listing.sources),
                self._dataset.unlabelled,
                self._dataset.classes,
                listing.complete,
                listing.empty_folders,
            )
            if tasks or inspected or keeper.has_removed or seen != runner.last_seen:
                self._tidy()
            else:
                self._notes.keep_all()
            runner.last_seen = seen
            keeper.report()
            keeper.end_pass()

    def _schedule(self) -> list[Task]:
        runner, dataset, journal, scheduler = self._runner, self._dataset, self._journal, self._scheduler
        for note in scheduler.note_new_settings(runner.rebuild):
            self._notes.report(note)
        predecessors = runner.renames.find(dataset, self._absence)
        waiting = find_waiting(dataset, journal, predecessors, self._settings.unlabelled == Unlabelled.BACKGROUND)
        self._notes.state(unlabelled_notes(dataset.unlabelled, waiting))
        self._classes_changed = self._retirer.mark_changed_classes(waiting)
        runner.renames.retire(dataset, waiting, self._placer, self._retirer)

        ready = [source for source in dataset.listing.sources.values() if source.name not in waiting]
        due = self._due(ready)
        tasks = []
        if due:
            self._keeper.inspect(journal.records[source.name] for source in due if source.name in journal.records)
            assigned = {}
            if self._split_rule:
                rule, seed, names = self._split_rule, self._settings.seed, self._placer.names
                assigned = assign_splits(due, journal.records, predecessors, rule, seed, names, runner.cancel)
            placed = self._placer.place(due, assigned, runner.cancel)
            tasks = scheduler.claim(due, placed, ready, runner.rebuild, runner.cancel)
        runner.rebuild = False
        journal.remember("scanned", True)
        self._summary.unfinished = len(tasks)
        return tasks

    def _sweep(self) -> None:
        """With a new journal, outputs from before a photo was moved or renamed are known only by their picture."""
        finder = None
        if not self._journal.recall("swept"):
            sources = [
                source for name, source in self._dataset.listing.sources.items() if name in self._journal.records
            ]
            finder = SourceFinder(sources, self._runner.limits)
        self._keeper.sweep(finder)
        self._journal.remember("swept", True)

    def _due(self, ready: list[Source]) -> list[Source]:
        due = []
        for source in ready:
            record = self._journal.records.get(source.name)
            if self._runner.rebuild or not self._scheduler.is_settled(source, record):
                due.append(source)
            elif record and record.status is Status.DONE:
                self._summary.skipped += 1
        return due

    def _make(self, tasks: list[Task]) -> None:
        runner = self._runner
        if runner.prune:
            self._retirer.prune()  # before the work too, which may need the room
        for note in disk_space.estimate(tasks, self._context, self._settings.output):
            self._notes.report(note)
        Maker(self._keeper, self._scheduler, self._summary).make(
            tasks, self._context, runner.dispatcher, runner.progress
        )
        if not runner.cancel.cancelled:
            self._keeper.replay_logs()
        if runner.dispatcher.process_died:
            self._keeper.sweep()

    def _list_rejected(self) -> None:
        listing = self._dataset.listing
        self._notes.state(f"Rejected {error}" for error in listing.unreadable[:REJECTIONS_SHOWN])
        errors = [
            record.error for record in self._journal.records.values() if record.error and record.name in listing.sources
        ]
        errors += listing.unreadable
        self._summary.rejected = len(errors)
        top_files.write_rejected(self._keeper, errors)
        if errors:
            self._notes.state([f"{count(len(errors), 'rejected source')}: see {self._journal.output}/{REJECTED_FILE}"])

    def _tidy(self) -> None:
        dataset = self._dataset
        self._retirer.wrong()
        if self._runner.prune:
            self._retirer.prune()
        if dataset.listing.sources:
            self._retirer.count_leftovers()
        self._notes.state(top_files.write_data_yaml(self._keeper, dataset.classes, self._classes_changed))
        if self._settings.balance:
            live = [self._journal.records.get(name) for name in dataset.listing.sources]
            training = [
                record for record in live if record and record.status is Status.DONE and record.split not in HELD_OUT
            ]
            self._summary.class_counts = balance.class_counts(training, dataset.classes)

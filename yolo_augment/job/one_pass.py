"""One pass over a dataset that has been scanned: schedule, make, record, clean up."""

import itertools

from yolo_augment.common.text import count
from yolo_augment.common.timing import stage
from yolo_augment.datasets.dataset import Dataset
from yolo_augment.datasets.source import Source
from yolo_augment.formats.splits import HELD_OUT
from yolo_augment.job import balance, coco_files, disk_space, top_files
from yolo_augment.job.absent import Absence
from yolo_augment.job.backlog import Backlog
from yolo_augment.job.context import Fingerprints, make_context
from yolo_augment.job.making import REJECTIONS_SHOWN, Maker
from yolo_augment.job.placement import Placer
from yolo_augment.job.retire import Retirer
from yolo_augment.job.schedule import Scheduler
from yolo_augment.job.session import Session
from yolo_augment.job.splits import choose_split
from yolo_augment.job.strays import sweep
from yolo_augment.job.summary import Summary
from yolo_augment.output import cleanup
from yolo_augment.output.manifest import REJECTED_FILE
from yolo_augment.output.record import Status
from yolo_augment.workers.task import Task


class Pass:
    def __init__(self, session: Session, dataset: Dataset, summary: Summary) -> None:
        self._session = session
        self._dataset = dataset
        self._summary = summary
        self._settings = session.settings
        self._journal = session.keeper.journal
        self._keeper = session.keeper
        self._notes = session.notes
        self._context, context_notes = make_context(self._settings, dataset)
        self._split_rule, split_notes = choose_split(self._settings, dataset, self._journal)
        self._notes.state(dataset.notes + context_notes + split_notes)
        self._absence = Absence(dataset, self._journal)
        self._retirer = Retirer(self._keeper, dataset, self._absence, self._context.limits, self._notes)
        self._placer = Placer(dataset, self._keeper, self._retirer, self._split_rule is not None, self._notes)
        fingerprints = Fingerprints(self._settings, self._context)
        self._scheduler = Scheduler(self._settings, fingerprints, self._journal, self._placer)
        self._backlog = Backlog(
            session, dataset, self._split_rule, self._absence, self._retirer, self._placer, self._scheduler
        )

    def run(self) -> None:
        session, keeper = self._session, self._keeper
        with stage("scan"):
            inspected = keeper.start_pass(self._dataset.layout.root)
            tasks, later = self._backlog.first_tasks(), self._backlog.later
            self._summary.skipped, self._summary.unfinished = self._backlog.skipped, len(tasks) + len(later)
            has_work = bool(tasks or self._backlog.has_more)
            if inspected or (has_work and not self._journal.recall("swept")):
                sweep(keeper, self._dataset, self._context.limits, self._notes)
        if has_work:
            self._make(tasks, later)
        session.dispatcher.sitting_out.clear()
        with stage("tidy"):
            self._list_rejected()
            session.cancel.check()
            seen = self._what_tidying_depends_on()
            if has_work or inspected or keeper.has_removed or seen != session.last_seen:
                self._tidy()
            else:
                self._notes.keep_all()
            session.last_seen = seen
            self._notes.state(coco_files.update(keeper, self._dataset))
            keeper.report()
            keeper.end_pass()

    def _make(self, tasks: list[Task], later: list[Source]) -> None:
        session = self._session
        if session.prune:
            self._retirer.prune()  # before the work too, which may need the room
        for note in disk_space.estimate(
            tasks, later, self._settings.num_augmentations, self._context, self._settings.output
        ):
            self._notes.report(note)
        # A joined file must not describe an image that is about to change.
        if changing := {task.source.name for task in tasks if task.outputs}:
            coco_files.update(self._keeper, self._dataset, without=changing)
        Maker(self._keeper, self._scheduler, self._placer, self._summary).make(
            itertools.chain([tasks], self._backlog.later_tasks()), self._context, session.dispatcher, session.progress
        )
        if not session.cancel.cancelled:
            self._keeper.replay_logs()
        if session.dispatcher.process_died:
            cleanup.sweep(self._journal.output, self._journal.records)  # for its temporary files

    def _list_rejected(self) -> None:
        listing = self._dataset.listing
        self._notes.state(f"Rejected {error}" for error in listing.unreadable[:REJECTIONS_SHOWN])
        failed = self._journal.records.having(lambda traits: traits.has_error)
        errors = [record.error for record in failed if record.name in listing.sources]
        errors += listing.unreadable
        self._summary.rejected = len(errors)
        top_files.write_rejected(self._keeper, errors)
        if errors:
            self._notes.state([f"{count(len(errors), 'rejected source')}: see {self._journal.output}/{REJECTED_FILE}"])

    def _what_tidying_depends_on(self) -> dict[str, object]:
        """An idle poll skips the tidying while none of this changes."""
        dataset, listing = self._dataset, self._dataset.listing
        return {
            "absent": self._absence.names,
            "sources": len(listing.sources),
            "unlabelled": dataset.unlabelled,
            "classes": dataset.classes,
            "complete": listing.complete,
            "empty folders": listing.empty_folders,
        }

    def _tidy(self) -> None:
        dataset = self._dataset
        self._retirer.wrong()
        if self._session.prune:
            self._retirer.prune()
        if dataset.listing.sources:
            self._retirer.count_leftovers()
        self._notes.state(top_files.write_descriptions(self._keeper, dataset))
        if self._settings.balance:
            live = (record for record in self._journal.records.each() if record.name in dataset.listing.sources)
            training = (record for record in live if record.status is Status.DONE and record.split not in HELD_OUT)
            self._summary.class_counts = balance.class_counts(training, dataset.classes)

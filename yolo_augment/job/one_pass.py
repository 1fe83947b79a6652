"""One pass over a dataset that has been scanned: schedule, make, record, clean up."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.errors import CannotRun
from yolo_augment.common.text import count
from yolo_augment.common.timing import stage
from yolo_augment.datasets.dataset import Dataset, unlabelled_notes
from yolo_augment.datasets.options import Unlabelled
from yolo_augment.datasets.source import Source
from yolo_augment.formats.splits import HELD_OUT
from yolo_augment.job import balance, coco_files, disk_space, top_files
from yolo_augment.job.absent import Absence
from yolo_augment.job.class_changes import note_class_changes, outdate_renamed
from yolo_augment.job.context import Fingerprints, make_context
from yolo_augment.job.dividing import BY_PICTURE, Divider, is_unplaced
from yolo_augment.job.earlier_splits import follow_pictures
from yolo_augment.job.keeper import Keeper
from yolo_augment.job.making import REJECTIONS_SHOWN, Maker, Progress
from yolo_augment.job.notes import Notes
from yolo_augment.job.partners import Partners
from yolo_augment.job.pictures import Pictures
from yolo_augment.job.placement import Placer
from yolo_augment.job.renames import Renames
from yolo_augment.job.retire import Retirer
from yolo_augment.job.schedule import Scheduler
from yolo_augment.job.splits import Assignment, SplitRule, choose_split, group_by_name
from yolo_augment.job.strays import sweep
from yolo_augment.job.summary import Summary
from yolo_augment.job.twins import Twins
from yolo_augment.job.waiting import await_first_labels, find_waiting
from yolo_augment.output import cleanup
from yolo_augment.output.manifest import REJECTED_FILE
from yolo_augment.output.record import Record, Status
from yolo_augment.settings.model import Settings
from yolo_augment.workers.dispatch import Dispatcher
from yolo_augment.workers.task import Task


@dataclass
class Session:
    """What lasts from one pass to the next."""

    settings: Settings
    dispatcher: Dispatcher
    cancel: CancelToken
    progress: Progress
    notes: Notes
    keeper: Keeper
    pictures: Pictures
    renames: Renames
    twins: Twins
    prune: bool
    rebuild: bool  # until a pass has claimed every source
    last_seen: object = None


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

    def run(self) -> None:
        session, keeper = self._session, self._keeper
        with stage("scan"):
            inspected = keeper.start_pass(self._dataset.layout.root)
            tasks = self._schedule()
            if inspected or (tasks and not self._journal.recall("swept")):
                sweep(keeper, self._dataset, self._context.limits, self._notes)
        if tasks:
            self._make(tasks)
        session.dispatcher.sitting_out.clear()
        with stage("tidy"):
            self._list_rejected()
            session.cancel.check()
            seen = self._what_tidying_depends_on()
            if tasks or inspected or keeper.has_removed or seen != session.last_seen:
                self._tidy()
            else:
                self._notes.keep_all()
            session.last_seen = seen
            self._notes.state(coco_files.update(keeper, self._dataset))
            keeper.report()
            keeper.end_pass()

    def _schedule(self) -> list[Task]:
        session, dataset, journal = self._session, self._dataset, self._journal
        for note in self._scheduler.note_new_settings(session.rebuild):
            self._notes.report(note)
        predecessors = session.renames.find(dataset, self._absence)
        all_are_backgrounds = self._settings.unlabelled == Unlabelled.BACKGROUND
        await_first_labels(dataset, journal, self._retirer, all_are_backgrounds)
        waiting = find_waiting(dataset, journal, predecessors, all_are_backgrounds)
        self._notes.state(unlabelled_notes(dataset, waiting))
        note_class_changes(dataset, journal, frozen=self._absence.names | waiting)
        outdate_renamed(dataset, journal, frozen=self._absence.names | waiting)
        session.renames.retire(dataset, waiting, self._placer, self._retirer)

        ready = [source for source in dataset.listing.sources.values() if source.name not in waiting]
        due, left_out = self._due(ready, waiting)
        placed = self._place(due, left_out, predecessors) if due else {}
        tasks = self._claim([source for source in due if source.name not in left_out], placed, ready, left_out)
        session.rebuild = False
        journal.remember("scanned", True)
        journal.remember("from format 1", False)
        self._summary.unfinished = len(tasks)
        if not ready and not any(record.output_count for record in journal.records.values()):
            self._refuse_to_make_nothing(waiting)
        return tasks

    def _due(self, ready: list[Source], waiting: Collection[str]) -> tuple[list[Source], set[str]]:
        """Return the sources to work on, and the names of the twins to leave out, whose outputs are removed here."""
        records, is_settled = self._journal.records, self._scheduler.is_settled
        due = {source.name: source for source in ready if not is_settled(source, records.get(source.name))}
        format_1_compared_none = self._journal.recall("from format 1")
        left_out = self._twins(ready if format_1_compared_none else list(due.values()), waiting)
        for source in ready:
            if source.name not in due:
                status = records[source.name].status
                if self._session.rebuild or (status is Status.TWIN) != (source.name in left_out):
                    due[source.name] = source
                elif status is Status.DONE:
                    self._summary.skipped += 1
        made = [name for name in left_out if name in records and records[name].output_count]
        self._retirer.replaced({name: due.get(name) for name in made}, "are the same picture as one in another split")
        return list(due.values()), left_out

    def _twins(self, changed: list[Source], waiting: Collection[str]) -> set[str]:
        records, sources = self._journal.records, self._dataset.listing.sources
        unsettled = changed + [sources[name] for name in waiting]
        if self._split_rule and (unsettled or self._journal.recall("twins")):  # new ones go with their twins anyway
            placed = {name: records[name].split for name in sources if not is_unplaced(records.get(name))}
            sources = {name: sources[name]._replace(split=split) for name, split in placed.items()}
        if self._session.prune and (held_out := self._journal.recall("twins")):
            self._retirer.prune(only=set(held_out.values()))  # first, or deleted photos would keep their twins out
        return self._session.twins.left_out(sources, unsettled, waiting)

    def _place(self, due: list[Source], left_out: set[str], predecessors: Mapping[str, Record]) -> dict[str, Record]:
        records = self._journal.records
        self._keeper.inspect(records[source.name] for source in due if source.name in records)
        assigned = self._divide(due, self._split_rule, predecessors) if self._split_rule else {}
        placed = self._placer.place(due, assigned, self._session.cancel)
        self._scheduler.leave_out([source for source in due if source.name in left_out], placed)
        return placed

    def _claim(
        self, due: list[Source], placed: dict[str, Record], ready: list[Source], left_out: set[str]
    ) -> list[Task]:
        session, records, sources = self._session, self._journal.records, self._dataset.listing.sources

        def list_train() -> dict[str, Source]:
            used = (source for source in ready if source.name not in left_out)
            splits = ((source, (placed.get(source.name) or records[source.name]).split) for source in used)
            return {source.name: source._replace(split=split) for source, split in splits if split not in HELD_OUT}

        partners = Partners(self._keeper, list_train, self._settings.seed)
        stale = partners.withdraw_stale(sources, self._absence, self._notes)
        for name in list_train().keys() & stale if stale else ():
            if name in placed:
                placed[name] = placed[name].with_outputs(records[name].outputs)
            elif records[name].status is Status.PENDING:
                placed[name] = records[name]
                due.append(sources[name])
                self._summary.skipped -= 1
        if not placed:
            return []
        return self._scheduler.claim(due, placed, ready, partners, session.rebuild, session.cancel)

    def _divide(self, due: list[Source], rule: SplitRule, predecessors: Mapping[str, Record]) -> dict[str, Assignment]:
        journal, pictures, sources = self._journal, self._session.pictures, self._dataset.listing.sources
        assigned = {}
        if new := [source for source in due if is_unplaced(journal.records.get(source.name))]:
            divider = Divider(new, rule, journal, pictures, self._notes)
            assigned = divider.divide(sources, predecessors, self._placer.names, self._settings.seed)
        for name, split in follow_pictures(due, journal, pictures).items():
            if not group_by_name(name, rule.pattern):
                assigned[name] = Assignment(split, BY_PICTURE)
        return assigned

    def _refuse_to_make_nothing(self, waiting: Collection[str]) -> None:
        layout = self._dataset.layout
        if waiting and any(place.folder.masks for place in layout.places):
            raise CannotRun(
                f"nothing can be made, as no image in {layout.root} has a label file, or a mask of its name"
            )
        if waiting:
            raise CannotRun(
                f"nothing can be made, as no image in {layout.root} has a label file. If the labels lie elsewhere, "
                "give --images and --labels; if the images show no objects, give --unlabelled background"
            )
        if not self._dataset.listing.unreadable and any(p.folder.images or p.folder.unsupported for p in layout.places):
            raise CannotRun(f"nothing can be made, as none of the images in {layout.root} is used")

    def _make(self, tasks: list[Task]) -> None:
        session = self._session
        if session.prune:
            self._retirer.prune()  # before the work too, which may need the room
        for note in disk_space.estimate(tasks, self._context, self._settings.output):
            self._notes.report(note)
        # A joined file must not describe an image that is about to change.
        if changing := {task.source.name for task in tasks if task.outputs}:
            coco_files.update(self._keeper, self._dataset, without=changing)
        Maker(self._keeper, self._scheduler, self._placer, self._summary).make(
            tasks, self._context, session.dispatcher, session.progress
        )
        if not session.cancel.cancelled:
            self._keeper.replay_logs()
        if session.dispatcher.process_died:
            cleanup.sweep(self._journal.output, self._journal.records.values())  # for its temporary files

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
            live = [self._journal.records.get(name) for name in dataset.listing.sources]
            training = [
                record for record in live if record and record.status is Status.DONE and record.split not in HELD_OUT
            ]
            self._summary.class_counts = balance.class_counts(training, dataset.classes)

"""Find what is due in a pass, place it, and claim it."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence

from yolo_augment.common.errors import CannotRun
from yolo_augment.datasets.dataset import Dataset, unlabelled_notes
from yolo_augment.datasets.options import Unlabelled
from yolo_augment.datasets.source import Source
from yolo_augment.effects.recipe import needs_partners
from yolo_augment.formats.splits import HELD_OUT
from yolo_augment.job.absent import Absence
from yolo_augment.job.class_changes import note_class_changes, outdate_renamed
from yolo_augment.job.dividing import BY_PICTURE, Divider, is_unplaced
from yolo_augment.job.earlier_splits import follow_pictures
from yolo_augment.job.partners import Partners
from yolo_augment.job.placement import Placer, in_naming_order
from yolo_augment.job.retire import Retirer
from yolo_augment.job.schedule import Scheduler
from yolo_augment.job.session import Session
from yolo_augment.job.splits import Assignment, SplitRule, group_by_name
from yolo_augment.job.waiting import await_first_labels, find_waiting
from yolo_augment.output import cleanup
from yolo_augment.output.record import Record, Status
from yolo_augment.workers.task import Task

STEP = 2000  # new sources that are claimed at a time


class Backlog:
    """Most of a large new dataset is claimed step by step while the work runs, so that it starts at once."""

    def __init__(
        self,
        session: Session,
        dataset: Dataset,
        split_rule: SplitRule | None,
        absence: Absence,
        retirer: Retirer,
        placer: Placer,
        scheduler: Scheduler,
    ) -> None:
        self._session, self._dataset, self._split_rule = session, dataset, split_rule
        self._absence, self._retirer, self._placer, self._scheduler = absence, retirer, placer, scheduler
        self._settings, self._notes = session.settings, session.notes
        self._keeper, self._journal = session.keeper, session.keeper.journal
        self._ready: list[Source] = []  # all that do not wait for a label
        self._left_out: set[str] = set()  # twins
        self._later: list[Source] = []
        self.skipped = 0  # sources that are up to date

    @property
    def has_more(self) -> bool:
        return bool(self._later)

    @property
    def later(self) -> list[Source]:
        """The sources that `later_tasks` will give tasks for."""
        return [source for source in self._later if source.name not in self._left_out]

    def first_tasks(self) -> list[Task]:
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

        sources = dataset.listing.sources.values()
        self._ready = [source for source in sources if source.name not in waiting] if waiting else list(sources)
        due = self._put_off_new_sources(self._due(waiting))
        tasks = self._tasks_for(due, predecessors)
        session.rebuild = False
        journal.remember("from format 1", False)
        if not self._later:
            journal.remember("scanned", True)
        if not self._ready and not journal.has_outputs:
            _refuse_to_make_nothing(dataset, waiting)
        return tasks

    def later_tasks(self) -> Iterator[list[Task]]:
        for start in range(0, len(self._later), STEP):
            yield self._tasks_for(self._later[start : start + STEP], {})
        self._journal.remember("scanned", True)

    def _due(self, waiting: Collection[str]) -> list[Source]:
        """Return the sources to work on. The outputs of twins are removed here."""
        records, sources = self._journal.records, self._dataset.listing.sources
        due = self._scheduler.unsettled(self._ready)
        format_1_compared_none = self._journal.recall("from format 1")
        self._left_out = self._twins(self._ready if format_1_compared_none else due, waiting)
        were_left_out = records.names_with(lambda traits: traits.status is Status.TWIN)
        again = set(records) if self._session.rebuild else self._left_out.symmetric_difference(were_left_out)
        again.difference_update(waiting, (source.name for source in due))
        due += [sources[name] for name in sorted(again) if name in sources]

        unused = itertools.chain(self._absence.names, waiting, (source.name for source in due))
        are_done = [name in records and records.traits[name].status is Status.DONE for name in unused]
        self.skipped = records.count(lambda traits: traits.status is Status.DONE) - sum(are_done)

        made = {name for name in self._left_out if name in records and records.traits[name].output_count}
        successors: dict[str, Source | None] = dict.fromkeys(made)
        successors.update((source.name, source) for source in due if source.name in made)
        self._retirer.replaced(successors, "are the same picture as one in another split")
        return due

    def _twins(self, changed: list[Source], waiting: Collection[str]) -> set[str]:
        traits, sources = self._journal.records.traits, self._dataset.listing.sources
        unsettled = changed + [sources[name] for name in waiting]
        if self._split_rule and (unsettled or self._journal.recall("twins")):  # new ones go with their twins anyway
            placed = {name: traits[name].split for name in sources if not is_unplaced(traits.get(name))}
            sources = {name: sources[name]._replace(split=split) for name, split in placed.items()}
        if self._session.prune and (held_out := self._journal.recall("twins")):
            self._retirer.prune(only=set(held_out.values()))  # first, or deleted photos would keep their twins out
        return self._session.twins.left_out(sources, unsettled, waiting)

    def _put_off_new_sources(self, due: list[Source]) -> list[Source]:
        """Return what must be claimed now."""
        records = self._journal.records
        new = [source for source in due if source.name not in records]
        if len(new) <= STEP or self._is_decided_together():
            return due
        new = in_naming_order(new)
        self._later = new[STEP:]
        return [source for source in due if source.name in records] + new[:STEP]

    def _is_decided_together(self) -> bool:
        """Whether a source's split, copies, partners or existing files depend on the other new sources."""
        records = self._journal.records
        uses_partners = needs_partners(self._settings.recipe) or records.count(lambda traits: traits.has_partners)
        if self._split_rule or self._settings.balance or uses_partners or self._placer.leaving:
            return True
        return bool(cleanup.sweep(self._journal.output, records))

    def _tasks_for(self, due: list[Source], predecessors: Mapping[str, Record]) -> list[Task]:
        placed = self._place(due, predecessors) if due else {}
        return self._claim([source for source in due if source.name not in self._left_out], placed)

    def _place(self, due: list[Source], predecessors: Mapping[str, Record]) -> dict[str, Record]:
        records = self._journal.records
        self._keeper.inspect(records[source.name] for source in due if source.name in records)
        assigned = self._divide(due, self._split_rule, predecessors) if self._split_rule else {}
        placed = self._placer.place(due, assigned, self._session.cancel)
        self._scheduler.leave_out([source for source in due if source.name in self._left_out], placed)
        return placed

    def _claim(self, due: list[Source], placed: dict[str, Record]) -> list[Task]:
        session, records, sources = self._session, self._journal.records, self._dataset.listing.sources

        def list_train() -> dict[str, Source]:
            used = (source for source in self._ready if source.name not in self._left_out)
            splits = ((source, (placed.get(source.name) or records.traits[source.name]).split) for source in used)
            return {source.name: source._replace(split=split) for source, split in splits if split not in HELD_OUT}

        partners = Partners(self._keeper, list_train, self._settings.seed)
        stale = partners.withdraw_stale(sources, self._absence, self._notes)
        for name in list_train().keys() & stale if stale else ():
            if name in placed:
                placed[name] = placed[name].with_outputs(records[name].outputs)
            elif records[name].status is Status.PENDING:
                placed[name] = records[name]
                due.append(sources[name])
                self.skipped -= 1
        if not placed:
            return []
        return self._scheduler.claim(due, placed, self._ready, partners, session.rebuild, session.cancel)

    def _divide(
        self, due: Sequence[Source], rule: SplitRule, predecessors: Mapping[str, Record]
    ) -> dict[str, Assignment]:
        journal, pictures, sources = self._journal, self._session.pictures, self._dataset.listing.sources
        assigned = {}
        if new := [source for source in due if is_unplaced(journal.records.traits.get(source.name))]:
            divider = Divider(new, rule, journal, pictures, self._notes)
            assigned = divider.divide(sources, predecessors, self._placer.names, self._settings.seed)
        for name, split in follow_pictures(due, journal, pictures).items():
            if not group_by_name(name, rule.pattern):
                assigned[name] = Assignment(split, BY_PICTURE)
        return assigned


def _refuse_to_make_nothing(dataset: Dataset, waiting: Collection[str]) -> None:
    layout = dataset.layout
    if waiting and any(place.folder.masks for place in layout.places):
        raise CannotRun(f"nothing can be made, as no image in {layout.root} has a label file, or a mask of its name")
    if waiting:
        raise CannotRun(
            f"nothing can be made, as no image in {layout.root} has a label file. If the labels lie elsewhere, "
            "give --images and --labels; if the images show no objects, give --unlabelled background"
        )
    if not dataset.listing.unreadable and any(p.folder.images or p.folder.unsupported for p in layout.places):
        raise CannotRun(f"nothing can be made, as none of the images in {layout.root} is used")

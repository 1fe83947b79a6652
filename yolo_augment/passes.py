"""One pass over the dataset: scan, schedule, make, record, tidy."""

import contextlib
from collections.abc import Iterable
from dataclasses import replace

from yolo_augment import balance, console, disk, manifest, upkeep
from yolo_augment.common import timing
from yolo_augment.common.cancel import Cancelled, CancelToken
from yolo_augment.common.timing import stage
from yolo_augment.dataset import Dataset, read_dataset
from yolo_augment.journal import DONE, Journal
from yolo_augment.layout import Layout, find_layout, refuse_overlap
from yolo_augment.outputs import sweep
from yolo_augment.profile import device_shares, profile_lines
from yolo_augment.scan import HELD_OUT
from yolo_augment.schedule import Scheduler, Work
from yolo_augment.settings import Settings
from yolo_augment.summary import Summary
from yolo_augment.workers.dispatch import Dispatcher

REJECTIONS_SHOWN = 20  # in one pass; the file has them all


def locate_source(settings: Settings) -> Layout:
    layout = find_layout(settings)
    refuse_overlap(layout, settings.output)
    return layout


class Passes:
    """Keeps the little that one pass hands to the next."""

    def __init__(
        self,
        settings: Settings,
        journal: Journal,
        dispatcher: Dispatcher,
        cancel: CancelToken,
        prune: bool,
        rebuild: bool,
        profile: bool,
    ):
        self.settings, self.journal, self.dispatcher, self.cancel = settings, journal, dispatcher, cancel
        self.prune, self.rebuild, self.profile = prune, rebuild, profile
        self._folder_times: dict[str, int] | None = None
        self._said: set[str] = set()
        self._said_before: set[str] = set()
        self._seen: object = None

    def run(self) -> Summary:
        """Do all that is new. Raises CannotRun if the source or the output's disk fails."""
        summary = Summary()
        self._said_before, self._said = self._said, set()
        timing.take()
        with contextlib.suppress(Cancelled), self.journal.writing():
            self._run(summary)
        meters = self.dispatcher.meters if summary.sources else []
        shares = f"; {device_shares(meters, summary.seconds)}" if len(meters) > 1 else ""
        console.say(f"{'Stopped' if self.cancel.cancelled else 'Done'}: {summary}{shares}")
        if self.profile:
            for line in profile_lines(meters, timing.take(), summary.seconds):
                console.say(line)
        return summary

    def _run(self, summary: Summary) -> None:
        journal = self.journal
        with stage("scan"):
            dataset = self._read_dataset()
            self._say(dataset.notes)
            # Every output is looked at in the first pass, and later only when a folder was changed from outside.
            inspect, self._folder_times = self._folder_times != upkeep.folder_times(journal), None
            if inspect:
                sweep(journal.output)
            damaged = upkeep.find_damaged(journal) if inspect else set()
            live = frozenset(source.name for source in dataset.sources)
            scheduler = Scheduler(dataset, journal)
            work = scheduler.schedule(damaged, self.rebuild)
            self.rebuild = False
            self._say(work.notes)
            if inspect:
                self._say(upkeep.name_strays(journal))
            if work.tasks:
                self._prune(dataset, live)  # before the work too, which may need the room
        summary.skipped, summary.unfinished = work.skipped, len(work.tasks)
        self._make(dataset, scheduler, work, summary)
        with stage("tidy"):
            causes = list(dataset.listing.unreadable)
            self._say(f"Rejected {cause}" for cause in causes[:REJECTIONS_SHOWN])
            causes += [record.cause for record in journal.records.values() if record.cause and record.name in live]
            summary.rejected = len(causes)
            manifest.write_rejected(journal.output, causes)
            if causes:
                self._say(
                    [f"{console.count(len(causes), 'rejected source')}: see {journal.output}/{manifest.REJECTED_FILE}"]
                )
            seen = (hash(live), dataset.classes, dataset.listing.complete)
            if work.tasks or inspect or seen != self._seen:
                self._tidy(dataset, live)
            else:
                self._said |= self._said_before
            self._seen, self._folder_times = seen, upkeep.folder_times(journal)

    def _read_dataset(self) -> Dataset:
        layout = locate_source(self.settings)
        if layout.yaml:  # or its vanishing for a moment would turn val into train
            self.settings = replace(self.settings, source=str(layout.yaml))
        if self.journal.reopen_if_gone():
            self._folder_times = None
        labelled_before = self.journal.recall("labelled", [])
        dataset = read_dataset(layout, self.settings, labelled_before)
        labelled = {source.folder for source in dataset.sources if source.label_folder}
        self.journal.remember("labelled", sorted(labelled.union(labelled_before)))
        if not dataset.listing.sources:
            dataset.notes.append(f"There are no images in {layout.root}. Is its disk mounted?")
        return dataset

    def _make(self, dataset: Dataset, scheduler: Scheduler, work: Work, summary: Summary) -> None:
        if not work.tasks:
            self.dispatcher.sitting_out.clear()
            return
        self._say(disk.estimate(work.tasks, self.settings), again=True)
        upkeep.drop_label_caches(self.journal)
        shown = 0
        with (
            console.progress(len(work.tasks)) as bar,
            contextlib.closing(self.dispatcher.run(work.tasks, dataset.context)) as batches,
        ):
            for outcomes in batches:
                for outcome in outcomes:
                    summary.add(outcome)
                    if outcome.cause not in ("", self.journal.records[outcome.name].cause) and shown < REJECTIONS_SHOWN:
                        console.warn(f"Rejected {outcome.cause}")
                        shown += 1
                with stage("journal"):
                    self.journal.save(map(scheduler.record, outcomes))
                bar.update(len(outcomes))
        upkeep.drop_label_caches(self.journal)  # again, as a trainer may have started meanwhile
        if self.dispatcher.process_died:
            sweep(self.journal.output)

    def _tidy(self, dataset: Dataset, live: frozenset[str]) -> None:
        journal = self.journal
        self._say(upkeep.close_leaks(journal, live))
        self._prune(dataset, live)
        if live:
            self._say(upkeep.count_leftovers(journal, live))
        self._say(manifest.write_data_yaml(journal, dataset.classes))
        if self.settings.balance:
            done = (record for record in journal.records.values() if record.name in live and record.state == DONE)
            self._say(balance.table((r for r in done if r.side not in HELD_OUT), dataset.classes), again=True)

    def _prune(self, dataset: Dataset, live: frozenset[str]) -> None:
        if self.prune and dataset.listing.complete and live and not upkeep.lacks_a_side(self.journal, live):
            self._say(upkeep.prune(self.journal, live), again=True)
        elif self.prune:
            self._say(["Nothing is pruned, because all or part of the source is missing."])

    def _say(self, notes: Iterable[str], again: bool = False) -> None:
        """A note that the last pass gave too is not repeated."""
        for note in notes:
            if again or note not in self._said | self._said_before:
                console.say(note)
            self._said.add(note)

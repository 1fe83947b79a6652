"""One pass over the dataset: scan, schedule, make, record, tidy."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

from yolo_augment.common import text, timing
from yolo_augment.common.cancel import Cancelled, CancelToken
from yolo_augment.common.timing import stage
from yolo_augment.datasets.dataset import Dataset, read_dataset
from yolo_augment.datasets.layout import Layout, find_layout, refuse_overlap
from yolo_augment.datasets.options import DatasetOptions
from yolo_augment.formats.splits import HELD_OUT
from yolo_augment.output import cleanup, manifest
from yolo_augment.output.files import sweep
from yolo_augment.output.journal import DONE, Journal
from yolo_augment.run import balance, disk_space
from yolo_augment.run.context import Fingerprints, make_context
from yolo_augment.run.schedule import Scheduler, Work
from yolo_augment.run.summary import Summary
from yolo_augment.settings.model import Settings
from yolo_augment.workers.dispatch import Dispatcher
from yolo_augment.workers.task import Context

log = logging.getLogger(__name__)
Progress = Callable[[int], contextlib.AbstractContextManager[Callable[[int], object]]]  # total in, advance out
REJECTIONS_SHOWN = 20  # in one pass; the file has them all


def locate_source(settings: Settings) -> Layout:
    layout = find_layout(settings.options(DatasetOptions))
    refuse_overlap(layout, settings.output)
    return layout


class Runner:
    """Keeps the little that one pass hands to the next."""

    def __init__(
        self, settings: Settings, journal: Journal, dispatcher: Dispatcher, cancel: CancelToken, progress: Progress
    ) -> None:
        self.settings, self.journal, self.dispatcher, self.cancel = settings, journal, dispatcher, cancel
        self.progress = progress
        self.prune = self.rebuild = False
        self._folder_times: dict[str, int] | None = None
        self._said: set[str] = set()
        self._said_before: set[str] = set()
        self._seen: object = None

    def run(self) -> Summary:
        """Do all that is new. Raises CannotRun if the source or the output's disk fails."""
        summary, start = Summary(), time.perf_counter()
        self._said_before, self._said = self._said, set()
        timing.take()
        with contextlib.suppress(Cancelled), self.journal.writing():
            self._run(summary)
        summary.cancelled, summary.stage_seconds = self.cancel.cancelled, timing.take()
        summary.seconds = time.perf_counter() - start
        return summary

    def _run(self, summary: Summary) -> None:
        journal = self.journal
        with stage("scan"):
            dataset = self._read_dataset()
            context, notes = make_context(self.settings, dataset.rules)
            self._say(dataset.notes + notes)
            # Every output is looked at in the first pass, and later only when a folder was changed from outside.
            inspect, self._folder_times = self._folder_times != cleanup.folder_times(journal), None
            if inspect:
                sweep(journal.output)
            damaged = cleanup.find_damaged(journal, self.cancel) if inspect else set()
            live = frozenset(source.name for source in dataset.sources)
            scheduler = Scheduler(self.settings, dataset, Fingerprints(self.settings, context), journal, self.cancel)
            work = scheduler.schedule(damaged, self.rebuild)
            self.rebuild = False
            self._say(work.notes)
            if inspect:
                self._say(cleanup.name_strays(journal))
            if work.tasks:
                self._prune(dataset, live)  # before the work too, which may need the room
        summary.skipped, summary.unfinished = work.skipped, len(work.tasks)
        self._make(context, scheduler, work, summary)
        with stage("tidy"):
            causes = list(dataset.listing.unreadable)
            self._say(f"Rejected {cause}" for cause in causes[:REJECTIONS_SHOWN])
            causes += [record.cause for record in journal.records.values() if record.cause and record.name in live]
            summary.rejected = len(causes)
            manifest.write_rejected(journal.output, causes)
            if causes:
                self._say(
                    [f"{text.count(len(causes), 'rejected source')}: see {journal.output}/{manifest.REJECTED_FILE}"]
                )
            seen = (hash(live), dataset.classes, dataset.listing.complete)
            if work.tasks or inspect or seen != self._seen:
                self._tidy(dataset, live, summary)
            else:
                self._said |= self._said_before
            self._seen, self._folder_times = seen, cleanup.folder_times(journal)

    def _read_dataset(self) -> Dataset:
        layout = locate_source(self.settings)
        if layout.yaml:  # or its vanishing for a moment would turn val into train
            self.settings = replace(self.settings, source=str(layout.yaml))
        if self.journal.reopen_if_gone():
            self._folder_times = None
        labelled_before = self.journal.recall("labelled", [])
        dataset = read_dataset(layout, self.settings.options(DatasetOptions), self.cancel, labelled_before)
        labelled = {source.folder for source in dataset.sources if source.label_folder}
        self.journal.remember("labelled", sorted(labelled.union(labelled_before)))
        if not dataset.listing.sources:
            dataset.notes.append(f"There are no images in {layout.root}. Is its disk mounted?")
        return dataset

    def _make(self, context: Context, scheduler: Scheduler, work: Work, summary: Summary) -> None:
        if not work.tasks:
            self.dispatcher.sitting_out.clear()
            return
        self._say(disk_space.estimate(work.tasks, context, self.settings.output), again=True)
        cleanup.drop_label_caches(self.journal)
        shown = 0
        with (
            self.progress(len(work.tasks)) as advance,
            contextlib.closing(self.dispatcher.run(work.tasks, context)) as batches,
        ):
            for results in batches:
                for result in results:
                    summary.add(result)
                    if result.error not in ("", self.journal.records[result.name].cause) and shown < REJECTIONS_SHOWN:
                        log.warning("Rejected %s", result.error)
                        shown += 1
                with stage("journal"):
                    self.journal.save(map(scheduler.record, results))
                advance(len(results))
        cleanup.drop_label_caches(self.journal)  # again, as a trainer may have started meanwhile
        summary.devices = self.dispatcher.meters
        if self.dispatcher.process_died:
            sweep(self.journal.output)

    def _tidy(self, dataset: Dataset, live: frozenset[str], summary: Summary) -> None:
        journal = self.journal
        self._say(cleanup.close_leaks(journal, live))
        self._prune(dataset, live)
        if live:
            self._say(cleanup.count_leftovers(journal, live))
        self._say(manifest.write_data_yaml(journal, dataset.classes))
        if self.settings.balance:
            done = (record for record in journal.records.values() if record.name in live and record.state == DONE)
            summary.class_counts = balance.class_counts((r for r in done if r.split not in HELD_OUT), dataset.classes)

    def _prune(self, dataset: Dataset, live: frozenset[str]) -> None:
        if self.prune and dataset.listing.complete and live and not cleanup.lacks_a_split(self.journal, live):
            self._say(cleanup.prune(self.journal, live), again=True)
        elif self.prune:
            self._say(["Nothing is pruned, because all or part of the source is missing."])

    def _say(self, notes: Iterable[str], again: bool = False) -> None:
        """A note that the last pass gave too is not repeated."""
        for note in notes:
            if again or note not in self._said | self._said_before:
                log.info("%s", note)
            self._said.add(note)

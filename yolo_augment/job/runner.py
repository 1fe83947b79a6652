"""Run passes over a dataset, one for each poll."""

import contextlib
import time

from yolo_augment.common import timing
from yolo_augment.common.cancel import Cancelled, CancelToken
from yolo_augment.common.progress import Progress
from yolo_augment.common.timing import stage
from yolo_augment.datasets.dataset import Dataset, read_dataset
from yolo_augment.datasets.layout import Layout
from yolo_augment.datasets.options import DatasetOptions
from yolo_augment.datasets.source import ReadLimits
from yolo_augment.job.keeper import Keeper
from yolo_augment.job.notes import Notes
from yolo_augment.job.one_pass import Pass
from yolo_augment.job.opening import (
    confirm_dataset,
    confirm_format,
    known_classes,
    locate_source,
    refuse_lost_splits,
    refuse_unmounted_output,
)
from yolo_augment.job.pictures import Pictures
from yolo_augment.job.renames import Renames
from yolo_augment.job.session import Session
from yolo_augment.job.summary import Summary
from yolo_augment.job.twins import Twins
from yolo_augment.output.journal import Journal
from yolo_augment.settings.model import Settings
from yolo_augment.workers.dispatch import Dispatcher


class Runner:
    def __init__(
        self,
        settings: Settings,
        journal: Journal,
        dispatcher: Dispatcher,
        cancel: CancelToken,
        progress: Progress,
        prune: bool = False,
        rebuild: bool = False,
        layout: Layout | None = None,
    ) -> None:
        """A `layout` that was found just now saves the first pass the listing of the folders."""
        self._layout = layout
        self._settings = settings
        self._journal = journal
        self._cancel = cancel
        self._notes = Notes()
        self._keeper = Keeper(journal, dispatcher.pool, cancel, self._notes)
        pictures = Pictures(journal, dispatcher.pool, settings.options(ReadLimits), progress)
        renames, twins = Renames(journal, pictures), Twins(journal, pictures, self._notes)
        self._session = Session(
            settings, dispatcher, cancel, progress, self._notes, self._keeper, pictures, renames, twins, prune, rebuild
        )

    def run(self) -> Summary:
        """Do all that is new. Raises CannotRun if the source or the output's disk fails."""
        summary, start = Summary(), time.perf_counter()
        self._notes.start_pass()
        timing.take()
        with contextlib.suppress(Cancelled), self._journal.writing():
            try:
                with stage("scan"):
                    dataset = self._read_dataset()
                Pass(self._session, dataset, summary).run()
            finally:
                self._keeper.report()
        summary.cancelled, summary.stage_seconds = self._cancel.cancelled, timing.take()
        summary.seconds = time.perf_counter() - start
        return summary

    def _read_dataset(self) -> Dataset:
        layout, self._layout = self._layout or locate_source(self._settings, self._cancel), None
        dataset = read_dataset(
            layout,
            self._settings.options(DatasetOptions),
            self._cancel,
            known_classes(self._journal, bool(self._settings.class_map)),
            self._session.dispatcher.pool,
        )
        if confirm_dataset(dataset, self._journal, self._settings):
            self._keeper.forget_the_disk()
        confirm_format(self._journal, dataset.rules.written_as)
        refuse_unmounted_output(self._journal, self._session.rebuild)
        refuse_lost_splits(dataset, self._journal, self._session.rebuild)
        if not dataset.listing.sources:
            dataset.notes.append(f"There are no images in {layout.root}. Is its disk mounted?")
        return dataset

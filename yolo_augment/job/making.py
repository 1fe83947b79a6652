"""Hand a pass's tasks to the workers, and record each result."""

import contextlib
import logging
import os
from collections.abc import Iterator

from yolo_augment.common.progress import Progress
from yolo_augment.common.timing import stage
from yolo_augment.job.keeper import Keeper
from yolo_augment.job.placement import Placer
from yolo_augment.job.schedule import Scheduler
from yolo_augment.job.summary import Summary
from yolo_augment.output import writer
from yolo_augment.output.record import Record
from yolo_augment.workers.dispatch import Dispatcher
from yolo_augment.workers.task import Context, Result, Task

log = logging.getLogger(__name__)
REJECTIONS_SHOWN = 20  # in one pass; rejected.txt has them all


class Maker:
    def __init__(self, keeper: Keeper, scheduler: Scheduler, placer: Placer, summary: Summary) -> None:
        self._keeper = keeper
        self._journal = keeper.journal
        self._scheduler = scheduler
        self._placer = placer
        self._summary = summary
        self._rejections_shown = 0

    def make(self, steps: Iterator[list[Task]], context: Context, dispatcher: Dispatcher, progress: Progress) -> None:
        self._keeper.drop_label_caches()
        try:
            with (
                progress(self._summary.unfinished, "") as advance,
                contextlib.closing(dispatcher.run(steps, context)) as arrivals,
            ):
                for results in arrivals:
                    with stage("journal"):
                        self._record(results)
                    advance(len(results))
        finally:
            self._summary.devices = dispatcher.meters
        self._keeper.drop_label_caches()  # again, as a trainer may have started meanwhile

    def _record(self, results: list[Result]) -> None:
        journal = self._journal
        for result in results:
            self._summary.add(result)
            self._keeper.guard.moved += result.set_aside
        journal.save(self._failed(result) if result.error else self._scheduler.finished(result) for result in results)
        for result in results:
            if not result.error:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(writer.log_path(journal.output, result.name))
        self._keeper.wrote()

    def _failed(self, result: Result) -> Record:
        """Outputs of files that have changed since are wrong. A setting or a limit alone makes none wrong."""
        before = self._journal.records[result.name]
        if result.error != before.error and self._rejections_shown < REJECTIONS_SHOWN:
            log.warning("Rejected %s", result.error)
            self._rejections_shown += 1
        record = self._scheduler.finished(result)
        has_started = os.path.exists(writer.log_path(self._journal.output, result.name))  # which removed the old ones
        if result.digest not in ("", record.digest) and not has_started:
            record = self._keeper.withdraw(record, delete=False)
        if result.has_faulty_mask:
            record = self._keeper.withdraw_masks(record)
        if result.has_stale_files:
            self._placer.clear_names(record)
        return record

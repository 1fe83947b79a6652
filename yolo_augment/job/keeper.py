"""Keep the journal and the output's files in step: after a kill, a power cut, or someone's changes."""

import functools
import itertools
import math
import os
import sqlite3
import time
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.errors import CannotRun, Fatal
from yolo_augment.common.text import count, some
from yolo_augment.job.notes import Notes
from yolo_augment.output import cleanup, inspect, leases, schema, sync, writer
from yolo_augment.output.guard import SET_ASIDE, Guard
from yolo_augment.output.inspect import Suspect
from yolo_augment.output.journal import Journal
from yolo_augment.output.record import Record, Status
from yolo_augment.output.state import UNWRITTEN
from yolo_augment.workers.pool import ProcessPool

SYNC_AFTER_SECONDS = 60  # by then the kernel has written most of it anyway, so the sync is short


class Keeper:
    def __init__(self, journal: Journal, pool: ProcessPool, cancel: CancelToken, notes: Notes) -> None:
        self.journal, self.guard = journal, Guard(journal.output)
        self._pool = pool
        self._cancel = cancel
        self._notes = notes
        self._folder_times: dict[str, int] | None = None  # None: every output must be looked at
        self._unsynced_since: int | None = None
        self._emptied_folders: set[str] = set()  # since the last report
        self._inspected_all = False

    @property
    def has_removed(self) -> bool:
        return bool(self._emptied_folders)

    def forget_the_disk(self) -> None:
        self._folder_times = None

    def start_pass(self, source_root: str) -> bool:
        """Bring the records up to date. Returns whether every output was looked at.

        That happens in the first pass, and later only when a folder was changed from outside.
        """
        output = self.journal.output
        folders = self._folders()
        self._inspected_all = self._folder_times != cleanup.folder_times(output, folders)
        self._folder_times = None
        if self._inspected_all:
            self.clear_the_way(folders, source_root)
        leases.revoke_all(output)  # those of a killed run, whose workers on other machines may live on
        self.replay_logs()
        if self._inspected_all:
            self._inspect_all()
        self.sync_if_due()
        return self._inspected_all

    def end_pass(self) -> None:
        self._folder_times = cleanup.folder_times(self.journal.output, self._folders())

    def report(self) -> None:
        """Say what was set aside, and make trainers forget what was removed."""
        if self.has_removed:
            self.drop_label_caches()
        if moved := self.guard.moved:
            where = f"{self.journal.output}/{SET_ASIDE}"
            self._notes.report(f"Set aside {count(len(moved), 'file')} in {where}: {some(sorted(moved))}")
        self.guard.moved, self._emptied_folders = [], set()

    def drop_label_caches(self) -> None:
        cleanup.drop_label_caches(self.journal.output, self._folders() | self._emptied_folders)

    def clear_the_way(self, folders: Iterable[str], source_root: str) -> None:
        """Set aside the links and files that stand in place of these folders, so that no write goes through a link."""
        for folder in sorted(folders):
            for path in self.guard.obstacles(folder):
                if self._leads_to_our_outputs(path, folder, source_root):
                    raise Fatal(
                        f"{path} is a link, and nothing is written through a link below images/ or labels/. "
                        "Move the folder back, or make the whole of images/ the link"
                    )
                self.guard.clear(path)

    def replay_logs(self) -> None:
        """Record the files that workers wrote for sources whose result never arrived."""
        journal, replayed = self.journal, []
        logs = writer.all_logs(journal.output)
        for path in logs:
            entries = writer.read_log(path)
            if entries and (record := journal.records.get(entries[0].version.name)):
                version = writer.Version(record.name, record.digest, record.settings, record.parts)
                version, outputs = writer.replay(entries, version, record.outputs)
                written = max(record.checked, path.stat().st_mtime_ns + 10**9)  # the files followed their entries
                record = record._replace(digest=version.digest, checked=written)
                replayed.append(record.with_parts(version.parts).with_outputs(outputs))
        journal.save(self._examined(replayed, read_after=-1))
        for path in logs:
            path.unlink()

    def inspect(self, records: Iterable[Record]) -> None:
        """Look at these records' outputs before they are worked on, unless this pass has already."""
        if not self._inspected_all:
            self.journal.save(self._examined(list(records)))

    def withdraw(self, record: Record, delete: bool, numbers: Collection[int] | None = None) -> Record:
        """Take some or all outputs out of training, and return the record without them. The caller saves it."""
        paths, outputs = self.journal.paths(record), record.outputs
        # The original goes last, so that after a kill it still shows what the others were made from.
        for number in reversed(range(len(outputs))):
            if outputs[number].exists and (numbers is None or number in numbers):
                self.guard.clear_output(paths, number, outputs[number], delete)
                outputs[number] = UNWRITTEN
                self._emptied_folders.add(record.folder)
        return record.with_outputs(outputs)

    def withdraw_masks(self, record: Record) -> Record:
        paths, outputs = self.journal.paths(record), record.outputs
        for number, state in enumerate(outputs):
            if state.mask.exists:
                self.guard.clear(paths.mask(number))
        return record.with_outputs([writer.NewMask().recorded_in(state) for state in outputs])

    def wrote(self) -> None:
        """Take note that outputs were written just now."""
        self._unsynced_since = self._unsynced_since or time.time_ns()
        self.sync_if_due()

    def sync_if_due(self) -> None:
        if self._unsynced_since and time.time_ns() - self._unsynced_since > SYNC_AFTER_SECONDS * 1e9:
            self.journal.remember("synced", sync.sync(self.journal.output))
            self._unsynced_since = None

    def _folders(self) -> set[str]:
        return {traits.folder for traits in self.journal.records.distinct_traits}

    def _inspect_all(self) -> None:
        journal = self.journal
        power_cycle, synced = sync.power_cycle(journal.output), journal.recall("synced", 0)
        self._unsynced_since = journal.records.first_check_after(synced)
        read_after = math.inf if journal.recall("power cycle", power_cycle) == power_cycle else synced
        find = functools.partial(inspect.changed_among, journal.output, journal.label_format, read_after)
        pages = journal.records.pages(schema.OUTPUT_COLUMNS)
        while several := list(itertools.islice(pages, 4 * self._pool.size)):
            for names in self._pool.map(find, several):
                if isinstance(names, sqlite3.Error):
                    raise names
                if isinstance(names, Exception):
                    raise CannotRun(f"cannot read the outputs in {journal.output}: {names}")
                if not all(name in journal.records for name in names):
                    raise schema.Damaged("a row has changed its name")
                journal.save(self._examined([journal.records[name] for name in names], read_after))
        journal.remember("power cycle", power_cycle)

    def _examined(self, records: Sequence[Record], read_after: float = math.inf) -> list[Record]:
        """Return those of the records whose outputs had to be read, as they now stand."""
        suspects = {}
        for record in records:
            self._cancel.check()
            suspect = Suspect.of(record, self.journal.output, self.journal.label_format, read_after)
            if inspect.looks_changed(suspect):
                suspects[record] = suspect
        examined = []
        for record, findings in zip(suspects, self._pool.map(inspect.examine, list(suspects.values()))):
            if isinstance(findings, Exception):
                raise CannotRun(f"cannot read the outputs of {record.name}: {findings}")
            self.guard.moved += findings.set_aside
            record = record._replace(checked=findings.checked).with_outputs(findings.outputs)
            is_whole = record.output_count >= record.wanted_count and not record.lacks_a_file
            examined.append(
                record._replace(status=Status.PENDING) if record.status is Status.DONE and not is_whole else record
            )
        return examined

    def _leads_to_our_outputs(self, path: str, folder: str, source_root: str) -> bool:
        """Setting such a link aside would make a whole folder again, on the disk that it was moved off."""
        if not os.path.isdir(path) or Path(path).resolve().is_relative_to(Path(source_root).resolve()):
            return False
        for record in self.journal.records.having(lambda traits: traits.folder == folder):
            paths = self.journal.paths(record)
            files = paths.image(0), paths.label(0), paths.mask(0)
            if any(file.startswith(path) and os.path.isfile(file) for file in files):
                return True
        return False

"""The journal: what has been made from each source. docs/journal.md describes the format."""

import contextlib
import itertools
import json
import logging
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from yolo_augment.common.errors import CannotRun
from yolo_augment.labels.model import LabelFormat
from yolo_augment.output import schema
from yolo_augment.output.files import PRIVATE, OutputPaths, cannot_write, write_whole
from yolo_augment.output.lock import Lock
from yolo_augment.output.migrate import migrate
from yolo_augment.output.record import Record
from yolo_augment.output.records import Records
from yolo_augment.output.schema import FORMAT_VERSION, TEXT, Damaged

log = logging.getLogger(__name__)
LAST_PLAUSIBLE_FORMAT = 1000
MIRRORED_NOTE = "split"  # also kept in a file of its own: without it, a lost journal would put val into train
_DISK_TROUBLE = ("disk i/o", "full", "unable to open", "locked", "locking")


class Picture(NamedTuple):
    """What is kept of a source's pixels, to compare it with others. It is only a cache."""

    stamp: int
    digest: str
    thumbnail: bytes


def journal_path(output: str) -> Path:
    return Path(output, PRIVATE, "journal.sqlite")


class Journal:
    """Holds the output folder's lock while it is open. What an idle poll needs is kept in memory."""

    records: Records

    def __init__(self, output: str, is_on_network: bool = False) -> None:
        self.output, self.path = output, journal_path(output)
        self._mode = "TRUNCATE" if is_on_network else "WAL"  # WAL is quicker, but needs shared memory
        self._notes: dict[str, Any] = {}
        self._mirror = self.path.with_name(f"{MIRRORED_NOTE}.json")
        self._closing = contextlib.ExitStack()
        self._failed = False
        self.reopen()

    @property
    def needs_reopening(self) -> bool:
        """Whether it was deleted or found damaged since it was opened."""
        return self._failed or not self.path.exists()

    def reopen(self) -> None:
        self.close()
        self._failed = True
        with self.writing(), contextlib.ExitStack() as closing:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            closing.callback(Lock(self.path.with_name("lock"), self.output).release)
            self._db = sqlite3.connect(self.path)
            closing.callback(lambda: self._db.close())  # whichever connection is open by then
            try:
                self._load()
            except (sqlite3.DatabaseError, UnicodeError) as error:
                if not isinstance(error, Damaged) and self._is_disk_trouble(error):
                    raise
                self._rebuild()
            with contextlib.suppress(OSError, ValueError):
                self._notes.setdefault(MIRRORED_NOTE, json.loads(self._mirror.read_bytes()))
            self._closing, self._failed = closing.pop_all(), False

    def close(self) -> None:
        self._closing.close()

    def save(self, records: Iterable[Record], forget: Iterable[str] = ()) -> None:
        """Write and delete rows in one transaction."""
        records, forget = list(records), list(forget)
        if not (records or forget):
            return
        names = [[os.fsencode(name)] for name in forget]
        with self.writing(), self._db:
            self._db.executemany(f"DELETE FROM sources WHERE name = {TEXT}", names)
            self._db.executemany(f"DELETE FROM pictures WHERE name = {TEXT}", names)
            self._db.executemany(schema.SAVE_SOURCE, map(schema.source_row, records))
        for name in forget:
            self.records.remove(name)
        for record in records:
            self.records.add(record)

    @property
    def has_outputs(self) -> bool:
        return any(traits.output_count for traits in self.records.distinct_traits)

    @property
    def label_format(self) -> LabelFormat:
        return LabelFormat(self.recall("format", LabelFormat.YOLO))

    def paths(self, record: Record) -> OutputPaths:
        return record.paths(self.output, self.label_format)

    def recall(self, key: str, default: Any = None) -> Any:
        return self._notes.get(key, default)

    def remember(self, key: str, value: Any) -> None:
        value = json.loads(json.dumps(value))  # as it will be read back
        if key == MIRRORED_NOTE and (self._notes.get(key) != value or not self._mirror.exists()):
            write_whole(self._mirror, json.dumps(value).encode())
        if self._notes.get(key) != value:
            with self.writing(), self._db:
                self._db.execute(schema.SAVE_NOTE, schema.note_row(key, value))
            self._notes[key] = value

    def picture(self, name: str, stamp: int) -> Picture | None:
        with self.writing():
            query = f"SELECT digest, thumbnail FROM pictures WHERE name = {TEXT} AND stamp = ?"
            row = self._db.execute(query, [os.fsencode(name), stamp]).fetchone()
        if row is None or not all(isinstance(value, bytes) for value in row):
            return None
        digest, thumbnail = row
        return Picture(stamp, os.fsdecode(digest), thumbnail)

    def save_pictures(self, pictures: Iterable[tuple[str, Picture]]) -> None:
        rows = [(os.fsencode(name), *picture) for name, picture in pictures]
        with self.writing(), self._db:
            self._db.executemany(f"REPLACE INTO pictures VALUES ({TEXT}, ?, ?, ?)", rows)

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Turn a failure of the output's disk into a clear message."""
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            self._failed |= isinstance(error, sqlite3.Error)
            raise cannot_write(self.output, error) from None

    def _load(self) -> None:
        db = self._db
        db.text_factory = bytes
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if FORMAT_VERSION < version <= LAST_PLAUSIBLE_FORMAT:
            raise CannotRun(f"{self.path} has format {version}, from a newer yolo-augment; upgrade this one")
        if not 0 <= version <= FORMAT_VERSION or db.execute("PRAGMA integrity_check(1)").fetchall() != [(b"ok",)]:
            raise Damaged
        db.executescript(f"PRAGMA journal_mode = {self._mode}; PRAGMA synchronous = NORMAL;")
        if version == 0:
            db.executescript(f"BEGIN; {'; '.join(schema.CREATE_TABLES)}; COMMIT;")
        elif version == 1:
            migrate(db, self.output)
        tables = {text.decode() for (text,) in db.execute("SELECT sql FROM sqlite_master WHERE type = 'table'")}
        if not tables.issuperset(schema.CREATE_TABLES[:-1]):
            raise Damaged
        db.executescript("BEGIN; DELETE FROM notes WHERE 0; ROLLBACK;")  # a damaged header can make it read-only
        self.records = Records(db)
        self._notes = dict(map(schema.read_note, db.execute("SELECT * FROM notes")))

    def _is_disk_trouble(self, error: Exception) -> bool:
        return any(words in str(error).lower() for words in _DISK_TROUBLE) or not os.access(self.path, os.W_OK)

    def _rebuild(self) -> None:
        """Set the file aside, and start a new one with the rows that are still sound."""
        records, notes = self._salvage("sources", schema.read_source), self._salvage("notes", schema.read_note)
        self._db.close()
        names = (f"journal.damaged{f'-{number}' if number > 1 else ''}" for number in itertools.count(1))
        aside = next(path for path in map(self.path.with_name, names) if not path.exists())
        for ending in ("-wal", "-shm", "-journal"):
            Path(f"{self.path}{ending}").unlink(missing_ok=True)
        self.path.rename(aside)
        log.warning("The journal is damaged, and was moved to %s. It is rebuilt from the output's files.", aside)
        self._db = sqlite3.connect(self.path)
        self._load()
        self.save(records)
        for key, value in notes:
            if key != "swept":  # the files of the lost rows must be looked for
                self.remember(key, value)

    def _salvage[Item](self, table: str, read: Callable[[Any], Item]) -> list[Item]:
        found = []
        with contextlib.suppress(sqlite3.Error, UnicodeError):
            for row in self._db.execute(f"SELECT * FROM {table}"):
                with contextlib.suppress(Damaged):
                    found.append(read(row))
        return found

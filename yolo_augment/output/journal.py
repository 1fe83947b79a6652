"""The journal: what has been made from each source. docs/journal.md describes the format."""

import contextlib
import fcntl
import json
import logging
import os
import socket
import sqlite3
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from yolo_augment.common.errors import CannotRun
from yolo_augment.formats.splits import Split
from yolo_augment.output.files import OutputPaths, OutputState, cannot_write

log = logging.getLogger(__name__)
FORMAT_VERSION = 1
FOLDER = ".yolo-augment"
LOCK_PATIENCE = 2  # seconds: the workers of a killed run hold its lock for a moment longer
PENDING, DONE, REJECTED = "pending", "done", "rejected"


class Record(NamedTuple):
    """One row of the table `sources`."""

    name: str
    folder: str
    stem: str
    side: str = ""
    family: str = ""
    repeat: float = 0.0
    state: str = PENDING
    stamp: int = 0
    digest: str = ""
    settings: str = ""
    copies: int = 0
    pairs: str = "[]"  # these two stay JSON in memory, which takes a fifth of the space
    classes: str = "{}"
    cause: str = ""

    @property
    def split(self) -> Split:
        return Split(self.side)

    def target(self, output: str) -> OutputPaths:
        return OutputPaths(output, self.folder, self.stem, self.name[self.name.rindex(".") :])

    def remove_outputs(self, output: str) -> None:
        for number in range(self.pair_count):
            self.target(output).remove(number)

    def read_pairs(self) -> list[OutputState]:
        return [OutputState(*values) for values in json.loads(self.pairs)]

    def with_pairs(self, pairs: Iterable[OutputState]) -> "Record":
        return self._replace(pairs="[" + ",".join("[%d,%d,%d,%d]" % pair for pair in pairs) + "]")  # noqa: UP031

    @property
    def pair_count(self) -> int:
        return self.pairs.count("[") - 1

    def read_classes(self) -> dict[int, list[int]]:
        return {int(number): counts for number, counts in json.loads(self.classes).items()}


_TYPES = {str: "TEXT", int: "INTEGER", float: "REAL"}
_COLUMNS = ", ".join(f"{name} {_TYPES[kind]} NOT NULL" for name, kind in Record.__annotations__.items())
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE sources ({_COLUMNS}, PRIMARY KEY (name));
    CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""
# Text goes in as bytes, because a file name need not be valid UTF-8.
_PLACES = ", ".join("CAST(? AS TEXT)" if kind is str else "?" for kind in Record.__annotations__.values())


class Journal:
    """Holds the output folder's lock while it is open. `records` mirrors the table, so a poll reads nothing."""

    def __init__(self, output: str) -> None:
        self.output = output
        self.path = Path(output, FOLDER, "journal.sqlite")
        self.records: dict[str, Record] = {}
        self._open()

    def _open(self) -> None:
        with self.writing():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._lock = _take_lock(self.path.with_name("lock"), self.output)
            try:
                self._load()
            except BaseException:
                self.close()
                raise

    def _load(self) -> None:
        self._db = sqlite3.connect(self.path)
        self._db.text_factory = os.fsdecode
        try:
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise CannotRun(f"{self.path} has format {version}, from a newer yolo-augment; upgrade this one")
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;" + _SCHEMA * (version == 0))
            self.records = {row[0]: _compact(Record(*row)) for row in self._db.execute("SELECT * FROM sources")}
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:  # its subclasses stand for a full disk and the like
                raise
            self._db.close()
            aside = self.path.replace(self.path.with_suffix(".damaged"))
            log.warning("%s", f"The journal is damaged, and was moved to {aside}. Whole outputs will be adopted.")
            self._load()

    def reopen_if_gone(self) -> bool:
        """For when the output folder is deleted, or its journal is, between two polls."""
        if self.path.exists():
            return False
        self.close()
        self._open()
        return True

    def save(self, records: Iterable[Record], forget: Iterable[str] = ()) -> None:
        records, forget = list(records), list(forget)
        rows = ([os.fsencode(value) if isinstance(value, str) else value for value in record] for record in records)
        with self.writing(), self._db:
            self._db.executemany(f"INSERT OR REPLACE INTO sources VALUES ({_PLACES})", rows)
            self._db.executemany("DELETE FROM sources WHERE name = CAST(? AS TEXT)", [[os.fsencode(n)] for n in forget])
        self.records.update((record.name, _compact(record)) for record in records)
        for name in forget:
            del self.records[name]

    def recall(self, key: str, default: Any = None) -> Any:
        with self.writing():
            row = self._db.execute("SELECT value FROM notes WHERE key = ?", [key]).fetchone()
        return json.loads(row[0]) if row else default

    def remember(self, key: str, value: Any) -> None:
        if self.recall(key) != value:
            with self.writing(), self._db:
                self._db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", [key, json.dumps(value)])

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Turn a failure of the output's disk into a clear message."""
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise cannot_write(self.output, error) from None

    def close(self) -> None:
        if hasattr(self, "_db"):
            self._db.close()
        if not self._lock.closed:
            fcntl.flock(self._lock, fcntl.LOCK_UN)  # closing alone would leave it to the forked workers
            self._lock.close()


def _compact(record: Record) -> Record:
    """Share the strings that most rows have in common."""
    intern = sys.intern
    return record._replace(
        folder=intern(record.folder),
        side=intern(str(record.side)),
        state=intern(record.state),
        settings=intern(record.settings),
    )


def _take_lock(path: Path, output: str) -> Any:
    file = path.open("a+b", buffering=0)
    deadline = time.monotonic() + LOCK_PATIENCE
    while True:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            if time.monotonic() > deadline:
                file.close()
                raise CannotRun(f"{output} is in use by another yolo-augment: {path.read_text()}") from None
            time.sleep(0.05)
    with contextlib.suppress(OSError):  # a full disk gets its message from the journal, or leaves room to prune
        file.truncate(0)
        file.write(f"process {os.getpid()} on {socket.gethostname()}, started {time.strftime('%F %T')}".encode())
    return file

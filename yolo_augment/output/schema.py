"""The journal's tables, and its rows as they are stored. Each row has a checksum, as SQLite keeps none."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import xxhash

from yolo_augment.formats.splits import Split
from yolo_augment.output.record import Record, Status

FORMAT_VERSION = 2
COLUMNS = {
    "name": "TEXT",
    "folder": "TEXT",
    "stem": "TEXT",
    "side": "TEXT",
    "family": "TEXT",
    "repeat": "REAL",
    "state": "TEXT",
    "stamp": "INTEGER",
    "digest": "TEXT",
    "settings": "TEXT",
    "copies": "INTEGER",
    "pairs": "TEXT",
    "classes": "TEXT",
    "cause": "TEXT",
    "suffix": "TEXT",
    "draw_name": "TEXT",
    "labelled": "INTEGER",
    "checked": "INTEGER",
    "parts": "TEXT",
    "partners": "TEXT",
    "checksum": "INTEGER",
}
_DEFINITIONS = ", ".join(f"{name} {kind} NOT NULL" for name, kind in COLUMNS.items())
CREATE_TABLES = (
    f"CREATE TABLE sources ({_DEFINITIONS}, PRIMARY KEY (name))",
    "CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL, checksum INTEGER NOT NULL)",
    "CREATE TABLE pictures (name TEXT PRIMARY KEY, stamp INTEGER, digest TEXT, thumbnail BLOB)",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
# Text goes in and out as bytes, because a file name need not be valid UTF-8.
TEXT = "CAST(? AS TEXT)"
SAVE_SOURCE = f"REPLACE INTO sources VALUES ({', '.join(TEXT if kind == 'TEXT' else '?' for kind in COLUMNS.values())})"
SAVE_NOTE = f"REPLACE INTO notes VALUES ({TEXT}, {TEXT}, ?)"

_ENCODER_OF: dict[str, Callable[[Any], Any]] = {"TEXT": os.fsencode, "REAL": float, "INTEGER": int}
_ENCODERS = [_ENCODER_OF[kind] for kind in COLUMNS.values()]
_ENCODING = sys.getfilesystemencoding()


class Damaged(Exception):
    """The journal does not hold what was written to it."""


def source_row(record: Record) -> tuple[Any, ...]:
    return _with_checksum(*[encode(value) for encode, value in zip(_ENCODERS, record)])


def note_row(key: str, value: Any) -> tuple[Any, ...]:
    return _with_checksum(key.encode(), json.dumps(value).encode())


def read_source(row: tuple[Any, ...]) -> Record:
    return to_record(_without_checksum(row))


def read_note(row: tuple[Any, ...]) -> tuple[str, Any]:
    key, value = _without_checksum(row)
    return key.decode(), json.loads(value)


def to_record(values: Sequence[Any]) -> Record:
    record = Record._make(
        [value.decode(_ENCODING, "surrogateescape") if type(value) is bytes else value for value in values]
    )
    return record._replace(
        split=Split(record.split),
        status=Status(record.status),
        labelled=bool(record.labelled),
        folder=sys.intern(record.folder),  # most rows have these in common
        settings=sys.intern(record.settings),
        suffix=sys.intern(record.suffix),
    )


def _with_checksum(*values: Any) -> tuple[Any, ...]:
    return (*values, xxhash.xxh3_64_intdigest(repr(values).encode()) >> 1)  # SQLite's integers are signed


def _without_checksum(row: tuple[Any, ...]) -> tuple[Any, ...]:
    if row != _with_checksum(*row[:-1]):
        raise Damaged("a row has the wrong checksum")
    return row[:-1]

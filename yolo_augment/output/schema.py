"""The journal's tables, and its rows as they are stored. Each row has a checksum, as SQLite keeps none."""

import json
import os
import sqlite3
import sys
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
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

OUTPUT_COLUMNS = "name, folder, stem, suffix, pairs, parts, checked"

_ENCODER_OF: dict[str, Callable[[Any], Any]] = {"TEXT": os.fsencode, "REAL": float, "INTEGER": int}
_ENCODERS = [_ENCODER_OF[kind] for kind in COLUMNS.values()]
_ENCODING = sys.getfilesystemencoding()
_SPLITS, _STATUSES = {str(split): split for split in Split}, {str(status): status for status in Status}  # for speed
Row = tuple[Any, ...]


class Damaged(sqlite3.DatabaseError):
    """The journal does not hold what was written to it."""


def source_row(record: Record) -> Row:
    return _with_checksum(*[encode(value) for encode, value in zip(_ENCODERS, record)])


def note_row(key: str, value: Any) -> Row:
    return _with_checksum(key.encode(), json.dumps(value).encode())


def read_source(row: Row) -> Record:
    return to_record(_without_checksum(row))


def read_outputs(row: Row) -> Record:
    """From OUTPUT_COLUMNS: a record that knows only where its outputs lie and what they should be."""
    name, folder, stem, suffix, outputs, parts = (value.decode(_ENCODING, "surrogateescape") for value in row[:-1])
    return Record(name, folder, stem, suffix=suffix, outputs_json=outputs, parts_json=parts, checked=row[-1])


def read_note(row: Row) -> tuple[str, Any]:
    key, value = _without_checksum(row)
    return key.decode(), json.loads(value)


def to_record(values: Sequence[Any]) -> Record:
    fields: list[Any] = [
        value.decode(_ENCODING, "surrogateescape") if type(value) is bytes else value for value in values
    ]
    name, folder, stem, split, group, repeat, status, stamp, *rest = fields
    return Record(name, folder, stem, _SPLITS[split], group, repeat, _STATUSES[status], stamp, *rest)


def _with_checksum(*values: Any) -> Row:
    return (*values, _checksum(values))


def _without_checksum(row: Row) -> Row:
    if row[-1] != _checksum(values := row[:-1]):
        raise Damaged("a row has the wrong checksum")
    return values


def _checksum(values: Row) -> int:
    return xxhash.xxh3_64_intdigest(msgspec.msgpack.encode(values)) >> 1  # SQLite's integers are signed

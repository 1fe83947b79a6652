"""Bring a journal of format 1 to format 2, in one transaction and with nothing made again."""

import contextlib
import json
import os
import sqlite3
import time
from pathlib import Path
from typing import Any

from yolo_augment.datasets.source import digest_of, label_part
from yolo_augment.labels.model import LabelFormat
from yolo_augment.output import schema
from yolo_augment.output.files import OutputPaths
from yolo_augment.output.manifest import REJECTED_FILE
from yolo_augment.output.record import Record, Status
from yolo_augment.output.state import UNWRITTEN, FileState, OutputState

_TAIL = 16
_NEW_COLUMNS = Record("", "", "")[Record._fields.index("suffix") :]


def migrate(db: sqlite3.Connection, output: str) -> None:
    now = time.time_ns()
    try:
        records = [
            _upgrade(schema.to_record((*row, *_NEW_COLUMNS)), output, now)
            for row in db.execute("SELECT * FROM sources")
        ]
        notes = {key.decode(): json.loads(value) for key, value in db.execute("SELECT key, value FROM notes")}
        kept = {key: notes[key] for key in ("settings", "split") if key in notes}
    except (ValueError, TypeError, AttributeError, KeyError) as error:
        raise schema.Damaged(str(error)) from None
    kept |= {"scanned": True, "from format 1": True, **_manifest_notes(output)}
    with db:
        db.execute("BEGIN")
        for statement in ("DROP TABLE sources", "DROP TABLE notes", *schema.CREATE_TABLES):
            db.execute(statement)
        db.executemany(schema.SAVE_SOURCE, map(schema.source_row, records))
        db.executemany(schema.SAVE_NOTE, [schema.note_row(key, value) for key, value in kept.items()])


def _upgrade(record: Record, output: str, now: int) -> Record:
    record.classes  # noqa: B018 (raises if it is damaged)
    record = record._replace(
        suffix=record.name[record.name.rindex(".") :],
        labelled=label_part(record.digest) not in ("", digest_of(b"")),
        checked=now,
    )
    if record.status is Status.REJECTED:  # format 1 also remembered a lack of memory against a source
        record = record._replace(status=Status.PENDING)
    paths, outputs = record.paths(output, LabelFormat.YOLO), []
    for number, (ours, current, image_size, label_size) in enumerate(json.loads(record.outputs_json)):
        if image_size:
            outputs.append(OutputState(FileState(image_size), _label(paths, number, label_size), ours, current))
        else:
            outputs.append(_claimed(paths, number) if ours else UNWRITTEN)
    if any(_is_zeroed(paths, number) for number in range(len(outputs))):
        record = record._replace(checked=0)  # so that its files are read
    return record.with_outputs(outputs)


def _is_zeroed(paths: OutputPaths, number: int) -> bool:
    """Format 1 never synced, and went by sizes alone. What a power cut has hit nearly always ends in zeros."""
    for path in (paths.find_image(number), paths.label(number)):
        with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
            file.seek(-_TAIL, os.SEEK_END)
            if file.read() == bytes(_TAIL):
                return True
    return False


def _label(paths: OutputPaths, number: int, size: int) -> FileState:
    """Labels are small, and an edit often keeps their size, so they are read now. Images are known by size alone."""
    with contextlib.suppress(OSError):
        data = Path(paths.label(number)).read_bytes()
        if len(data) == size:
            return FileState.of(data) if b"\0" not in data else FileState(size, digest=1)
    return FileState(size)


def _claimed(paths: OutputPaths, number: int) -> OutputState:
    """An output that a killed run was about to write: whatever is there is that run's."""
    with contextlib.suppress(OSError):
        image_size = Path(paths.image(number)).stat().st_size
        return OutputState(FileState(image_size), FileState.of(Path(paths.label(number)).read_bytes()))
    return UNWRITTEN


def _manifest_notes(output: str) -> dict[str, Any]:
    """Format 1 kept no record of the lists at the top of the output."""
    notes: dict[str, Any] = {}
    for name in (REJECTED_FILE, "train.txt", "val.txt", "test.txt"):
        with contextlib.suppress(OSError):
            notes[f"file {name}"] = [FileState.of(Path(output, name).read_bytes())]
    return notes

"""Lines for the user. File names in them stay text, whatever they hold."""

import logging
import os
import sys
from collections.abc import Sequence
from typing import TextIO

from tqdm import tqdm

tqdm.monitor_interval = 0  # its thread would make forking unsafe


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(line: str, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    try:
        tqdm.write(printable(line).encode(stream.encoding, "backslashreplace").decode(stream.encoding), stream)
        stream.flush()
    except OSError:  # the reader has gone, or the log's disk is full: neither is a reason to stop the work
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def warn(line: str) -> None:
    say(line, sys.stderr)


class _LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def show_log_messages() -> None:
    logging.getLogger("yolo_augment").handlers = [_LogHandler()]


def progress(total: int) -> tqdm:
    return tqdm(total=total, unit="source", leave=False, dynamic_ncols=True, disable=None if total else True)


def count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def some(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def size(number_of_bytes: float) -> str:
    return f"{number_of_bytes / 1e9:,.1f} GB" if number_of_bytes >= 1e9 else f"{number_of_bytes / 1e6:,.1f} MB"

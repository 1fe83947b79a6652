"""Lines and the progress bar for the user. File names in them stay text, whatever they hold."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterator
from typing import TextIO

from tqdm import tqdm

from yolo_augment.common.progress import Advance
from yolo_augment.common.text import printable


class _Bar(tqdm):
    monitor_interval = 0  # its thread would make forking unsafe


class _LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), sys.stderr if record.levelno >= logging.WARNING else sys.stdout)


def show_log_messages() -> None:
    """Print what the layers below log: notes on stdout, warnings on stderr."""
    logger = logging.getLogger("yolo_augment")
    logger.handlers, logger.propagate = [_LogHandler()], False
    logger.setLevel(logging.INFO)


def say(line: str, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    try:
        _Bar.write(printable(line).encode(stream.encoding, "backslashreplace").decode(stream.encoding), stream)
        stream.flush()
    except OSError:  # the reader has gone, or the log's disk is full: neither is a reason to stop the work
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def warn(line: str) -> None:
    say(line, sys.stderr)


@contextlib.contextmanager
def progress(total: int, title: str) -> Iterator[Advance]:
    """Show a bar on a terminal, and give the function that advances it by some sources."""
    is_hidden = None if total else True  # None: unless it is a terminal
    with _Bar(total=total, desc=title, unit="source", leave=False, dynamic_ncols=True, disable=is_hidden) as bar:
        yield bar.update

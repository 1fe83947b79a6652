"""The errors that the tool expects, by how much they stop."""

import traceback
from collections.abc import Callable

CANNOT_RUN = 2  # the exit code; never Python's own 1, which means that some sources were rejected


class CannotRun(Exception):
    """Nothing can be done until the user acts. The message is one line that names the cause."""


class Fatal(CannotRun):
    """Unlike a full disk, this will not pass by the next poll, so it ends a polling run too."""


class Rejected(Exception):
    """One source cannot be used. All the others still are."""


class DeviceError(Exception):
    """A GPU, or DALI's CPU back end, failed on work that OpenCV can still do."""


def describe(error: BaseException) -> str:
    """Return an exception's type and message on one line."""
    return " ".join(f"{type(error).__name__}: {error}".split())


def locate(error: BaseException, in_file: Callable[[str], bool]) -> str:
    """Return the innermost "file, line N" of a traceback among the files that pass the test, or ""."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if in_file(frame.filename)]
    return f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else ""

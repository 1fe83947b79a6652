"""Ctrl-C and SIGTERM set a flag that all processes share, and work ends at the next whole file."""

import contextlib
import ctypes
import math
import multiprocessing
import signal
import time
from collections.abc import Iterator
from typing import Any

SIGNALS = (signal.SIGINT, signal.SIGTERM)
flag: Any = ctypes.c_int(0)  # the number of the signal


class Stopped(BaseException):
    """Not an Exception, so that no handler for a failed source takes it."""


@contextlib.contextmanager
def on_signal() -> Iterator[None]:
    """Within this, a first signal asks for a stop and a second kills at once, which the journal survives too."""
    global flag
    flag = multiprocessing.RawValue(ctypes.c_int, 0)

    first = math.inf

    def request(number: int, _frame: Any) -> None:
        nonlocal first
        flag.value, first = number, min(first, time.monotonic())
        if time.monotonic() > first + 1:  # sooner, it is the same request, sent to the process and to its group
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    before = [signal.signal(number, request) for number in SIGNALS]
    try:
        yield
    finally:
        flag = ctypes.c_int(0)
        for number, handler in zip(SIGNALS, before):
            signal.signal(number, handler)


def check() -> None:
    if flag.value:
        raise Stopped


def exit_code() -> int:
    """What a shell reports for the signal, or 0 if none came."""
    return flag.value and 128 + flag.value


def wait(seconds: float) -> bool:
    """Sleep, and say whether a stop was asked for."""
    end = time.monotonic() + seconds
    while not flag.value and (left := end - time.monotonic()) > 0:
        time.sleep(min(left, 0.2))
    return bool(flag.value)

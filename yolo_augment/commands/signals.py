"""How the process ends: on Ctrl-C, on SIGTERM, or on an error that nothing foresaw. This imports nothing slow."""

import contextlib
import gc
import math
import os
import signal
import sys
import time
from collections.abc import Iterator
from typing import Any

from yolo_augment.common.cancel import STOP_SIGNALS, CancelToken
from yolo_augment.common.errors import CANNOT_RUN, describe, locate
from yolo_augment.common.text import printable

INTERRUPTED = 128 + signal.SIGINT


def guard_start_up() -> None:
    """From now on, Ctrl-C outside a run ends the process quietly, and an uncaught exception gives exit code 2."""

    def fail(_kind: Any, error: BaseException, _traceback: Any) -> None:
        print(unexpected_error(error), file=sys.stderr, flush=True)
        os._exit(CANNOT_RUN)

    gc.disable()  # imports leave no garbage worth the time; tune_process turns it on again
    sys.excepthook = fail
    signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))  # KeyboardInterrupt can break a C library's import


def unexpected_error(error: BaseException) -> str:
    return printable(f"error: unexpected {describe(error)} ({locate(error, lambda path: True)})")


@contextlib.contextmanager
def cancel_on_signal() -> Iterator[CancelToken]:
    """Within this, a first signal cancels the run and a second kills it at once, which the journal survives too."""
    cancel = CancelToken()
    first = math.inf

    def request(number: int, _frame: Any) -> None:
        nonlocal first
        cancel.cancel(number)
        first = min(first, time.monotonic())
        if time.monotonic() > first + 1:  # sooner, it is the same request, sent to the process and to its group
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    before = [signal.signal(number, request) for number in STOP_SIGNALS]
    try:
        yield cancel
    finally:
        for number, handler in zip(STOP_SIGNALS, before):
            signal.signal(number, handler)

"""Ctrl-C and SIGTERM cancel the run."""

import contextlib
import math
import signal
import time
from collections.abc import Iterator
from typing import Any

from yolo_augment.common.cancel import CancelToken

SIGNALS = (signal.SIGINT, signal.SIGTERM)
_token: CancelToken | None = None


@contextlib.contextmanager
def on_signal() -> Iterator[CancelToken]:
    """Within this, a first signal asks for a stop and a second kills at once, which the journal survives too."""
    global _token
    cancel = _token = CancelToken()
    first = math.inf

    def request(number: int, _frame: Any) -> None:
        nonlocal first
        cancel.cancel(number)
        first = min(first, time.monotonic())
        if time.monotonic() > first + 1:  # sooner, it is the same request, sent to the process and to its group
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    before = [signal.signal(number, request) for number in SIGNALS]
    try:
        yield cancel
    finally:
        _token = None
        for number, handler in zip(SIGNALS, before):
            signal.signal(number, handler)


def check() -> None:
    if _token:
        _token.check()

"""Busy time for each stage, for --profile."""

import contextlib
import threading
import time
from collections.abc import Iterator, Mapping

_busy: dict[str, float] = {}
_lock = threading.Lock()


@contextlib.contextmanager
def stage(name: str) -> Iterator[None]:
    start = time.perf_counter()
    try:
        yield
    finally:
        add({name: time.perf_counter() - start})


def add(seconds: Mapping[str, float]) -> None:
    with _lock:
        for name, more in seconds.items():
            _busy[name] = _busy.get(name, 0) + more


def take() -> dict[str, float]:
    """The times since the last call."""
    with _lock:
        seconds = dict(_busy)
        _busy.clear()
    return seconds


def report(seconds: Mapping[str, float], threads: Mapping[str, int], wall: float) -> list[str]:
    """A stage's load is its busy time over the time that its threads had. Stages not in `threads` have one."""
    load = {name: busy / threads.get(name, 1) / wall for name, busy in seconds.items()}
    rows = [f"{name:<10}{seconds[name]:>9.2f}{threads.get(name, 1):>9}{load[name]:>7.0%}" for name in seconds]
    return [
        f"{'stage':<10}{'busy s':>9}{'threads':>9}{'load':>7}",
        *rows,
        f"Bottleneck: {max(load, key=load.__getitem__)}",
    ]

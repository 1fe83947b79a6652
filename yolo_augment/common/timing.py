"""The time that this process spends in each stage, for --profile."""

import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping

CPU_TIME = "cpu time"  # not a stage: the processor time of all threads, which travels with the stages

_seconds: dict[str, float] = defaultdict(float)
_lock = threading.Lock()
_reported_cpu_time = 0.0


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
            _seconds[name] += more


def take() -> dict[str, float]:
    """Return the times since the last call, and start again from zero."""
    with _lock:
        seconds = dict(_seconds)
        _seconds.clear()
    return seconds


def take_with_cpu_time() -> dict[str, float]:
    """For a worker's process: the stages, and the processor time since the last call."""
    global _reported_cpu_time
    with _lock:
        before, _reported_cpu_time = _reported_cpu_time, time.process_time()
        _seconds[CPU_TIME] += _reported_cpu_time - before
    return take()

"""Know which outputs a power cut can have damaged: those written since the last sync, on an earlier boot."""

import contextlib
import ctypes
import os
import time
from collections.abc import Iterator
from pathlib import Path

from yolo_augment.datasets.tree import OUTPUT_KINDS


def power_cycle(output: str) -> str:
    """Return a text that changes when the machine restarts, or when one of the output's disks is attached again."""
    counters = [Path("/proc/sys/kernel/random/boot_id")]
    for folder in _folders(output):
        device = os.stat(folder).st_dev
        disk = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}")
        counters += [disk / "diskseq", disk / "../diskseq"]  # a partition's is its disk's
    values = set()
    for path in counters:
        with contextlib.suppress(OSError):
            values.add(path.read_text().strip())
    return " ".join(sorted(values))


def sync(output: str) -> int:
    """Flush the output's file systems, and return the time in nanoseconds up to which all is on the disk."""
    start = time.time_ns()
    libc = ctypes.CDLL(None, use_errno=True)
    for folder in _folders(output):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            if libc.syncfs(descriptor):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        finally:
            os.close(descriptor)
    return start


def _folders(output: str) -> Iterator[str]:
    return filter(os.path.isdir, [output, *(f"{output}/{kind}" for kind in OUTPUT_KINDS)])

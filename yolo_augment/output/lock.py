"""The lock that keeps two runs out of one output folder."""

import contextlib
import fcntl
import os
import socket
import time
from pathlib import Path

from yolo_augment.common.errors import CannotRun

PATIENCE = 2  # seconds: a run that was killed just now may still be ending


class Lock:
    def __init__(self, path: Path, output: str) -> None:
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW, 0o666)
        deadline = time.monotonic() + PATIENCE
        while not self._try():
            if time.monotonic() > deadline:
                os.close(self._descriptor)
                raise CannotRun(f"{output} is in use by another yolo-augment: {path.read_text()}")
            time.sleep(0.05)
        holder = f"process {os.getpid()} on {socket.gethostname()}, started {time.strftime('%F %T')}"
        with contextlib.suppress(OSError):  # a full disk gets its message from the journal, or leaves room to prune
            os.ftruncate(self._descriptor, 0)
            os.write(self._descriptor, holder.encode())

    def _try(self) -> bool:
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def release(self) -> None:
        with contextlib.suppress(OSError):
            os.ftruncate(self._descriptor, 0)
        os.close(self._descriptor)

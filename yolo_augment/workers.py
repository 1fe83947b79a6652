"""Worker processes. Each has a pipe of its own, so one that dies takes only its own batch with it."""

import contextlib
import ctypes
import gc
import multiprocessing
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from typing import Any

import cv2

from yolo_augment import stop, timing
from yolo_augment.settings import Settings, run_config

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3

cv2.setNumThreads(1)  # cores are shared out by source; and OpenCV's pool, once started, would hang a forked worker


class WorkerDied(Exception):
    pass


class Workers:
    """Forking is quickest, but is safe only while this process has no threads and has not touched CUDA."""

    def __init__(self, settings: Settings, count: int, fork: bool) -> None:
        self.died = False  # one has, perhaps in the middle of a file
        self._settings = settings
        keep_freed_memory()
        gc.freeze()  # or the collector would walk, and so copy, all that the workers inherit
        gc.set_threshold(50_000)  # a scan makes many small objects and no cycles
        self._idle: queue.LifoQueue[_Worker | None] = queue.LifoQueue()
        self._starting = threading.Lock()
        for _ in range(count):
            self._idle.put(_Worker(settings, "fork") if fork else None)

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        """Run a function in an idle worker, and wait for its result."""
        worker = self._idle.get()
        try:
            if worker is None or not worker.process.is_alive():
                with self._starting:
                    worker = _Worker(self._settings, "spawn")
            return worker.call(function, args)
        except WorkerDied:
            self.died = True
            raise
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        while not self._idle.empty():
            if worker := self._idle.get():
                worker.process.kill()
                worker.process.join()


class _Worker:
    def __init__(self, settings: Settings, method: str) -> None:
        context: Any = multiprocessing.get_context(method)
        self.pipe, theirs = context.Pipe()
        config = (settings.config_files, settings.num_augmentations) if method == "spawn" else None
        self.process = context.Process(target=_serve, args=(theirs, stop.flag, config), daemon=True)
        if method == "spawn":
            resource_tracker.ensure_running()  # or it would unblock the signals below
        with _signals_blocked():
            self.process.start()
        theirs.close()

    def call(self, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        try:
            self.pipe.send((function, args))
            result, seconds = self.pipe.recv()
        except (EOFError, OSError):
            self.process.join()
            raise WorkerDied(f"its worker process died with exit code {self.process.exitcode}") from None
        timing.add(seconds)
        if isinstance(result, BaseException):
            raise result
        return result


@contextlib.contextmanager
def _signals_blocked() -> Iterator[None]:
    """A child inherits the mask, so only the main process sees Ctrl-C."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, stop.SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(pipe: Connection, stop_flag: Any, config: tuple[Sequence[tuple[str, str]], int] | None) -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # labels move on DALI's CPU back end, which needs no CUDA context
    threading.Thread(target=_die_with_parent, daemon=True).start()
    stop.flag = stop_flag
    if config:
        run_config(config[0], NUM_AUGMENTATIONS=config[1])
    # libpng and libtiff print complaints that name no file; the rejection says it better.
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    keep_freed_memory()
    timing.take()
    with contextlib.suppress(EOFError, OSError):
        while True:
            function, args = pipe.recv()
            try:
                result = function(*args)
            except BaseException as error:
                result = error
            pipe.send((result, timing.take()))


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def keep_freed_memory() -> None:
    """By default glibc hands each freed plane back to the kernel, and the next one costs a page fault every 4 KB."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    libc.mallopt(_M_TRIM_THRESHOLD, 128 << 20)

"""Worker processes. Each has sockets of its own, so one that dies takes only its own work with it."""

import contextlib
import ctypes
import gc
import multiprocessing
import os
import pickle
import queue
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from multiprocessing import resource_tracker
from typing import Any, NamedTuple

import cv2
from PIL import Image

from yolo_augment.common import timing
from yolo_augment.common.cancel import STOP_SIGNALS

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_PR_SET_PDEATHSIG = 1
_LENGTH_BYTES = 8


class ProcessDied(Exception):
    pass


class Reply(NamedTuple):
    value: Any
    seconds: dict[str, float]  # what the process has spent since its last reply: each stage, and timing.CPU_TIME


class WorkerProcess:
    """A child that holds the state which `setup` returns there, and runs up to `threads` calls on it at a time.

    Forking is quickest, but is safe only while the parent has no threads and has not touched CUDA.
    """

    def __init__(self, setup: Callable[[], Any], fork: bool, threads: int = 1) -> None:
        context: Any = multiprocessing.get_context("fork" if fork else "spawn")
        self._sockets, theirs = zip(*(socket.socketpair() for _ in range(threads)))
        self._idle: queue.SimpleQueue[socket.socket] = queue.SimpleQueue()
        self._process = context.Process(target=_serve, args=(setup, theirs, fork), daemon=True)
        self._reaping = threading.Lock()
        if not fork:
            resource_tracker.ensure_running()  # or starting it would unblock the signals
        with _stop_signals_blocked():
            self._process.start()
        for ours, other in zip(self._sockets, theirs):
            self._idle.put(ours)
            other.close()

    @property
    def alive(self) -> bool:
        with self._reaping:
            return bool(self._process.is_alive())

    def call(self, function: Callable[..., Any], *args: Any) -> Reply:
        """Run `function(state, *args)` in the child. Raises what it raises, or ProcessDied."""
        channel = self._idle.get()
        try:
            _send(channel, (function, args))
            reply: Reply = _receive(channel)
        except (EOFError, OSError):
            self.kill()
            raise ProcessDied(f"its worker process died with exit code {self._process.exitcode}") from None
        finally:
            self._idle.put(channel)
        if isinstance(reply.value, BaseException):
            raise reply.value
        return reply

    def kill(self) -> None:
        """End the child, and fail the calls that are waiting for it, even if it is stuck in a driver."""
        with self._reaping, contextlib.suppress(ValueError):  # it is closed already
            self._process.kill()
            self._process.join(2)
        for channel in self._sockets:
            with contextlib.suppress(OSError):
                channel.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """Kill the child and free its file descriptors. No call may be running."""
        self.kill()
        for channel in self._sockets:
            channel.close()
        if self._process.exitcode is not None:
            self._process.close()


def tune_process() -> None:
    """Set what suits a process that only augments. A library call must leave these to the program that makes it."""
    cv2.setNumThreads(1)  # cores are shared out by source; and OpenCV's pool, once started, would hang a forked child
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    Image.MAX_IMAGE_PIXELS = None  # MAX_MEGAPIXELS is the limit
    warnings.filterwarnings("ignore", module="PIL")  # about metadata that nothing here uses
    gc.freeze()  # or the collector would walk, and so copy, all that a forked child inherits
    gc.enable()
    gc.set_threshold(50_000)  # a scan makes many small objects and no cycles
    # By default glibc hands each freed plane back to the kernel, and the next one costs a page fault every 4 KB.
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    libc.mallopt(_M_TRIM_THRESHOLD, 128 << 20)


def end_with_parent(signal_number: int) -> None:
    """Ask for this signal when the thread that started this process ends."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal_number)


@contextlib.contextmanager
def _stop_signals_blocked() -> Iterator[None]:
    """A child inherits the mask, so only the main process sees Ctrl-C."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _send(channel: socket.socket, message: Any) -> None:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    channel.sendall(len(data).to_bytes(_LENGTH_BYTES, "big"))
    channel.sendall(data)


def _receive(channel: socket.socket) -> Any:
    return pickle.loads(_read(channel, int.from_bytes(_read(channel, _LENGTH_BYTES), "big")))


def _read(channel: socket.socket, size: int) -> bytes:
    """Waits for the whole message in one call. multiprocessing's pipes take the GIL again for every 200 KB."""
    data = b""
    while len(data) < size:
        more = channel.recv(size - len(data), socket.MSG_WAITALL)
        if not more:
            raise EOFError
        data += more
    return data


# ---- In the child ----


def _serve(setup: Callable[[], Any], channels: tuple[socket.socket, ...], forked: bool) -> None:
    if forked:  # it dies with the thread that made it, even if it is stopped; others are spawned by brief threads
        end_with_parent(signal.SIGKILL)
    multiprocessing.current_process().daemon = False  # so that `setup` may start children of its own
    tune_process()
    state = setup()  # before any thread, so that it may fork
    # C libraries print complaints that name no file; the error that follows says it better.
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    timing.take()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    for channel in channels[1:]:
        threading.Thread(target=_answer_calls, args=[state, channel], daemon=True).start()
    _answer_calls(state, channels[0])


def _answer_calls(state: Any, channel: socket.socket) -> None:
    try:
        while True:
            function, args = _receive(channel)
            try:
                value = function(state, *args)
            except BaseException as error:
                value = error
            _send(channel, Reply(value, timing.take_with_cpu_time()))
            del value
    finally:
        os._exit(1)  # a caller must never be left waiting


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)

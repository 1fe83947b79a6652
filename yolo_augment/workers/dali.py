"""The DALI worker: one process for one card, watched from here so that a crash or a hang costs only its batches."""

import contextlib
import ctypes
import functools
import logging
import multiprocessing
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.errors import CannotRun, DeviceError
from yolo_augment.render.dali.pipeline import describe_error
from yolo_augment.render.dali.selfcheck import Verdict
from yolo_augment.workers.base import BatchResult, Role
from yolo_augment.workers.dali_process import DaliProcess, DaliSetup
from yolo_augment.workers.processes import Reply, WorkerProcess
from yolo_augment.workers.task import Context, Task

log = logging.getLogger(__name__)
HANG_SECONDS = 20.0  # with no source read and no copy written
SELF_CHECK_SECONDS = 60.0  # CUDA may have to compile its kernels for a new card
CANCEL_SECONDS = 5.0
_TICK_SECONDS = 0.1


class DaliWorker:
    role = Role.DEVICE
    batch_sources = 24

    def __init__(self, name: str, setup: DaliSetup, cancel: CancelToken) -> None:
        self.name = name
        self.slots = setup.slots
        self.on_gpu = setup.options.device_id is not None
        self.batch_bytes = 200_000_000 if self.on_gpu else 2_000_000
        pipelines = setup.options.pipelines
        self.stage_threads: Mapping[str, int] = {
            "render": pipelines,
            "nv-encode": pipelines,
            "encode": setup.writers,
            "write": setup.writers,
        }
        self._setup, self._cancel = setup, cancel
        self._progress = multiprocessing.RawValue(ctypes.c_uint64, 0)
        self._starting = threading.Lock()
        self._process: WorkerProcess | None = None
        self._error = ""  # why the process was given up; it stands until the pass ends

    def start(self) -> Verdict:
        """Start the process and run its self-check. Raises DeviceError if the device cannot be used."""
        setup = functools.partial(DaliProcess, self._setup, self._cancel, self._progress)
        self.close()
        try:
            self._process = WorkerProcess(setup, fork=False, threads=self.slots)
        except OSError as error:
            raise DeviceError(f"its process could not be started: {error.strerror}") from None
        verdict: Verdict = self._call(SELF_CHECK_SECONDS if self.on_gpu else HANG_SECONDS, DaliProcess.start).value
        return verdict

    def run(self, tasks: list[Task], context: Context) -> BatchResult:
        with self._starting:
            if not self._error and not (self._process and self._process.alive):
                for shortfall in self.start().shortfalls:
                    log.warning("%s: %s", self.name, shortfall)
        reply = self._call(HANG_SECONDS, DaliProcess.run, tasks, context)
        batch: BatchResult = reply.value
        batch.seconds = reply.seconds
        return batch

    def interrupt(self, why: str) -> None:
        if process := self._process:
            self._give_up(process, why)

    def end_pass(self, failed: bool) -> None:
        if self._process and not failed:
            with contextlib.suppress(DeviceError):
                self._call(HANG_SECONDS, DaliProcess.release)
        if failed or self._error:
            self.close()  # only a new process recovers from a sticky CUDA error

    def close(self) -> None:
        if self._process:
            self._process.close()
        self._process, self._error = None, ""

    def _call(self, patience: float, function: Callable[..., Any], *args: Any) -> Reply:
        process = self._process
        assert process is not None
        try:
            with self._watched(process, patience):
                return process.call(function, *args)
        except CannotRun:
            raise
        except Exception as error:
            self._give_up(process, describe_error(error))
            raise DeviceError(self._error) from None

    def _give_up(self, process: WorkerProcess, error: str) -> None:
        """The process must be dead before its tasks go to another worker, or both could write the same file."""
        self._error = self._error or error
        process.kill()

    @contextlib.contextmanager
    def _watched(self, process: WorkerProcess, patience: float) -> Iterator[None]:
        answered = threading.Event()

        def watch() -> None:
            seen, waited = self._progress.value, 0.0
            while not answered.wait(_TICK_SECONDS):
                # Ticks are counted, not the clock, so that a suspended run does not wake up to a hang.
                waited = waited + _TICK_SECONDS if self._progress.value == seen else 0.0
                seen = self._progress.value
                if waited > (min(patience, CANCEL_SECONDS) if self._cancel.cancelled else patience):
                    self._give_up(process, f"it did not respond for {waited:.0f} s")
                    return

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            answered.set()
            watcher.join()

"""A request to stop that all processes of a run can see. Work ends at the next whole file."""

import ctypes
import multiprocessing
import signal
import time

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Cancelled(BaseException):
    """Not an Exception, so that no handler for a failed source catches it."""


class CancelToken:
    """Lives in shared memory, so a worker process must be given it when it starts."""

    def __init__(self) -> None:
        self._signal = multiprocessing.RawValue(ctypes.c_int, 0)

    def cancel(self, signal_number: int) -> None:
        self._signal.value = signal_number

    @property
    def cancelled(self) -> bool:
        return self._signal.value != 0

    @property
    def exit_code(self) -> int:
        """What a shell reports for the signal that cancelled the run."""
        return 128 + self._signal.value

    def check(self) -> None:
        if self._signal.value:
            raise Cancelled

    def sleep(self, seconds: float) -> None:
        """Sleep for this long, or until the run is cancelled."""
        end = time.monotonic() + seconds
        while not self.cancelled and (left := end - time.monotonic()) > 0:
            time.sleep(min(left, 0.2))

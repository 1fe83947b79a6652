"""Join a Ray cluster, or start one that only this machine and this run can use."""

import contextlib
import importlib.util
import logging
import math
import os
import secrets
import signal
import socket
import threading
import time
from collections.abc import Iterator
from typing import Any
from unittest import mock

from yolo_augment.common.errors import CANNOT_RUN, CannotRun, describe

log = logging.getLogger(__name__)
LOCAL = "local"
KNOCK_SECONDS = 5.0
LOST_HEAD_SECONDS = 30.0
OBJECT_STORE_BYTES = 100_000_000  # no pixels go through it; Ray would take a third of the memory


@contextlib.contextmanager
def connected(address: str, local_cores: int) -> Iterator[None]:
    """Raises CannotRun if Ray is not installed or the cluster cannot be reached."""
    if not importlib.util.find_spec("ray"):
        raise CannotRun("--ray needs Ray, which is not installed: pip install 'yolo-augment[ray]'")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == LOCAL:  # Ray reads these when it is imported
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this is its switch for loopback only
        os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))  # keeps other users out
    elif address != "auto":
        _knock(address)
    import ray

    with _keeping_handler(signal.SIGTERM), mock.patch("ray._private.node.Node.start_api_server"):
        # Ray starts that server even with the dashboard off, and it then looks for a cloud's metadata service.
        local: dict[str, Any] = {
            "num_cpus": local_cores,
            "include_dashboard": False,
            "object_store_memory": OBJECT_STORE_BYTES,
        }
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **(local if address == LOCAL else {}))
        except Exception as error:
            raise CannotRun(f"cannot use the Ray cluster {address}: {describe(error)[:400]}") from None
    left = threading.Event()
    threading.Thread(target=_watch_head, args=[ray.get_runtime_context().gcs_address, left], daemon=True).start()
    try:
        yield
    finally:
        ray.shutdown()
        left.set()


def _watch_head(address: str, left: threading.Event) -> None:
    """A minute after it has lost its head, Ray ends this process with exit code 1, which would pass for success."""
    lost_at = math.inf
    while not left.wait(KNOCK_SECONDS):
        try:
            _knock(address)
            lost_at = math.inf
        except CannotRun as error:
            lost_at = min(lost_at, time.monotonic())
            if time.monotonic() > lost_at + LOST_HEAD_SECONDS:
                log.error("error: %s. What is done is kept, and the next run resumes from there", error)
                os._exit(CANNOT_RUN)  # the main thread may be stuck in a call to Ray


def _knock(address: str) -> None:
    """Ray itself would try for many minutes."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), KNOCK_SECONDS).close()
    except (OSError, OverflowError, UnicodeError) as error:
        raise CannotRun(f"no Ray head answers at {address}: {getattr(error, 'strerror', None) or error}") from None


@contextlib.contextmanager
def _keeping_handler(number: int) -> Iterator[None]:
    """Ray puts in one that exits at once."""
    handler = signal.getsignal(number)
    try:
        yield
    finally:
        signal.signal(number, handler)

"""Decide which workers a run gets, and start them."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.errors import CannotRun, DeviceError
from yolo_augment.common.text import count
from yolo_augment.render.dali import cuda
from yolo_augment.workers.base import Role
from yolo_augment.workers.cpu import CpuWorker
from yolo_augment.workers.dali import DaliWorker
from yolo_augment.workers.dali_setup import DaliParts, dali_worker
from yolo_augment.workers.dispatch import Dispatcher
from yolo_augment.workers.options import DeviceOptions, Encoder, card_number
from yolo_augment.workers.pool import ProcessPool


def start_workers(
    options: DeviceOptions, parts: DaliParts, processes: ProcessPool, cancel: CancelToken
) -> contextlib.AbstractContextManager[tuple[Dispatcher, str]]:
    """Give a dispatcher, and a line that says what was chosen and why. Raises CannotRun if a named device fails."""
    if options.ray:
        return _on_cluster(options.ray, options, processes, cancel)
    return _on_this_machine(options, parts, processes, cancel)


@contextlib.contextmanager
def _on_cluster(
    address: str, options: DeviceOptions, processes: ProcessPool, cancel: CancelToken
) -> Iterator[tuple[Dispatcher, str]]:
    from yolo_augment.workers.cluster.connect import connected

    with connected(address, options.workers):
        from yolo_augment.workers.cluster.actors import RayCluster  # which imports Ray

        cpu, cluster = CpuWorker(processes), RayCluster(options, cancel)
        cpu.role = Role.STANDBY
        dispatcher = Dispatcher([cpu], processes, cancel, cluster)
        yield dispatcher, f"Rendering with {cluster.description()}, because Ray is set to {address}."


@contextlib.contextmanager
def _on_this_machine(
    options: DeviceOptions, parts: DaliParts, processes: ProcessPool, cancel: CancelToken
) -> Iterator[tuple[Dispatcher, str]]:
    cpu = CpuWorker(processes)
    dispatcher = Dispatcher([cpu], processes, cancel)
    with contextlib.closing(dispatcher):
        is_auto = options.device == ("auto",)
        cards, no_gpu = _find_cards(options)
        names = [f"gpu:{device_id}" for device_id in range(len(cards))] + ["cpu"] if is_auto else list(options.device)
        if "cpu" not in names:
            cpu.role = Role.STANDBY
        cores_each = max(1, options.workers // len(names))
        devices = [dali_worker(name, cores_each, options, parts, cancel) for name in names if name != "cpu"]
        dispatcher.workers = [*devices, cpu]

        with ThreadPoolExecutor() as pool:
            checks = list(pool.map(lambda worker: _check(worker, cards, options), devices))
        cancel.check()
        dispatcher.sitting_out = [worker for worker, check in zip(devices, checks) if check.error]
        failed = [check.error for check in checks if check.error]
        used = [check.description for check in checks if not check.error]
        if failed and (not is_auto or (options.encoder == Encoder.GPU and not used)):
            raise CannotRun(f"the GPU was asked for, but {failed[0]}")
        if "cpu" in names:
            used.append(f"OpenCV on {count(options.workers, 'CPU core')}")
        if not is_auto:
            why = f"the device is set to {','.join(names)}"
        else:
            why = "; ".join(failed) or no_gpu or "auto takes every GPU that passes its self-check, and the cores"
        yield dispatcher, f"Rendering with {' and with '.join(used)}, because {why}."


def _find_cards(options: DeviceOptions) -> tuple[list[str], str]:
    """Return the cards' names, or why there are none. The driver is left alone unless a card may be used."""
    named = [device_id for device_id in map(card_number, options.device) if device_id is not None]
    if not named and options.device != ("auto",):
        return [], ""
    try:
        cards = cuda.list_cards()
    except DeviceError as error:
        if named or options.encoder == Encoder.GPU:
            raise CannotRun(f"the GPU was asked for, but {error}") from None
        return [], str(error)
    if named and max(named) >= len(cards):
        there_are = "there is only 1 GPU" if len(cards) == 1 else f"there are only {len(cards)} GPUs"
        raise CannotRun(f"gpu:{max(named)} was asked for, but {there_are}, numbered from 0")
    return cards, ""


class _Check(NamedTuple):
    description: str = ""
    error: str = ""


def _check(worker: DaliWorker, cards: list[str], options: DeviceOptions) -> _Check:
    """Start a worker that has a self-check to pass. One that fails is tried again from the second pass on."""
    device_id = card_number(worker.name)
    if device_id is None and options.encoder != Encoder.GPU:
        return _Check("DALI on its CPU back end")
    try:
        verdict = worker.start()
    except DeviceError as error:
        worker.close()
        return _Check(error=f"{worker.name} failed its self-check: {error}")
    if device_id is None:
        return _Check("DALI on its CPU back end (encoding with nvImageCodec)")
    details = [cards[device_id], *verdict.shortfalls]
    if not verdict.encoder_error:
        details.append("encoding on the CPU" if options.encoder == Encoder.CPU else "encoding with nvJPEG")
    return _Check(f"DALI on {worker.name} ({'; '.join(details)})")

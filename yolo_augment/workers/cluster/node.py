"""What an actor does on its node: the work of one core or of one card."""

import os
import pkgutil
import signal
from typing import NamedTuple

from yolo_augment.common import timing
from yolo_augment.common.cancel import CancelToken
from yolo_augment.render.dali import cuda
from yolo_augment.workers.base import BatchResult
from yolo_augment.workers.cluster.shared_folders import Landmarks, check_landmarks
from yolo_augment.workers.cpu import augment_batch
from yolo_augment.workers.dali import DaliWorker
from yolo_augment.workers.dali_setup import dali_worker
from yolo_augment.workers.options import DeviceOptions
from yolo_augment.workers.pool import without_cuda
from yolo_augment.workers.processes import tune_process
from yolo_augment.workers.task import Context, Task

CORES_FOR_A_CARD = 8
DALI_PARTS = "yolo_augment.augment:DALI_PARTS"  # by name, as DALI needs the graph's source text


class Assignment(NamedTuple):
    device: str  # cpu, dali-cpu or gpu:0, as Ray shows each actor only its own card
    options: DeviceOptions
    context: Context
    landmarks: Landmarks
    lease: str


class Node:
    def __init__(self, assignment: Assignment) -> None:
        """Raises CannotRun or DeviceError if this node cannot do the work."""
        check_landmarks(assignment.landmarks, assignment.lease)
        tune_process()
        self._assignment, self._cancel = assignment, CancelToken()
        self._dali: DaliWorker | None = None
        is_card = assignment.device.startswith("gpu")
        if is_card:
            cuda.list_cards()
        else:
            without_cuda(self._cancel)
        if assignment.device != "cpu":
            cores = min(CORES_FOR_A_CARD, len(os.sched_getaffinity(0))) if is_card else 1
            parts = pkgutil.resolve_name(DALI_PARTS)
            self._dali = dali_worker(assignment.device, cores, assignment.options, parts, self._cancel)
            self._dali.start()
        timing.take_with_cpu_time()

    def run(self, tasks: list[Task]) -> BatchResult:
        lease, context = self._assignment.lease, self._assignment.context
        tasks = [task._replace(paths=task.paths._replace(output=lease)) for task in tasks]
        if self._dali:
            batch = self._dali.run(tasks, context)
        else:
            batch = augment_batch(self._cancel, tasks, context)
            batch.seconds = timing.take_with_cpu_time()
        # Where the cause may lie with this node, the driver's cores get a try.
        batch.device_error = batch.device_error or next((result.error for result in batch.results if result.retry), "")
        batch.results = [result for result in batch.results if not result.retry]
        for result in batch.results:
            result.error = result.error.replace(lease, self._assignment.landmarks.output)
        return batch

    def cancel(self) -> None:
        self._cancel.cancel(signal.SIGINT)

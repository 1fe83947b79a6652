"""Keep an actor on each core and card that the cluster offers during a pass. Ray places and restarts them."""

import logging
import math
import pickle
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import ray

from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.errors import CannotRun
from yolo_augment.common.text import count
from yolo_augment.effects.own import send_helpers_by_value
from yolo_augment.output import leases
from yolo_augment.workers.base import Worker
from yolo_augment.workers.cluster import actor
from yolo_augment.workers.cluster.node import Assignment
from yolo_augment.workers.cluster.shared_folders import Landmarks, find_landmarks
from yolo_augment.workers.cluster.worker import RayWorker
from yolo_augment.workers.options import DeviceOptions
from yolo_augment.workers.task import Context, Task

log = logging.getLogger(__name__)
CARD, CARD_SLOTS = "gpu:0", 4
LOOK_SECONDS = 2.0  # between looks for new nodes
QUIET_WAIT_SECONDS = 15.0


@dataclass
class _Member:
    """One actor. It is starting, at work, or of no use in this pass."""

    device: str
    handle: Any
    lease: str = ""
    starting: Future[tuple[str, str]] | None = None
    worker: RayWorker | None = None
    fault: str = ""  # such an actor stays, or Ray would put the next one in the same place


class RayCluster:
    def __init__(self, options: DeviceOptions, cancel: CancelToken) -> None:
        """Call it while connected. Raises CannotRun if the cluster cannot give the devices that are named."""
        self._options, self._cancel = options, cancel
        self._devices = (CARD, "cpu") if options.device == ("auto",) else options.device
        self._nodes = ray.nodes()
        if any(device.startswith("gpu") and device != CARD for device in self._devices):
            raise CannotRun("with --ray, the cluster chooses the cards: use --device gpu")
        if CARD in options.device and not self._offered(CARD):
            raise CannotRun("the GPU was asked for, but the Ray cluster has none")
        send_helpers_by_value()
        ray.cloudpickle.register_pickle_by_value(actor)
        self._actor_class: Any = ray.remote(max_restarts=-1)(actor.Actor)
        self._version = actor.installed_version()
        self._members: list[_Member] = []
        self._warnings: set[str] = set()
        self._last_look = self._last_served = -math.inf

    def description(self) -> str:
        units = {CARD: "GPU", "cpu": "CPU core", "dali-cpu": "DALI CPU back end"}
        offers = [count(self._offered(device), units[device]) for device in self._devices if self._offered(device)]
        nodes = count(sum(node["Alive"] for node in self._nodes), "node")
        return f"{' and '.join(offers) or 'no cores yet'} on {nodes}"

    def new_workers(self, tasks: Sequence[Task], waiting: int, context: Context) -> list[Worker]:
        now = time.monotonic()
        if not self._members or any(member.worker for member in self._members):
            self._last_served = now
        starting = [member for member in self._members if self._needs_new_start(member)]
        if now > self._last_look + LOOK_SECONDS:
            self._nodes, self._last_look = ray.nodes(), now
            starting += self._enlist(waiting)
        if starting:
            landmarks = find_landmarks(tasks)
            for member in starting:
                self._start(member, landmarks, context)
        started = [member for member in self._members if member.starting and member.starting.done()]
        workers: list[Worker] = [worker for member in started if (worker := self._admit(member))]
        if all(member.fault for member in self._members) and self._nothing_more_on_offer():
            raise CannotRun(f"no node of the Ray cluster can do the work; {self._members[-1].fault}")
        if now > self._last_served + QUIET_WAIT_SECONDS:
            self._warn("Waiting for the Ray cluster: it has no free core or card.")
        return workers

    def end_pass(self) -> None:
        for member in self._members:
            ray.kill(member.handle)
            leases.revoke(member.lease)
        self._members, self._warnings, self._last_look = [], set(), -math.inf

    def _offered(self, device: str) -> int:
        resource = "GPU" if device == CARD else "CPU"
        total = sum(int(node["Resources"].get(resource, 0)) for node in self._nodes if node["Alive"])
        on_cores = [name for name in self._devices if name != CARD]
        return total if device == CARD else len(range(on_cores.index(device), total, len(on_cores)))

    def _nothing_more_on_offer(self) -> bool:
        return len(self._members) >= sum(map(self._offered, self._devices))

    def _enlist(self, waiting: int) -> list[_Member]:
        """No more than there are sources, and at least one, so that a cluster which grows on demand sees some."""
        have = Counter(member.device for member in self._members)
        useless = Counter(member.device for member in self._members if member.fault)
        new = []
        for device in self._devices:
            wanted = min(self._offered(device), waiting + useless[device])
            new += [self._create(device) for _ in range(wanted - have[device])]
        if not (new or self._members):
            new.append(self._create(self._devices[-1]))
        self._members += new
        return new

    def _create(self, device: str) -> _Member:
        # A card reserves no cores, as the other actors would hold them all. One more thread is for `cancel`.
        needs = {"num_gpus": 1, "num_cpus": 0} if device == CARD else {"num_cpus": 1}
        return _Member(device, self._actor_class.options(max_concurrency=_slots(device) + 1, **needs).remote())

    def _start(self, member: _Member, landmarks: Landmarks, context: Context) -> None:
        member.lease = leases.grant(landmarks.output)
        assignment = pickle.dumps(Assignment(member.device, self._options, context, landmarks, member.lease))
        # Retries last until Ray has found the actor a place.
        member.starting = member.handle.start.options(max_task_retries=-1).remote(self._version, assignment).future()

    def _needs_new_start(self, member: _Member) -> bool:
        if not (member.worker and member.worker.error):
            return False
        worker, member.worker = member.worker, None
        member.fault = "" if worker.is_lost else f"{worker.name}: {worker.error}"
        return worker.is_lost

    def _admit(self, member: _Member) -> RayWorker | None:
        assert member.starting is not None
        starting, member.starting = member.starting, None
        try:
            node_id, fault = starting.result()
            name = f"node {self._name_of(node_id)}" + (" gpu" if member.device == CARD else "")
        except ray.exceptions.RayError as error:
            name, fault = "a node", " ".join(str(error).split())[:300]
        if fault:
            member.fault = f"{name}: {fault}"
            self._warn(f"Not using {member.fault}")
        else:
            member.worker = RayWorker(name, member.handle, _slots(member.device), member.lease, self._cancel)
        return member.worker

    def _name_of(self, node_id: str) -> str:
        if all(node["NodeID"] != node_id for node in self._nodes):
            self._nodes = ray.nodes()
        return str(next(node["NodeName"] for node in self._nodes if node["NodeID"] == node_id))

    def _warn(self, warning: str) -> None:
        if warning not in self._warnings:
            self._warnings.add(warning)
            log.warning("%s", warning)


def _slots(device: str) -> int:
    return CARD_SLOTS if device == CARD else 1

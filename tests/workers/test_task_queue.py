"""Who gets which tasks, on a simulated clock."""

import heapq
import itertools
import threading
from dataclasses import dataclass, field

import pytest

from yolo_augment.common.timing import CPU_TIME
from yolo_augment.datasets.source import Source
from yolo_augment.formats.splits import Split
from yolo_augment.workers.base import BatchResult, Role
from yolo_augment.workers.meter import Meter
from yolo_augment.workers.task import Result, Task
from yolo_augment.workers.task_queue import TaskQueue


@dataclass(eq=False)
class StandIn:
    role: Role
    slots: int
    seconds_a_source: float
    cores_a_slot: float = 1
    batch_sources: int = 24
    batch_bytes: int = 10**9
    batches: list = field(default_factory=list)  # start, end and size of each

    @property
    def sources(self):
        return sum(size for _, _, size in self.batches)

    @property
    def end(self):
        return max(end for _, end, _ in self.batches)

    def busy_slots(self, moment):
        return len([1 for start, end, _ in self.batches if start <= moment < end])


class MustWait(Exception):
    pass


def make_tasks(count, copies=7):
    return [
        Task(Source(f"{copies}-{index}.jpg", "", None, "", Split.NONE, 1000, 0), None, copies) for index in range(count)
    ]


@pytest.fixture
def simulate(monkeypatch):
    def must_wait(condition, timeout=None):
        raise MustWait

    def run(tasks, *workers):
        meters = [Meter(worker) for worker in workers]
        queue, running, order, now = TaskQueue(meters), [], itertools.count(), 0.0
        queue.add(tasks)
        queue.complete()
        idle = [meter for meter in meters for _ in range(meter.worker.slots)]
        while True:
            asking, idle = idle, []
            for meter in asking:
                try:
                    batch = queue.take(meter)
                except MustWait:
                    idle.append(meter)
                    continue
                if batch:
                    seconds = len(batch) * meter.worker.seconds_a_source
                    meter.worker.batches.append((now, now + seconds, len(batch)))
                    heapq.heappush(running, (now + seconds, next(order), meter, batch, seconds))
            if not running:
                assert sum(worker.sources for worker in workers) == len(tasks)
                return meters
            now, _, meter, batch, seconds = heapq.heappop(running)
            results = [Result(task.source.name, written=[*range(task.copies)], pixels=task.copies) for task in batch]
            cost = {CPU_TIME: seconds * meter.worker.cores_a_slot}
            queue.finish(meter, batch, BatchResult(results, seconds=cost), seconds, lost=False)
            idle.insert(0, meter)

    monkeypatch.setattr(threading.Condition, "wait", must_wait)
    return run


def test_a_fast_card_adds_to_the_cores_that_it_leaves_and_gets_large_batches(simulate):
    card, cpu = StandIn(Role.DEVICE, 6, 0.012, cores_a_slot=0.67), StandIn(Role.CPU, 16, 0.07, batch_sources=4)
    simulate(make_tasks(5000), card, cpu)
    assert cpu.busy_slots(cpu.end / 2) == 12
    assert card.sources / len(card.batches) > 16
    assert max(card.end, cpu.end) == pytest.approx(5000 / (6 / 0.012 + 12 / 0.07), rel=0.05)


def test_a_device_that_does_not_pay_for_its_cores_gives_them_back(simulate):
    slow, cpu = StandIn(Role.DEVICE, 1, 0.5), StandIn(Role.CPU, 2, 0.07, batch_sources=4)
    meter, _ = simulate(make_tasks(1000), slow, cpu)
    assert meter.too_slow and len(slow.batches) == 3
    assert cpu.busy_slots(slow.end / 2) == 1 and cpu.busy_slots(cpu.end / 2) == 2


@pytest.mark.parametrize("sources", [300, 1000, 1111])
def test_a_slow_device_that_costs_no_cores_stays_but_does_not_hold_up_the_end(simulate, sources):
    slow, cpu = StandIn(Role.DEVICE, 2, 1.0, cores_a_slot=0.01), StandIn(Role.CPU, 2, 0.07, batch_sources=4)
    meter, _ = simulate(make_tasks(sources), slow, cpu)
    assert not meter.too_slow and cpu.end * 0.7 < slow.end <= cpu.end


def test_every_device_gets_a_batch_and_a_single_source_goes_to_the_cpu(simulate):
    def workers():
        return StandIn(Role.DEVICE, 6, 1), StandIn(Role.DEVICE, 6, 1), StandIn(Role.CPU, 32, 0.07)

    assert [meter.worker.sources for meter in simulate(make_tasks(3), *workers())] == [1, 1, 1]
    assert [meter.worker.sources for meter in simulate(make_tasks(1), *workers())] == [0, 0, 1]


def test_cores_on_standby_take_only_what_needs_no_rendering(simulate):
    slow, slower, cpu = StandIn(Role.DEVICE, 2, 0.5), StandIn(Role.DEVICE, 2, 3), StandIn(Role.STANDBY, 8, 0.07)
    *_, meter = simulate(make_tasks(100) + make_tasks(30, copies=0), slow, slower, cpu)
    assert cpu.sources == 30 and meter.fallbacks.decoded == 0 and slower.end <= slow.end

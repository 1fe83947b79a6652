"""Run batches of tasks on every core, and the engine that does so with the OpenCV renderer."""

import contextlib
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

from yolo_augment import cpu, stop
from yolo_augment.images import Photo
from yolo_augment.jobs import Job, prepare
from yolo_augment.plan import Plan
from yolo_augment.settings import Settings
from yolo_augment.tasks import Context, Outcome, Task
from yolo_augment.timing import stage
from yolo_augment.workers import WorkerDied, Workers

BATCH_SOURCES = 32
BATCH_BYTES = 2_000_000


class Engine:
    """Each lane is a thread that sees one batch through at a time. Here a worker process does all of its work."""

    def __init__(self, settings: Settings, description: str, lanes: int, fork: bool) -> None:
        self.description = description
        self.lanes = lanes
        self.threads = dict.fromkeys(("read", "plan", "labels", "render", "encode", "write"), lanes)
        self.workers = Workers(settings, lanes, fork)
        self._lane_pool = ThreadPoolExecutor(lanes, "lane")

    def process(self, tasks: Sequence[Task], context: Context) -> Generator[list[Outcome], None, None]:
        """The outcomes of each batch, as it ends."""
        return self.each(lambda batch: self.run_batch(batch, context), tasks)

    def each(self, run: Callable[[list[Task]], list[Any]], tasks: Sequence[Task]) -> Generator[list[Any], None, None]:
        """The results of `run` on each batch. Only a few batches are under way at a time."""
        running: set[Future[list[Any]]] = set()
        try:
            for batch in _batches(tasks, self.lanes):
                if len(running) >= 2 * self.lanes:
                    yield from _next_results(running)
                if stop.flag.value:
                    break
                running.add(self._lane_pool.submit(_surviving_crashes, run, batch))
            while running:
                yield from _next_results(running)
        finally:
            for future in running:
                future.cancel()
            wait(running)

    def run_batch(self, batch: list[Task], context: Context) -> list[Outcome]:
        return self.workers.call(augment_with_opencv, batch, context)

    def rest(self) -> None:
        """Give back what is not needed between passes."""

    def close(self) -> None:
        self._lane_pool.shutdown()
        self.workers.close()


def _batches(tasks: Sequence[Task], lanes: int) -> Iterator[list[Task]]:
    """Batches shrink towards the end, so that all lanes finish together."""
    batch: list[Task] = []
    size = 0
    for index, task in enumerate(tasks):
        batch.append(task)
        size += task.source.size
        if size >= BATCH_BYTES or len(batch) >= min(BATCH_SOURCES, (len(tasks) - index) // (2 * lanes)):
            yield batch
            batch, size = [], 0


def _next_results(running: set[Future[list[Any]]]) -> Iterator[list[Any]]:
    for future in wait(running, return_when=FIRST_COMPLETED).done:
        running.remove(future)
        yield future.result()


def _surviving_crashes(run: Callable[[list[Task]], list[Any]], batch: list[Task]) -> list[Any]:
    """If a worker dies, each source gets a try of its own, so that only one that kills it again is rejected."""
    with contextlib.suppress(WorkerDied):
        return run(batch)
    results = []
    for task in batch:
        try:
            results += run([task])
        except WorkerDied as error:
            results.append(Outcome(task.source.name, f"{task.source.image}: {error}"))
    return results


def augment_with_opencv(tasks: list[Task], context: Context) -> list[Outcome]:
    outcomes = []
    with contextlib.suppress(stop.Stopped):
        for job in prepare(tasks, context):
            outcomes.append(_finish_with_opencv(job, context) if isinstance(job, Job) else job)
    return outcomes


def _finish_with_opencv(job: Job, context: Context) -> Outcome:
    with job.catching_failure():
        with stage("read"):
            photo = job.photo.decoded() if job.plans else job.photo.checked()
        job.write_original()
        for number, image in opencv_copies(photo, job.plans, context.settings.jpeg_quality):
            job.write(number, image)
    return job.outcome


def opencv_copies(photo: Photo, plans: Mapping[int, Plan], quality: int) -> Iterator[tuple[int, bytes]]:
    planes = None
    for number, plan in plans.items():
        with stage("render"):
            planes = planes or cpu.to_planes(photo, plan.source_size)
            rendered = cpu.render(planes, plan)
        with stage("encode"):
            image = cpu.encode(rendered, quality)
        yield number, image

"""The engine for the DALI graph: worker processes read, and the main process renders, encodes and writes."""

import contextlib

from yolo_augment import stop
from yolo_augment.engine import Engine
from yolo_augment.jobs import Job, prepare
from yolo_augment.renderer import GRAPHS, GraphRenderer, Order
from yolo_augment.settings import Settings
from yolo_augment.tasks import Context, Outcome, Task
from yolo_augment.timing import stage

MAX_READERS = 12
HANDOVER_BYTES = 100e6  # the most that a reader sends at once


class GraphEngine(Engine):
    def __init__(self, settings: Settings, description: str, renderer: GraphRenderer) -> None:
        super().__init__(settings, description, GRAPHS + min(MAX_READERS, settings.workers // 2), fork=False)
        self.threads |= {"render": GRAPHS, "nv-encode": GRAPHS, "encode": settings.workers, "write": settings.workers}
        self.renderer = renderer

    def run_batch(self, batch: list[Task], context: Context) -> list[Outcome]:
        outcomes: list[Outcome] = []
        with contextlib.suppress(stop.Stopped):
            while batch:
                stop.check()
                prepared = self.workers.call(read_for_dali, batch, context)
                jobs = [item for item in prepared if isinstance(item, Job)]
                orders = [Order(job.photo, job.plans, job.write) for job in jobs]
                failed = self.renderer.render(orders)
                for job, order in zip(jobs, orders):
                    if order in failed:
                        # From the file again: what was handed over for DALI need not be a JPEG.
                        outcomes += super().run_batch([job.task], context)
                    else:
                        outcomes.append(job.outcome)
                outcomes += [item for item in prepared if isinstance(item, Outcome)]
                finished = {outcome.name for outcome in outcomes}
                batch = [task for task in batch if task.source.name not in finished]
        return outcomes

    def rest(self) -> None:
        self.renderer.rest()

    def close(self) -> None:
        super().close()
        self.renderer.close()


def read_for_dali(tasks: list[Task], context: Context) -> list[Job | Outcome]:
    """In a worker: all that needs no graph. Stops early where the photos are large."""
    prepared: list[Job | Outcome] = []
    held = 0
    for job in prepare(tasks, context):
        if isinstance(job, Outcome):
            prepared.append(job)
            continue
        with job.catching_failure():
            with stage("read"):
                job.photo = job.photo.for_dali() if job.plans else job.photo.checked()
            job.write_original()
        if job.outcome.cause or not job.plans:
            prepared.append(job.outcome)
            continue
        prepared.append(job)
        held += len(job.photo.encoded)
        if held > HANDOVER_BYTES:
            break
    return prepared

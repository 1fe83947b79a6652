"""The batch loop of every worker: render prepared jobs, encode the copies, and write the files."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence

from yolo_augment.common.cancel import Cancelled, CancelToken
from yolo_augment.common.errors import CannotRun, DeviceError
from yolo_augment.common.timing import stage
from yolo_augment.render.base import Rendered, Renderer
from yolo_augment.workers.base import BatchResult
from yolo_augment.workers.prepare import Job, Prepared
from yolo_augment.workers.task import failure

# Calls the function on each copy, and returns when all are done.
WriteAll = Callable[[Callable[[Rendered], None], Sequence[Rendered]], None]


def write_in_turn(write: Callable[[Rendered], None], copies: Sequence[Rendered]) -> None:
    for copy in copies:
        write(copy)


def execute(groups: Iterable[Prepared], renderer: Renderer, write_all: WriteAll, cancel: CancelToken) -> BatchResult:
    """Finish each group of jobs together. A cancelled run or a failing device ends this early, with what is done."""
    batch = BatchResult()
    try:
        for jobs, failures in groups:
            batch.results += failures
            try:
                _finish(jobs, renderer, write_all, cancel)
            finally:
                batch.results += [job.result for job in jobs if job.has_ended]
    except Cancelled:
        pass
    except DeviceError as error:
        batch.device_error = str(error)
    return batch


def _finish(jobs: list[Job], renderer: Renderer, write_all: WriteAll, cancel: CancelToken) -> None:
    by_name = {job.task.source.name: job for job in jobs}

    def write_copy(copy: Rendered) -> None:
        cancel.check()
        job = by_name[copy.name]
        with _failing_only(job):
            _write(job, copy.number, copy.pixels.to_jpeg())

    for job in jobs:
        cancel.check()
        with _failing_only(job):
            with stage("write"):
                job.writer.start(adopting=job.task.adopt and bool(job.unwritten))
            if 0 in job.unwritten:
                _write(job, 0, job.original)
    requests = [job.request for job in jobs if not job.has_ended]
    with _failing_only(*jobs), contextlib.closing(renderer.render(requests)) as rendered:
        for copies in rendered:
            write_all(write_copy, copies)


def _write(job: Job, number: int, image: bytes) -> None:
    with stage("write"):
        job.writer.write(number, image, job.labels[number])
    job.unwritten.remove(number)


@contextlib.contextmanager
def _failing_only(*jobs: Job) -> Iterator[None]:
    """An error fails those of these jobs that have not ended, unless it concerns the device or the whole run."""
    try:
        yield
    except (CannotRun, DeviceError):
        raise
    except Exception as error:
        for job in jobs:
            if not job.has_ended:
                failed = failure(job.task.source, error)
                job.result.error, job.result.retry = failed.error, failed.retry

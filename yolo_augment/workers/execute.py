"""The batch loop of every worker: render prepared tasks, encode the copies, and write the files."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence

from yolo_augment.common.cancel import Cancelled, CancelToken
from yolo_augment.common.errors import CannotRun, DeviceError
from yolo_augment.common.timing import stage
from yolo_augment.render.base import Rendered, Renderer
from yolo_augment.workers.base import BatchResult
from yolo_augment.workers.prepare import PreparedGroup, PreparedTask
from yolo_augment.workers.task import failure

# Calls the function on each copy, and returns when all are done.
WriteAll = Callable[[Callable[[Rendered], None], Sequence[Rendered]], None]


def write_in_turn(write: Callable[[Rendered], None], copies: Sequence[Rendered]) -> None:
    for copy in copies:
        write(copy)


def execute(
    groups: Iterable[PreparedGroup], renderer: Renderer, write_all: WriteAll, cancel: CancelToken
) -> BatchResult:
    """Finish each group's tasks together. A cancelled run or a failing device ends this early, with what is done."""
    batch = BatchResult()
    try:
        for prepared_tasks, failures in groups:
            batch.results += failures
            try:
                _finish(prepared_tasks, renderer, write_all, cancel)
            finally:
                batch.results += [prepared.result for prepared in prepared_tasks if prepared.has_ended]
    except Cancelled:
        pass
    except DeviceError as error:
        batch.device_error = str(error)
    return batch


def _finish(prepared_tasks: list[PreparedTask], renderer: Renderer, write_all: WriteAll, cancel: CancelToken) -> None:
    by_name = {prepared.task.source.name: prepared for prepared in prepared_tasks}

    def write_copy(copy: Rendered) -> None:
        cancel.check()
        prepared = by_name[copy.name]
        with _failing_only(prepared):
            _write(prepared, copy.number, copy.pixels.to_jpeg())

    for prepared in prepared_tasks:
        cancel.check()
        with _failing_only(prepared):
            with stage("write"):
                prepared.writer.start(adopting=prepared.task.adopt and not prepared.has_ended)
                for number in sorted(prepared.masks.keys() - prepared.unwritten):
                    prepared.writer.write_mask(number, prepared.masks[number])
                    del prepared.masks[number]
            if prepared.original:
                _write(prepared, 0, prepared.original)
    requests = [request for prepared in prepared_tasks if not prepared.has_ended for request in prepared.requests]
    with _failing_only(*prepared_tasks), contextlib.closing(renderer.render(requests)) as rendered:
        for copies in rendered:
            write_all(write_copy, copies)


def _write(prepared: PreparedTask, number: int, image: bytes) -> None:
    with stage("write"):
        prepared.writer.write(number, image, prepared.labels[number], prepared.masks.get(number))
    prepared.masks.pop(number, None)
    prepared.unwritten.remove(number)


@contextlib.contextmanager
def _failing_only(*prepared_tasks: PreparedTask) -> Iterator[None]:
    """An error fails those of these tasks that have not ended, unless it concerns the device or the whole run."""
    try:
        yield
    except (CannotRun, DeviceError):
        raise
    except Exception as error:
        for prepared in prepared_tasks:
            if not prepared.has_ended:
                failed = failure(prepared.task.source, error)
                prepared.result.error, prepared.result.retry = failed.error, failed.retry

"""Turn tasks into jobs: read and check each source, draw its plans, and move its labels."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import bbox_utils
from bbox_utils import Motion, Moved
from yolo_augment import stop
from yolo_augment.adopt import adopt
from yolo_augment.errors import CannotRun
from yolo_augment.images import Photo
from yolo_augment.outputs import UNWRITTEN
from yolo_augment.plan import Plan, draw_plans
from yolo_augment.scan import HELD_OUT
from yolo_augment.tasks import Context, Loaded, Outcome, Task, failure, load
from yolo_augment.timing import stage

GROUP_BYTES = 6_000_000  # labels are moved for as many sources at once as hold this much in memory
_PLAIN_ROWS = re.compile(rb"(?:\d+(?: (?:0(?:\.\d*)?|[12](?:\.0*)?))+(?:\n|\Z))*")


@dataclass
class Job:
    """All that is needed to finish one source. Only the pixels are left to do."""

    task: Task
    photo: Photo
    original: bytes  # empty once the output has it
    plans: dict[int, Plan]  # by pair number, for the copies that are still to be made
    labels: list[bytes]  # by pair number
    outcome: Outcome  # how it ends, once every pair is written

    def write(self, number: int, image: bytes) -> None:
        stop.check()
        with self.catching_failure(), stage("write"):
            self.outcome.pairs[number] = self.task.target.write(number, image, self.labels[number])

    def write_original(self) -> None:
        if self.original:
            self.write(0, self.original)
            self.original = b""

    @contextlib.contextmanager
    def catching_failure(self) -> Iterator[None]:
        """A failure rejects this source alone, unless it is the output's disk that fails."""
        try:
            yield
        except CannotRun:
            raise
        except Exception as error:
            failed = failure(self.task.source, error)
            self.outcome.cause, self.outcome.lasting = failed.cause, failed.lasting


def prepare(tasks: Iterable[Task], context: Context) -> Iterator[Job | Outcome]:
    """A job for each task, or the outcome of one that is rejected. Few photos are in memory at a time."""
    settings = context.settings
    group: list[tuple[Task, Loaded, list[Plan]]] = []
    held = 0
    for task in tasks:
        stop.check()
        try:
            with stage("read"):
                task.target.check_name(task.copies)
                loaded = load(task.source, context)
            with stage("plan"):
                size, name = loaded.photo.size, task.source.name
                plans = draw_plans(settings.recipe, settings.seed, name, size, settings.max_size, task.copies)
        except Exception as error:
            yield failure(task.source, error)
            continue
        group.append((task, loaded, plans))
        held += len(loaded.data) + (0 if loaded.photo.rgb is None else loaded.photo.rgb.nbytes)
        held += 30 * len(loaded.label_data) * task.copies
        if held >= GROUP_BYTES:
            yield from _finish(group, context)
            group, held = [], 0
    yield from _finish(group, context)


def _finish(group: list[tuple[Task, Loaded, list[Plan]]], context: Context) -> list[Job | Outcome]:
    """If the group fails, its sources are tried singly, so that only the one at fault is rejected."""
    try:
        with stage("labels"):
            motions = [
                Motion(loaded.parsed.labels, plan.label_matrix(), plan.size)
                for _, loaded, plans in group
                for plan in plans
            ]
            moved = iter(bbox_utils.move(motions, context.rules))
            return [_job(task, loaded, plans, [next(moved) for _ in plans], context) for task, loaded, plans in group]
    except Exception as error:
        if len(group) == 1:
            return [failure(group[0][0].source, error)]
        return [result for member in group for result in _finish([member], context)]


def _job(task: Task, loaded: Loaded, plans: list[Plan], copies: list[Moved], context: Context) -> Job:
    parsed = loaded.parsed
    labels = [_original_label(task, loaded, context), *(copy.text for copy in copies)]
    if task.adopt:
        pairs = adopt(task, loaded, labels, context.rules)
    else:
        pairs = [pair if loaded.digest == task.digest else pair._replace(current=False) for pair in task.pairs]
    pairs += [UNWRITTEN] * (len(labels) - len(pairs))
    due = [number for number in range(len(labels)) if not pairs[number].current]
    changes = [parsed if number == 0 else copies[number - 1] for number in due]
    before = Counter(parsed.labels.classes.tolist())
    after = Counter([number for copy in copies for number in copy.classes])
    outcome = Outcome(
        task.source.name,
        digest=loaded.digest,
        pairs=pairs,
        classes={number: (count, count + after[number]) for number, count in before.items()},
        written=due,
        adopted=len(labels) - len(due) if task.adopt else 0,
        clipped=sum(change.clipped for change in changes),
        dropped=sum(change.dropped for change in changes),
    )
    original = loaded.data if 0 in due else b""
    return Job(task, loaded.photo, original, {n: plans[n - 1] for n in due if n}, labels, outcome)


def _original_label(task: Task, loaded: Loaded, context: Context) -> bytes:
    """A held-out label keeps its very bytes, unless a trainer would stumble over them."""
    parsed, data = loaded.parsed, loaded.label_data
    if task.source.side in HELD_OUT and not (parsed.clipped or parsed.dropped) and _PLAIN_ROWS.fullmatch(data):
        box_rows = sum(line.count(b" ") == 4 for line in data.splitlines())
        if parsed.labels.kind == "box" or not box_rows:
            return data
    return bbox_utils.to_text(parsed.labels, context.rules)

"""Turn tasks into jobs: read and check each source, draw its plans, and move its labels."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import bbox_utils
from bbox_utils import Motion, Moved
from yolo_augment.adopt import adopt
from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.timing import stage
from yolo_augment.images import Photo
from yolo_augment.outputs import UNWRITTEN
from yolo_augment.plan import Plan, draw_plans
from yolo_augment.render.base import RenderRequest
from yolo_augment.scan import HELD_OUT
from yolo_augment.tasks import Context, Loaded, Outcome, Task, failure, load

GROUP_BYTES = 6_000_000  # labels are moved for as many sources at once as hold this much in memory
_PLAIN_ROWS = re.compile(rb"(?:\d+(?: (?:0(?:\.\d*)?|[12](?:\.0*)?))+(?:\n|\Z))*")


@dataclass
class Job:
    """All that is needed to finish one task. Only the pixels and the writing are left to do."""

    task: Task
    request: RenderRequest
    original: bytes
    labels: list[bytes]  # by copy number
    unwritten: set[int]
    outcome: Outcome  # how it ends, once every file is written

    @property
    def has_ended(self) -> bool:
        return not self.unwritten or bool(self.outcome.cause)

    @property
    def memory(self) -> int:
        image = self.request.image
        fields = sum(plan.field.nbytes for plan in self.request.plans.values() if plan.field is not None)
        return len(image.encoded) + (0 if image.rgb is None else image.rgb.nbytes) + fields


class Prepared(NamedTuple):
    jobs: list[Job]
    failures: list[Outcome]


def prepare(
    tasks: Iterable[Task], context: Context, for_renderer: Callable[[Photo], Photo], cancel: CancelToken
) -> Iterator[Prepared]:
    """Yield each task's job or failure. `for_renderer` checks an image to its end, and gives the renderer's form."""
    for job in _plan_all(tasks, context, cancel):
        if isinstance(job, Outcome):
            yield Prepared([], [job])
            continue
        try:
            with stage("read"):
                image = job.request.image
                image = for_renderer(image) if job.request.plans else image.checked()
        except Exception as error:
            yield Prepared([], [failure(job.task.source, error)])
        else:
            yield Prepared([replace(job, request=job.request._replace(image=image))], [])


def _plan_all(tasks: Iterable[Task], context: Context, cancel: CancelToken) -> Iterator[Job | Outcome]:
    """A job for each task, or the outcome of one that is rejected. Few photos are in memory at a time."""
    settings = context.settings
    group: list[tuple[Task, Loaded, list[Plan]]] = []
    held = 0
    for task in tasks:
        cancel.check()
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
        pixels=math.prod(loaded.photo.size) * sum(number > 0 for number in due),
        adopted=len(labels) - len(due) if task.adopt else 0,
        clipped=sum(change.clipped for change in changes),
        dropped=sum(change.dropped for change in changes),
    )
    original = loaded.data if 0 in due else b""
    request = RenderRequest(task.source.name, loaded.photo, {n: plans[n - 1] for n in due if n})
    return Job(task, request, original, labels, set(due), outcome)


def _original_label(task: Task, loaded: Loaded, context: Context) -> bytes:
    """A held-out label keeps its very bytes, unless a trainer would stumble over them."""
    parsed, data = loaded.parsed, loaded.label_data
    if task.source.side in HELD_OUT and not (parsed.clipped or parsed.dropped) and _PLAIN_ROWS.fullmatch(data):
        box_rows = sum(line.count(b" ") == 4 for line in data.splitlines())
        if parsed.labels.kind == "box" or not box_rows:
            return data
    return bbox_utils.to_text(parsed.labels, context.rules)

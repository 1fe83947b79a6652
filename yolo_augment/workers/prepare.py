"""Prepare tasks: plan each, move its labels, and find what is left to render and write."""

import itertools
import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.errors import CannotRun
from yolo_augment.common.timing import stage
from yolo_augment.copies import label_copies
from yolo_augment.datasets.source import read_ahead
from yolo_augment.formats.convert import Labelled, write_labels
from yolo_augment.formats.splits import HELD_OUT
from yolo_augment.formats.yolo_writer import is_plain
from yolo_augment.labels.details import may_be_coordinates
from yolo_augment.labels.model import Fitted, LabelFormat
from yolo_augment.output.state import UNWRITTEN
from yolo_augment.output.writer import NewMask, SourceWriter
from yolo_augment.render.base import RenderRequest
from yolo_augment.workers.existing import writer_for
from yolo_augment.workers.masks import changed_masks
from yolo_augment.workers.planning import Planned, plan_task
from yolo_augment.workers.task import Context, Result, Task, task_failure

GROUP_BYTES = 6_000_000  # labels are moved for as many sources at once as hold this much in memory
ForRenderer = Callable[[RenderRequest], list[RenderRequest]]  # checks the image to its end, too


@dataclass
class PreparedTask:
    """All that is needed to finish one task. Only the pixels and the writing are left to do."""

    task: Task
    requests: list[RenderRequest]  # one for each part, at first
    writer: SourceWriter
    original: bytes  # the source's file, if that is to be written
    labels: Sequence[bytes | None]  # by number
    unwritten: set[int]
    masks: dict[int, NewMask]  # those that change and are not yet written, with or without their images
    result: Result  # how it ends, once every file is written

    @property
    def has_ended(self) -> bool:
        return not (self.unwritten or self.masks) or bool(self.result.error)

    @property
    def memory(self) -> int:
        plans = [plan for request in self.requests for plan in request.plans.values()]
        fields = sum(plan.field.nbytes for plan in plans if plan.field is not None)
        patches = sum(3 * math.prod(patch.place.size) for plan in plans for patch in plan.patches)
        images = sum(request.image.memory for request in self.requests)
        return images + fields + patches + sum(len(mask.data) for mask in self.masks.values())


class PreparedGroup(NamedTuple):
    prepared_tasks: list[PreparedTask]
    failures: list[Result]


def prepare(
    tasks: Sequence[Task], context: Context, for_renderer: ForRenderer, cancel: CancelToken
) -> Iterator[PreparedGroup]:
    """Yield each task, prepared or failed."""
    with stage("read"):
        read_ahead(task.source for task in tasks)
    for prepared in _plan_all(tasks, context, cancel):
        if isinstance(prepared, Result):
            yield PreparedGroup([], [prepared])
            continue
        try:
            requests = []
            with stage("read"):
                for request in prepared.requests:
                    if request.plans:
                        requests += for_renderer(request)
                    else:
                        request.image.checked()
        except CannotRun:
            raise
        except Exception as error:
            yield PreparedGroup([], [task_failure(prepared.task, error)])
        else:
            yield PreparedGroup([replace(prepared, requests=requests)], [])


def _plan_all(tasks: Iterable[Task], context: Context, cancel: CancelToken) -> Iterator[PreparedTask | Result]:
    """Yield each task prepared, or the result of one that fails. Few images are in memory at a time."""
    group: list[Planned] = []
    held = 0
    for task in tasks:
        cancel.check()
        try:
            group.append(plan_task(task, context))
        except CannotRun:
            raise
        except Exception as error:
            yield task_failure(task, error)
            continue
        held += group[-1].memory
        if held >= GROUP_BYTES:
            yield from _label_all(group, context)
            group, held = [], 0
    yield from _label_all(group, context)


def _label_all(group: list[Planned], context: Context) -> list[PreparedTask | Result]:
    """If the group fails, its sources are tried singly, so that only the one at fault is rejected."""
    try:
        with stage("labels"):
            copies = [copy for member in group for copy in member.outputs[len(member.parts) :]]
            moved = iter(label_copies(copies, context.copying, context.rules.flip_idx))
            outputs = [
                [
                    *(part.fitted for part in member.parts),
                    *itertools.islice(moved, len(member.outputs) - len(member.parts)),
                ]
                for member in group
            ]
            images = [image for member, labels in zip(group, outputs) for image in _labelled(member, labels)]
            texts = iter(write_labels(images, context.rules))
            return [
                _prepared_task(member, labels, list(itertools.islice(texts, len(labels))), context)
                for member, labels in zip(group, outputs)
            ]
    except Exception as error:
        if len(group) == 1:
            return [task_failure(group[0].task, error)]
        return [_label_all([member], context)[0] for member in group]


def _labelled(planned: Planned, labels: list[Fitted]) -> Iterator[Labelled]:
    about = planned.sample.parsed.about or {}
    changed = {key: value for key, value in about.items() if not key.endswith("_url")}  # some loaders would fetch that
    for number, (fitted, (_, plan)) in enumerate(zip(labels, planned.outputs)):
        file_name = os.path.basename(planned.paths.image(number))
        yield Labelled(fitted.labels, plan.size, file_name, changed if number or planned.paths.parts else about)


def _prepared_task(planned: Planned, labels: list[Fitted], texts: list[bytes | None], context: Context) -> PreparedTask:
    """`labels` and `texts` are by number."""
    task, paths, sample, parts, planned_outputs = planned
    if _keeps_its_label_file(planned, context):
        texts[0] = sample.label_data
    if context.has_only_masks and context.rules.written_as is not LabelFormat.COCO:
        texts = [None] * len(texts)
    files = writer_for(planned, texts, context)
    outputs = files.outputs
    outputs += [UNWRITTEN] * (len(texts) - len(outputs))
    due = [number for number in range(len(texts)) if not outputs[number].is_done]
    to_render = [number for number in due if number or paths.parts]
    requests = [RenderRequest(sample.name, part.photo.image, {}) for part in parts]
    for number in to_render:
        requests[number % len(parts)].plans[number] = planned_outputs[number].plan
    masks, unmatched_copies = changed_masks(planned, files, context)
    in_source = Counter(sample.parsed.labels.classes.tolist())
    in_outputs = Counter(itertools.chain(*[fitted.labels.classes.tolist() for fitted in labels]))
    repairs = [labels[number] for number in due] + ([sample.parsed] if paths.parts and 0 in due else [])
    result = Result(
        sample.name,
        digest=sample.digest,
        outputs=outputs,
        classes={number: (in_source[number], in_outputs[number]) for number in in_source | in_outputs},
        written=due,
        parts=paths.parts,
        set_aside=files.guard.moved,
        pixels=math.prod(parts[0].photo.image.size) * len(to_render),
        adopted=len(texts) - len(due) if task.adopt else 0,
        clipped=sum(fitted.clipped for fitted in repairs),
        dropped=sum(fitted.dropped for fitted in repairs),
        left_out=_left_out(sample.parsed, bool(to_render)) if due else {},
        masks=len([mask for mask in masks.values() if mask.data]),
        unmatched_copies=unmatched_copies,
    )
    original = sample.image_data if 0 in due and not paths.parts else b""
    return PreparedTask(task, requests, files, original, texts, set(due), masks, result)


def _keeps_its_label_file(planned: Planned, context: Context) -> bool:
    """Held-out labels keep their very text, unless something about them has to change."""
    source, parsed, rules = planned.task.source, planned.sample.parsed, context.rules
    if source.split not in HELD_OUT or parsed.clipped or parsed.dropped or planned.paths.parts or rules.class_map:
        return False
    stays_yolo = source.label_format is rules.written_as is LabelFormat.YOLO
    return stays_yolo and is_plain(planned.sample.label_data, parsed.labels.kind)


def _left_out(parsed: Fitted, is_moved: bool) -> Counter[str]:
    left_out = Counter(parsed.left_out)
    for each in parsed.labels.details if is_moved else ():
        left_out.update(
            f"`{key}` in copies" for key, value in each.attributes.items() if may_be_coordinates(key, value)
        )
    return left_out

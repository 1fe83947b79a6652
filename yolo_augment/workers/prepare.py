"""Prepare tasks: read and check each source, draw its plans, and move its labels."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.errors import CannotRun
from yolo_augment.common.timing import stage
from yolo_augment.copies import label_copies, plan_copies
from yolo_augment.datasets.source import Sample, read_sample
from yolo_augment.formats.convert import Labelled, write_labels
from yolo_augment.formats.splits import HELD_OUT
from yolo_augment.formats.yolo_writer import is_plain
from yolo_augment.images.decode import SourceImage
from yolo_augment.labels.details import may_be_coordinates
from yolo_augment.labels.model import Fitted, LabelFormat
from yolo_augment.output import writer
from yolo_augment.output.adopt import adopt
from yolo_augment.output.state import UNWRITTEN, outdated
from yolo_augment.output.writer import NewMask, SourceWriter, Version
from yolo_augment.plan import Plan
from yolo_augment.render.base import RenderRequest
from yolo_augment.workers.masks import changed_masks
from yolo_augment.workers.task import Context, Result, Task, task_failure

GROUP_BYTES = 6_000_000  # labels are moved for as many sources at once as hold this much in memory
MEMORY_A_LABEL_BYTE = 30  # what a byte of a label file becomes in arrays, for each copy


@dataclass
class PreparedTask:
    """All that is needed to finish one task. Only the pixels and the writing are left to do."""

    task: Task
    request: RenderRequest
    writer: SourceWriter
    original: bytes
    labels: Sequence[bytes | None]  # by copy number
    unwritten: set[int]
    masks: dict[int, NewMask]  # those that change and are not yet written, with or without their images
    result: Result  # how it ends, once every file is written

    @property
    def has_ended(self) -> bool:
        return not (self.unwritten or self.masks) or bool(self.result.error)

    @property
    def memory(self) -> int:
        fields = sum(plan.field.nbytes for plan in self.request.plans.values() if plan.field is not None)
        return self.request.image.memory + fields + sum(len(mask.data) for mask in self.masks.values())


class PreparedGroup(NamedTuple):
    prepared_tasks: list[PreparedTask]
    failures: list[Result]


def prepare(
    tasks: Iterable[Task], context: Context, for_renderer: Callable[[SourceImage], SourceImage], cancel: CancelToken
) -> Iterator[PreparedGroup]:
    """Yield each task, prepared or failed. `for_renderer` checks an image to its end, and gives the renderer's form."""
    for prepared in _plan_all(tasks, context, cancel):
        if isinstance(prepared, Result):
            yield PreparedGroup([], [prepared])
            continue
        try:
            with stage("read"):
                image = prepared.request.image
                image = for_renderer(image) if prepared.request.plans else image.checked()
        except Exception as error:
            yield PreparedGroup([], [task_failure(prepared.task, error)])
        else:
            yield PreparedGroup([replace(prepared, request=prepared.request._replace(image=image))], [])


class _Planned(NamedTuple):
    task: Task
    sample: Sample
    plans: list[Plan]


def _plan_all(tasks: Iterable[Task], context: Context, cancel: CancelToken) -> Iterator[PreparedTask | Result]:
    """Yield each task prepared, or the result of one that fails. Few images are in memory at a time."""
    group: list[_Planned] = []
    held = 0
    for task in tasks:
        cancel.check()
        try:
            with stage("read"):
                task.paths.check_name(task.copies)
                sample = read_sample(task.source, context.limits, context.rules)
            with stage("plan"):
                plans = plan_copies(
                    sample._replace(name=task.draw_name or sample.name), task.copies, context.copying, context.rules
                )
        except CannotRun:
            raise
        except Exception as error:
            yield task_failure(task, error)
            continue
        group.append(_Planned(task, sample, plans))
        held += sample.image.memory + MEMORY_A_LABEL_BYTE * len(sample.label_data) * task.copies
        held += sample.mask.values.nbytes if sample.mask else 0
        if held >= GROUP_BYTES:
            yield from _label_all(group, context)
            group, held = [], 0
    yield from _label_all(group, context)


def _label_all(group: list[_Planned], context: Context) -> list[PreparedTask | Result]:
    """If the group fails, its sources are tried singly, so that only the one at fault is rejected."""
    try:
        with stage("labels"):
            originals = [member.sample.parsed for member in group]
            plans = [member.plans for member in group]
            copies = label_copies([member.sample for member in group], plans, context.copying, context.rules)
            outputs = [[original, *moved] for original, moved in zip(originals, copies)]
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


def _labelled(planned: _Planned, labels: list[Fitted]) -> Iterator[Labelled]:
    task, sample, plans = planned
    about = sample.parsed.about or {}
    yield Labelled(labels[0].labels, sample.image.size, task.paths.stem + task.paths.suffix, about)
    about = {key: value for key, value in about.items() if not key.endswith("_url")}  # some loaders would fetch that
    for number, plan in enumerate(plans, 1):
        yield Labelled(labels[number].labels, plan.size, f"{task.paths.stem}_{number}.jpg", about)


def _prepared_task(
    planned: _Planned, labels: list[Fitted], texts: list[bytes | None], context: Context
) -> PreparedTask:
    """`labels` and `texts` are by copy number."""
    task, sample, plans = planned
    parsed = sample.parsed
    repaired = parsed.clipped or parsed.dropped
    stays_yolo = task.source.label_format is context.rules.written_as is LabelFormat.YOLO
    if (
        task.source.split in HELD_OUT
        and stays_yolo
        and not repaired
        and is_plain(sample.label_data, parsed.labels.kind)
    ):
        texts[0] = sample.label_data
    if context.has_only_masks and context.rules.written_as is not LabelFormat.COCO:
        texts = [None] * len(texts)
    files = _writer(task, sample, texts, context)
    outputs = files.outputs
    outputs += [UNWRITTEN] * (len(texts) - len(outputs))
    due = [number for number in range(len(texts)) if not outputs[number].is_done]
    due_plans = {number: plans[number - 1] for number in due if number > 0}
    masks, unmatched_copies = changed_masks(sample, plans, files, context)
    left_out = Counter(parsed.left_out if due else None)
    if due_plans:
        left_out.update(
            f"`{key}` in copies"
            for each in parsed.labels.details
            for key, value in each.attributes.items()
            if may_be_coordinates(key, value)
        )
    in_source = Counter(parsed.labels.classes.tolist())
    in_outputs = Counter(itertools.chain(*[fitted.labels.classes.tolist() for fitted in labels]))
    result = Result(
        sample.name,
        digest=sample.digest,
        outputs=outputs,
        classes={number: (count, in_outputs[number]) for number, count in in_source.items()},
        written=due,
        set_aside=files.guard.moved,
        pixels=math.prod(sample.image.size) * len(due_plans),
        adopted=len(texts) - len(due) if task.adopt else 0,
        clipped=sum(labels[number].clipped for number in due),
        dropped=sum(labels[number].dropped for number in due),
        left_out=left_out,
        masks=len([mask for mask in masks.values() if mask.data]),
        unmatched_copies=unmatched_copies,
    )
    original = sample.image_data if 0 in due else b""
    return PreparedTask(
        task, RenderRequest(sample.name, sample.image, due_plans), files, original, texts, set(due), masks, result
    )


def _writer(task: Task, sample: Sample, texts: list[bytes | None], context: Context) -> SourceWriter:
    """Work out which outputs exist, and which of them are still right."""
    digest, outputs = task.digest, list(task.outputs)
    version = Version(sample.name, sample.digest, task.settings)
    if entries := writer.read_log(writer.log_path(task.paths.output, sample.name)):  # another worker began this task
        digest, outputs = writer.replay(entries, version._replace(digest=digest), outputs)
        outputs = writer.without_unfinished(task.paths, outputs)
    elif task.adopt:
        outputs, obsolete = adopt(task.paths, sample, texts, context.rules)
        if task.rebuild:
            outputs[: len(texts)] = [output._replace(ours=True) for output in outdated(outputs[: len(texts)])]
        return SourceWriter(task.paths, version, outputs, obsolete)
    if digest != sample.digest:
        return SourceWriter(task.paths, version, [], obsolete=outputs)
    return SourceWriter(task.paths, version, outputs)

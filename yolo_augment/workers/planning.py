"""Read a task's source, and plan each of its outputs."""

from typing import NamedTuple

from yolo_augment.common.timing import stage
from yolo_augment.copies import plan_copies, scene_of
from yolo_augment.datasets.source import Sample, read_sample
from yolo_augment.formats.splits import HELD_OUT
from yolo_augment.output.files import OutputPaths
from yolo_augment.parts import Part, partner_pool, parts_of
from yolo_augment.plan import Copy, Plan
from yolo_augment.workers.task import Context, Task

MEMORY_A_LABEL_BYTE = 30  # what a byte of a label file becomes in arrays, for each copy


class Planned(NamedTuple):
    task: Task
    paths: OutputPaths
    sample: Sample
    parts: list[Part]
    outputs: list[Copy]  # by number; an original's plan does nothing

    @property
    def memory(self) -> int:
        pixels = sum(part.photo.image.memory for part in self.parts)
        pixels += self.sample.mask.values.nbytes if self.sample.mask else 0
        pixels += sum(patch.copy.photo.image.memory for _, plan in self.outputs for patch in plan.patches if patch.copy)
        return pixels + MEMORY_A_LABEL_BYTE * len(self.sample.label_data) * self.task.copies


def plan_task(task: Task, context: Context) -> Planned:
    preparing, copying = context.preparing, context.copying
    with stage("read"):
        sample = read_sample(task.source, context.limits, context.rules)
        parts = parts_of(sample._replace(name=task.draw_name or sample.name), task.source.split in HELD_OUT, preparing)
        paths = task.paths._replace(parts=tuple(part.suffix for part in parts) if preparing.prepares else ())
        paths.check_name(task.copies)
    with stage("plan"):
        partners = partner_pool(task.partners, context.limits, context.rules, preparing)
        by_part = []
        for part in parts:
            photo, scene = part.photo, scene_of(part.photo, copying.max_size, partners, preparing.is_exact)
            plans = [
                Plan(photo.image.size, photo.image.size),
                *plan_copies(photo, task.copies, copying, context.rules, scene),
            ]
            by_part.append([Copy(photo, plan) for plan in plans])
    return Planned(task, paths, sample, parts, [output for row in zip(*by_part) for output in row])

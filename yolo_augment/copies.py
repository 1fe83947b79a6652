"""Samples and a recipe in; each copy's plan and labels out. Nothing here knows of pixels or of the output folder."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from yolo_augment.common.geometry import Size
from yolo_augment.datasets.source import Sample
from yolo_augment.effects.draw import draw_plans, without_flips
from yolo_augment.effects.recipe import Recipe, active
from yolo_augment.labels.model import Fitted, LabelRules, Labels
from yolo_augment.labels.move import Motion, MoveOptions, move
from yolo_augment.plan import Plan


@dataclass(frozen=True)
class CopyOptions(MoveOptions):
    recipe: Recipe
    seed: int
    max_size: int | None


def for_dataset(options: CopyOptions, rules: LabelRules) -> tuple[CopyOptions, list[str]]:
    """Return the options with only the steps that can fire on this dataset, and notes for the user."""
    recipe = active(options.recipe)
    if rules.may_mirror:
        return replace(options, recipe=recipe), []
    note = "Pose data with no flip_idx (or FLIP_IDX) is not flipped, as left and right would be wrong."
    return replace(options, recipe=without_flips(recipe)), [note]


def plan_copies(sample: Sample, count: int, options: CopyOptions, rules: LabelRules) -> list[Plan]:
    """Return the plans for copies 1 to `count`."""
    size = sample.image.size
    return draw_plans(options.recipe, options.seed, sample.name, size, options.max_size, count, rules.may_mirror)


def motion(labels: Labels, image_size: Size, plan: Plan) -> Motion:
    return Motion(labels, plan.label_matrix(), plan.size, shrunk_by=max(image_size) / max(plan.source_size))


def label_copies(
    samples: Sequence[Sample], plans: Sequence[Sequence[Plan]], options: MoveOptions, rules: LabelRules
) -> list[list[Fitted]]:
    """Return, for each of several sources, the labels of each of its plans."""
    motions = [
        motion(sample.parsed.labels, sample.image.size, plan) for sample, own in zip(samples, plans) for plan in own
    ]
    moved = iter(move(motions, options, rules.flip_idx))
    return [list(itertools.islice(moved, len(source_plans))) for source_plans in plans]

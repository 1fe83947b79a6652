"""Photos and a recipe in; each copy's plan, labels and mask out. It knows nothing of the output folder."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from yolo_augment.bbox_utils import Operators, in_dali
from yolo_augment.common.errors import Rejected
from yolo_augment.common.geometry import FLAT, Rect, Size, as_3x3, fit
from yolo_augment.effects.draw import Scene, draw_plans, without_flips
from yolo_augment.effects.partners import PartnerPool
from yolo_augment.effects.recipe import Recipe, active
from yolo_augment.labels.layers import OPAQUE, Cover, merged, placed
from yolo_augment.labels.masks import MaskOptions
from yolo_augment.labels.model import Fitted, LabelRules, Labels
from yolo_augment.labels.move import Motion, MoveOptions, move
from yolo_augment.photo import Photo
from yolo_augment.plan import Copy, Patch, Plan

CLEAR_SHARE = 0.03  # of a copy: what crops and patches leave of an object keeps its label from this size on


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


def scene_of(photo: Photo, max_size: int | None, partners: PartnerPool, keeps_frame: bool = False) -> Scene:
    size = fit(photo.image.size, max_size)
    return Scene(photo.labels.boxes, functools.partial(partners.draw, photo, max(size)), size if keeps_frame else None)


def plan_copies(photo: Photo, count: int, options: CopyOptions, rules: LabelRules, scene: Scene) -> list[Plan]:
    """Return the plans for copies 1 to `count`."""
    size = photo.image.size
    return draw_plans(options.recipe, options.seed, photo.name, size, options.max_size, count, rules.may_mirror, scene)


def motion(labels: Labels, image_size: Size, plan: Plan, shrunk_by: float = 1.0) -> Motion:
    """Return what happens to the photo's own labels. In a mosaic, they go to the frame of its cell."""
    matrix, place = plan.label_matrix(), Rect(0, 0, *plan.size)
    if plan.window:
        place, (width, height) = plan.window, plan.size
        to_cell = np.array([[width, 0, -place.left], [0, height, -place.top], FLAT]) / [
            [place.width],
            [place.height],
            [1],
        ]
        matrix = (to_cell @ as_3x3(matrix))[: len(matrix)]
    shrunk_by *= max(image_size) / max(plan.source_size)
    clear_area = CLEAR_SHARE * math.prod(plan.size) if plan.crops or plan.window else math.inf
    return Motion(labels, matrix, place.size, shrunk_by, _covers(plan.patches, place), clear_area)


def label_copies(
    copies: Sequence[Copy], options: MoveOptions, flip_idx: Sequence[int] | None, operators: Operators = in_dali
) -> list[Fitted]:
    """Return each copy's labels, with those of its partners."""
    layers = [list(_layers(photo, plan)) for photo, plan in copies]
    moved = iter(move([motion for own in layers for _, motion in own], options, flip_idx, operators))
    results = []
    for (_, plan), own in zip(copies, layers):
        fitted = list(itertools.islice(moved, len(own)))
        if len(own) > 1:
            labels = merged([placed(each.labels, place, plan.size) for each, (place, _) in zip(fitted, own)])
            fitted = [Fitted(labels, sum(each.clipped for each in fitted), fitted[0].dropped)]
        results += fitted
    return results


def mask_of(photo: Photo, plan: Plan, options: MaskOptions) -> np.ndarray:
    """Return a copy's mask. The photo must have one."""
    assert photo.mask
    values = photo.mask.moved(plan.label_matrix(), plan.size, options)
    for place, copy, opacity in plan.patches:
        if not copy:
            patch = photo.mask.blank(place.size, options)
        elif copy.photo.mask and copy.photo.mask.form == photo.mask.form:
            patch = mask_of(*copy, options)
        else:
            raise Rejected(f"its mask and that of its partner {copy.photo.name} differ in their depth or channels")
        shown = np.full(patch.shape[:2], True) if opacity is None else opacity >= OPAQUE
        values[place.slices][shown] = patch[shown]
    return values


def _layers(photo: Photo, plan: Plan) -> Iterator[tuple[Rect, Motion]]:
    yield plan.window or Rect(0, 0, *plan.size), motion(photo.labels, photo.image.size, plan, photo.shrunk_by)
    for above, (place, copy, _) in enumerate(plan.patches, 1):
        if copy:
            partner, inner = copy
            own = motion(partner.labels, partner.image.size, inner, partner.shrunk_by)
            yield (
                place,
                own._replace(
                    covers=_covers(plan.patches[above:], place), clear_area=CLEAR_SHARE * math.prod(plan.size)
                ),
            )


def _covers(patches: Sequence[Patch], place: Rect) -> list[Cover]:
    return [Cover(patch.place.within(place), patch.opacity) for patch in patches if patch.place.overlap(place)]

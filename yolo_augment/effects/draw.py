"""Draw the plans for a source's copies, so that all differ from the original and from each other."""

import itertools
import random
from collections.abc import Iterable, Sequence

import numpy as np

from yolo_augment.common.errors import CannotRun, Rejected
from yolo_augment.common.geometry import Size, fit
from yolo_augment.effects.recipe import Recipe, Step
from yolo_augment.plan import Plan

MAX_DRAWS = 2000
BOLD_DRAWS = 10  # for this many tries a copy must differ in a way that shows on a grey or smooth photo too
MIRROR_TRIALS = 32
VAST_SIZE = (100_000, 100_000)  # so large that any geometric effect counts as a difference


def draw_plans(
    recipe: Sequence[Step], seed: int, name: str, size: Size, max_size: int | None, copies: int, may_mirror: bool = True
) -> list[Plan]:
    """Return plans for copies 1 to N. Each depends on the seed, the name and its number, but not on N."""
    steps = [step for step in recipe if step.p > 0]
    original = Plan(size, size)
    plans: list[Plan] = []
    for number in range(1, copies + 1):
        rng = random.Random(f"{seed}/{number}/{name}".encode(errors="surrogateescape"))
        plan = _draw_new(steps, rng, fit(size, max_size), [original, *plans], may_mirror)
        if plan is None:
            raise Rejected(f"RECIPE has too little variety for {copies} copies that all differ")
        plans.append(plan)
    return plans


def draw_plan(steps: Sequence[Step], rng: random.Random, size: Size, may_mirror: bool) -> Plan:
    """Return one plan at the recipe's very probabilities. Unlike a stored copy's, it may do nothing."""
    for _ in range(MAX_DRAWS):
        plan = _plan_of([step for step in steps if rng.random() < step.p], rng, size)
        if may_mirror or not plan.mirrors:
            return plan
    return Plan(size, size)


def check_variety(recipe: Sequence[Step], seed: int, max_size: int | None, copies: int, may_mirror: bool) -> None:
    """Raises CannotRun for a recipe that would fail on every source."""
    try:
        draw_plans(recipe, seed, "", VAST_SIZE, max_size, copies, may_mirror)
    except Rejected as error:
        raise CannotRun(f"{error}{'' if may_mirror else ', as pose data with no flip_idx is not mirrored'}") from None


def mirror_rate(step: Step) -> float:
    """Return how often a step mirrors the image, going by its matrix."""
    return [step.trial(seed).mirrors for seed in range(MIRROR_TRIALS)].count(True) / MIRROR_TRIALS


def without_flips(recipe: Recipe) -> Recipe:
    """Leave out the steps that always mirror. Drawing again takes care of those that only do so at times."""
    return tuple(step for step in recipe if mirror_rate(step) < 1)


def _plan_of(steps: Iterable[Step], rng: random.Random, size: Size) -> Plan:
    plan = Plan(size, size)
    for step in steps:
        step.apply(plan, rng)
    return plan


def _draw_new(steps: list[Step], rng: random.Random, size: Size, others: list[Plan], may_mirror: bool) -> Plan | None:
    for attempt in range(MAX_DRAWS):
        if attempt % 3 == 0 or not steps:
            fires = [rng.random() < step.p for step in steps]
        else:  # adding one effect disturbs the stated probabilities less than a whole new draw would
            (added,) = rng.choices(range(len(steps)), [step.p for step in steps])
            fires[added] = True
        plan = _plan_of(itertools.compress(steps, fires), rng, size)
        if plan.mirrors and not may_mirror:
            continue
        if all(_differs(plan, other) or (attempt >= BOLD_DRAWS and _differs_subtly(plan, other)) for other in others):
            return plan
    return None


def _differs(one: Plan, other: Plan) -> bool:
    """Return whether some corner lies a pixel apart, or some brightness two levels."""
    if one.size != other.size or one.noise != other.noise:
        return True
    width, height = one.source_size
    for mine, theirs, lever in zip(one.matrix, other.matrix, (width, height, 1, width, height, 1)):
        if abs(mine - theirs) * lever >= 1:
            return True
    return bool(np.max(np.abs(_mid_grey(one) - _mid_grey(other))) >= 2)


def _mid_grey(plan: Plan) -> np.ndarray | float:
    level = 128 * plan.luma_gain + plan.luma_offset
    if plan.field is None:
        return level
    gain, offset = plan.field
    return level * gain + offset


def _differs_subtly(one: Plan, other: Plan) -> bool:
    """Return whether contrast, colour or blur differ enough to survive JPEG on an ordinary photo."""
    if abs(one.luma_gain - other.luma_gain) >= 0.02 or abs(one.chroma - other.chroma) >= 0.02:
        return True
    kernels = [np.ones((1, 1)) if plan.kernel is None else plan.kernel for plan in (one, other)]
    small, large = sorted(kernels, key=len)
    return bool(np.abs(np.pad(small, (len(large) - len(small)) // 2) - large).sum() >= 0.05)

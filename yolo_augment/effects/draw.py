"""Draw the plans for a source's copies, so that all differ from the original and from each other."""

import itertools
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from yolo_augment.common.errors import CannotRun, Rejected
from yolo_augment.common.geometry import Size, fit
from yolo_augment.effects.difference import differs, differs_subtly
from yolo_augment.effects.recipe import Recipe, Step
from yolo_augment.images.decode import SourceImage
from yolo_augment.labels.model import LabelKind, Labels
from yolo_augment.photo import Photo
from yolo_augment.plan import Plan

MAX_DRAWS = 2000
BOLD_DRAWS = 10  # for this many tries a copy must differ in a way that shows on a grey or smooth photo too
MIRROR_TRIALS = 32
VAST_SIZE = (100_000, 100_000)  # so large that any geometric effect counts as a difference
_ONE_BOX = Labels(
    LabelKind.BOX, np.zeros(1, int), np.array([[0, 0, 0.5, 0.5]]), np.empty((0, 2)), np.empty(0, int), np.empty((1, 0))
)
_STAND_IN = Photo("", SourceImage((32, 32), np.zeros((32, 32, 3), np.uint8)), _ONE_BOX)  # for trying a recipe out


class Scene(NamedTuple):
    """What effects may know besides a photo's size."""

    boxes: np.ndarray | None = None
    partner: Callable[[random.Random, bool], Photo] = lambda rng, with_objects: _STAND_IN
    frame: Size | None = None  # a copy of any other size is letterboxed to this


class Drawing:
    """Draws plans for one photo at this size."""

    def __init__(self, steps: Sequence[Step], size: Size, may_mirror: bool, scene: Scene) -> None:
        self.steps, self._size, self.may_mirror, self._scene = steps, size, may_mirror, scene

    def at_random(self, rng: random.Random) -> Plan:
        """Return one plan at the recipe's very probabilities. Unlike a stored copy's, it may do nothing."""
        return self.finished(self._unfinished(rng), rng)

    def of(self, steps: Iterable[Step], rng: random.Random) -> Plan:
        plan = Plan(self._size, self._size, boxes=self._scene.boxes)
        for step in steps:
            step.apply(plan, rng)
        return plan

    def finished(self, plan: Plan, rng: random.Random) -> Plan:
        if self._scene.frame and plan.size != self._scene.frame:
            plan.letterbox(self._scene.frame)
        for compose in plan.pending:
            compose(plan, rng, self)
        plan.pending, plan.boxes = (), None
        return plan

    def photo(self, rng: random.Random, with_objects: bool = False) -> Photo:
        return self._scene.partner(rng, with_objects)

    def plan(self, photo: Photo, rng: random.Random) -> Plan:
        """Return a partner's plan, without what the copy applies to all of its frame."""
        plan = Drawing(self.steps, photo.image.size, self.may_mirror, Scene(photo.labels.boxes))._unfinished(rng)
        return replace(plan, kernel=None, noise=None, strokes=(), jpeg_quality=None, pending=())

    def _unfinished(self, rng: random.Random) -> Plan:
        for _ in range(MAX_DRAWS):
            plan = self.of([step for step in self.steps if rng.random() < step.p], rng)
            if self.may_mirror or not plan.mirrors:
                return plan
        return Plan(self._size, self._size)


def draw_plans(
    recipe: Sequence[Step],
    seed: int,
    name: str,
    size: Size,
    max_size: int | None,
    copies: int,
    may_mirror: bool = True,
    scene: Scene | None = None,
) -> list[Plan]:
    """Return plans for copies 1 to N. Each depends on the seed, the name and its number, but not on N."""
    drawing = Drawing([step for step in recipe if step.p > 0], fit(size, max_size), may_mirror, scene or Scene())
    original = Plan(size, size)
    plans: list[Plan] = []
    for number in range(1, copies + 1):
        rng = random.Random(f"{seed}/{number}/{name}".encode(errors="surrogateescape"))
        plan = _draw_new(drawing, rng, [original, *plans])
        if plan is None:
            raise Rejected(f"RECIPE has too little variety for {copies} copies that all differ")
        plans.append(plan)
    return plans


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


def _draw_new(drawing: Drawing, rng: random.Random, others: list[Plan]) -> Plan | None:
    steps = drawing.steps
    for attempt in range(MAX_DRAWS):
        if attempt % 3 == 0 or not steps:
            fires = [rng.random() < step.p for step in steps]
        else:  # adding one effect disturbs the stated probabilities less than a whole new draw would
            (added,) = rng.choices(range(len(steps)), [step.p for step in steps])
            fires[added] = True
        plan = drawing.of(itertools.compress(steps, fires), rng)
        if plan.mirrors and not drawing.may_mirror:
            continue
        plan = drawing.finished(plan, rng)
        if all(differs(plan, other) or (attempt >= BOLD_DRAWS and differs_subtly(plan, other)) for other in others):
            return plan
    return None

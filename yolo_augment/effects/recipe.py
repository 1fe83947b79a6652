"""Turn the RECIPE setting into checked steps."""

import contextlib
import functools
import inspect
import math
import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from yolo_augment.common.errors import CannotRun
from yolo_augment.effects import compose, geometry, photometric, weather  # noqa: F401 (they register their effects)
from yolo_augment.effects.fingerprint import fingerprint, has_source
from yolo_augment.effects.own import OwnEffect
from yolo_augment.effects.registry import EFFECTS, Between, EffectFunction, Range, is_number
from yolo_augment.effects.retouch import refuse_moving
from yolo_augment.plan import Plan

ONE_OF = "one_of"
TRIAL_SIZE = (64, 48)
RETOUCH_TRIALS = 12
FindOwnEffect = Callable[[str], OwnEffect | None]


class Step(NamedTuple):
    """One line of a recipe: an effect with its values, or a choice among other steps."""

    name: str
    p: float
    effect: EffectFunction | None
    values: dict[str, Any]
    choices: tuple["Step", ...] = ()
    code: str | None = None  # an own effect's fingerprint
    composes: bool = False

    @property
    def ranges(self) -> dict[str, Range]:
        return {name: value for name, value in self.values.items() if _is_range(value)}

    def apply(self, plan: Plan, rng: random.Random) -> None:
        if self.effect is None:
            (chosen,) = rng.choices(self.choices, [step.p for step in self.choices])
            chosen.apply(plan, rng)
            return
        if self.composes:
            plan.pending += (functools.partial(self.effect, **self.values),)
        else:
            self.effect(plan, rng, **self.values)
        plan.effects += (self.name,)

    def trial(self, seed: int = 0) -> Plan:
        """Return the plan that this step alone makes for a small image."""
        plan = Plan(TRIAL_SIZE, TRIAL_SIZE)
        self.apply(plan, random.Random(seed))
        return plan


Recipe = tuple[Step, ...]


def read_recipe(
    recipe: Any, defaults: Mapping[str, Any], find_own: FindOwnEffect, where: str = "RECIPE", weighted: bool = False
) -> Recipe:
    """Return every step named, also those with p = 0. Values that a line leaves out come from `defaults`.

    In a `weighted` recipe, p is a weight, and is 1 unless it is given.
    """
    lines = list(recipe.items()) if isinstance(recipe, dict) else recipe
    if not isinstance(lines, list | tuple) or not all(map(_is_line, lines)):
        raise CannotRun(f'{where} must look like {{"fog": {{"p": 0.2}}, ...}} or [("fog", {{"p": 0.2}}), ...]')
    steps = []
    for name, line in lines:
        values, line_where = {**defaults.get(name, {}), **line}, f"{where}[{name!r}]"
        p = values.pop("p", None)
        own = _own_effect(name, values, find_own)
        if not own and name not in (*EFFECTS, ONE_OF):
            known = ", ".join([*EFFECTS, ONE_OF])
            raise CannotRun(f"{line_where} is not an effect; choose from {known}, or define a function of that name")
        if weighted:
            p = line.get("p", 1)
        if not is_number(p, 0, math.inf if weighted else 1):
            what = "a weight of 0 or more" if weighted else "a probability from 0 to 1"
            raise CannotRun(f"{line_where}['p'] must be {what}, not {p!r}")
        if own:
            steps.append(_own_step(own, float(p), values))
        elif name == ONE_OF:
            effects = values.pop("effects", None)
            choices = read_recipe(effects, defaults, find_own, f"{line_where}['effects']", weighted=True)
            if values or not any(choice.p for choice in choices):
                raise CannotRun(f"{line_where} takes only p and effects, and one of those effects needs a p above 0")
            steps.append(Step(name, float(p), None, {}, choices))
        else:
            steps.append(_built_in_step(name, float(p), values, line_where))
    return tuple(steps)


def _own_effect(name: str, values: Mapping[str, Any], find_own: FindOwnEffect) -> OwnEffect | None:
    """A helper such as `noise = rng.normal` has a built-in effect's name by chance, and does not replace it."""
    own = find_own(name)
    if own and name in EFFECTS and not (inspect.isfunction(own.function) or own.takes(values)):
        return None
    return own


def _is_line(line: Any) -> bool:
    match line:
        case [str(), dict()]:
            return True
    return False


def _built_in_step(name: str, p: float, values: dict[str, Any], where: str) -> Step:
    function, value_types, composes = EFFECTS[name]
    values = {key: kind.default for key, kind in value_types.items() if kind.default} | values
    for key in values.keys() ^ value_types.keys():
        problem = f"has no value {key!r}" if key in values else f"lacks {key!r}"
        raise CannotRun(f"{where} {problem}; it takes {', '.join(['p', *value_types])}")
    for key, value in values.items():
        try:
            values[key] = value_types[key].read(value)
        except ValueError as error:
            raise CannotRun(f"{where}[{key!r}] must be {error}, not {value!r}") from None
    return Step(name, p, function, values, composes=composes)


def _own_step(own: OwnEffect, p: float, values: dict[str, Any]) -> Step:
    """A pair of numbers is a range, as for any effect. Other values reach the function as they are."""
    for key, value in values.items():
        with contextlib.suppress(ValueError):
            values[key] = Between().read(value)
    step = Step(own.name, p, own, values, code=fingerprint(own.function))
    if step.trial().retouches:
        refuse_moving(own.name, [step.trial(seed).retouches for seed in range(RETOUCH_TRIALS)])
    return step


def active(recipe: Sequence[Step]) -> Recipe:
    """Return the steps that can fire."""
    return tuple(step._replace(choices=active(step.choices)) for step in recipe if step.p > 0)


def leaves(recipe: Sequence[Step]) -> list[Step]:
    """Return the steps that are effects, at any depth."""
    found = []
    for step in recipe:
        found += leaves(step.choices) if step.effect is None else [step]
    return found


def unused_effects(recipe: Sequence[Step]) -> list[Step]:
    """Return a step with p = 0 for each effect that has its own defaults and that the recipe does not name."""
    named = {step.name for step in leaves(recipe)}
    return [
        _built_in_step(name, 0, {}, name)
        for name, effect in EFFECTS.items()
        if name not in named and any(kind.default for kind in effect.value_types.values())
    ]


def needs_partners(recipe: Sequence[Step]) -> bool:
    return any(step.composes and step.name in compose.NEED_PARTNERS for step in leaves(active(recipe)))


def describe(recipe: Sequence[Step]) -> list[Any]:
    """Return all that decides a recipe's results, as JSON values."""
    described = []
    for step in recipe:
        values = {key: list(value) if _is_range(value) else fingerprint(value) for key, value in step.values.items()}
        described.append([step.name, step.p, describe(step.choices) or values, step.code])
    return described


def _is_range(value: Any) -> bool:
    return isinstance(value, tuple) and list(map(type, value)) == [float, float]


def with_fingerprints(described: list[Any], recipe: Sequence[Step]) -> list[Any]:
    """Update a description from journal format 1, which holds an own effect's source text, where that is unchanged."""
    own = {step.name: step for step in recipe if isinstance(step.effect, OwnEffect)}
    updated = []
    for name, p, values, code in described:
        step = own.get(name)
        if code and step and isinstance(step.effect, OwnEffect) and has_source(step.effect.function, code):
            code = step.code
        updated.append([name, p, values, code])
    return updated

"""Turn the RECIPE setting into checked steps."""

import inspect
import math
import random
from collections.abc import Mapping
from typing import Any

from yolo_augment.common.errors import CannotRun
from yolo_augment.effects import EFFECTS, LIMITS
from yolo_augment.plan import Plan, Step


def is_number(value: Any, low: float = -math.inf, high: float = math.inf) -> bool:
    return type(value) in (int, float) and math.isfinite(value) and low <= value <= high


def read_recipe(recipe: Any, defaults: Mapping[str, Any], own_effects: Mapping[str, Any]) -> tuple[Step, ...]:
    """Every effect named, also those with p = 0. Values that a line leaves out come from the default recipe."""
    if not isinstance(recipe, dict) or not all(isinstance(line, dict) for line in recipe.values()):
        raise CannotRun('RECIPE must look like {"fog": {"p": 0.2, "strength": (0, 0.3)}, ...}')
    return tuple(_read_step(name, {**defaults.get(name, {}), **line}, own_effects) for name, line in recipe.items())


def _read_step(name: str, line: dict[str, Any], own_effects: Mapping[str, Any]) -> Step:
    where = f"RECIPE[{name!r}]"
    own = inspect.isfunction(own_effects.get(name))
    effect = own_effects[name] if own else EFFECTS.get(name)
    if effect is None:
        raise CannotRun(f"{where} is no known effect; choose from {', '.join(EFFECTS)}, or define a function so named")
    p = line.pop("p", None)
    if not is_number(p, 0, 1):
        raise CannotRun(f"{where}['p'] must be a probability from 0 to 1, not {p!r}")
    for key, value in line.items():
        low, high = (-math.inf, math.inf) if own else LIMITS[name].get(key, (-math.inf, math.inf))
        is_pair = isinstance(value, tuple | list) and len(value) == 2
        if not (is_pair and is_number(value[0], low, high) and is_number(value[1], value[0], high)):
            within = f" within {low:g} to {high:g}" if math.isfinite(low) else ""
            raise CannotRun(f"{where}[{key!r}] must be a pair (low, high){within}, not {value!r}")
    step = Step(name, effect, float(p), {key: (float(low), float(high)) for key, (low, high) in line.items()})
    try:
        effect(Plan((64, 48), (64, 48)), random.Random(0), **step.ranges)
    except Exception as error:
        raise CannotRun(f"{where} does not work: {error}") from None
    return step


def describe_step(step: Step) -> list[Any]:
    """What decides this step's results, as JSON values. A user's own effect counts with its code."""
    code = None if step.effect in EFFECTS.values() else inspect.getsource(step.effect)
    return [step.name, step.p, {key: list(value) for key, value in step.ranges.items()}, code]

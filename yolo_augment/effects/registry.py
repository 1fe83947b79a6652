"""What an effect is, the types of its values, and the @effect decorator that makes one known to RECIPE."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

Range = tuple[float, float]
EffectFunction = Callable[..., None]  # (plan, rng, **values)


class ValueType(Protocol):
    @property
    def default(self) -> Any:
        """None for the effects that the default recipe has a line for."""
        ...

    def read(self, value: Any) -> Any:
        """Return the value as the effect takes it. Raises ValueError that says what it must be."""
        ...


class Between(NamedTuple):
    """A (low, high) range to draw from, within these limits."""

    low: float = -math.inf
    high: float = math.inf
    default: Range | None = None

    def read(self, value: Any) -> Range:
        if isinstance(value, tuple | list) and len(value) == 2:
            low, high = value
            if is_number(low, self.low, self.high) and is_number(high, low, self.high):
                return float(low), float(high)
        within = f" within {self.low:g} to {self.high:g}" if math.isfinite(self.low) else ""
        raise ValueError(f"a pair (low, high){within}")


class Rgb(NamedTuple):
    default: tuple[int, int, int]

    def read(self, value: Any) -> tuple[int, ...]:
        if isinstance(value, tuple | list) and len(value) == 3 and all(is_number(level, 0, 255) for level in value):
            return tuple(map(round, value))
        raise ValueError("(red, green, blue), each from 0 to 255")


class Effect(NamedTuple):
    function: EffectFunction
    value_types: dict[str, ValueType]
    composes: bool  # it runs once the frame is final, and is also given the partners


EFFECTS: dict[str, Effect] = {}


def effect[Function: EffectFunction](
    composes: bool = False, **value_types: ValueType
) -> Callable[[Function], Function]:
    """Register a function under its name, with the type of each of its values."""

    def register(function: Function) -> Function:
        EFFECTS[function.__name__] = Effect(function, value_types, composes)
        return function

    return register


def is_number(value: Any, low: float = -math.inf, high: float = math.inf) -> bool:
    return type(value) in (int, float) and math.isfinite(value) and low <= value <= high

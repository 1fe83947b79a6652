"""The kinds of value that a setting can take."""

import math
import os
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from yolo_augment.effects.registry import is_number
from yolo_augment.images.decode import MAX_SIDE
from yolo_augment.labels.model import MAX_CLASS, is_flip_idx, is_kpt_shape
from yolo_augment.workers.options import parse_devices


class Kind(NamedTuple):
    what: str  # completes "must be"
    accepts: Callable[[Any], Any]
    flag_arguments: dict[str, Any]  # for argparse
    convert: Callable[[Any], Any] = lambda value: value


def optional(kind: Kind) -> Kind:
    return kind._replace(
        accepts=lambda value: value is None or kind.accepts(value),
        convert=lambda value: None if value is None else kind.convert(value),
    )


def number(low: float = -math.inf, high: float = math.inf) -> Kind:
    return Kind(f"a number{_limits(low, high)}", lambda value: is_number(value, low, high), {"type": float})


def whole_number(low: float = -math.inf, high: float = math.inf) -> Kind:
    what = f"a whole number{_limits(low, high)}"
    return Kind(what, lambda value: type(value) is int and low <= value <= high, {"type": int})


def choice(*choices: str) -> Kind:
    names = [str(choice) for choice in choices]
    return Kind("one of " + ", ".join(map(repr, names)), lambda value: value in names, {"choices": names})


def _limits(low: float, high: float) -> str:
    if high < math.inf:
        return f" from {low} to {high}"
    return f", {low} or more" if low > -math.inf else ""


def _is_split(value: Any) -> bool:
    if not (isinstance(value, str) and re.fullmatch(r"[1-9]\d?/[1-9]\d?(/\d\d?)?", value)):
        return False
    return sum(map(int, value.split("/"))) == 100


def _size(value: Any) -> int | tuple[int, ...]:
    if isinstance(value, str):
        sides = [int(side) for side in value.lower().split("x")]
    else:
        sides = list(value) if isinstance(value, list | tuple) else [value]
    if len(sides) not in (1, 2) or not all(map(whole_number(16, MAX_SIDE).accepts, sides)):
        raise ValueError
    return sides[0] if len(sides) == 1 else tuple(sides)


def _is_class_map(value: Any) -> bool:
    def is_class(item: Any) -> bool:
        return bool(item.strip()) if isinstance(item, str) else whole_number(0, MAX_CLASS).accepts(item)

    return isinstance(value, dict) and all(
        is_class(old) and (new is None or is_class(new)) for old, new in value.items()
    )


def _parses(parse: Callable[[Any], Any]) -> Callable[[Any], bool]:
    def accepts(value: Any) -> bool:
        try:
            parse(value)
        except (ValueError, TypeError, re.error):
            return False
        return True

    return accepts


SWITCH = Kind("True or False", lambda value: value in (True, False), {"action": "store_true"})
PATH = Kind(
    "a path",
    lambda value: isinstance(value, str | os.PathLike) and value and "\0" not in str(value),
    {},
    lambda value: os.path.abspath(os.path.expanduser(value)),
)
KPT_SHAPE = Kind("(keypoints, 2 or 3)", is_kpt_shape, {"type": int, "nargs": 2})
FLIP_IDX = Kind("a list with each keypoint's index once", is_flip_idx, {})
PERCENTAGES = Kind('percentages that add up to 100, like "70/20/10" or "80/20"', _is_split, {})
PATTERN = Kind("a regular expression", lambda value: isinstance(value, str) and _parses(re.compile)(value), {})
DEVICES = Kind('"auto", or a list of gpu, gpu:N, cpu and dali-cpu', _parses(parse_devices), {}, parse_devices)
RAY_ADDRESS = Kind(
    'the HOST:PORT of a Ray head, "auto" or "local"',
    lambda value: isinstance(value, str) and re.fullmatch(r"local|auto|[^\s/]+:\d{1,5}", value),
    {},
)
SIZE = Kind(f"a long side such as 640, or a size such as 640x480, from 16 to {MAX_SIDE:,}", _parses(_size), {}, _size)
CLASS_MAP = Kind('like {"van": "car", 3: "car", "tree": None}: names or ids, and None to drop', _is_class_map, {})
RECIPE = Kind("effects with their probabilities and values", lambda value: True, {})  # read_recipe checks it

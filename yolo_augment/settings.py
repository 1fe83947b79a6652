"""Gather the settings from config.py, a --config file and the flags, and check each one."""

import copy
import difflib
import linecache
import math
import os
import re
import traceback
import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from bbox_utils import KINDS, OUTLINES
from yolo_augment.common.errors import CannotRun, Rejected
from yolo_augment.plan import Step, draw_plans
from yolo_augment.recipe import is_number, read_recipe
from yolo_augment.workers.options import DeviceOptions, parse_devices

MAX_COPIES = 999
ENCODERS = ("auto", "gpu", "cpu")
CONFIG_MODULE = "yolo_augment_user_config"


def _must_be(what: str, test: Callable[[Any], Any], optional: bool = False) -> Any:
    return field(metadata={"what": what, "test": lambda value: (optional and value is None) or test(value)})


def _path(optional: bool = False) -> Any:
    return _must_be("a path", lambda value: isinstance(value, str | Path) and value, optional)


def _number(low: float, high: float = math.inf, whole: bool = False, optional: bool = False) -> Any:
    span = f" from {low} to {high}" if high < math.inf else f", {low} or more" if low > -math.inf else ""
    what = f"a {'whole ' if whole else ''}number{span}"
    return _must_be(what, lambda value: is_number(value, low, high) and (type(value) is int or not whole), optional)


def _one_of(*choices: Any) -> Any:
    return _must_be("one of " + ", ".join(map(repr, choices)), lambda value: value in choices)


def _is_index_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(type(item) is int and item >= 0 for item in value)


def is_kpt_shape(value: Any) -> bool:
    return _is_index_list(value) and len(value) == 2 and value[0] > 0 and value[1] in (2, 3)


def is_flip_idx(value: Any) -> bool:
    return _is_index_list(value) and sorted(value) == list(range(len(value)))


def _is_split(value: Any) -> bool:
    if not (isinstance(value, str) and re.fullmatch(r"[1-9]\d?/[1-9]\d?(/\d\d?)?", value)):
        return False
    return sum(map(int, value.split("/"))) == 100


def _is_device_list(value: Any) -> bool:
    try:
        return bool(parse_devices(value))
    except ValueError:
        return False


def _is_pattern(value: Any) -> bool:
    try:
        return isinstance(value, str) and bool(re.compile(value))
    except re.error:
        return False


@dataclass(frozen=True)
class Settings:
    """Each checked field is the setting of the same name in capitals."""

    num_augmentations: int = _number(0, MAX_COPIES, whole=True)
    source: str = _path()
    output: str = _path()
    images: str | None = _path(optional=True)
    labels: str | None = _path(optional=True)
    poll_seconds: float = _number(0.001)
    seed: int = _number(-math.inf, whole=True)
    jpeg_quality: int = _number(1, 100, whole=True)
    max_size: int | None = _number(16, whole=True, optional=True)
    box_outline: str = _one_of(*OUTLINES)
    min_visible: float = _number(0, 1)
    min_box_pixels: float = _number(0)
    unlabelled: str = _one_of("wait", "background")
    label_kind: str = _one_of("auto", *KINDS)
    kpt_shape: Sequence[int] | None = _must_be("(keypoints, 2 or 3)", is_kpt_shape, optional=True)
    flip_idx: Sequence[int] | None = _must_be("a list with each keypoint's index once", is_flip_idx, optional=True)
    split: str | None = _must_be('percentages that add up to 100, like "70/20/10" or "80/20"', _is_split, optional=True)
    split_group: str | None = _must_be("a regular expression", _is_pattern, optional=True)
    balance: bool = _one_of(True, False)
    balance_cap: float = _number(1, 100)
    device: str = _must_be('"auto", or a list of gpu, gpu:N, cpu and dali-cpu, like "gpu,cpu"', _is_device_list)
    encoder: str = _one_of(*ENCODERS)
    workers: int = _number(1, 1024, whole=True, optional=True)
    gpu_memory_gb: float | None = _number(1, optional=True)
    max_megapixels: float = _number(0.001, 1000)
    max_file_mb: float = _number(0.001, 2000)
    max_label_rows: int = _number(1, whole=True)
    recipe: tuple[Step, ...] = ()

    def device_options(self) -> DeviceOptions:
        devices = parse_devices(self.device)
        return DeviceOptions(
            devices, self.encoder, self.workers, self.gpu_memory_gb, self.num_augmentations, self.jpeg_quality
        )


CHECKS = {setting.name.upper(): setting.metadata for setting in fields(Settings) if setting.metadata}


def load_settings(config_paths: Sequence[Path], num_augmentations: int, flags: Mapping[str, Any]) -> Settings:
    """Later files override earlier ones, and flags, named like the fields, override them all."""
    files = tuple((str(path), _read(path)) for path in config_paths)
    values, default_recipe = run_config(files, NUM_AUGMENTATIONS=num_augmentations)
    for name in values:
        if name.isupper() and not name.startswith("_") and name not in (*CHECKS, "RECIPE"):
            close = difflib.get_close_matches(name, [*CHECKS, "RECIPE"], 1)
            hint = f"did you mean {close[0]}?" if close else "write your own variables in lower case"
            raise CannotRun(f"{name} is not a setting; {hint}")
    if flags.get("source") is not None:
        values |= {"IMAGES": None, "LABELS": None}
    values |= {name.upper(): value for name, value in flags.items() if value is not None}
    for name, check in CHECKS.items():
        if name not in values:
            raise CannotRun(f"{name} is missing from {config_paths[0]}")
        if not check["test"](values[name]):
            raise CannotRun(
                f"{name}{' (--device)' if name == 'DEVICE' else ''} must be {check['what']}, not {values[name]!r}"
            )
    if (values["IMAGES"] is None) != (values["LABELS"] is None):
        raise CannotRun("IMAGES and LABELS (--images, --labels) go together")
    if parse_devices(values["DEVICE"]) == ("cpu",) and values["ENCODER"] == "gpu":
        raise CannotRun("ENCODER 'gpu' needs the DALI graph, which DEVICE 'cpu' does not use")
    for name in ("SOURCE", "OUTPUT", "IMAGES", "LABELS"):
        values[name] = values[name] and os.path.abspath(os.path.expanduser(values[name]))
    values["WORKERS"] = values["WORKERS"] or usable_cores()
    recipe = read_recipe(values.get("RECIPE"), default_recipe, values)
    settings = Settings(**{name.lower(): values[name] for name in CHECKS}, recipe=recipe)
    try:
        draw_plans(recipe, settings.seed, "", (100_000, 100_000), settings.max_size, settings.num_augmentations)
    except Rejected as error:
        raise CannotRun(str(error)) from None
    return settings


def _read(path: Path) -> str:
    try:
        return decode_source(path.read_bytes())
    except (OSError, SyntaxError, UnicodeError) as error:
        raise CannotRun(f"cannot read the settings in {path}: {error}") from None


def run_config(files: Sequence[tuple[str, str]], **given: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The names that the files define, and the first one's RECIPE."""
    module = types.ModuleType(CONFIG_MODULE)
    vars(module).update(given)
    recipes = []
    for path, text in files:
        linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)  # immune to later edits
        module.__file__ = path
        try:
            exec(compile(text, path, "exec"), vars(module))
        except Exception as error:
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
            where = f"{path}, line {lines[-1]}" if lines else path
            raise CannotRun(f"{where}: {type(error).__name__}: {error}") from None
        recipes.append(copy.deepcopy(vars(module).get("RECIPE")))
    return dict(vars(module)), recipes[0] if isinstance(recipes[0], dict) else {}


def usable_cores() -> int:
    """The cores that affinity and a container's CPU quota leave to this process."""
    cores, limit = len(os.sched_getaffinity(0)), Path("/sys/fs/cgroup/cpu.max")
    quota, period = limit.read_text().split() if limit.exists() else ("max", "")
    return cores if quota == "max" else min(cores, math.ceil(int(quota) / int(period)))

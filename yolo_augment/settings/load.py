"""Gather the settings from config.py, a --config file and the flags, and check them."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from yolo_augment.common.errors import CannotRun
from yolo_augment.effects.draw import check_variety
from yolo_augment.effects.recipe import read_recipe
from yolo_augment.effects.registry import EffectFunction
from yolo_augment.settings.files import Namespace, read_file, refuse_mistyped_names
from yolo_augment.settings.model import DEFINITIONS, Settings
from yolo_augment.workers.options import Encoder


def load_settings(
    config_paths: Sequence[Path],
    num_augmentations: int,
    flags: Mapping[str, Any],
    own_effects: Mapping[str, EffectFunction] | None = None,
) -> Settings:
    """Later files override earlier ones, and flags, named like the fields of Settings, override them all."""
    files = [read_file(path) for path in config_paths]
    namespace = Namespace(files, num_augmentations)
    namespace.given_effects.update(own_effects or {})
    refuse_mistyped_names(files, DEFINITIONS)
    given = dict(namespace.values)
    if flags.get("source") is not None:
        given |= {"IMAGES": None, "LABELS": None}
    given |= {name.upper(): value for name, value in flags.items() if value is not None}

    values = {}
    for name, definition in DEFINITIONS.items():
        if name not in given:
            raise CannotRun(f"{name} is missing from {config_paths[0]}")
        if not definition.kind.accepts(given[name]):
            flag = f" ({definition.flag.split()[0]})" if definition.flag else ""
            raise CannotRun(f"{name}{flag} must be {definition.kind.what}, not {given[name]!r}")
        values[name.lower()] = definition.kind.convert(given[name])
    values["workers"] = values["workers"] or usable_cores()
    values["recipe"] = read_recipe(values["recipe"], namespace.default_recipe, namespace.find_own_effect)
    settings = Settings(**values)
    _check_together(settings)
    return settings


def _check_together(settings: Settings) -> None:
    if (settings.images is None) != (settings.labels is None):
        raise CannotRun("IMAGES and LABELS (--images, --labels) go together")
    if settings.device == ("cpu",) and settings.encoder == Encoder.GPU:
        raise CannotRun("ENCODER 'gpu' needs the DALI graph, which DEVICE 'cpu' does not use")
    check_variety(settings.recipe, settings.seed, settings.max_size, settings.num_augmentations, may_mirror=True)


def usable_cores() -> int:
    """Return the number of cores that affinity and a container's CPU quota leave to this process."""
    cores, limit = len(os.sched_getaffinity(0)), Path("/sys/fs/cgroup/cpu.max")
    quota, period = limit.read_text().split() if limit.exists() else ("max", "")
    return cores if quota == "max" else min(cores, math.ceil(int(quota) / int(period)))

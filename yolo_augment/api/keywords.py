"""Turn a call's keywords into settings. Each is a setting's name in small letters."""

import difflib
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from yolo_augment import config as defaults
from yolo_augment.common.errors import CannotRun
from yolo_augment.effects.registry import EFFECTS, EffectFunction
from yolo_augment.settings.load import load_settings
from yolo_augment.settings.model import DEFINITIONS, Settings
from yolo_augment.settings.presets import settings_files

PathLike = str | os.PathLike[str]
COPY_KEYWORDS = (
    "preset",
    "recipe",
    "max_size",
    "box_outline",
    "min_visible",
    "min_box_pixels",
    "flip_idx",
    "masks",
    "mask_fill",
)
ALL_KEYWORDS = ("preset", *(name.lower() for name in DEFINITIONS))


def settings_from(
    keywords: Mapping[str, Any], config: PathLike | None, allowed: Collection[str], copies: int
) -> Settings:
    """`copies` stands for NUM_AUGMENTATIONS unless that is given. Raises TypeError or ValueError with the cause."""
    for name in keywords.keys() - set(allowed):
        close = difflib.get_close_matches(name, allowed, 1)
        hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(allowed)}"
        raise TypeError(f"{name} is not a setting here; {hint}")
    own: dict[str, EffectFunction] = {}
    flags = {
        name: _plain(value.tolist() if isinstance(value, np.ndarray) else value, own)
        for name, value in keywords.items()
    }
    try:
        files = settings_files(Path(defaults.__file__), flags.pop("preset", None), Path(config) if config else None)
        return load_settings(files, copies, flags, own)
    except CannotRun as error:
        raise ValueError(str(error)) from None


def _plain(value: Any, own: dict[str, EffectFunction]) -> Any:
    """Return a value as a settings file would have it. A function in place of an effect's name is put in `own`."""

    def named(key: Any) -> Any:
        if not callable(key):
            return key
        name = getattr(key, "__name__", type(key).__name__)
        while name in EFFECTS or own.setdefault(name, key) is not key:
            name += "_"
        return name

    if isinstance(value, np.number):
        return value.item()
    if isinstance(value, dict):
        return {named(key): _plain(item, own) for key, item in value.items()}
    match value:
        case [effect, dict(line)]:
            return named(effect), _plain(line, own)
        case list() | tuple():
            return (list if isinstance(value, list) else tuple)(_plain(item, own) for item in value)
    return value

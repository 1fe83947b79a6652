"""Augment a YOLO dataset offline, or from Python. docs/architecture.md has the map, and docs/python.md the API."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from yolo_augment.api.arrays import Augmented
    from yolo_augment.api.augmenter import Augmenter
    from yolo_augment.api.main_job import RunSummary, run
    from yolo_augment.common.errors import CannotRun

__version__ = "0.2.0.dev0"
__all__ = ["Augmented", "Augmenter", "CannotRun", "RunSummary", "run"]
_HOMES = {
    "Augmented": "api.arrays",
    "Augmenter": "api.augmenter",
    "CannotRun": "common.errors",
    "RunSummary": "api.main_job",
    "run": "api.main_job",
}


def _load(name: str) -> Any:
    """The public names load on first use, so that the command can catch Ctrl-C before any slow import."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])


if not TYPE_CHECKING:  # or a type checker would accept any name
    __getattr__ = _load

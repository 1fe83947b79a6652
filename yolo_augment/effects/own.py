"""A user's own effect: any callable in a settings file, wrapped so that it can travel and its errors can be placed."""

import contextlib
import functools
import inspect
import io
import marshal
import pickle
import sys
import sysconfig
import types
from collections.abc import Callable, Iterator, Mapping
from random import Random
from typing import Any

import cloudpickle
import numpy as np

from yolo_augment.common.errors import Fatal, describe, locate
from yolo_augment.effects.registry import EffectFunction
from yolo_augment.plan import Plan, Retouch

_PACKAGE = __file__.rpartition("/effects/")[0]
_LIBRARY_FOLDERS = (*(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")), _PACKAGE)


def is_users_file(path: str) -> bool:
    """Return whether code from this file is the user's, and not Python's, a library's or this tool's."""
    in_library = path.startswith(tuple(f"{folder}/" for folder in _LIBRARY_FOLDERS)) or "/site-packages/" in path
    return not in_library and not path.startswith("<frozen")


class OwnEffect:
    """`load_again` must return the same function in another process, for when it cannot be pickled."""

    def __init__(self, name: str, function: EffectFunction, load_again: Callable[[], EffectFunction]) -> None:
        self.name = name
        self.function = function
        self._load_again = load_again

    def __call__(self, plan: Plan, rng: Random, **values: Any) -> None:
        earlier = len(plan.retouches)
        with self._placing_errors():
            self.function(plan, rng, **values)
        guarded = (functools.partial(self._retouch, function) for function in plan.retouches[earlier:])
        plan.retouches = (*plan.retouches[:earlier], *guarded)

    def _retouch(self, function: Retouch, rgb: np.ndarray) -> np.ndarray:
        with self._placing_errors():
            result = function(rgb.copy())  # the photo's other copies need its pixels too
            if not isinstance(result, np.ndarray) or (result.shape, result.dtype) != (rgb.shape, rgb.dtype):
                raise ValueError("plan.retouch's function must return a uint8 array of the shape that it was given")
            return np.ascontiguousarray(result)

    @contextlib.contextmanager
    def _placing_errors(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            place = locate(error, is_users_file) or self._definition()
            cause = f"the effect {self.name} failed: {describe(error)}"
            raise Fatal(f"{place}: {cause}" if place else cause) from None

    def takes(self, values: Mapping[str, Any]) -> bool:
        """Return whether it can be called as an effect with these values."""
        try:
            inspect.signature(self.function).bind("plan", "rng", **values)
        except (TypeError, ValueError):
            return False
        return True

    def _definition(self) -> str:
        code = getattr(self.function, "__code__", None)
        return f"{code.co_filename}, line {code.co_firstlineno}" if code else ""

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (self._packed,)

    @functools.cached_property
    def _packed(self) -> bytes:
        """Pickled once and by value, so that every worker sees it as it was when the run started."""
        try:
            loader = functools.partial(pickle.loads, pickled_by_value(self.function))
        except Exception:  # it uses a lock, an open file, an OpenCV object or the like
            return pickle.dumps((self.name, self._load_again, sys.path))
        return pickle.dumps((self.name, loader, sys.path))


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.CodeType):  # cloudpickle would drop the file's name, which errors must give
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def pickled_by_value(value: object) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()


def send_helpers_by_value() -> None:
    """From now on, effects carry the user's modules that they use, as another machine may not have those files."""
    for module in list(sys.modules.values()):
        path = getattr(module, "__dict__", {}).get("__file__") or ""
        if path.endswith(".py") and is_users_file(path) and sys.modules.get(module.__name__) is module:
            cloudpickle.register_pickle_by_value(module)


@functools.lru_cache(64)
def _unpack(packed: bytes) -> OwnEffect:
    name, load, search_path = pickle.loads(packed)
    sys.path += [folder for folder in search_path if folder not in sys.path]  # where its helper modules are
    return OwnEffect(name, load(), load)

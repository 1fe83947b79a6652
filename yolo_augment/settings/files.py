"""Run settings files, which are Python, and find the effects that they define."""

import ast
import contextlib
import copy
import difflib
import functools
import linecache
import symtable
import sys
import types
from collections.abc import Collection, Sequence
from importlib.util import decode_source
from pathlib import Path
from typing import Any, NamedTuple

from yolo_augment.common.errors import CannotRun, describe, locate
from yolo_augment.effects.own import OwnEffect, is_users_file
from yolo_augment.effects.registry import EffectFunction

_MODULE = "yolo_augment_settings_file"


class SettingsFile(NamedTuple):
    path: str
    text: str


class Namespace:
    """What a sequence of files defines. Each starts with the names of those before it."""

    def __init__(self, files: Sequence[SettingsFile], num_augmentations: int) -> None:
        self._files, self._num_augmentations = tuple(files), num_augmentations
        module = types.ModuleType(_MODULE)
        self.values = vars(module)
        self.values["NUM_AUGMENTATIONS"] = num_augmentations
        self.default_recipe: dict[str, Any] = {}
        self.given_effects: dict[str, EffectFunction] = {}  # from a Python call, and not from a file
        for file in files:
            folder = str(Path(file.path).resolve().parent)
            # As for a script, so that it can import its helpers.
            if file is not files[0] and is_users_file(file.path) and folder not in sys.path:
                sys.path.append(folder)
            _run(file, module)
            if file is files[0] and isinstance(recipe := self.values.get("RECIPE"), dict):
                self.default_recipe = {name: copy.copy(line) for name, line in recipe.items()}

    def find_own_effect(self, name: str) -> OwnEffect | None:
        if given := self.given_effects.get(name):
            return OwnEffect(name, given, functools.partial(copy.copy, given))
        function = self.values.get(name)
        if not callable(function) or isinstance(function, type):
            return None
        return OwnEffect(name, function, functools.partial(_load_again, self._files, self._num_augmentations, name))


def read_file(path: Path) -> SettingsFile:
    try:
        return SettingsFile(str(path), decode_source(path.read_bytes()))
    except (OSError, SyntaxError, UnicodeError) as error:
        raise CannotRun(f"cannot read the settings in {path}: {error}") from None


def replaces(file: SettingsFile, name: str) -> bool:
    """Return whether a file assigns a name before it makes any use of its earlier value."""
    with contextlib.suppress(SyntaxError, ValueError):  # which running it reports
        for statement in ast.parse(file.text).body:
            uses = [node.ctx for node in ast.walk(statement) if isinstance(node, ast.Name) and node.id == name]
            if uses:
                return isinstance(statement, ast.Assign | ast.AnnAssign) and all(
                    isinstance(use, ast.Store) for use in uses
                )
    return False


def refuse_mistyped_names(files: Sequence[SettingsFile], settings: Collection[str]) -> None:
    """Refuse a name in capitals that is assigned, is no setting, and is either never used or nearly a setting."""
    used: set[str] = set()
    assigned: list[str] = []
    for file in files:
        names = [node for node in ast.walk(ast.parse(file.text)) if isinstance(node, ast.Name)]
        used.update(node.id for node in names if isinstance(node.ctx, ast.Load))
        for symbol in symtable.symtable(file.text, file.path, "exec").get_symbols():
            if symbol.is_assigned() and not (symbol.is_namespace() or symbol.is_imported()):
                assigned.append(symbol.get_name())
    for name in assigned:
        if name.isupper() and not name.startswith("_") and name not in settings:
            if close := difflib.get_close_matches(name, settings, 1, cutoff=0.9 if name in used else 0.6):
                raise CannotRun(f"{name} is not a setting; did you mean {close[0]}?")
            if name not in used:
                raise CannotRun(f"{name} is not a setting, and nothing uses it")


def _run(file: SettingsFile, module: types.ModuleType) -> None:
    linecache.cache[file.path] = (len(file.text), None, file.text.splitlines(keepends=True), file.path)  # as it is now
    module.__file__ = file.path
    sys.modules[_MODULE] = module  # dataclasses look their module up
    try:
        exec(compile(file.text, file.path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        place = locate(error, lambda path: path == file.path) or file.path
        raise CannotRun(f"{place}: {describe(error)}") from None
    finally:
        del sys.modules[_MODULE]  # so that own effects are pickled by value


def _load_again(files: Sequence[SettingsFile], num_augmentations: int, name: str) -> EffectFunction:
    function: EffectFunction = Namespace(files, num_augmentations).values[name]
    return function

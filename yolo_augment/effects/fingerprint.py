"""Fingerprint a user's own effect, with every helper and constant that it uses, but not its comments or layout.

Functions count by their syntax tree and not their bytecode, which changes with the version of Python.
"""

import ast
import contextlib
import dis
import hashlib
import importlib
import linecache
import random
import textwrap
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from yolo_augment.effects.own import is_users_file

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range)
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)  # their state differs at every start
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def fingerprint(value: Any) -> str:
    return _Walker().digest(value)


def has_source(function: Any, source: str) -> bool:
    """Return whether a function's own text is this one, apart from comments and layout."""
    function = getattr(function, "__wrapped__", function)
    with contextlib.suppress(SyntaxError, AttributeError):
        for node in ast.walk(ast.parse(textwrap.dedent(source))):
            if isinstance(node, _DEFINITIONS):
                return _normalised(node) == _text(function.__code__)
    return False


class _Walker:
    def __init__(self) -> None:
        self._digests: dict[int, str] = {}
        self._kept_alive: list[Any] = []  # or an id could be used again

    def digest(self, value: Any) -> str:
        if isinstance(value, _PLAIN):
            return _hash(repr(value))
        if id(value) not in self._digests:
            self._kept_alive.append(value)
            self._digests[id(value)] = "itself"  # for whatever refers back to it
            self._digests[id(value)] = _hash(" ".join(self._parts(value)))
        return self._digests[id(value)]

    def _parts(self, value: Any) -> Iterator[str]:
        yield type(value).__name__
        if isinstance(value, types.FunctionType) and is_users_file(value.__code__.co_filename):
            yield from self._function_parts(value)
        elif isinstance(value, type):
            yield from self._class_parts(value)
        elif isinstance(value, types.ModuleType):
            yield value.__name__
        elif callable(value) and hasattr(value, "__wrapped__"):  # functools.cache and its kin
            yield self.digest(value.__wrapped__)
        elif isinstance(value, types.FunctionType | types.BuiltinFunctionType | np.ufunc):
            yield value.__name__
        elif isinstance(value, property):
            yield self.digest(value.fget)
        elif isinstance(value, types.MethodType):
            yield from map(self.digest, (value.__func__, value.__self__))
        elif isinstance(value, list | tuple):
            yield from map(self.digest, value)
        elif isinstance(value, set | frozenset):
            yield from sorted(map(self.digest, value))
        elif isinstance(value, dict):
            yield from map(self.digest, value.items())
        elif isinstance(value, np.ndarray | np.generic) and value.dtype != object:
            yield from (str(value.dtype), str(value.shape), hashlib.sha256(value.tobytes()).hexdigest())
        elif not isinstance(value, _GENERATORS):
            yield self.digest(type(value))
            with contextlib.suppress(Exception):  # a lock or a file has no state to compare
                state = value.__reduce_ex__(2)
                yield self.digest([list(part) if isinstance(part, Iterator) else part for part in state])

    def _function_parts(self, function: types.FunctionType) -> Iterator[str]:
        yield _text(function.__code__)
        yield self.digest([function.__defaults__, function.__kwdefaults__, vars(function)])
        for name, value in sorted(_values_used(function).items()):
            yield from (name, self.digest(value))

    def _class_parts(self, kind: type) -> Iterator[str]:
        yield kind.__name__
        module = None
        with contextlib.suppress(ImportError, ValueError):  # a settings file is not an importable module
            module = importlib.import_module(kind.__module__)
        if module is None or _is_users_module(module):
            yield self.digest(kind.__bases__)
            for name, member in vars(kind).items():
                if not name.startswith("__") or isinstance(member, types.FunctionType):
                    yield from (name, self.digest(member))


def _values_used(function: types.FunctionType) -> dict[str, Any]:
    """Return what a function reads from its closure, its globals and the user's own modules, by name."""
    used = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # not assigned yet
            used[name] = cell.cell_contents
    named = [instruction for instruction in _instructions(function.__code__) if instruction.opcode in dis.hasname]
    for instruction in named:
        name = instruction.argval
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in function.__globals__:
            used[name] = function.__globals__[name]
        elif instruction.opname == "IMPORT_NAME":
            with contextlib.suppress(Exception):  # the effect itself will raise it
                used[name] = importlib.import_module(name)
    modules = [value for value in used.values() if isinstance(value, types.ModuleType)]
    names = {instruction.argval for instruction in named}
    for module in filter(_is_users_module, modules):  # the list grows as submodules are found
        for name in names & vars(module).keys():
            value = used[f"{module.__name__}.{name}"] = vars(module)[name]
            if isinstance(value, types.ModuleType) and value not in modules:
                modules.append(value)
    return used


def _is_users_module(module: types.ModuleType) -> bool:
    places = [getattr(module, "__file__", None), *getattr(module, "__path__", [])]
    return any(place and is_users_file(place) for place in places)


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of a function, and of the functions and comprehensions inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def _text(code: types.CodeType) -> str:
    """Return a function's normalised source, or its instructions where it has no source."""
    found = []
    with contextlib.suppress(SyntaxError):
        for node in ast.walk(ast.parse("".join(linecache.getlines(code.co_filename)))):
            if isinstance(node, _DEFINITIONS) and getattr(node, "name", "<lambda>") == code.co_name:
                first_line = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
                if first_line == code.co_firstlineno:
                    found.append(_normalised(node))
    if not found:
        for instruction in _instructions(code):
            if not isinstance(instruction.argval, types.CodeType):
                found.append(f"{instruction.opname} {instruction.argrepr}")
    return "\n".join(found)


def _normalised(definition: ast.AST) -> str:
    for node in ast.walk(definition):
        if isinstance(node, ast.FunctionDef) and ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
    return ast.unparse(definition)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]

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
_WRAPPED = ("__wrapped__", "fget", "func", "registry")  # where decorators and descriptors keep a user's function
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
        """Code counts by its text if it is the user's, else by its name. Anything else counts by all that it holds."""
        if isinstance(value, type):
            yield from self._class_parts(value)
        elif isinstance(value, types.ModuleType):
            yield value.__name__
            if _is_users_module(value):
                yield self.digest({name: item for name, item in vars(value).items() if not name.startswith("__")})
        elif isinstance(value, types.FunctionType) and is_users_file(value.__code__.co_filename):
            yield _text(value.__code__)
            yield self.digest([value.__defaults__, value.__kwdefaults__, vars(value), _values_used(value)])
        elif not isinstance(value, _GENERATORS):
            yield self.digest(type(value))
            yield from self._contents(value)

    def _contents(self, value: Any) -> Iterator[str]:
        if isinstance(value, set | frozenset):
            yield from sorted(map(self.digest, value))
        elif isinstance(value, list | tuple):
            yield from map(self.digest, value)
        elif isinstance(value, dict | types.MappingProxyType):
            yield from map(self.digest, value.items())
        elif isinstance(value, np.ndarray | np.generic) and value.dtype != object:
            yield from (str(value.dtype), str(value.shape), hashlib.sha256(value.tobytes()).hexdigest())
        elif isinstance(value, types.MethodType):
            yield self.digest([value.__func__, value.__self__])
        else:
            yield self.digest([getattr(value, name, None) for name in _WRAPPED])
            if isinstance(value, types.FunctionType | types.BuiltinFunctionType | np.ufunc):
                yield value.__name__
            else:
                with contextlib.suppress(Exception):  # a lock or a file has no state to compare
                    state = value.__reduce_ex__(2)
                    yield self.digest([list(part) if isinstance(part, Iterator) else part for part in state])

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


def _values_used(function: types.FunctionType) -> list[Any]:
    """Return what a function reads from its closure, its globals and its imports.

    Of a user's module it returns only the attribute that is read, or the whole module where that is passed on.
    """
    closure = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # not assigned yet
            closure[name] = cell.cell_contents
    scopes = {"LOAD_GLOBAL": function.__globals__, "LOAD_NAME": function.__globals__, "LOAD_DEREF": closure}
    used: list[Any] = []
    just_loaded = None
    for instruction in _instructions(function.__code__):
        operation, name = instruction.opname, instruction.argval
        owner, just_loaded = just_loaded, None
        if operation in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(owner, types.ModuleType):
            if _is_users_module(owner):
                used[-1] = just_loaded = getattr(owner, name, None)
        elif operation in scopes and name in scopes[operation]:
            just_loaded = scopes[operation][name]
            used.append(just_loaded)
        elif operation == "IMPORT_NAME":
            with contextlib.suppress(Exception):  # the effect itself will raise it
                used.append(importlib.import_module(name))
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

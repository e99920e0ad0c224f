"""All that a function's behaviour depends on: its code, constants and helpers, in any module.

All of these can be edited while a process runs, so work that is kept is named by their digest.
Nothing here imports Numba.
"""

import hashlib
import os
import sys
from collections.abc import Iterable
from enum import Enum
from functools import partial
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from cylinder_envs.core.bytecode import WHOLE, Uses, summary_of, variables_of

HAND_COMPILED = (
    "cylinder_envs.core.primitives",
    "cylinder_envs.compiled.inlining",
    "cylinder_envs.compiled.intrinsics",
    "cylinder_envs.compiled.narrowing",
    "cylinder_envs.compiled.pinning",
)
"""Modules that have machine code written for their functions. They count as libraries."""

_LIBRARIES = sys.stdlib_module_names | {"gymnasium", "numba", "numpy"}
_RANDOM_MODULES = ("random", "secrets", "uuid", "numpy.random")


def digest_of(*values: object) -> str:
    """A name for these values and functions that changes whenever their behaviour could."""
    return Reach(values).digest


class Reach:
    """All that a value depends on at this moment. It may be a function, or a tuple with some."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self.functions: list[FunctionType] = []
        self.jitted: list[Any] = []
        """The functions that have their own `numba.njit`, each after those that it calls."""
        self.objects: list[object] = []
        """The classes, lists and other objects, which have an identity besides their content."""
        self.random: list[str] = []
        """Each use of a source of random numbers, in words."""
        self._facts: list[object] = []
        self._seen: dict[int, tuple[int, object]] = {}
        self._visit(value, {}, "the setup")
        self.digest = hashlib.sha256(repr(self._facts).encode()).hexdigest()[:20]

    def _visit(self, value: Any, uses: Uses, reader: str) -> None:
        if value is None or isinstance(value, (int, float, str, bytes)):
            self._facts.append(value)
        elif isinstance(value, tuple):
            self._visit_all([type(value), len(value), *value], reader)
        elif isinstance(value, np.ndarray):
            self._facts.append((value.dtype, value.shape, value.tobytes()))
        elif uses and WHOLE not in uses and _is_namespace(value) and not _random_module(value):
            self._visit_attributes(value, uses, reader)
        elif id(value) in self._seen:
            self._facts.append(["again", self._seen[id(value)][0]])
        else:
            self._seen[id(value)] = len(self._seen), value
            self._facts.append([type(value).__name__])
            if is_editable(value):
                self._visit_function(value)
            elif module := _random_module(value):
                self.random.append(f"{reader} uses {module}")
            else:
                self._visit_all(self._parts_of(value), reader)
                if is_jitted(value):
                    self.jitted.append(value)
        if WHOLE in uses and len(uses) > 1 and _is_namespace(value):
            self._visit_attributes(value, uses, reader)

    def _visit_all(self, values: Iterable[Any], reader: str) -> None:
        for value in values:
            self._visit(value, {}, reader)

    def _visit_attributes(self, value: Any, uses: Uses, reader: str) -> None:
        if not isinstance(value, ModuleType):
            self.objects.append(value)
        for name, inner in uses.items():
            self._visit(getattr(value, name, None), inner, reader)

    def _visit_function(self, function: FunctionType) -> None:
        name, code = function.__name__, summary_of(function.__code__).digest
        self.functions.append(function)
        self._facts.append((function.__module__, name, code, hasattr(function, "is_narrow")))
        self._visit_all([function.__defaults__, *(function.__kwdefaults__ or {}).items()], name)
        for variable, value, uses in variables_of(function):
            self._facts.append(variable)
            self._visit(value, uses, name)

    def _parts_of(self, value: Any) -> Iterable[Any]:
        """The values that decide what any other kind of value does."""
        if is_jitted(value):
            return value.py_func, repr((value.targetoptions, value.locals, signatures_of(value)))
        if is_caching(value):
            return [value.__wrapped__]
        if isinstance(value, (range, np.generic, Enum)):
            return [repr(value)]
        self.objects.append(value)
        if isinstance(value, type):
            members = list(value) if issubclass(value, Enum) else None
            fields = [getattr(value, name, None) for name in ("_fields", "_field_defaults")]
            return value.__name__, repr((members, fields))
        if isinstance(value, (list, dict)):
            return value.items() if isinstance(value, dict) else value
        if isinstance(value, (set, frozenset)):
            return sorted(value, key=repr)
        if isinstance(value, partial):
            return value.func, value.args, *value.keywords.items()
        if isinstance(value, MethodType) and is_editable(value.__func__):
            read = value.__func__.__code__.co_names
            return value.__func__, *(getattr(value.__self__, name, None) for name in read)
        if is_library(_module_of(value)):
            return [getattr(value, "__name__", None) or repr(value)]
        return [each for each in getattr(value, "__dict__", {}).items() if each[0][:2] != "__"]


def is_editable(value: Any) -> bool:
    """Whether it is a plain function, and no library's."""
    return isinstance(value, FunctionType) and not is_library(value.__module__)


def is_library(module: str | None) -> bool:
    return module in HAND_COMPILED or str(module).partition(".")[0] in _LIBRARIES


def is_jitted(value: Any) -> bool:
    """Whether it comes from `numba.njit`."""
    return type(value).__name__ == "CPUDispatcher"


def signatures_of(jitted: Any) -> list[Any]:
    """Those that were given to `numba.njit`, if any were."""
    return [] if jitted._can_compile else list(jitted.nopython_signatures)


def is_caching(value: Any) -> bool:
    """Whether it keeps a function's answers or code, as `functools.cache` or `vectorize` does."""
    is_theirs = type(value).__module__.partition(".")[0] in ("functools", "numba")
    return is_theirs and is_editable(getattr(value, "__wrapped__", None))


def _is_namespace(value: Any) -> bool:
    """Whether its attributes are values in their own right, as a module's are."""
    if isinstance(value, (ModuleType, SimpleNamespace, type)):
        return True
    return not is_library(type(value).__module__)


def _random_module(value: Any) -> str | None:
    """The module of random numbers that a module, function, generator or method belongs to."""
    if value is os.urandom:
        return "os.urandom"
    for owner in (value, getattr(value, "__self__", None)):
        place = f"{_module_of(owner)}."
        for module in _RANDOM_MODULES:
            if place.startswith(f"{module}."):
                return module
    return None


def _module_of(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    return getattr(value, "__module__", None) or type(value).__module__

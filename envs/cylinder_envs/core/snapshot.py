"""Copies of functions that no later edit can reach.

Numba compiles a function on its first call and keeps the globals that it saw then, and solvers too
work when they are first asked. From a snapshot, both stay true to the digest that names their work.
"""

from collections.abc import Callable
from functools import partial
from threading import RLock
from types import CellType, FunctionType, ModuleType
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from cylinder_envs.core.bytecode import WHOLE, Uses, variables_of
from cylinder_envs.core.reach import (
    Reach,
    digest_of,
    is_caching,
    is_editable,
    is_jitted,
    is_library,
    signatures_of,
)

Jit: TypeAlias = Callable[[FunctionType], Any] | None
"""Inside a function that has its own `numba.njit`, what compiles the plain ones that it calls."""

_snapshots: dict[tuple[object, ...], Any] = {}
_objects: dict[int, object] = {}  # kept alive, since the keys above hold their ids
_compiled_from: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
_lock = RLock()


def snapshot(reach: Reach, jit: Jit = None) -> Any:
    """`reach.value`, with each function replaced by a copy. Unedited functions share theirs."""
    # A class that is defined again has the same digest, but Numba cannot mix it with the old one.
    key = reach.digest, jit is None, *map(id, reach.objects)
    with _lock:
        if key not in _snapshots:
            _objects.update({id(each): each for each in reach.objects})
            if isinstance(reach.value, tuple):
                _snapshots[key] = _copy(reach.value, {}, jit)
            else:
                _copy_function(reach, jit, key)
        return _snapshots[key]


def recompile_edited(reach: Reach) -> None:
    """Bring the originals that have their own `numba.njit` up to date, as plain functions are."""
    for jitted in reach.jitted:
        if _compiled_from.get(jitted) != (digest := digest_of(jitted)):
            signatures = signatures_of(jitted)
            if signatures:
                jitted.overloads.clear()  # `recompile` would forget their return types
            jitted.recompile()
            _compile_only(jitted, signatures)
            _compiled_from[jitted] = digest


def _copy(value: Any, uses: Uses, jit: Jit) -> Any:
    """Copies all that Numba can compile. Lists and other objects are shared with the original."""
    if is_editable(value) or is_jitted(value):
        return snapshot(Reach(value), jit)
    if is_caching(value):
        return _copy(value.__wrapped__, {}, jit)
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_copy(part, {}, jit) for part in value)
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, ModuleType) and not is_library(value.__name__):
        module = ModuleType(value.__name__)
        for name, member in list(vars(value).items()):
            if name in uses or (WHOLE in uses and not name.startswith("__")):
                setattr(module, name, _copy(member, uses.get(name, {}), jit))
        return module if uses else value
    return value


def _copy_function(reach: Reach, jit: Jit, key: tuple[object, ...]) -> None:
    given = reach.value
    function = given.py_func if is_jitted(given) else given
    cells = {name: CellType() for name in function.__code__.co_freevars}
    own_globals = {"__name__": function.__module__, "__builtins__": function.__builtins__}
    defaults = _copy(function.__defaults__, {}, jit)
    copy = FunctionType(
        function.__code__, own_globals, function.__name__, defaults, tuple(cells.values())
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    vars(copy).update(vars(function))
    # Numba names machine code after this, and would run older code of the same name in its place.
    copy.__qualname__ = f"{function.__name__}_{reach.digest}"

    # It is stored before its helpers are copied, since they may call it.
    if is_jitted(given):
        dispatcher: Any = type(given)
        jit = partial(dispatcher, targetoptions={"nopython": True})
        _snapshots[key] = dispatcher(copy, given.locals, dict(given.targetoptions))
    else:
        _snapshots[key] = jit(copy) if jit else copy
    for name, value, uses in variables_of(function):
        if name in cells:
            cells[name].cell_contents = _copy(value, uses, jit)
        else:
            own_globals[name] = _copy(value, uses, jit)
    if is_jitted(given):
        _compile_only(_snapshots[key], signatures_of(given))


def _compile_only(jitted: Any, signatures: list[Any]) -> None:
    """As `numba.njit` does when it is given signatures. With none, it compiles for any call."""
    jitted._can_compile = True
    for signature in signatures:
        jitted.compile(signature)
    jitted._can_compile = not signatures

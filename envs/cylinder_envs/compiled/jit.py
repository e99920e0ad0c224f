"""Compiles a kernel together with the plain functions it calls, and caches the result on disk.

Numba's own cache notices edits only to the kernel's file. Here a kernel's name carries a digest of
everything it can reach, so changed rules are a different kernel and old code is never run.
"""

import dis
import hashlib
from collections.abc import Callable, Iterator
from enum import Enum
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

from cylinder_envs.compiled import columns, intrinsics, narrowing, pinning
from cylinder_envs.compiled.cache import keep_on_disk
from cylinder_envs.compiled.inlining import Inlined
from cylinder_envs.compiled.narrowing import Narrow
from cylinder_envs.compiled.uncompiled import uncompiled
from cylinder_envs.core import primitives

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

# Division is never by zero in the rules, and Python's check for it would cost a branch each time.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
_LIBRARIES = ("numpy", "numba", "math", "operator", "builtins")
_HAND_WRITTEN = {
    module.__name__: Path(str(module.__file__)).read_bytes()
    for module in (primitives, intrinsics, pinning, columns, narrowing)
}

_registered: set[FunctionType] = set()
_kernels: dict[str, Any] = {}


def compile_kernel(kernel: Kernel, threaded: bool = False) -> Kernel:
    """`kernel`, compiled on its first call. It may allocate nothing: callers pass every array.

    A `threaded` kernel releases the interpreter's lock while it runs.
    """
    if numba.config.DISABLE_JIT:
        return cast(Kernel, uncompiled(kernel))
    digest = digest_of(kernel, _OPTIONS, threaded, numba.config.BOUNDSCHECK, _HAND_WRITTEN)
    if digest not in _kernels:
        reached: list[FunctionType] = []
        list(_describe(kernel, reached))
        for function in set(reached[1:]) - _registered:
            pipeline = Narrow if _is_narrow(function) else Inlined
            register_jitable(forceinline=True, pipeline_class=pipeline, **_OPTIONS)(function)
            _registered.add(function)
        kernel.__qualname__ = f"{kernel.__name__}_{digest}"
        _kernels[digest] = numba.njit(kernel, nogil=threaded, **_OPTIONS)
        keep_on_disk(_kernels[digest])
    return cast(Kernel, _kernels[digest])


def specialised(kernel: Any, arguments: tuple[Any, ...]) -> Callable[..., Any]:
    """The machine code for these arguments' types. The caller must always pass just those."""
    if numba.config.DISABLE_JIT:
        return cast(Callable[..., Any], kernel)
    return cast(Callable[..., Any], kernel.compile(tuple(map(numba.typeof, arguments))))


def digest_of(*values: object) -> str:
    """A name for these values and functions that changes whenever their behaviour could."""
    return hashlib.sha256(repr(list(_describe(values, []))).encode()).hexdigest()[:20]


def _describe(value: Any, functions: list[FunctionType]) -> Iterator[object]:
    """Everything about `value` that compiled code depends on. Collects the functions it meets."""
    if isinstance(value, FunctionType) and not _is_known_to_numba(value.__module__):
        yield value.__module__, value.__name__, _is_narrow(value)
        if value not in functions:
            functions.append(value)
            for part in (value.__code__, value.__defaults__, *_references(value)):
                yield from _describe(part, functions)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames, value.co_freevars
        yield from _describe(value.co_consts, functions)
    elif isinstance(value, tuple):
        yield getattr(value, "_fields", None), len(value)
        for part in value:
            yield from _describe(part, functions)
    elif isinstance(value, type) and issubclass(value, Enum):
        yield list(value)
    elif isinstance(value, type) and issubclass(value, tuple):
        yield [getattr(value, name, None) for name in ("__name__", "_fields", "_field_defaults")]
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    else:
        yield getattr(value, "__name__", value)


def _references(function: FunctionType) -> Iterator[object]:
    """The closure variables and globals that a function reads, `module.name` included."""
    yield from (cell.cell_contents for cell in function.__closure__ or ())
    for name, *attributes in _names_read(function.__code__):
        value = function.__globals__.get(name)
        yield value
        for attribute in attributes:
            if not isinstance(value, ModuleType):
                break
            value = getattr(value, attribute)
            yield value


@cache
def _names_read(code: CodeType) -> list[list[str]]:
    """Each global, with the attributes that follow it. Kept, since disassembling is slow."""
    paths: list[list[str]] = []
    is_in_path = False
    for step in dis.get_instructions(code):
        if step.opname == "LOAD_GLOBAL":
            paths.append([])
        is_attribute = step.opname in ("LOAD_ATTR", "LOAD_METHOD")
        is_in_path = step.opname == "LOAD_GLOBAL" or (is_in_path and is_attribute)
        if is_in_path:
            paths[-1].append(step.argval)
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    return paths + [path for each in inner for path in _names_read(each)]


def _is_narrow(function: FunctionType) -> bool:
    return hasattr(function, "is_narrow")


def _is_known_to_numba(module: str) -> bool:
    return module in _HAND_WRITTEN or module.partition(".")[0] in _LIBRARIES

"""Compiles a kernel together with the plain functions it calls, and caches the result on disk.

Numba's own cache notices edits only to the kernel's file. Here a snapshot is compiled instead,
under a digest of everything that it can reach. So edited rules are a different kernel.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from threading import Lock
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from cylinder_envs.compiled.cache import keep_on_disk
from cylinder_envs.compiled.inlining import INLINED, OPTIONS
from cylinder_envs.compiled.narrowing import Narrow
from cylinder_envs.compiled.uncompiled import uncompiled
from cylinder_envs.core.reach import HAND_COMPILED, Reach, digest_of
from cylinder_envs.core.snapshot import snapshot
from cylinder_envs.support import progress

__all__ = ["compile_kernel", "specialised"]

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

_HAND_COMPILED_SOURCES = digest_of(
    *(Path(str(import_module(name).__file__)).read_bytes() for name in HAND_COMPILED)
)

_registered: set[FunctionType] = set()
_kernels: dict[str, Any] = {}
_making = Lock()


def compile_kernel(kernel: Kernel, threaded: bool = False) -> Kernel:
    """`kernel`, compiled on its first call. It may allocate nothing: callers pass every array.

    A `threaded` kernel releases the interpreter's lock while it runs.
    """
    if numba.config.DISABLE_JIT:
        return cast(Kernel, uncompiled(kernel))
    reach, settings = Reach(kernel), (OPTIONS, threaded, numba.config.BOUNDSCHECK)
    digest = digest_of(reach.digest, settings, _HAND_COMPILED_SOURCES)
    with _making:
        if digest not in _kernels:
            copy = snapshot(reach)
            for function in set(Reach(copy).functions[1:]) - _registered:
                narrow = {"pipeline_class": Narrow} if hasattr(function, "is_narrow") else {}
                register_jitable(**INLINED | narrow)(function)
                _registered.add(function)
            _kernels[digest] = compiled = numba.njit(copy, nogil=threaded, **OPTIONS)
            compiled.compile = _compiling()(compiled.compile)
            keep_on_disk(compiled, f"{kernel.__name__}_{digest}")
    return cast(Kernel, _kernels[digest])


def specialised(kernel: Any, arguments: tuple[Any, ...]) -> Callable[..., Any]:
    """The machine code for these arguments' types. The caller must always pass just those."""
    if numba.config.DISABLE_JIT:
        return cast(Callable[..., Any], kernel)
    return cast(Callable[..., Any], kernel.compile(tuple(map(numba.typeof, arguments))))


@contextmanager
def _compiling() -> Iterator[None]:
    """Numba makes so many objects that collecting them meanwhile would add a tenth to the wait."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        with progress.bar("Compiling"):
            yield
    finally:
        if was_collecting:
            gc.enable()

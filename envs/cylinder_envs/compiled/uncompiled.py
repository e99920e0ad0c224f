"""Runs kernels as plain Python, for debugging under NUMBA_DISABLE_JIT=1."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from cylinder_envs.compiled.pinning import Pinned


def uncompiled(kernel: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments: kernel(*map(_with_python_numbers, arguments))


class _PythonNumbers(np.ndarray[Any, Any]):
    """An array whose items are Python's numbers. NumPy's overflow where compiled code widens."""

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return item.item() if isinstance(item, np.generic) else item


def _with_python_numbers(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.view(_PythonNumbers)
    if isinstance(value, Pinned):
        return SimpleNamespace(value=_with_python_numbers(value.value))
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_with_python_numbers, value))
    return value

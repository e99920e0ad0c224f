"""Runs a kernel as plain Python: for a small job, or for debugging under NUMBA_DISABLE_JIT=1."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any

import numpy as np


def uncompiled(kernel: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments: kernel(*map(with_python_numbers, arguments))


class _PythonNumbers(np.ndarray[Any, Any]):
    """An array whose items are Python's numbers. NumPy's overflow where compiled code widens."""

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return item.item() if isinstance(item, np.generic) else item


@singledispatch
def with_python_numbers(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.view(_PythonNumbers)
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(with_python_numbers, value))
    return value

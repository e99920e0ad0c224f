"""Compiles the functions that a kernel calls no further than the kernel needs them.

Numba would optimise each one and turn it into machine code, with all that it calls in turn, though
it only ever runs inlined. That makes the wait for a first step a quarter longer. This builds on
private parts of Numba, so its version is capped.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class Inlined(Compiler):  # type: ignore[misc]
    """A `pipeline_class` for functions that only compiled code will call."""

    def __init__(self, typing: Any, target: Any, _library: Any, *others: Any) -> None:
        super().__init__(typing, target, _Fragment(target.codegen(), "fragment"), *others)


class _Fragment(JITCodeLibrary):  # type: ignore[misc]
    codegen = SimpleNamespace(set_env=lambda _name, _env: None)  # it has no address to be told of

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


# Division is never by zero in the rules, and Python's check for it would cost a branch each time.
OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
INLINED = OPTIONS | {"forceinline": True, "pipeline_class": Inlined}

"""Hands a kernel a whole tuple of arrays and constants as one address.

Numba unpacks every field of every argument on each call, which takes longer than to step a small
batch. A pinned tuple is unpacked once.
"""

from types import SimpleNamespace
from typing import Any, Generic, Self, TypeVar

import numba
import numpy as np
from numba import types
from numba.core.registry import cpu_target
from numba.extending import (
    NativeValue,
    lower_builtin,
    models,
    register_model,
    type_callable,
    typeof_impl,
    unbox,
)

from cylinder_envs.compiled.cache import spelled_out
from cylinder_envs.compiled.uncompiled import with_python_numbers

Value = TypeVar("Value")


class Pinned(int, Generic[Value]):
    """The address of room for a value in its compiled form. `keep` puts it there."""

    value: Value
    _room: Any
    kind: Any

    def __new__(cls, value: Value) -> Self:
        kind, context = numba.typeof(value), cpu_target.target_context
        room = np.zeros(context.get_abi_sizeof(context.get_value_type(kind)) // 8 + 1, np.int64)
        pinned = super().__new__(cls, room.ctypes.data)
        pinned.value, pinned._room, pinned.kind = value, room, _PinnedType(kind)
        return pinned


def keep(pinned: Pinned[Value], value: Value) -> None:
    """For a kernel to call once, with `pinned.value`, which keeps the arrays alive."""


def contents(pinned: Pinned[Value]) -> Value:
    return pinned.value


@with_python_numbers.register(Pinned)
def _uncompiled(pinned: Pinned[Any]) -> Any:
    return SimpleNamespace(value=with_python_numbers(pinned.value))


class _PinnedType(types.Type):  # type: ignore[misc]
    def __init__(self, kind: Any) -> None:
        self.kind = kind
        super().__init__(f"pinned({spelled_out(kind)})")

    @property
    def key(self) -> Any:
        return self.kind


register_model(_PinnedType)(models.OpaqueModel)


@typeof_impl.register(Pinned)
def _type_of(pinned: Pinned[Any], _context: Any) -> Any:
    return pinned.kind


@unbox(_PinnedType)
def _unbox(_kind: Any, pinned: Any, unboxing: Any) -> Any:
    return NativeValue(unboxing.pyapi.long_as_voidptr(pinned))


@type_callable(keep)
def _type_keep(_context: Any) -> Any:
    return lambda _pinned, _value: types.none


@lower_builtin(keep, _PinnedType, types.BaseTuple)
def _keep(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
    address, value = arguments
    builder.store(value, builder.bitcast(address, value.type.as_pointer()))
    return context.get_dummy_value()


@type_callable(contents)
def _type_contents(_context: Any) -> Any:
    return lambda pinned: pinned.kind


@lower_builtin(contents, _PinnedType)
def _contents(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointer = context.get_value_type(signature.return_type).as_pointer()
    return builder.load(builder.bitcast(arguments[0], pointer))

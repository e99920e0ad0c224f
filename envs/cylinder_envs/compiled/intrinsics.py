"""The few operations that are written as machine code rather than compiled from Python."""

from collections.abc import Iterator
from functools import partial
from itertools import accumulate, count
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, overload, type_callable

from cylinder_envs.compiled.batch import LANES
from cylinder_envs.compiled.inlining import INLINED
from cylinder_envs.core import primitives
from cylinder_envs.core.primitives import load_state, store_state

_CHOSEN_AMONG = 15


# These two go field by field for any state, so no game needs packing code of its own.
@type_callable(load_state)
def _type_load_state(_context: Any) -> Any:
    return lambda _numbers, _first, _stride, like: like


@lower_builtin(load_state, types.Array, types.Integer, types.Integer, types.BaseTuple)
def _load_state(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    addresses, stored = _addresses(context, builder, signature, arguments), signature.args[0].dtype

    def load(kind: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            return context.make_tuple(builder, kind, [load(part) for part in kind])
        return context.cast(builder, builder.load(next(addresses)), stored, kind)

    return load(signature.return_type)


@type_callable(store_state)
def _type_store_state(_context: Any) -> Any:
    return lambda _numbers, _first, _stride, _like, _state: types.none


@lower_builtin(
    store_state, types.Array, types.Integer, types.Integer, types.BaseTuple, types.BaseTuple
)
def _store_state(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    addresses, stored = _addresses(context, builder, signature, arguments), signature.args[0].dtype

    def store(value: Any, kind: Any) -> None:
        if isinstance(kind, types.BaseTuple):
            for pair in zip(cgutils.unpack_tuple(builder, value), kind, strict=True):
                store(*pair)
        else:
            builder.store(context.cast(builder, value, kind, stored), next(addresses))

    like, given = signature.args[3:]
    store(context.cast(builder, arguments[4], given, like), like)
    return context.get_dummy_value()


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> Iterator[Any]:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    first, stride = (
        context.cast(builder, arguments[n], signature.args[n], types.intp) for n in (1, 2)
    )
    for field in count():
        yield builder.gep(data, [builder.add(first, builder.mul(stride, stride.type(field)))])


def window(array: Any, first: int, count: int) -> Any:
    """So many rows of a contiguous array. Compiled, the ends are not clamped as a slice's are."""
    return array[first : first + count]


@type_callable(window)
def _type_window(_context: Any) -> Any:
    return lambda array, _first, _count: array if array.layout == "C" else None


@lower_builtin(window, types.Array, types.Integer, types.Integer)
def _window(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    whole = context.make_array(signature.args[0])(context, builder, arguments[0])
    first, length = (
        context.cast(builder, arguments[n], signature.args[n], types.intp) for n in (1, 2)
    )
    whole_length, *row_shape = cgutils.unpack_tuple(builder, whole.shape)
    if context.enable_boundscheck:
        last = builder.add(first, builder.sub(length, length.type(1)))
        cgutils.do_boundscheck(context, builder, last, whole_length)
    strides = [*accumulate(reversed(row_shape), builder.mul, initial=first.type(1))][::-1]
    data = builder.gep(whole.data, [builder.mul(first, strides[0])])
    return _array_at(context, builder, signature.return_type, data, [length, *row_shape], strides)


def clear(array: Any) -> None:
    """Zero a contiguous array."""
    array[...] = 0


@type_callable(clear)
def _type_clear(_context: Any) -> Any:
    return lambda array: types.none if array.layout == "C" else None


@lower_builtin(clear, types.Array)
def _clear(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    cgutils.memset(builder, array.data, builder.mul(array.nitems, array.itemsize), 0)
    return context.get_dummy_value()


def block_buffer(like: Any, width: tuple[None, ...]) -> Any:
    """Zeros of `like`'s type: for each of LANES envs, as many as `width` is long.

    Compiled, they lie on the stack, and must not outlive the function that asks for them. The
    compiler knows that nothing overlaps them, so a loop that writes only there can be vectorised.
    """
    return np.zeros(len(width) * LANES, like.dtype)


@type_callable(block_buffer)
def _type_block_buffer(_context: Any) -> Any:
    return lambda like, _width: types.Array(like.dtype, 1, "C")


@lower_builtin(block_buffer, types.Array, types.BaseTuple)
def _block_buffer(context: Any, builder: Any, signature: Any, _arguments: Any) -> Any:
    return _zeros_on_stack(context, builder, signature.return_type, len(signature.args[1]) * LANES)


def fill_from(buffer: Any, array: Any) -> None:
    """Fill a contiguous array with the first items of a buffer of the same type."""
    array.flat[:] = buffer[: array.size]


@type_callable(fill_from)
def _type_fill_from(_context: Any) -> Any:
    return lambda _buffer, array: types.none if array.layout == "C" else None


@lower_builtin(fill_from, types.Array, types.Array)
def _fill_from(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    buffer, array = (
        context.make_array(signature.args[n])(context, builder, arguments[n]) for n in (0, 1)
    )
    cgutils.raw_memcpy(builder, array.data, buffer.data, array.nitems, array.itemsize)
    return context.get_dummy_value()


@type_callable(primitives.pick)
def _type_pick(_context: Any) -> Any:
    return lambda values, _place: (
        values.dtype if isinstance(values, types.UniTuple) else types.int64
    )


@lower_builtin(primitives.pick, types.UniTuple, types.Integer)
def _pick_from_tuple(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    values, length = arguments[0], context.get_constant(types.intp, len(signature.args[0]))
    place = _checked_place(context, builder, signature, arguments, length)
    if len(signature.args[0]) <= _CHOSEN_AMONG:  # which can be done for many envs at once
        chosen, *others = cgutils.unpack_tuple(builder, values)
        for number, value in enumerate(others, 1):
            chosen = builder.select(
                builder.icmp_signed("==", place, place.type(number)), value, chosen
            )
        return chosen
    spilled = cgutils.alloca_once(builder, values.type)
    builder.store(values, spilled)
    return builder.load(cgutils.gep_inbounds(builder, spilled, 0, place))


@lower_builtin(primitives.pick, types.Buffer, types.Integer)
def _pick_from_bytes(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    values = context.make_array(signature.args[0])(context, builder, arguments[0])
    place = _checked_place(context, builder, signature, arguments, values.nitems)
    byte = builder.load(builder.gep(values.data, [place]))
    return context.cast(builder, byte, types.uint8, types.int64)


def _checked_place(context: Any, builder: Any, signature: Any, arguments: Any, length: Any) -> Any:
    place = context.cast(builder, arguments[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, place, length)
    return place


_twin_of = partial(overload, strict=False, jit_options=INLINED)


@_twin_of(primitives.recall)
def _recall(function: Any, *arguments: Any) -> Any:
    return lambda function, *arguments: function(*arguments)


@_twin_of(primitives.paste)
def _paste(write: Any, row: Any, values: Any, shared: Any) -> Any:
    return lambda write, row, values, shared: write(row, values, shared)


@_twin_of(primitives.each)
def _each(function: Any, values: Any, *shared: Any) -> Any:
    places = tuple(range(1, len(values) + 1))
    return lambda function, values, *shared: _unrolled(function, places, values, shared)


@_twin_of(primitives.each_pair)
def _each_pair(function: Any, firsts: Any, seconds: Any, shared: Any) -> Any:
    return lambda function, firsts, seconds, shared: _unrolled(function, firsts, seconds, (shared,))


@intrinsic
def _unrolled(typing: Any, function: Any, firsts: Any, seconds: Any, shared: Any) -> Any:
    call = typing.resolve_function_type(function, (firsts.dtype, seconds.dtype, *shared), {})

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        apply = context.get_function(function, call)
        *columns, rest = (cgutils.unpack_tuple(builder, each) for each in arguments[1:])
        results = [apply(builder, (*pair, *rest)) for pair in zip(*columns, strict=True)]
        return context.make_tuple(builder, signature.return_type, results)

    kind = types.UniTuple(call.return_type, len(firsts))
    return kind(function, firsts, seconds, shared), generate


@type_callable(primitives.scratch)
def _type_scratch(_context: Any) -> Any:
    return lambda: types.Array(types.uint8, 1, "C")


@lower_builtin(primitives.scratch)
def _scratch(context: Any, builder: Any, signature: Any, _arguments: Any) -> Any:
    return _zeros_on_stack(context, builder, signature.return_type, primitives.SCRATCH_BYTES)


def _zeros_on_stack(context: Any, builder: Any, kind: Any, length: int) -> Any:
    item = context.get_data_type(kind.dtype)
    size, one = (context.get_constant(types.intp, n) for n in (length, 1))
    data = cgutils.alloca_once(builder, item, size=size)
    cgutils.memset(builder, data, size.type(length * context.get_abi_sizeof(item)), 0)
    return _array_at(context, builder, kind, data, [size], [one])


def _array_at(
    context: Any, builder: Any, kind: Any, data: Any, shape: list[Any], strides: list[Any]
) -> Any:
    """An array that does not own its data. The strides count items."""
    size = shape[0].type(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    array = context.make_array(kind)(context, builder)
    context.populate_array(
        array,
        data=data,
        shape=shape,
        strides=[builder.mul(stride, size) for stride in strides],
        itemsize=size,
        meminfo=None,
    )
    return array._getvalue()

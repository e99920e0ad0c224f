"""The few operations that are written as machine code rather than compiled from Python."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, overload, type_callable

from cylinder_envs.core import primitives
from cylinder_envs.core.state import State, flatten, unflatten

_CHOSEN_AMONG = 7


def load_state(row: Any, column: int, like: State) -> State:
    """The state that lies in `row` from `column` on. `like` only gives its type."""
    return unflatten(row[column:], like)


def store_state(row: Any, column: int, like: State, state: State) -> None:
    numbers = flatten(state)
    row[column : column + len(numbers)] = numbers


# A tuple of 64-bit integers has the same layout in memory as its flattened fields, so compiled,
# each of those two is a plain copy, and no game needs packing code of its own.
@type_callable(load_state)
def _type_load_state(_context: Any) -> Any:
    return lambda _row, _column, like: like


@lower_builtin(load_state, types.Array, types.Integer, types.BaseTuple)
def _load_state(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_address(context, builder, signature, arguments), align=8)


@type_callable(store_state)
def _type_store_state(_context: Any) -> Any:
    return lambda _row, _column, _like, _state: types.none


@lower_builtin(store_state, types.Array, types.Integer, types.BaseTuple, types.BaseTuple)
def _store_state(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    value = context.cast(builder, arguments[3], signature.args[3], signature.args[2])
    builder.store(value, _address(context, builder, signature, arguments), align=8)
    return context.get_dummy_value()


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    column = context.cast(builder, arguments[1], signature.args[1], types.intp)
    pointer = context.get_value_type(signature.args[2]).as_pointer()
    return builder.bitcast(builder.gep(data, [column]), pointer)


@type_callable(primitives.pick)
def _type_pick(_context: Any) -> Any:
    return lambda values, _place: (
        values.dtype if isinstance(values, types.UniTuple) else types.int64
    )


@lower_builtin(primitives.pick, types.UniTuple, types.Integer)
def _pick_from_tuple(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    values, count = arguments[0], context.get_constant(types.intp, len(signature.args[0]))
    place = _checked_place(context, builder, signature, arguments, count)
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


def _checked_place(context: Any, builder: Any, signature: Any, arguments: Any, count: Any) -> Any:
    place = context.cast(builder, arguments[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, place, count)
    return place


@overload(primitives.each, strict=False, jit_options={"forceinline": True, "_nrt": False})
def _each(function: Any, values: Any, *shared: Any) -> Any:
    return lambda function, values, *shared: _unrolled(function, values, shared)


@intrinsic
def _unrolled(typing: Any, function: Any, values: Any, shared: Any) -> Any:
    call = typing.resolve_function_type(function, (types.int64, values.dtype, *shared), {})

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        apply = context.get_function(function, call)
        items, rest = (cgutils.unpack_tuple(builder, each) for each in arguments[1:])
        results = [
            apply(builder, (context.get_constant(types.int64, place), item, *rest))
            for place, item in enumerate(items, 1)
        ]
        return context.make_tuple(builder, signature.return_type, results)

    return types.UniTuple(call.return_type, len(values))(function, values, shared), generate


@type_callable(primitives.scratch)
def _type_scratch(_context: Any) -> Any:
    return lambda: types.Array(types.uint8, 1, "C")


@lower_builtin(primitives.scratch)
def _scratch(context: Any, builder: Any, signature: Any, _arguments: Any) -> Any:
    size, one = (context.get_constant(types.intp, n) for n in (primitives.SCRATCH_BYTES, 1))
    data = cgutils.alloca_once(builder, context.get_data_type(types.uint8), size=size)
    cgutils.memset(builder, data, size, 0)
    array = context.make_array(signature.return_type)(context, builder)
    context.populate_array(
        array, data=data, shape=[size], strides=[one], itemsize=one, meminfo=None
    )
    return array._getvalue()

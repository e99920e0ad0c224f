"""Works on a block's envs in columns on the stack, as vector instructions need.

The compiler knows that nothing else overlaps those, so a loop that writes only to them may look
things up and still be vectorised. Each plain function says what its compiled twin does.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from cylinder_envs.compiled.batch import LANES, Array
from cylinder_envs.compiled.intrinsics import array_at, zeros_on_stack

Count = tuple[None, ...]
"""A number of columns, as a tuple's length. The compiler knows that."""


def blank_columns(like: Array, count: Count) -> Array:
    """Zeros of `like`'s type. They must not outlive the function that asks for them."""
    return np.zeros(len(count) * LANES, like.dtype)


@type_callable(blank_columns)
def _type_blank_columns(_context: Any) -> Any:
    return lambda like, _count: types.Array(like.dtype, 1, "C")


@lower_builtin(blank_columns, types.Array, types.BaseTuple)
def _blank_columns(context: Any, builder: Any, signature: Any, _arguments: Any) -> Any:
    return zeros_on_stack(context, builder, signature.return_type, len(signature.args[1]) * LANES)


def lane_of(columns: Array, count: Count, lane: int) -> Array:
    """One env's entries, to be written as if they were a row."""
    return columns[lane::LANES]


@type_callable(lane_of)
def _type_lane_of(_context: Any) -> Any:
    return lambda columns, _count, _lane: columns.copy(layout="A")


@lower_builtin(lane_of, types.Array, types.BaseTuple, types.Integer)
def _lane_of(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    columns = context.make_array(signature.args[0])(context, builder, arguments[0])
    first, length = builder.gep(columns.data, [arguments[2]]), len(signature.args[1])
    length, stride = (context.get_constant(types.intp, n) for n in (length, LANES))
    return array_at(context, builder, signature.return_type, first, [length], [stride])


def copy_columns(source: Array, count: Count, target: Array) -> None:
    target[: len(count) * LANES] = source[: len(count) * LANES]


def to_rows(columns: Array, count: Count, rows: Array) -> None:
    """Fill each of 1 to LANES rows from its lane."""
    rows[:] = columns.reshape(len(count), LANES).T[: len(rows)]


@type_callable(copy_columns)
@type_callable(to_rows)
def _type_transfer(_context: Any) -> Any:
    return lambda _source, _count, target: types.none if target.layout == "C" else None


@lower_builtin(copy_columns, types.Array, types.BaseTuple, types.Array)
def _copy_columns(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    source, target = _both_ends(context, builder, signature, arguments)
    _copy(context, builder, signature, source.data, target.data, len(signature.args[1]) * LANES)
    return context.get_dummy_value()


@lower_builtin(to_rows, types.Array, types.BaseTuple, types.Array)
def _to_rows(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    source, rows = _both_ends(context, builder, signature, arguments)
    column = ir.VectorType(context.get_data_type(signature.args[0].dtype), LANES)
    width, first = len(signature.args[1]), builder.bitcast(source.data, column.as_pointer())
    parts = [builder.load(cgutils.gep(builder, first, n), align=1) for n in range(width)]
    # Processors interleave two vectors at a time, so the rows are first made too wide.
    padded_width = 1 << (width - 1).bit_length()
    parts += [column(ir.Undefined)] * (padded_width - width)
    while half := len(parts) // 2:
        parts = [_interleaved(builder, parts[n], parts[half + n]) for n in range(half)]
    padded = builder.bitcast(cgutils.alloca_once_value(builder, parts[0]), source.data.type)

    def copy_row(lane: Any, items: int) -> None:
        wide, row = (
            builder.gep(data, [builder.mul(lane, lane.type(stride))])
            for data, stride in ((padded, padded_width), (rows.data, width))
        )
        _copy(context, builder, signature, wide, row, items)

    count = builder.extract_value(rows.shape, 0)
    last = builder.sub(count, count.type(1))
    with cgutils.for_range(builder, last) as loop:
        copy_row(loop.index, padded_width)  # in one move. The next row overwrites what is too much
    copy_row(last, width)
    return context.get_dummy_value()


def _both_ends(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    return [context.make_array(signature.args[n])(context, builder, arguments[n]) for n in (0, 2)]


def _copy(context: Any, builder: Any, signature: Any, source: Any, target: Any, items: int) -> None:
    size = context.get_abi_sizeof(context.get_data_type(signature.args[0].dtype))
    cgutils.raw_memcpy(builder, target, source, context.get_constant(types.intp, items), size)


def _interleaved(builder: Any, one: Any, other: Any) -> Any:
    length = one.type.count
    order = [place + shift for place in range(length) for shift in (0, length)]
    return builder.shuffle_vector(one, other, ir.VectorType(ir.IntType(32), len(order))(order))

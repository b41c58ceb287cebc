"""Moving vectors between arrays and registers."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from lvqsvm.kernels.simd.sizes import cpu_has, register_width
from lvqsvm.kernels.simd.vector_type import VectorType, call_llvm, coerce, shuffle

_INT32 = ir.IntType(32)


def _indices(context: Any, builder: Any, value: Any, index: Any) -> list[Any]:
    if not isinstance(index, types.BaseTuple):
        return [context.cast(builder, value, index, types.intp)]
    pairs = zip(cgutils.unpack_tuple(builder, value), index, strict=True)
    return [context.cast(builder, item, kind, types.intp) for item, kind in pairs]


def _address(context: Any, builder: Any, array: Any, value: Any, at: list[Any], count: Any) -> Any:
    """A pointer to ``array[at]``. With bounds checks on, all `count` items must be inside."""
    if array.layout != "C" or len(at) != array.ndim:
        raise TypeError(f"vectors need a C-contiguous array and a full index, not {array}")
    fields = context.make_array(array)(context, builder, value)
    if context.enable_boundscheck:
        with builder.if_then(builder.icmp_signed(">", count, count.type(0))):
            last = [*at[:-1], builder.add(at[-1], builder.sub(count, count.type(1)))]
            for corner in (at, last):
                cgutils.get_item_pointer(context, builder, array, fields, corner, boundscheck=True)
    return cgutils.get_item_pointer(context, builder, array, fields, at)


def _store_first(builder: Any, pointer: Any, lanes: Any, count: Any, align: int) -> None:
    """Store `count` lanes in pieces of powers of two: an AVX2 masked store takes 20 cycles."""
    size, lane = lanes.type.count, lanes.type.element
    with builder.if_else(builder.icmp_signed("==", count, count.type(size))) as (whole, part):
        with whole:
            builder.store(lanes, pointer, align=align)
        with part, builder.if_then(builder.icmp_signed(">", count, count.type(0))):
            items = builder.bitcast(pointer, lane.as_pointer())
            while size := size // 2:
                low = shuffle(builder, lanes, lanes, list(range(size)))
                high = shuffle(builder, lanes, lanes, list(range(size, 2 * size)))
                piece = builder.and_(count, count.type(size))
                wanted = builder.icmp_signed("!=", piece, count.type(0))
                with builder.if_then(wanted):
                    builder.store(low, builder.bitcast(items, low.type.as_pointer()), align=align)
                lanes, items = builder.select(wanted, high, low), builder.gep(items, [piece])


def _access(
    context: Any, builder: Any, array: Any, value: Any, at: list[Any], vector: VectorType,
    count: Any = None, stored: Any = None,
) -> Any:  # fmt: skip
    """Load a `vector` from ``array[at]``, or store one there: whole, or its first `count` lanes."""
    kind, align = context.get_value_type(vector), vector.dtype.bitwidth // 8
    full = context.get_constant(types.intp, vector.count)
    used = (
        full
        if count is None
        else builder.select(builder.icmp_signed("<", count, full), count, full)
    )
    pointer = builder.bitcast(_address(context, builder, array, value, at, used), kind.as_pointer())
    if count is None:
        if stored is None:
            return builder.load(pointer, align=align, typ=kind)
        return builder.store(stored, pointer, align=align)
    if stored is not None and not cpu_has("avx512bw"):
        return _store_first(builder, pointer, stored, used, align)
    numbers = VectorType(types.int32, vector.count)
    limit = coerce(context, builder, used, types.intp, numbers)
    mask = builder.icmp_signed("<", limit.type(list(range(vector.count))), limit)
    place = [pointer, _INT32(align), mask]
    if stored is None:
        return call_llvm(builder, "llvm.masked.load.{}.p0", kind, kind, [*place, kind(None)])
    return call_llvm(builder, "llvm.masked.store.{}.p0", kind, ir.VoidType(), [stored, *place])


def _transfer(array: Any, index: Any, operand: Any, partial: bool, stores: bool) -> Any:
    vector = VectorType(array.dtype, operand.count)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        at = _indices(context, builder, arguments[1], index)
        count = arguments[2] if partial else None
        stored = coerce(context, builder, arguments[-1], operand, vector) if stores else None
        loaded = _access(context, builder, array, arguments[0], at, vector, count, stored)
        return context.get_dummy_value() if stores else loaded

    if stores and not array.mutable:
        return None
    counted = [types.intp] if partial else []
    return (types.none if stores else vector)(array, index, *counted, operand), emit


@intrinsic
def load(typing: Any, array: Any, index: Any, like: Any) -> Any:
    """As many items as `like` has lanes, from ``array[index]`` on, in `array`'s type."""
    return _transfer(array, index, like, partial=False, stores=False)


@intrinsic
def broadcast(typing: Any, array: Any, index: Any, like: Any) -> Any:
    """``array[index]`` in every lane of `like`, without the cost of allowing negative indices."""
    vector = VectorType(array.dtype, like.count)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        at = _indices(context, builder, arguments[1], index)
        item = builder.load(_address(context, builder, array, arguments[0], at, at[0].type(1)))
        return coerce(context, builder, item, array.dtype, vector)

    return vector(array, index, like), emit


@intrinsic
def load_part(typing: Any, array: Any, index: Any, count: Any, like: Any) -> Any:
    """`load` that reads at most `count` items; the other lanes are zero."""
    return _transfer(array, index, like, partial=True, stores=False)


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Write `value` from ``array[index]`` on, converted to `array`'s type."""
    return _transfer(array, index, value, partial=False, stores=True)


@intrinsic
def store_part(typing: Any, array: Any, index: Any, count: Any, value: Any) -> Any:
    """`store` that writes at most `count` items."""
    return _transfer(array, index, value, partial=True, stores=True)


def _transposed(builder: Any, rows: list[Any], unit: int) -> list[Any]:
    """Transpose each square of items of `unit` lanes: for n rows, by log2(n) perfect shuffles."""
    count, half = rows[0].type.count, len(rows) // 2
    lanes = np.arange(2 * count).reshape(2, -1, 2, half, unit)  # operand, square, half, item, lane
    low, high = lanes.transpose(2, 1, 3, 0, 4).reshape(2, count).tolist()
    for _ in range(half.bit_length()):
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [shuffle(builder, a, b, picks) for a, b in pairs for picks in (low, high)]
    return rows


@intrinsic
def transpose_square(
    typing: Any, source: Any, corner: Any, shape: Any, target: Any, target_corner: Any, lanes: Any
) -> Any:
    """Copy a block of 2-D `source`, transposed, to `target`, through the registers.

    The block starts at `corner`; each side of `shape` is cut to ``width(register(source))``.
    Each line of `target` gets `lanes` items. Past the block's rows, they repeat its first.
    """
    side = register_width(source.dtype.name)
    read, written = VectorType(source.dtype, side), VectorType(target.dtype, side)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (top, left), (n_rows, n_columns), (new_top, new_left) = (
            _indices(context, builder, arguments[i], signature.args[i]) for i in (1, 2, 4)
        )
        rows = []
        for i in map(top.type, range(side)):
            inside = builder.icmp_signed("<", i, n_rows)
            at = [builder.add(top, builder.select(inside, i, i.type(0))), left]
            rows.append(_access(context, builder, source, arguments[0], at, read, n_columns))
        # Shuffles within 16 bytes are the cheap ones, so transpose those squares, then their grid.
        small = 128 // source.dtype.bitwidth
        for first in range(0, side, small):
            rows[first : first + small] = _transposed(builder, rows[first : first + small], 1)
        for first in range(small):
            rows[first::small] = _transposed(builder, rows[first::small], small)
        for i, row in zip(map(top.type, range(side)), rows, strict=True):
            with builder.if_then(builder.icmp_signed("<", i, n_columns)):
                at = [builder.add(new_top, i), new_left]
                stored = coerce(context, builder, row, read, written)
                _access(context, builder, target, arguments[3], at, written, arguments[5], stored)
        return context.get_dummy_value()

    return types.none(source, corner, shape, target, target_corner, types.intp), emit

"""The one home of vector helpers: explicit vectors for use inside kernels.

A vector takes ``+ - * / & | << >>`` and comparisons, lane by lane, with scalars repeated in every
lane. `register` and `strip` make one; other helpers take a vector `like` to learn its length::

    total = register(values)
    for i in range(0, len(values), width(total)):
        total += load_part(values, i, len(values) - i, total)
    return lane_sum(total)

Vectors run along an array's last axis, which must be contiguous; an index is an integer or a tuple.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from lvqsvm.kernels.simd_type import (
    VectorType,
    call_llvm,
    coerce,
    coerce_all,
    common_type,
    compare,
    shuffle,
)

Vector = Any
"""The annotation of a vector inside a kernel."""

STRIP_LANES = 64
"""Every register's and strip's length divides this: pad to it, and vectors need no tail."""

_INT32 = ir.IntType(32)


@functools.cache
def _sizes() -> tuple[int, int]:
    """Bytes in a register and in a strip. Four strips of sums must fit half the registers."""
    from numba.core.registry import cpu_target

    features = cpu_target.target_context.codegen().magic_tuple()[2]
    return (64, 256) if "+avx512f" in features else (32, 64)


def register_width(dtype: Any) -> int:
    """For Python code that lays out arrays: the lanes of `dtype` in a `register`."""
    return _sizes()[0] // np.dtype(dtype).itemsize


def strip_width(dtype: Any) -> int:
    """For Python code that lays out arrays: the lanes of `dtype` in a `strip`."""
    return _sizes()[1] // np.dtype(dtype).itemsize


def _zeros(array: Any, n_bytes: int) -> Any:
    vector = VectorType(array.dtype, 8 * n_bytes // array.dtype.bitwidth)
    return vector(array), lambda context, *_: context.get_value_type(vector)(None)


@intrinsic
def register(typing: Any, array: Any) -> Any:
    """Zeros of `array`'s type that fill one register."""
    return _zeros(array, _sizes()[0])


@intrinsic
def strip(typing: Any, array: Any) -> Any:
    """Zeros of `array`'s type that fill several registers: enough work to hide their latency."""
    return _zeros(array, _sizes()[1])


@intrinsic
def one_lane(typing: Any, array: Any) -> Any:
    """A zero of `array`'s type as a vector, so that code for many rows also serves one."""
    return _zeros(array, array.dtype.bitwidth // 8)


@intrinsic
def width(typing: Any, like: Any) -> Any:
    """The number of lanes, a constant to the compiler."""
    return types.intp(like), lambda context, *_: context.get_constant(types.intp, like.count)


@intrinsic
def splat(typing: Any, value: Any, like: Any) -> Any:
    """`value`, a scalar or a vector, as a vector of `like`'s type."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return coerce(context, builder, arguments[0], value, like)

    return like(value, like), emit


def _integers(like: VectorType) -> VectorType:
    return VectorType(types.Integer.from_bitwidth(like.dtype.bitwidth), like.count)


@intrinsic
def lane_numbers(typing: Any, like: Any) -> Any:
    """0, 1, 2, ... as integers of `like`'s size."""
    vector = _integers(like)
    return vector(like), lambda context, *_: context.get_value_type(vector)(list(range(like.count)))


def _reinterpret(source: Any, target: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return target(source), emit


@intrinsic
def to_bits(typing: Any, value: Any) -> Any:
    """The bit patterns of floats, as integers. Non-negative floats keep their order."""
    return _reinterpret(value, _integers(value))


@intrinsic
def from_bits(typing: Any, bits: Any) -> Any:
    """The inverse of `to_bits`."""
    return _reinterpret(bits, VectorType(getattr(types, f"float{bits.dtype.bitwidth}"), bits.count))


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


@intrinsic
def transpose_square(
    typing: Any, source: Any, corner: Any, shape: Any, target: Any, target_corner: Any
) -> Any:
    """Copy a block of 2-D `source`, transposed, to `target`, through the registers.

    The block starts at `corner`; each side of `shape` is cut to ``width(register(source))``.
    """
    side = 8 * _sizes()[0] // source.dtype.bitwidth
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
        half = side // 2
        zipped = [lane + offset for lane in range(side) for offset in (0, side)]
        for _ in range(side.bit_length() - 1):  # log2(side) perfect shuffles make a transpose
            rows = [
                shuffle(builder, rows[i], rows[i + half], picks)
                for i in range(half)
                for picks in (zipped[:side], zipped[side:])
            ]
        for i, row in zip(map(top.type, range(side)), rows, strict=True):
            with builder.if_then(builder.icmp_signed("<", i, n_columns)):
                at = [builder.add(new_top, i), new_left]
                stored = coerce(context, builder, row, read, written)
                _access(context, builder, target, arguments[3], at, written, n_rows, stored)
        return context.get_dummy_value()

    return types.none(source, corner, shape, target, target_corner), emit


def _lanewise(operands: tuple[Any, ...], build: Callable[..., Any]) -> Any:
    vector: Any = common_type(*operands)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return build(builder, vector, *coerce_all(context, builder, arguments, operands))

    return vector(*operands), emit


def _llvm_function(name: str) -> Callable[..., Any]:
    return lambda builder, _, *xs: call_llvm(builder, name, xs[0].type, xs[0].type, list(xs))


def _pick(symbol: str) -> Callable[..., Any]:
    return lambda builder, vector, a, b: builder.select(
        compare(builder, vector, symbol, a, b), a, b
    )


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c``, with one rounding where the CPU can."""
    return _lanewise((a, b, c), _llvm_function("llvm.fmuladd.{}"))


@intrinsic
def sqrt(typing: Any, value: Any) -> Any:
    """The square root."""
    return _lanewise((value,), _llvm_function("llvm.sqrt.{}"))


@intrinsic
def absolute(typing: Any, value: Any) -> Any:
    """The magnitude of floats."""
    return _lanewise((value,), _llvm_function("llvm.fabs.{}"))


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    """``a if a < b else b``: `b` where either is NaN."""
    return _lanewise((a, b), _pick("<"))


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """``a if a > b else b``: `b` where either is NaN."""
    return _lanewise((a, b), _pick(">"))


@intrinsic
def where(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    """`a` where `mask` holds, else `b`. One of the two may be a scalar."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(arguments[0], *coerce_all(context, builder, arguments[1:], (a, b)))

    vector: Any = common_type(a, b)
    return vector(mask, a, b), emit


def _reduction(value: VectorType, build: Callable[..., Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes, half = arguments[0], value.count // 2
        while half:
            low = shuffle(builder, lanes, lanes, list(range(half)))
            high = shuffle(builder, lanes, lanes, list(range(half, 2 * half)))
            lanes, half = build(builder, value, low, high), half // 2
        return builder.extract_element(lanes, _INT32(0))

    return value.dtype(value), emit


@intrinsic
def lane_sum(typing: Any, value: Any) -> Any:
    """The sum of the lanes, always in the same order."""
    return _reduction(value, lambda b, vector, x, y: (b.fadd if vector.is_float else b.add)(x, y))


@intrinsic
def lane_min(typing: Any, value: Any) -> Any:
    """The least lane."""
    return _reduction(value, _pick("<"))


@intrinsic
def lane_max(typing: Any, value: Any) -> Any:
    """The greatest lane."""
    return _reduction(value, _pick(">"))


@intrinsic
def mask_bits(typing: Any, mask: Any) -> Any:
    """An integer whose bit i is set where lane i holds: zero if none does."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.int64(mask), emit


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The position of the lowest set bit; 64 if there is none."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), emit


@intrinsic
def by_precision(typing: Any, like: Any, single: Any, double: Any) -> Any:
    """`single` if `like`, a vector or an array, has 32-bit items, else `double`."""
    chosen = 1 if like.dtype.bitwidth == 32 else 2
    operands = (like, single, double)
    return operands[chosen](*operands), lambda *call: call[3][chosen]

"""Arithmetic on the lanes of vectors, and across them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from lvqsvm.kernels.simd.sizes import cpu_has, register_width
from lvqsvm.kernels.simd.vector_type import (
    VectorType,
    call_llvm,
    coerce,
    coerce_all,
    common_type,
    compare,
    shuffle,
)

_INT32 = ir.IntType(32)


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


def multiplies_pairs() -> bool:
    """Whether this CPU has the instruction behind `add_product` for integers."""
    return cpu_has("avx2")


def _add_pair_products(builder: Any, vector: VectorType, a: Any, b: Any, total: Any) -> Any:
    size = register_width("int32")
    name = {8: "llvm.x86.avx2.pmadd.wd", 16: "llvm.x86.avx512.pmaddw.d.512"}[size]
    whole, halves = ir.VectorType(_INT32, size), ir.VectorType(ir.IntType(16), 2 * size)
    parts = []
    for first in range(0, vector.count, size):
        picks = list(range(first, first + size))
        operands = [builder.bitcast(shuffle(builder, x, x, picks), halves) for x in (a, b)]
        parts.append(call_llvm(builder, name, whole, whole, operands))
    while len(parts) > 1:
        picks = list(range(2 * parts[0].type.count))
        parts = [
            shuffle(builder, a, b, picks) for a, b in zip(parts[::2], parts[1::2], strict=True)
        ]
    return builder.add(total, parts[0])


@intrinsic
def add_product(typing: Any, a: Any, b: Any, total: Any) -> Any:
    """One step of a dot product. An int32 lane holds two int16 terms, and so takes two steps."""
    if total.is_float:
        return _lanewise((a, b, total), _llvm_function("llvm.fmuladd.{}"))
    return _lanewise((a, b, total), _add_pair_products)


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
def lane_sums(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The `lane_sum` of each of four float vectors, to the last bit, as one vector."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def folded(left: Any, right: Any, half: int) -> Any:
            """Both end to end, with the halves of each run of ``2 * half`` lanes added."""
            lanes = np.arange(2 * left.type.count).reshape(-1, 2, half)
            return builder.fadd(
                *(shuffle(builder, left, right, lanes[:, i].ravel().tolist()) for i in (0, 1))
            )

        half = a.count // 2
        first, second, third, fourth = arguments
        lanes = folded(folded(first, second, half), folded(third, fourth, half), half // 2)
        while lanes.type.count > 4:
            halves = np.arange(lanes.type.count).reshape(2, -1).tolist()
            low, high = (shuffle(builder, lanes, lanes, picks) for picks in halves)
            lanes = folded(low, high, lanes.type.count // 8)
        return lanes

    return VectorType(a.dtype, 4)(a, b, c, d), emit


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
def highest_bit(typing: Any, bits: Any) -> Any:
    """The position of the highest set bit; -1 if there is none."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(arguments[0].type(63), builder.ctlz(arguments[0], cgutils.false_bit))

    return types.int64(types.int64), emit


@intrinsic
def choose(typing: Any, test: Any, a: Any, b: Any) -> Any:
    """``a if test else b`` for integers, with no branch for the CPU to guess wrong."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(cgutils.is_true(builder, arguments[0]), *arguments[1:])
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.int64, types.int64, types.int64), emit


@intrinsic
def by_precision(typing: Any, like: Any, single: Any, double: Any) -> Any:
    """`single` if `like`, a vector or an array, has 32-bit items, else `double`."""
    chosen = 1 if like.dtype.bitwidth == 32 else 2
    operands = (like, single, double)
    return operands[chosen](*operands), lambda *call: call[3][chosen]


@intrinsic
def keep_rolled(typing: Any) -> Any:
    """Stop LLVM from unrolling the enclosing loop: for few features, the remainders cost more."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        nothing = ir.InlineAsm(ir.FunctionType(ir.VoidType(), []), "", "", side_effect=True)
        builder.call(nothing, [], attrs=("convergent", "readnone"))
        return context.get_dummy_value()

    return types.none(), emit

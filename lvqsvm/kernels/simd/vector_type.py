"""The vector type behind `simd`, and its operators.

LLVM's auto-vectoriser stops at 256 bits and gives up on minima and on `exp`. A value of this type
is an LLVM vector of any length, which LLVM maps to the registers that the CPU has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable


class VectorType(types.Type):
    """`count` lanes of `dtype`. Comparisons give boolean lanes."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}x{count})")

    @property
    def is_float(self) -> bool:
        return isinstance(self.dtype, types.Float)


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.count))


def common_type(*operands: Any) -> VectorType | None:
    """The widest vector among `operands`. Scalars never widen a vector."""
    vectors = [operand for operand in operands if isinstance(operand, VectorType)]
    return max(vectors, key=lambda vector: getattr(vector.dtype, "bitwidth", 1), default=None)


def shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    """Lanes `picks` of `first` and `second` laid end to end."""
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), picks)
    return builder.shuffle_vector(first, second, mask)


def coerce(context: Any, builder: Any, value: Any, source: Any, target: VectorType) -> Any:
    """Repeat a scalar in every lane of `target`, or convert a vector's lanes to its type."""
    wanted = context.get_value_type(target)
    if not isinstance(source, VectorType):
        lane = context.cast(builder, value, source, target.dtype)
        first = builder.insert_element(wanted(ir.Undefined), lane, ir.IntType(32)(0))
        return shuffle(builder, first, first, [0] * target.count)
    if source == target:
        return value
    if source.is_float != target.is_float:
        return (builder.fptosi if source.is_float else builder.sitofp)(value, wanted)
    grow, shrink = ("fpext", "fptrunc") if source.is_float else ("sext", "trunc")
    widens = source.dtype.bitwidth < target.dtype.bitwidth
    return getattr(builder, grow if widens else shrink)(value, wanted)


def coerce_all(context: Any, builder: Any, values: Any, sources: Any) -> list[Any]:
    """Bring all operands to their common vector type."""
    target: Any = common_type(*sources)
    return [coerce(context, builder, *pair, target) for pair in zip(values, sources, strict=True)]


def call_llvm(builder: Any, name: str, vector: Any, result: Any, arguments: list[Any]) -> Any:
    """Call an LLVM intrinsic; ``{}`` in `name` stands for the vector type, such as ``v8f64``."""
    name = name.format(f"v{vector.count}{vector.element.intrinsic_name}")
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _define(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    @type_callable(function)
    def infer(context: Any) -> Any:
        def typer(left: Any, right: Any) -> Any:
            vector = common_type(left, right)
            return VectorType(types.boolean, vector.count) if vector and compares else vector

        return typer

    @lower_builtin(function, VectorType, VectorType)
    @lower_builtin(function, VectorType, types.Number)
    @lower_builtin(function, types.Number, VectorType)
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = coerce_all(context, builder, arguments, signature.args)
        return emit(builder, common_type(*signature.args), *operands)


def _define_arithmetic(name: str, on_floats: str, on_integers: str) -> None:
    def emit(builder: Any, vector: VectorType, left: Any, right: Any) -> Any:
        return getattr(builder, on_floats if vector.is_float else on_integers)(left, right)

    _define(getattr(operator, f"__{name}__"), emit)
    _define(getattr(operator, f"__i{name}__"), emit)


def compare(builder: Any, vector: VectorType, symbol: str, left: Any, right: Any) -> Any:
    """As in Python, NaN is unequal to everything and fails every other test."""
    if not vector.is_float:
        return builder.icmp_signed(symbol, left, right)
    return (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(symbol, left, right)


def _define_comparison(name: str, symbol: str) -> None:
    def emit(builder: Any, vector: VectorType, left: Any, right: Any) -> Any:
        return compare(builder, vector, symbol, left, right)

    _define(getattr(operator, name), emit, compares=True)


_define_arithmetic("add", "fadd", "add")
_define_arithmetic("sub", "fsub", "sub")
_define_arithmetic("mul", "fmul", "mul")
_define_arithmetic("truediv", "fdiv", "sdiv")
_define_arithmetic("and", "and_", "and_")
_define_arithmetic("or", "or_", "or_")
_define_arithmetic("lshift", "shl", "shl")
_define_arithmetic("rshift", "ashr", "ashr")
_define_comparison("lt", "<")
_define_comparison("le", "<=")
_define_comparison("gt", ">")
_define_comparison("ge", ">=")
_define_comparison("eq", "==")
_define_comparison("ne", "!=")

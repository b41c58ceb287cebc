"""Memory inside a kernel: arrays that need no allocation, and fetching ahead."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

_INT32 = ir.IntType(32)


def _array_at(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    item = context.get_constant(types.intp, kind.dtype.bitwidth // 8)
    strides = [builder.mul(shape[1], item), item] if len(shape) == 2 else [item]
    array = context.make_array(kind)(context, builder)
    populate_array(array, data=data, shape=shape, strides=strides, itemsize=item, meminfo=None)
    return array._getvalue()


@intrinsic
def stack(typing: Any, count: Any) -> Any:
    """`count` uninitialised float64s that last until the calling function returns."""
    kind = types.Array(types.float64, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = builder.alloca(ir.DoubleType(), size=arguments[0])
        data.align = 64
        return _array_at(context, builder, kind, data, list(arguments))

    return kind(types.intp), emit


@intrinsic
def matrix(typing: Any, flat: Any, offset: Any, n_rows: Any, n_columns: Any) -> Any:
    """``flat[offset:]`` seen as a matrix; `reshape` would call into C to check it."""
    kind = flat.copy(ndim=2, layout="C")

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(flat)(context, builder, arguments[0]).data
        return _array_at(context, builder, kind, builder.gep(data, [arguments[1]]), arguments[2:])

    return kind(flat, types.intp, types.intp, types.intp), emit


@intrinsic
def pointed_at(typing: Any, pointer: Any, count: Any) -> Any:
    """The `count` items at a C pointer, as a read-only array."""
    kind = types.Array(pointer.dtype, 1, "C", readonly=True)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _array_at(context, builder, kind, arguments[0], [arguments[1]])

    return kind(pointer, types.intp), emit


@intrinsic
def prefetch(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """Start to bring ``array[row, column]`` into the cache. It may lie outside the array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        fields = context.make_array(array)(context, builder, arguments[0])
        item = cgutils.get_item_pointer(context, builder, array, fields, arguments[1:])
        for_reading, near, of_data = _INT32(0), _INT32(3), _INT32(1)
        call = [builder.bitcast(item, cgutils.voidptr_t), for_reading, near, of_data]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in call])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), call)
        return context.get_dummy_value()

    return types.none(array, types.intp, types.intp), emit

"""Asking for memory ahead of its use, where a loop has more streams than the CPU can follow."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_INT32 = ir.IntType(32)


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

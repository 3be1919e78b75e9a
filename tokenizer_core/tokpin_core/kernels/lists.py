"""Lets an entry take a Python list of IDs as a span of uint32.

`array("I", ids)` alone takes several times as long as decoding the IDs. Here the list is copied by two C API
calls an item, while the entry still holds the GIL.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.datamodel import default_manager
from numba.extending import NativeValue, register_model, unbox

from tokpin_core.kernels.memory import WORD, SpanType

NOT_AN_ID = 0xFFFFFFFF
"""Stands for an item that is not an integer, or does not fit 32 bits."""


class _ListType(SpanType):
    def __init__(self) -> None:
        super().__init__(types.uint32)
        self.name = "IdList"


class IdList(list[int]):
    """As an annotation: the caller passes a list, and the kernel sees a span."""

    numba_type = _ListType()


register_model(_ListType)(type(default_manager[SpanType(types.uint32)]))


@unbox(_ListType)
def _unbox_list(kind: _ListType, value: Any, unboxer: Any) -> Any:
    builder, api = unboxer.builder, unboxer.pyapi

    def call(name: str, result: Any, *args: Any) -> Any:
        signature = ir.FunctionType(result, [arg.type for arg in args])
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)

    span = cgutils.create_struct_proxy(kind)(unboxer.context, builder)
    span.size = api.list_size(value)
    memory = call("PyMem_Malloc", cgutils.voidptr_t, builder.mul(span.size, WORD(4)))
    span.data = builder.bitcast(memory, span.data.type)
    failed = cgutils.is_null(builder, memory)
    with builder.if_else(failed, likely=False) as (refuse, fill):
        with refuse:
            api.err_set_none("PyExc_MemoryError")
        with fill, cgutils.for_range(builder, span.size) as loop:
            # Both calls check their arguments, so a list that shrinks meanwhile only yields -1.
            number = call("PyLong_AsLong", WORD, api.list_getitem(value, loop.index))
            fits = builder.icmp_unsigned("<", number, WORD(NOT_AN_ID))
            with cgutils.if_unlikely(builder, builder.not_(fits)):
                api.err_clear()
            item = builder.trunc(builder.select(fits, number, WORD(NOT_AN_ID)), ir.IntType(32))
            builder.store(item, builder.gep(span.data, [loop.index]))
    return NativeValue(span._getvalue(), is_error=failed, cleanup=lambda: call("PyMem_Free", ir.VoidType(), memory))

"""Python objects in kernels, where converting in Python would cost more than the work itself.

The functions here call the interpreter's C API, so only a `gil_entry` may use them. An entry that returns an
`Object` hands over a new reference, and gives None for a null one.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, box, intrinsic, models, register_model, unbox

from tokpin_core.kernels.intrinsics import copy
from tokpin_core.kernels.jit import P, R, entry, inline
from tokpin_core.kernels.memory import U8, U32, WORD, SpanType, make_span

NOT_AN_ID = 0xFFFF_FFFF
"""Stands for an item that is not an integer, or does not fit 32 bits."""

_CONTIGUOUS_WITH_FORMAT = 0x0C  # PyBUF_ND | PyBUF_FORMAT
_VIEW_WORDS, _DATA, _BYTES, _DIMENSIONS, _FORMAT = 10, 0, 2, 4, 5  # a Py_buffer, as int64
_C_INT = 0xFFFF_FFFF  # the half of a word that a C int fills
_ARRAY_WORDS, _ARRAY_DATA = 7, 4  # Numba's view of a flat array, as int64
_UINT32 = np.dtype(np.uint32).num
_UINT32_FORMAT = ord("I")


class gil_entry(entry[P, R]):
    nogil = False


class _ObjectType(types.Type):
    pass


_OBJECT = _ObjectType("Object")
register_model(_ObjectType)(models.OpaqueModel)

if TYPE_CHECKING:
    Object = Any
else:
    Object = type("Object", (), {"numba_type": _OBJECT})


@unbox(_ObjectType)
def _unbox(_: Any, value: Any, __: Any) -> Any:
    return NativeValue(value)


@box(_ObjectType)
def _box(_: Any, value: Any, boxer: Any) -> Any:
    missing = cgutils.is_null(boxer.builder, value)
    with cgutils.if_unlikely(boxer.builder, missing):
        boxer.pyapi.err_clear()
        boxer.pyapi.incref(boxer.pyapi.borrow_none())
    return boxer.builder.select(missing, boxer.pyapi.borrow_none(), value)


@intrinsic(prefer_literal=True)
def _call(_: Any, name: Any, args: Any) -> Any:
    """A C function whose arguments and result each fit a register. A span is passed as its address."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        words = []
        for kind, value in zip(args, cgutils.unpack_tuple(builder, values[1]), strict=True):
            value = builder.extract_value(value, 0) if isinstance(kind, SpanType) else value
            words.append(value if isinstance(kind, types.Integer) else builder.ptrtoint(value, WORD))
        signature = ir.FunctionType(WORD, [WORD] * len(words))
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, name.literal_value), words)

    return types.int64(name, args), emit


@intrinsic
def as_object(_: Any, address: Any) -> Any:
    return _OBJECT(types.int64), lambda _, builder, __, values: builder.inttoptr(values[0], cgutils.voidptr_t)


@intrinsic
def _span_at(_: Any, element: Any, address: Any, size: Any) -> Any:
    kind = SpanType(element.dtype)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return make_span(context, builder, kind, builder.inttoptr(values[1], cgutils.voidptr_t), values[2])

    return kind(element, types.int64, types.int64), emit


@intrinsic(prefer_literal=True)
def on_stack(_: Any, element: Any, size: Any) -> Any:
    """A span of a constant size, which lasts until the function that asks for it returns."""
    kind = SpanType(element.dtype)

    def emit(context: Any, builder: Any, _: Any, __: Any) -> Any:
        with builder.goto_entry_block():  # not cgutils.alloca_once, which would fill it with zeros
            data = builder.alloca(context.get_data_type(kind.element), size.literal_value)
        return make_span(context, builder, kind, data, WORD(size.literal_value))

    return kind(element, size), emit


@inline
def read_ids(ids: Object, out: U32) -> int:
    """Copies a list or a flat uint32 buffer to `out`. Returns its length, or -1 if it is neither or too long."""
    if _call("PyObject_CheckBuffer", (ids,)) & _C_INT:
        return _read_buffer(ids, out)
    count = _call("PyList_Size", (ids,))
    if not 0 <= count <= len(out):
        _call("PyErr_Clear", ())
        return -1
    for index in range(count):
        # Both calls check their arguments, so a list that shrinks meanwhile only yields -1.
        number = _call("PyLong_AsLong", (_call("PyList_GetItem", (ids, index)),))
        if not 0 <= number < NOT_AN_ID:
            _call("PyErr_Clear", ())
            number = NOT_AN_ID
        out[index] = number
    return count


@inline
def _read_buffer(ids: Object, out: U32) -> int:
    view = on_stack(types.int64, _VIEW_WORDS)
    if _call("PyObject_GetBuffer", (ids, view, _CONTIGUOUS_WITH_FORMAT)) & _C_INT:
        _call("PyErr_Clear", ())
        return -1
    count, code = view[_BYTES] // 4, _span_at(types.uint8, view[_FORMAT], 2)
    if view[_DIMENSIONS] >> 32 == 1 and code[0] == _UINT32_FORMAT and code[1] == 0 and count <= len(out):
        copy(out, 0, _span_at(types.uint32, view[_DATA], count), 0, count)
    else:
        count = -1
    _call("PyBuffer_Release", (view,))
    return count


@inline
def new_str(data: U8) -> Object:
    """Null unless `data` is UTF-8."""
    return as_object(_call("PyUnicode_DecodeUTF8", (data, len(data), 0)))


@inline
def new_int(value: int) -> Object:
    return as_object(_call("PyLong_FromLongLong", (value,)))


@inline
def new_array(values: U32) -> Object:
    shape, view = on_stack(types.int64, 1), on_stack(types.int64, _ARRAY_WORDS)
    shape[0] = len(values)
    array = _call("numba_ndarray_new", (1, shape, 0, 0, _UINT32, 4))
    if array:
        _call("numba_adapt_ndarray", (array, view))
        copy(_span_at(types.uint32, view[_ARRAY_DATA], len(values)), 0, values, 0, len(values))
    return as_object(array)


@inline
def encode_str(text: Object, most: int) -> tuple[int, U8]:
    """A bytes object to `release` and its contents, or null unless `text` is a str of up to `most` characters."""
    encoded = _call("PyUnicode_AsUTF8String", (text,)) if 0 <= _call("PyUnicode_GetLength", (text,)) <= most else 0
    if not encoded:
        return 0, _span_at(types.uint8, 0, 0)
    return encoded, _span_at(types.uint8, _call("PyBytes_AsString", (encoded,)), _call("PyBytes_Size", (encoded,)))


@inline
def release(address: int) -> None:
    _call("Py_DecRef", (address,))


@inline
def drop_gil() -> int:
    return _call("PyEval_SaveThread", ())


@inline
def take_gil(thread: int) -> None:
    _call("PyEval_RestoreThread", (thread,))

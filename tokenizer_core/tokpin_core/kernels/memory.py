"""How kernels see memory: spans and structs, both owned by Python objects.

A *span* is a pointer and a length. It unboxes from any contiguous buffer, counts no references, does not wrap
negative indices, and reads every integer as int64, so signed and unsigned values never mix. `a[i:j]` is a span
too. With NUMBA_BOUNDSCHECK=1 each access is checked, wide ones included.

A *struct* is a header of int64 words, passed as one pointer: a word for an integer or another struct, two for a
span. A call with any number of tables therefore costs what a call with one argument does.
"""

import operator
import typing
from array import array
from typing import Any, ClassVar, TypeAlias, dataclass_transform

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)
from numpy.typing import DTypeLike, NDArray

U8: TypeAlias = NDArray[np.uint8]
U16: TypeAlias = NDArray[np.uint16]
U32: TypeAlias = NDArray[np.uint32]
I32: TypeAlias = NDArray[np.int32]
I64: TypeAlias = NDArray[np.int64]
F32: TypeAlias = NDArray[np.float32]
F64: TypeAlias = NDArray[np.float64]

# Listed, not read out of the aliases: what an NDArray is made of differs between NumPy's versions.
_ELEMENTS = {
    U8: types.uint8,
    U16: types.uint16,
    U32: types.uint32,
    I32: types.int32,
    I64: types.int64,
    F32: types.float32,
    F64: types.float64,
    bytes: types.uint8,
}

CACHE_LINE = 64
WORD = ir.IntType(64)


def aligned(size: int, dtype: DTypeLike, cleared: int | None = None) -> NDArray[Any]:
    """An array that starts on a cache line. It is zeros, or only its first `cleared` elements are.

    Scratch that is not cleared takes no memory until it is used.
    """
    length = size * np.dtype(dtype).itemsize
    raw = (np.zeros if cleared is None else np.empty)(length + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    values = raw[start : start + length].view(dtype)
    values[: cleared or 0] = 0
    return values


@dataclass_transform(kw_only_default=True)
class Struct:
    """Named fields that Python and kernels share, declared by annotations and given by keyword.

    A field is an `int` or `bool`, an array (`U8`, `I32`, ...), another struct, or a `tuple[SomeStruct, ...]`.
    Only integers may be assigned later, from either side.
    """

    numba_type: ClassVar["StructType"]
    _dtypes: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        fields, position = [], 0
        for name, annotation in cls.__annotations__.items():
            kind = numba_type(annotation)
            fields.append((name, kind, position))
            if kind == types.int64:
                setattr(cls, name, _HeaderWord(position, vars(cls).get(name)))
            position += 2 if isinstance(kind, SpanType) else 1
        cls.numba_type = StructType(f"{cls.__module__}.{cls.__name__}", tuple(fields))
        cls._dtypes = {name: _python_type(kind) for name, kind, _ in fields}

    def __init__(self, **values: Any) -> None:
        self._header = array("q")
        self._owned = []
        for name, dtype in self._dtypes.items():
            if dtype is int:
                self._header.append(values.pop(name, vars(type(self))[name].default))
                continue
            value = vars(self)[name] = values.pop(name)
            if dtype is Struct:
                self._header.append(value.address)
                continue
            if dtype is tuple:
                self._owned.append(value := np.array([item.address for item in value], np.int64))
            elif value.dtype != dtype or value.ndim != 1 or not value.flags.c_contiguous:
                raise TypeError(f"{type(self).__name__}.{name} must be a flat array of {dtype}")
            self._header.extend((value.ctypes.data, len(value)))
        if values:
            raise TypeError(f"{type(self).__name__} has no field {next(iter(values))}")
        self.address = self._header.buffer_info()[0]


class _HeaderWord:
    def __init__(self, position: int, default: int | None) -> None:
        self.position, self.default = position, default

    def __get__(self, struct: Struct, _: type) -> int:
        return struct._header[self.position]

    def __set__(self, struct: Struct, value: int) -> None:
        struct._header[self.position] = value


def _python_type(kind: Any) -> Any:
    if isinstance(kind, SpanType):
        return tuple if isinstance(kind.element, StructType) else np.dtype(str(kind.element))
    return Struct if isinstance(kind, StructType) else int


def numba_type(annotation: Any) -> Any:
    """The type that a kernel sees for an annotated field, argument or result."""
    plain = {int: types.int64, bool: types.int64, float: types.float64, None: types.none}
    if annotation in plain:
        return plain[annotation]
    if annotation in _ELEMENTS:
        return SpanType(_ELEMENTS[annotation])
    if typing.get_origin(annotation) is tuple:
        return SpanType(numba_type(typing.get_args(annotation)[0]))
    return annotation.numba_type


class SpanType(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Span[{element}]")


class StructType(types.Type):
    def __init__(self, name: str, fields: tuple[tuple[str, Any, int], ...]) -> None:
        self.fields = fields
        super().__init__(name)

    def field(self, name: str) -> tuple[Any, int]:
        return {field: (kind, position) for field, kind, position in self.fields}[name]


Struct.numba_type = StructType("Struct", ())  # any struct, to a kernel that only passes it on


@register_model(SpanType)
class _SpanModel(models.StructModel):
    def __init__(self, manager: Any, span: SpanType) -> None:
        super().__init__(manager, span, [("data", types.CPointer(span.element)), ("size", types.int64)])


register_model(StructType)(models.OpaqueModel)


def call_external(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """Calls an LLVM intrinsic or a function of Python's C API."""
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def make_span(context: Any, builder: Any, kind: SpanType, data: Any, size: Any) -> Any:
    span = cgutils.create_struct_proxy(kind)(context, builder)
    span.data, span.size = builder.bitcast(data, span.data.type), size
    return span._getvalue()


def element_pointer(context: Any, builder: Any, span: Any, index: Any, count: Any) -> Any:
    """The address of `count` elements from `index`: the one place where bounds are checked."""
    if numba.config.BOUNDSCHECK:
        negative = builder.icmp_signed("<", builder.or_(index, count), WORD(0))
        past = builder.icmp_signed(">", builder.add(index, count), builder.extract_value(span, 1))
        with cgutils.if_unlikely(builder, builder.or_(negative, past)):
            context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
    return builder.gep(builder.extract_value(span, 0), [index])


@infer_global(operator.getitem)
@infer_global(operator.setitem)
@infer_global(len)
class _SpanOperators(AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        match args:
            case [SpanType() as span]:
                return types.int64(span)
            case [SpanType() as span, types.SliceType() as bounds]:
                return span(span, bounds)
            case [SpanType(element=types.Integer()) as span, types.Integer()]:
                return types.int64(span, types.int64)
            case [SpanType() as span, types.Integer()]:
                return span.element(span, types.int64)
            case [SpanType() as span, types.Integer(), types.Number() | types.Boolean() as value]:
                return types.none(span, types.int64, value)
        return None


@lower_builtin(len, SpanType)
def _size(_: Any, builder: Any, __: Any, args: Any) -> Any:
    return builder.extract_value(args[0], 1)


@lower_builtin(operator.getitem, SpanType, types.Integer)
def _read(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    value = builder.load(element_pointer(context, builder, args[0], args[1], WORD(1)))
    return context.cast(builder, value, signature.args[0].element, signature.return_type)


@lower_builtin(operator.setitem, SpanType, types.Integer, types.Any)
def _write(context: Any, builder: Any, signature: Any, args: Any) -> None:
    value = context.cast(builder, args[2], signature.args[2], signature.args[0].element)
    builder.store(value, element_pointer(context, builder, args[0], args[1], WORD(1)))


@lower_builtin(operator.getitem, SpanType, types.SliceType)
def _slice(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    start, stop = builder.extract_value(args[1], 0), builder.extract_value(args[1], 1)
    size = builder.extract_value(args[0], 1)
    count = builder.sub(builder.select(builder.icmp_signed("<", stop, size), stop, size), start)
    data = element_pointer(context, builder, args[0], start, count)
    return make_span(context, builder, signature.return_type, data, count)


@unbox(SpanType)
def _unbox_span(kind: SpanType, value: Any, unboxer: Any) -> Any:
    builder, api = unboxer.builder, unboxer.pyapi
    view = api.alloca_buffer()
    flags = ir.IntType(32)(0)  # PyBUF_SIMPLE: contiguous, or an error
    failed = cgutils.is_not_null(builder, call_external(builder, "PyObject_GetBuffer", flags.type, value, view, flags))
    # A Py_buffer starts with the data pointer, the owner and the length in bytes.
    data, length = builder.load(_header_word(builder, view, 0)), builder.load(_header_word(builder, view, 2))
    size = builder.sdiv(length, WORD(kind.element.bitwidth // 8))
    span = make_span(unboxer.context, builder, kind, builder.inttoptr(data, cgutils.voidptr_t), size)
    return NativeValue(span, is_error=failed, cleanup=lambda: api.release_buffer(view))


@unbox(StructType)
def _unbox_struct(_: StructType, value: Any, unboxer: Any) -> Any:
    builder, api = unboxer.builder, unboxer.pyapi
    # Making the attribute's name anew would be a third of a short call's cost.
    name = cgutils.add_global_variable(builder.module, api.pyobj, builder.module.get_unique_name("address_name"))
    name.linkage, name.initializer = "internal", api.pyobj(None)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(name))):
        text = unboxer.context.insert_const_string(builder.module, "address")
        builder.store(call_external(builder, "PyUnicode_InternFromString", api.pyobj, text), name)
    address = api.object_getattr(value, builder.load(name))
    pointer = api.long_as_voidptr(address)
    api.decref(address)
    return NativeValue(pointer, is_error=cgutils.is_null(builder, pointer))


def _header_word(builder: Any, struct: Any, position: int) -> Any:
    return builder.gep(builder.bitcast(struct, WORD.as_pointer()), [WORD(position)])


@infer_getattr
class _StructAttributes(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        return struct.field(name)[0]


@lower_getattr_generic(StructType)
def _get_field(context: Any, builder: Any, struct: StructType, value: Any, name: str) -> Any:
    def constant_word(position: int) -> Any:
        word = builder.load(_header_word(builder, value, position))
        word.set_metadata("invariant.load", builder.module.add_metadata([]))  # loops may keep it in a register
        return word

    kind, position = struct.field(name)
    if kind == types.int64:
        return builder.load(_header_word(builder, value, position))
    pointer = builder.inttoptr(constant_word(position), cgutils.voidptr_t)
    if isinstance(kind, StructType):
        return pointer
    return make_span(context, builder, kind, pointer, constant_word(position + 1))


@lower_setattr_generic(StructType)
def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    kind, position = signature.args[0].field(name)
    builder.store(context.cast(builder, args[1], signature.args[1], kind), _header_word(builder, args[0], position))

"""Machine operations that Python has no word for: bit scans, wrapping arithmetic, raw loads and vectors.

Each is plain LLVM with no CPU named, so a kernel is correct on any target and fast where the instruction exists.
Integers are int64 throughout. Numba leaves signed overflow undefined, so hashes use the wrapping functions here.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from tokpin_core.kernels.memory import WORD, SpanType, call_external, element_pointer, make_span

_INT = types.int64
_I32 = ir.IntType(32)
_FALSE = ir.IntType(1)(0)

Vector = Any
"""Lanes of a span's element type. `+ - * & | ^ << >>` work lane by lane, with a vector or an integer.

A comparison gives an int with one bit for each lane, the first lane lowest.
"""


def _on_integers(arity: int, emit: Callable[..., Any]) -> Callable[..., int]:
    def typed(*_: Any) -> Any:
        return _INT(*[_INT] * arity), lambda _, builder, __, args: emit(builder, *args)

    by_arity = {1: lambda _, a: typed(), 2: lambda _, a, b: typed(), 3: lambda _, a, b, c: typed()}
    return intrinsic(by_arity[arity])


def _choose(builder: Any, condition: Any, yes: Any, no: Any) -> Any:
    choice = builder.select(builder.icmp_signed("!=", condition, WORD(0)), yes, no)
    choice.set_metadata("unpredictable", builder.module.add_metadata([]))
    return choice


def _low_bits(builder: Any, count: Any) -> Any:
    some = builder.not_(builder.shl(WORD(-1), count))
    return builder.select(builder.icmp_signed("<", count, WORD(64)), some, WORD(-1))


low_bits = _on_integers(1, _low_bits)  # a mask of the first so many of 64 lanes
lowest_bit = _on_integers(1, lambda builder, bits: builder.cttz(bits, _FALSE))  # 64 if there is none
highest_bit = _on_integers(1, lambda builder, bits: builder.sub(WORD(63), builder.ctlz(bits, _FALSE)))  # or -1
count_bits = _on_integers(1, lambda builder, bits: builder.ctpop(bits))
clear_lowest = _on_integers(1, lambda builder, bits: builder.and_(bits, builder.sub(bits, WORD(1))))
wrapping_add = _on_integers(2, lambda builder, a, b: builder.add(a, b))
wrapping_multiply = _on_integers(2, lambda builder, a, b: builder.mul(a, b))
shift_right = _on_integers(2, lambda builder, bits, count: builder.lshr(bits, count))  # fills with zeros
choose = _on_integers(3, _choose)  # `yes if condition else no`, without a branch


def _pointer(context: Any, builder: Any, span: Any, index: Any, count: int, to: Any) -> Any:
    return builder.bitcast(element_pointer(context, builder, span, index, WORD(count)), to.as_pointer())


@intrinsic
def load_word(_: Any, span: Any, index: Any) -> Any:
    """The eight bytes at `span[index]` as one little-endian integer."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, args[0], args[1], 64 // span.element.bitwidth, WORD), align=1)

    return _INT(span, _INT), emit


@intrinsic
def prefetch(_: Any, span: Any, index: Any) -> Any:
    """Starts bringing `span[index]` into the cache."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _pointer(context, builder, args[0], args[1], 1, ir.IntType(8))
        call_external(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))

    return types.none(span, _INT), emit


@intrinsic
def exchange(_: Any, span: Any, index: Any, value: Any) -> Any:
    """Stores into an int64 span and returns what was there, in one step for all threads."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.atomic_rmw("xchg", _pointer(context, builder, args[0], args[1], 1, WORD), args[2], "acq_rel")

    return _INT(span, _INT, _INT), emit


@intrinsic
def copy(_: Any, target: Any, to: Any, source: Any, start: Any, count: Any) -> Any:
    """`target[to : to + count] = source[start : start + count]`. The two may overlap."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        into = element_pointer(context, builder, args[0], args[1], args[4])
        origin = element_pointer(context, builder, args[2], args[3], args[4])
        cgutils.raw_memmove(builder, into, origin, args[4], target.element.bitwidth // 8)

    return (types.none(target, _INT, source, _INT, _INT), emit) if target == source else None


class VectorType(types.Type):
    def __init__(self, element: Any, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        super().__init__(f"Vector[{element}, {lanes}]")

    @property
    def llvm(self) -> Any:
        return ir.VectorType(ir.IntType(self.element.bitwidth), self.lanes)


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, vector.llvm)


def _broadcast(builder: Any, vector: VectorType, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(vector.llvm(None), builder.trunc(value, vector.llvm.element), _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, vector.lanes)(None))


@intrinsic(prefer_literal=True)
def load_vector(_: Any, span: Any, index: Any, lanes: Any) -> Any:
    """`span[index : index + lanes]`, for a constant number of lanes up to 64."""
    vector = VectorType(span.element, lanes.literal_value)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, args[0], args[1], vector.lanes, vector.llvm), align=1)

    return vector(span, _INT, lanes), emit


@intrinsic
def store_vector(_: Any, span: Any, index: Any, vector: Any) -> Any:
    """Writes the vector's bytes from `span[index]` on, whatever the span's element type."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        count = vector.lanes * vector.element.bitwidth // span.element.bitwidth
        builder.store(args[2], _pointer(context, builder, args[0], args[1], count, vector.llvm), align=1)

    return types.none(span, _INT, vector), emit


@intrinsic
def reinterpret(_: Any, vector: Any, like: Any) -> Any:
    """The same bits, in the lanes of another vector of the same width."""
    return like(vector, like), lambda _, builder, __, args: builder.bitcast(args[0], like.llvm)


@intrinsic
def where(_: Any, bits: Any, yes: Any, no: Any) -> Any:
    """Lane by lane, `yes` (a vector or an integer) where `bits` has a one, and the vector `no` elsewhere."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        flags = builder.bitcast(builder.trunc(args[0], ir.IntType(no.lanes)), ir.VectorType(_FALSE.type, no.lanes))
        return builder.select(flags, _broadcast(builder, no, args[1]), args[2])

    return no(_INT, yes if isinstance(yes, VectorType) else _INT, no), emit


@intrinsic
def add_pairs(_: Any, vector: Any) -> Any:
    """Half as many lanes, each the sum of two neighbours."""
    half = VectorType(vector.element, vector.lanes // 2)

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        picks = [ir.VectorType(_I32, half.lanes)(list(range(first, vector.lanes, 2))) for first in (0, 1)]
        return builder.add(*(builder.shuffle_vector(args[0], args[0], pick) for pick in picks))

    return half(vector), emit


@intrinsic
def minimum(_: Any, vector: Any) -> Any:
    """The smallest lane."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        name = f"{'s' if vector.element.signed else 'u'}min.v{vector.lanes}i{vector.element.bitwidth}"
        least = call_external(builder, f"llvm.vector.reduce.{name}", vector.llvm.element, args[0])
        return context.cast(builder, least, vector.element, _INT)

    return _INT(vector), emit


def _define_lanewise(function: Any, instruction: str) -> None:
    compares = not instruction.isalpha() and instruction not in ("and_", "or_")

    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, args: Any, _: Any) -> Any:
            left, right = args
            if isinstance(left, VectorType) and (right == left or isinstance(right, types.Integer)):
                return (_INT if compares else left)(left, left if right == left else _INT)
            return None

    @lower_builtin(function, VectorType, types.Any)
    def emit(_: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = signature.args[0]
        left, right = args[0], _broadcast(builder, vector, args[1])
        if not compares:
            return getattr(builder, instruction)(left, right)
        compare = builder.icmp_signed if vector.element.signed else builder.icmp_unsigned
        return builder.zext(builder.bitcast(compare(instruction, left, right), ir.IntType(vector.lanes)), WORD)


for _function, _instruction in {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.and_: "and_",
    operator.or_: "or_",
    operator.xor: "xor",
    operator.lshift: "shl",
    operator.rshift: "lshr",
    operator.eq: "==",
    operator.ne: "!=",
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
}.items():
    _define_lanewise(_function, _instruction)


@intrinsic(prefer_literal=True)
def registers(_: Any, count: Any) -> Any:
    """A few local int64 cells, not cleared. Indexed by an unrolled loop, they never touch memory."""
    kind = SpanType(_INT)

    def emit(context: Any, builder: Any, _: Any, __: Any) -> Any:
        cells = cgutils.alloca_once(builder, ir.ArrayType(WORD, count.literal_value))
        return make_span(context, builder, kind, cells, WORD(count.literal_value))

    return kind(count), emit

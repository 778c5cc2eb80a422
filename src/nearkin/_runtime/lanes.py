"""Eight numbers that compiled code treats as one, so that eight pairs advance together.

Each step of a dynamic programme needs the one before, which stops a compiler from vectorising it. Eight
separate programmes have no such tie. Lanes take the usual operators, with each other or a plain number.
The Python body of each function says what it means; compiled, it is an LLVM vector instruction, which any
processor can run.
"""

import operator
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

LANES = 8
# Steps of eight lanes after which compiled code returns to Python, for Ctrl-C.
STEPS_PER_CALL = 1 << 24

Lanes = np.ndarray
Function = TypeVar("Function", bound=Callable[..., object])
# Writes the instructions of one operation, given (builder, is_float, *vectors).
Emitter = Callable[..., ir.Value]


class LaneType(types.Type):
    def __init__(self, element: types.Type) -> None:
        self.element = element
        super().__init__(f"lanes({element})")


_FLOATS, _BITS, _FLAGS = LaneType(types.float64), LaneType(types.uint64), LaneType(types.boolean)
_VECTORS = {
    _FLOATS: ir.VectorType(ir.DoubleType(), LANES),
    _BITS: ir.VectorType(ir.IntType(64), LANES),
    _FLAGS: ir.VectorType(ir.IntType(1), LANES),
}


@register_model(LaneType)
class _LaneModel(models.PrimitiveModel):
    def __init__(self, manager: object, lane_type: LaneType) -> None:
        super().__init__(manager, lane_type, _VECTORS[lane_type])


def lane_array(rows: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """Zeros of shape (rows, LANES), each row on a cache line of its own."""
    room = np.zeros((rows + 1) * LANES, dtype)
    skip = -room.ctypes.data % 64 // 8
    return room[skip : skip + rows * LANES].reshape(rows, LANES)


def _spread(
    context: BaseContext, builder: ir.IRBuilder, value: ir.Value, given: types.Type, wanted: LaneType
) -> ir.Value:
    if isinstance(given, LaneType):
        return value
    empty, word = ir.Constant(_VECTORS[wanted], None), ir.IntType(32)
    first = builder.insert_element(empty, context.cast(builder, value, given, wanted.element), word(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(word, LANES), None))


def _lanes_among(given: Sequence[types.Type]) -> LaneType | None:
    return next((kind for kind in reversed(given) if isinstance(kind, LaneType)), None)


def _operation(arity: int, emit: Emitter, result: types.Type | None = None) -> Callable[[Function], Function]:
    """Compile a function as `emit(builder, is_float, *vectors)`. Plain numbers are spread over the lanes."""

    def answer(*given: types.Type) -> types.Type | None:
        lanes = _lanes_among(given)
        return lanes and (result or lanes)

    def lower(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        lanes = _lanes_among(signature.args)
        assert lanes is not None
        vectors = [_spread(context, builder, *pair, lanes) for pair in zip(values, signature.args)]
        return emit(builder, lanes == _FLOATS, *vectors)

    def register(function: Function) -> Function:
        # Numba reads a typer's parameters, so they have to be spelled out.
        typers = [lambda a: answer(a), lambda a, b: answer(a, b), lambda a, b, c: answer(a, b, c)]
        type_callable(function)(lambda context: typers[arity - 1])
        for plain in range(arity):
            rest = [types.Any] * (arity - plain - 1)
            lower_builtin(function, *[types.Number] * plain, LaneType, *rest)(lower)
        return function

    return register


def _intrinsic(name: str) -> Emitter:
    def emit(builder: ir.IRBuilder, is_float: bool, *vectors: ir.Value) -> ir.Value:
        form = ir.FunctionType(vectors[0].type, [vector.type for vector in vectors])
        full_name = f"llvm.{name}.v{LANES}{'f' if is_float else 'i'}64"
        return builder.call(cgutils.get_or_insert_function(builder.module, form, full_name), vectors)

    return emit


def _instruction(on_floats: str, on_bits: str) -> Emitter:
    return lambda builder, is_float, *vectors: getattr(builder, on_floats if is_float else on_bits)(*vectors)


def _comparison(symbol: str) -> Emitter:
    return lambda builder, _, a, b: builder.fcmp_ordered(symbol, a, b)


def _choice(symbol: str) -> Emitter:
    return lambda builder, _, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


for _function, _names in {
    operator.add: ("fadd", "add"),
    operator.sub: ("fsub", "sub"),
    operator.mul: ("fmul", "mul"),
    operator.truediv: ("fdiv", ""),
    operator.and_: ("", "and_"),
    operator.or_: ("", "or_"),
    operator.xor: ("", "xor"),
    operator.lshift: ("", "shl"),
    operator.rshift: ("", "lshr"),
}.items():
    _operation(2, _instruction(*_names))(_function)
_operation(1, _instruction("", "not_"))(operator.invert)
for _function, _symbol in {operator.lt: "<", operator.le: "<=", operator.eq: "=="}.items():
    _operation(2, _comparison(_symbol), _FLAGS)(_function)


@_operation(2, _choice("<"))
def least(a: Lanes, b: Lanes | float) -> Lanes:
    return np.where(a < b, a, b)


@_operation(2, _choice(">"))
def most(a: Lanes, b: Lanes | float) -> Lanes:
    return np.where(a > b, a, b)


@_operation(3, lambda builder, _, flags, a, b: builder.select(flags, a, b))
def where(flags: Lanes, a: Lanes, b: Lanes | float) -> Lanes:
    return np.where(flags, a, b)


@_operation(3, _intrinsic("fmuladd"))
def multiply_add(a: Lanes, b: Lanes | float, c: Lanes | float) -> Lanes:
    return a * b + c


@_operation(1, _intrinsic("rint"))
def rounded(a: Lanes) -> Lanes:
    return np.rint(a)


@_operation(1, _intrinsic("ctpop"))
def count_ones(bits: Lanes) -> Lanes:
    return np.bitwise_count(bits).astype(np.uint64)


@_operation(1, lambda builder, _, a: builder.bitcast(a, _VECTORS[_BITS]), _BITS)
def as_bits(floats: Lanes) -> Lanes:
    return floats.view(np.uint64)


@_operation(1, lambda builder, _, a: builder.bitcast(a, _VECTORS[_FLOATS]), _FLOATS)
def as_floats(bits: Lanes) -> Lanes:
    return bits.view(np.float64)


def _emit_any(builder: ir.IRBuilder, _: bool, flags: ir.Value) -> ir.Value:
    return builder.icmp_unsigned("!=", builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(LANES)(0))


@_operation(1, _emit_any, types.boolean)
def any_lane(flags: Lanes) -> bool:
    return bool(flags.any())


def spread(value: float) -> Lanes:
    """A float in every lane, or a whole number's bits."""
    return np.full(LANES, value, np.uint64 if isinstance(value, int | np.integer) else np.float64)


def load(array: np.ndarray, row: int) -> Lanes:
    """A row of a `lane_array`."""
    return array[row].copy()


def store(array: np.ndarray, row: int, lanes: Lanes) -> None:
    array[row] = lanes


type_callable(spread)(lambda context: lambda value: _BITS if isinstance(value, types.Integer) else _FLOATS)
type_callable(load)(lambda context: lambda array, row: LaneType(array.dtype) if array.layout == "C" else None)
type_callable(store)(lambda context: lambda array, row, lanes: types.none)


def _address(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
) -> ir.Value:
    array, row = signature.args[:2]
    data = context.make_array(array)(context, builder, values[0]).data
    rows = builder.bitcast(data, _VECTORS[LaneType(array.dtype)].as_pointer())
    return builder.gep(rows, [context.cast(builder, values[1], row, types.intp)])


@lower_builtin(spread, types.Number)
def _lower_spread(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
) -> ir.Value:
    return _spread(context, builder, values[0], signature.args[0], signature.return_type)


@lower_builtin(load, types.Array, types.Integer)
def _lower_load(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
) -> ir.Value:
    return builder.load(_address(context, builder, signature, values), align=8)


@lower_builtin(store, types.Array, types.Integer, LaneType)
def _lower_store(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
) -> ir.Value:
    builder.store(values[2], _address(context, builder, signature, values), align=8)
    return context.get_dummy_value()

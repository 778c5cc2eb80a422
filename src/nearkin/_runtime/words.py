"""Instructions on 64-bit words that Numba lacks: 64 cells tested at once, paired sums and atomic flags.

The Python body of each function says what it means. Compiled, none checks its bounds, and an index counts
the cells of the whole C-ordered array.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import lower_builtin, type_callable

WORD = 64

Function = TypeVar("Function", bound=Callable[..., object])
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def _on_cell(result: types.Type, emit: Callable[..., ir.Value | None]) -> Callable[[Function], Function]:
    """Compile `function(array, index, *numbers)` as `emit(builder, address, *numbers)`, in 64 bits."""

    def lower(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        index, *rest = (
            context.cast(builder, *pair, types.int64) for pair in zip(values[1:], signature.args[1:])
        )
        value = emit(builder, builder.gep(data, [index]), *rest)
        return context.get_dummy_value() if value is None else value

    def register(function: Function) -> Function:
        arity = function.__code__.co_argcount
        # Numba reads a typer's parameters, so they have to be spelled out.
        typers = [lambda a, b: result, lambda a, b, c: result, lambda a, b, c, d: result]
        type_callable(function)(lambda context: typers[arity - 2])
        lower_builtin(function, types.Array, *[types.Integer] * (arity - 1))(lower)
        return function

    return register


def _cells(builder: ir.IRBuilder, address: ir.Value, element: ir.Type, count: int) -> ir.Value:
    return builder.bitcast(address, ir.VectorType(element, count).as_pointer())


def _spread(builder: ir.IRBuilder, value: ir.Value, vector: ir.VectorType) -> ir.Value:
    empty = ir.Constant(vector, None)
    first = builder.insert_element(empty, builder.trunc(value, vector.element), _I32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_I32, vector.count), None))


def _load_word_of_cells(builder: ir.IRBuilder, address: ir.Value) -> tuple[ir.Value, ir.Value]:
    place = _cells(builder, address, address.type.pointee, WORD)
    return place, builder.load(place, align=1)


def _emit_within(builder: ir.IRBuilder, address: ir.Value, low: ir.Value, span: ir.Value) -> ir.Value:
    _, cells = _load_word_of_cells(builder, address)
    shifted = builder.sub(cells, _spread(builder, low, cells.type))
    return builder.bitcast(builder.icmp_unsigned("<=", shifted, _spread(builder, span, cells.type)), _I64)


@_on_cell(types.uint64, _emit_within)
def bits_within(array: np.ndarray, start: int, low: int, span: int) -> np.uint64:
    """A bit for each of 64 unsigned cells of 8 or 16 bits: whether it is from `low` to `low + span`."""
    cells = array.reshape(-1)[start : start + WORD]
    return np.packbits(cells - cells.dtype.type(low) <= span, bitorder="little").view("<u8")[0]


def _emit_fill(builder: ir.IRBuilder, address: ir.Value, bits: ir.Value, value: ir.Value) -> None:
    place, cells = _load_word_of_cells(builder, address)
    chosen = builder.bitcast(bits, ir.VectorType(ir.IntType(1), WORD))
    builder.store(builder.select(chosen, _spread(builder, value, cells.type), cells), place, align=1)


@_on_cell(types.none, _emit_fill)
def fill_where(array: np.ndarray, start: int, bits: np.uint64, value: int) -> None:
    """Set those of 64 cells whose bit is set."""
    chosen = np.unpackbits(np.array([bits], "<u8").view(np.uint8), bitorder="little")
    array.reshape(-1)[start : start + WORD][chosen == 1] = value


def _emit_positions(builder: ir.IRBuilder, address: ir.Value, bits: ir.Value, first: ir.Value) -> ir.Value:
    """Eight at a time, whether or not as many are left, which spares a branch that cannot be predicted."""
    count, entry = builder.ctpop(bits), builder.block
    loop, done = builder.append_basic_block(), builder.append_basic_block()
    builder.branch(loop)
    builder.position_at_end(loop)
    left, place = builder.phi(_I64), builder.phi(address.type)
    rest = left
    for step in range(8):
        position = builder.add(first, builder.cttz(rest, ir.IntType(1)(0)))
        builder.store(builder.trunc(position, address.type.pointee), builder.gep(place, [_I64(step)]))
        rest = builder.and_(rest, builder.sub(rest, _I64(1)))
    for phi, start, later in ((left, bits, rest), (place, address, builder.gep(place, [_I64(8)]))):
        phi.add_incoming(start, entry)
        phi.add_incoming(later, loop)
    builder.cbranch(builder.icmp_unsigned("!=", rest, _I64(0)), loop, done)
    builder.position_at_end(done)
    return count


@_on_cell(types.int64, _emit_positions)
def list_bits(array: np.ndarray, start: int, bits: np.uint64, first: int) -> int:
    """Write `first` plus the position of each set bit into 32-bit cells, and count them.

    Up to eight further cells are overwritten.
    """
    positions = [first + position for position in range(WORD) if int(bits) >> position & 1]
    array.reshape(-1)[start : start + len(positions)] = positions
    return len(positions)


def _emit_add_pair(builder: ir.IRBuilder, address: ir.Value, first: ir.Value, second: ir.Value) -> None:
    place, pair = _cells(builder, address, _I64, 2), ir.Constant(ir.VectorType(_I64, 2), None)
    pair = builder.insert_element(builder.insert_element(pair, first, _I32(0)), second, _I32(1))
    builder.store(builder.add(builder.load(place, align=8), pair), place, align=8)


@_on_cell(types.none, _emit_add_pair)
def add_pair(array: np.ndarray, index: int, first: int, second: int) -> None:
    """Add to two neighbouring int64 cells."""
    array.reshape(-1)[index : index + 2] += first, second


def _emit_poll(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    value = builder.load_atomic(address, "acquire", 8)
    if binding.get_process_triple().startswith("x86"):
        # Leaves the core to its other hardware thread for a moment.
        form = ir.FunctionType(ir.VoidType(), [])
        builder.call(cgutils.get_or_insert_function(builder.module, form, "llvm.x86.sse2.pause"), [])
    return value


@_on_cell(types.int64, _emit_poll)
def poll(flags: np.ndarray, index: int) -> int:
    """Read an int64 that another thread sets, and with it see all that the thread wrote before."""
    return int(flags.flat[index])


def _emit_publish(builder: ir.IRBuilder, address: ir.Value, value: ir.Value) -> None:
    builder.store_atomic(value, address, "release", 8)


@_on_cell(types.none, _emit_publish)
def publish(flags: np.ndarray, index: int, value: int) -> None:
    """Set an int64 for other threads to `poll`."""
    flags.flat[index] = value


def _emit_swap(builder: ir.IRBuilder, address: ir.Value, expected: ir.Value, value: ir.Value) -> ir.Value:
    return builder.extract_value(builder.cmpxchg(address, expected, value, "acq_rel", "acquire"), 1)


@_on_cell(types.boolean, _emit_swap)
def compare_and_swap(flags: np.ndarray, index: int, expected: int, value: int) -> bool:
    """Set an int64 if it holds `expected`, as one indivisible step, and tell whether it did."""
    is_expected = bool(flags.flat[index] == expected)
    if is_expected:
        flags.flat[index] = value
    return is_expected

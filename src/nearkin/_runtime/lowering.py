"""Shorter LLVM IR for most of what a loop does: index an array, take a view of it, and count through a range.

Numba copies the description of an array or a range to the stack for each use, and leaves LLVM to undo that.
The time to compile is about proportional to the length of the IR.
"""

from llvmlite import ir as llvm_ir
from numba import types
from numba.core import cgutils, ir, lowering
from numba.core.typing import Signature

_WORD = llvm_ir.IntType(64)


def _parts(index: types.Type) -> list[types.Type]:
    return list(index) if isinstance(index, types.BaseTuple) else [index]


def _is_plain(array: types.Type) -> bool:
    return isinstance(array, types.Array) and array.layout == "C" and array.aligned


def _picks_element(array: types.Type, index: types.Type) -> bool:
    parts = _parts(index)
    return _is_plain(array) and len(parts) == array.ndim and all(isinstance(p, types.Integer) for p in parts)


def _picks_block(array: types.Type, index: types.Type, result: types.Type) -> bool:
    """Whole numbers for the first axes, of which the last may be a slice without a step instead."""
    *numbers, last = _parts(index) or [None]
    ends_well = isinstance(last, types.Integer) or (isinstance(last, types.SliceType) and not last.has_step)
    return (
        ends_well
        and _is_plain(array)
        and _is_plain(result)
        and all(isinstance(n, types.Integer) for n in numbers)
    )


class Lower(lowering.Lower):
    def lower_expr(self, result: types.Type, expression: ir.Expr) -> llvm_ir.Value:
        operation, counts_references = expression.op, self.context.enable_nrt
        if operation in ("getitem", "static_getitem"):
            array, kind = expression.value, self.typeof(expression.value.name)
            index = expression.index if operation == "getitem" else expression.index_var
            if index is not None and _picks_element(kind, self.typeof(index.name)):
                value = self.context.unpack_value(self.builder, kind.dtype, self._locate(array, index)[0])
                return self.context.cast(self.builder, value, kind.dtype, result)
            if (
                index is not None
                and not counts_references
                and _picks_block(kind, self.typeof(index.name), result)
            ):
                return self._view(array, index, result)
        elif operation == "getiter" and self._counts_by_one(expression.value):
            return self._start_range(expression.value, result)
        elif operation == "iternext" and self.typeof(expression.value.name) == types.range_iter64_type:
            return self._next_in_range(expression.value, result)
        elif operation in ("pair_first", "pair_second") and not counts_references:
            return self.builder.extract_value(
                self.loadvar(expression.value.name), int(operation == "pair_second")
            )
        return super().lower_expr(result, expression)

    def lower_setitem(self, array: ir.Var, index: ir.Var, value: ir.Var, signature: Signature) -> None:
        if not _picks_element(self.typeof(array.name), self.typeof(index.name)):
            return super().lower_setitem(array, index, value, signature)
        dtype = self.typeof(array.name).dtype
        stored = self.context.cast(self.builder, self.loadvar(value.name), self.typeof(value.name), dtype)
        return self.context.pack_value(self.builder, dtype, stored, self._locate(array, index)[0])

    def _field(self, variable: ir.Var, value: llvm_ir.Value, name: str, *place: int) -> llvm_ir.Value:
        position = self.context.data_model_manager[self.typeof(variable.name)].get_field_position(name)
        return self.builder.extract_value(value, [position, *place])

    def _struct(self, kind: types.Type, **fields: llvm_ir.Value) -> llvm_ir.Value:
        """Fields that are not given are zero."""
        model = self.context.data_model_manager[kind]
        value = llvm_ir.Constant(model.get_value_type(), None)
        for name, field in fields.items():
            value = self.builder.insert_value(value, field, model.get_field_position(name))
        return value

    def _larger(self, first: llvm_ir.Value, second: llvm_ir.Value) -> llvm_ir.Value:
        return self.builder.select(self.builder.icmp_signed(">", first, second), first, second)

    def _from_the_start(self, place: llvm_ir.Value, length: llvm_ir.Value) -> llvm_ir.Value:
        is_negative = self.builder.icmp_signed("<", place, _WORD(0))
        return self.builder.select(is_negative, self.builder.add(place, length), place)

    def _slice_end(self, place: llvm_ir.Value, length: llvm_ir.Value) -> llvm_ir.Value:
        place = self._larger(self._from_the_start(place, length), _WORD(0))
        return self.builder.select(self.builder.icmp_signed("<", place, length), place, length)

    def _locate(self, array: ir.Var, index: ir.Var) -> tuple[llvm_ir.Value, list[llvm_ir.Value]]:
        """The address of the first cell that the index picks, and the shape of what it picks."""
        builder, description = self.builder, self.loadvar(array.name)
        kind, given, offset, shape = self.typeof(index.name), self.loadvar(index.name), None, []
        parts = _parts(kind)
        values = (
            cgutils.unpack_tuple(builder, given, len(parts)) if isinstance(kind, types.BaseTuple) else [given]
        )
        for axis in range(self.typeof(array.name).ndim):
            length, place = self._field(array, description, "shape", axis), _WORD(0)
            if axis >= len(parts):
                shape.append(length)
            elif isinstance(parts[axis], types.SliceType):
                place, stop = (
                    self._slice_end(builder.extract_value(values[axis], end), length) for end in (0, 1)
                )
                shape.append(self._larger(builder.sub(stop, place), _WORD(0)))
            else:
                is_signed = parts[axis].signed
                place = self.context.cast(
                    builder, values[axis], parts[axis], types.intp if is_signed else types.uintp
                )
                place = self._from_the_start(place, length) if is_signed else place
                if self.context.enable_boundscheck:
                    cgutils.do_boundscheck(self.context, builder, place, length, axis)
            offset = place if offset is None else builder.add(builder.mul(offset, length), place)
        return builder.gep(self._field(array, description, "data"), [offset]), shape

    def _view(self, array: ir.Var, index: ir.Var, result: types.Array) -> llvm_ir.Value:
        builder, (data, shape) = self.builder, self._locate(array, index)
        cells, strides = _WORD(1), list[llvm_ir.Value]()
        itemsize = _WORD(self.context.get_abi_sizeof(data.type.pointee))
        for length in reversed(shape):
            strides.insert(0, builder.mul(cells, itemsize))
            cells = builder.mul(cells, length)
        sizes = {"shape": cgutils.pack_array(builder, shape), "strides": cgutils.pack_array(builder, strides)}
        return self._struct(result, data=data, nitems=cells, itemsize=itemsize, **sizes)

    def _counts_by_one(self, variable: ir.Var) -> bool:
        definitions = self.func_ir._definitions.get(variable.name, ())
        if self.typeof(variable.name) != types.range_state64_type or len(definitions) != 1:
            return False
        [call] = definitions
        is_call = (
            isinstance(call, ir.Expr) and call.op == "call" and call.vararg is None and len(call.args) < 3
        )
        return is_call and getattr(self.typeof(call.func.name), "typing_key", None) is range

    def _start_range(self, variable: ir.Var, result: types.Type) -> llvm_ir.Value:
        builder, state = self.builder, self.loadvar(variable.name)
        start, stop = (self._field(variable, state, name) for name in ("start", "stop"))
        current = cgutils.alloca_once_value(builder, start)
        left = cgutils.alloca_once_value(builder, self._larger(builder.sub(stop, start), _WORD(0)))
        return self._struct(result, iter=current, stop=stop, step=_WORD(1), count=left)

    def _next_in_range(self, variable: ir.Var, result: types.Type) -> llvm_ir.Value:
        builder, state = self.builder, self.loadvar(variable.name)
        current, left, step = (self._field(variable, state, name) for name in ("iter", "count", "step"))
        value, count = builder.load(current), builder.load(left)
        builder.store(builder.add(value, step), current)
        builder.store(builder.sub(count, _WORD(1), flags=["nsw"]), left)
        return self._struct(result, first=value, second=builder.icmp_signed(">", count, _WORD(0)))

"""Shorter LLVM IR for reading and writing one element of an array, which is most of what a loop does."""

from llvmlite import ir as llvm_ir
from numba import types
from numba.core import cgutils, ir, lowering
from numba.core.typing import Signature


def _picks_element(array: types.Type, index: types.Type) -> bool:
    indices = list(index) if isinstance(index, types.BaseTuple) else [index]
    return (
        isinstance(array, types.Array)
        and array.layout == "C"
        and array.aligned
        and len(indices) == array.ndim
        and all(isinstance(each, types.Integer) for each in indices)
    )


class Lower(lowering.Lower):
    """Numba copies an array's description to the stack for each access, and leaves LLVM to undo that."""

    def lower_expr(self, result: types.Type, expression: ir.Expr) -> llvm_ir.Value:
        if expression.op in ("getitem", "static_getitem"):
            index = expression.index if expression.op == "getitem" else expression.index_var
            if index is not None and _picks_element(
                self.typeof(expression.value.name), self.typeof(index.name)
            ):
                dtype = self.typeof(expression.value.name).dtype
                value = self.context.unpack_value(self.builder, dtype, self._address(expression.value, index))
                return self.context.cast(self.builder, value, dtype, result)
        return super().lower_expr(result, expression)

    def lower_setitem(self, array: ir.Var, index: ir.Var, value: ir.Var, signature: Signature) -> None:
        if not _picks_element(self.typeof(array.name), self.typeof(index.name)):
            return super().lower_setitem(array, index, value, signature)
        dtype = self.typeof(array.name).dtype
        stored = self.context.cast(self.builder, self.loadvar(value.name), self.typeof(value.name), dtype)
        return self.context.pack_value(self.builder, dtype, stored, self._address(array, index))

    def _address(self, array: ir.Var, index: ir.Var) -> llvm_ir.Value:
        builder, fields = self.builder, self.context.data_model_manager[self.typeof(array.name)]
        description, kind, given = self.loadvar(array.name), self.typeof(index.name), self.loadvar(index.name)
        is_tuple = isinstance(kind, types.BaseTuple)
        indices = zip(kind, cgutils.unpack_tuple(builder, given, len(kind))) if is_tuple else [(kind, given)]
        offset = None
        for axis, (integer, value) in enumerate(indices):
            length = builder.extract_value(description, [fields.get_field_position("shape"), axis])
            place = self.context.cast(builder, value, integer, types.intp if integer.signed else types.uintp)
            if integer.signed:
                is_negative = builder.icmp_signed("<", place, place.type(0))
                place = builder.select(is_negative, builder.add(place, length), place)
            if self.context.enable_boundscheck:
                cgutils.do_boundscheck(self.context, builder, place, length, axis)
            offset = place if offset is None else builder.add(builder.mul(offset, length), place)
        return builder.gep(builder.extract_value(description, fields.get_field_position("data")), [offset])

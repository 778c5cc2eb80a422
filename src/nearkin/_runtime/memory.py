"""Hints and views for compiled code. The Python body of each function says what it means."""

from collections.abc import Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing import Signature
from numba.extending import lower_builtin, type_callable


def prefetch(array: np.ndarray, index: int) -> None:
    """A hint that this place will soon be read. It reads nothing, so it may lie outside the array."""


def reshaped(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The first cells of a C-contiguous array, which must have enough. `reshape` is slow to compile."""
    return array.ravel()[: np.prod(shape)].reshape(shape)


type_callable(prefetch)(lambda context: lambda array, index: types.none)
type_callable(reshaped)(
    lambda context: lambda array, shape: array.copy(ndim=len(shape)) if array.layout == "C" else None
)


@lower_builtin(prefetch, types.Array, types.Integer)
def _lower_prefetch(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
) -> ir.Value:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    word, address = ir.IntType(32), builder.bitcast(builder.gep(data, [index]), cgutils.voidptr_t)
    form = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
    hint = cgutils.get_or_insert_function(builder.module, form, "llvm.prefetch.p0")
    builder.call(hint, [address, word(0), word(3), word(1)])
    return context.get_dummy_value()


@lower_builtin(reshaped, types.Array, types.BaseTuple)
def _lower_reshaped(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
) -> ir.Value:
    source = context.make_array(signature.args[0])(context, builder, values[0])
    lengths = zip(cgutils.unpack_tuple(builder, values[1]), signature.args[1])
    shape = [context.cast(builder, length, kind, types.intp) for length, kind in lengths]
    strides = [source.itemsize]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    view = context.make_array(signature.return_type)(context, builder)
    context.populate_array(
        view, data=source.data, shape=shape, strides=strides, itemsize=source.itemsize, meminfo=source.meminfo
    )
    return impl_ret_borrowed(context, builder, signature.return_type, view._getvalue())

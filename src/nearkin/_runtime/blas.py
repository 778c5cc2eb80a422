"""A matrix product for compiled code. `np.dot` takes long to compile, and needs reference counting."""

from collections.abc import Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import lower_builtin, type_callable

_MATRIX, _VECTOR = types.float32[:, ::1], types.float32[::1]


def row_products(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with `first @ second.T`, row after row. All are float32, and none is empty."""
    out[:] = (first @ second.T).ravel()


type_callable(row_products)(lambda context: lambda first, second, out: types.none)


@lower_builtin(row_products, _MATRIX, _MATRIX, _VECTOR)
def _lower_row_products(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
) -> ir.Value:
    def letter(text: str) -> ir.Value:
        return ir.IntType(8)(ord(text))

    def untyped(pointer: ir.Value) -> ir.Value:
        return builder.bitcast(pointer, cgutils.voidptr_t)

    first, second, out = (context.make_array(t)(context, builder, v) for t, v in zip(signature.args, values))
    rows, width = cgutils.unpack_tuple(builder, first.shape)
    columns = builder.extract_value(second.shape, 0)
    one, zero = (untyped(cgutils.alloca_once_value(builder, ir.FloatType()(value))) for value in (1, 0))
    # BLAS stores matrices by column, so it is asked for the transpose: second @ first.T.
    arguments = [
        *(letter("s"), letter("t"), letter("n"), columns, rows, width),
        *(one, untyped(second.data), width, untyped(first.data), width),
        *(zero, untyped(out.data), columns),
    ]
    form = ir.FunctionType(ir.IntType(32), [argument.type for argument in arguments])
    status = builder.call(cgutils.get_or_insert_function(builder.module, form, "numba_xxgemm"), arguments)
    with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, status)):
        context.call_conv.return_user_exc(builder, ImportError, ("SciPy's BLAS could not be loaded",))
    return context.get_dummy_value()

"""A hint to the processor's cache, for compiled code."""

from collections.abc import Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic, overload


@intrinsic
def _compiled_prefetch(typing: object, array: types.Array, index: types.Integer) -> tuple:
    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> None:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        word, address = ir.IntType(32), builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        form = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        prefetch = cgutils.get_or_insert_function(builder.module, form, "llvm.prefetch.p0")
        builder.call(prefetch, [address, word(0), word(3), word(1)])

    return types.void(array, types.intp), emit


def prefetch(array: np.ndarray, index: int) -> None:
    """A hint that this place will soon be read. It reads nothing, so it may lie outside the array."""


overload(prefetch, inline="always")(
    lambda array, index: lambda array, index: _compiled_prefetch(array, index)
)

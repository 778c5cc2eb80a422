"""Annotations that declare the arrays which compiled code takes. All are C-contiguous."""

from dataclasses import dataclass
from typing import Annotated

from numpy import ndarray


@dataclass(frozen=True)
class ArrayOf:
    """The dtype "real" is float32 in one signature and float64 in another."""

    dtype: str
    dimensions: int = 1


Floats = Annotated[ndarray, ArrayOf("float64")]
Floats2D = Annotated[ndarray, ArrayOf("float64", 2)]
Floats3D = Annotated[ndarray, ArrayOf("float64", 3)]
Singles = Annotated[ndarray, ArrayOf("float32")]
Singles2D = Annotated[ndarray, ArrayOf("float32", 2)]
Reals = Annotated[ndarray, ArrayOf("real")]
Reals2D = Annotated[ndarray, ArrayOf("real", 2)]
Ints = Annotated[ndarray, ArrayOf("int64")]
Ints2D = Annotated[ndarray, ArrayOf("int64", 2)]
Int32s = Annotated[ndarray, ArrayOf("int32")]
Int32s2D = Annotated[ndarray, ArrayOf("int32", 2)]
UInt8s = Annotated[ndarray, ArrayOf("uint8")]
UInt8s2D = Annotated[ndarray, ArrayOf("uint8", 2)]
UInt16s = Annotated[ndarray, ArrayOf("uint16")]
UInt32s = Annotated[ndarray, ArrayOf("uint32")]
UInt32s2D = Annotated[ndarray, ArrayOf("uint32", 2)]
UInt64s = Annotated[ndarray, ArrayOf("uint64")]
UInt64s2D = Annotated[ndarray, ArrayOf("uint64", 2)]
Bools = Annotated[ndarray, ArrayOf("bool")]
Bools2D = Annotated[ndarray, ArrayOf("bool", 2)]

"""Move the origin of a kernel's linear terms to the centre of the training rows.

A model with a free intercept, whose coefficients sum to zero, is the same wherever the origin lies. Far
from the data, though, inner products are huge and their differences are lost to rounding.
"""

from typing import Any

import numpy as np

from nearkin.data import Table
from nearkin.distances import Packed, Together
from nearkin.kernels._kernel import KernelMultiple, KernelOn, KernelSum, Shifted
from nearkin.kernels._products import Linear


def pack_centred(kernel: Any, table: Table) -> Packed:
    if isinstance(kernel, Linear):
        return kernel._pack_apart(table)
    if isinstance(kernel, KernelSum):
        return Together([pack_centred(part, table) for part in kernel.parts])
    if isinstance(kernel, KernelOn | KernelMultiple | Shifted):
        return pack_centred(kernel.base, table)
    return kernel._pack(table)


def centre_products(kernel: Any, packed: Packed) -> np.ndarray:
    """<row - centre, centre> for each centred row: what a unit of its coefficient adds to the intercept."""
    if isinstance(kernel, Linear):
        centre = kernel._embedding.centre * kernel._embedding.stretch
        numbers = (
            packed.dense[:, : len(centre)] if packed.scattered[0] is None else packed.scattered[0].matrix
        )
        return numbers @ centre
    if isinstance(kernel, KernelSum):
        return np.sum([centre_products(part, rows) for part, rows in zip(kernel.parts, packed.parts)], axis=0)
    if isinstance(kernel, KernelOn | Shifted):
        return centre_products(kernel.base, packed)
    if isinstance(kernel, KernelMultiple):
        return kernel.factor * centre_products(kernel.base, packed)
    return np.zeros(len(packed))

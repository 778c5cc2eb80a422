"""Kernels, and their algebra."""

from nearkin.kernels._check import check_kernel
from nearkin.kernels._custom import Function
from nearkin.kernels._kernel import Kernel

__all__ = [
    "Function",
    "Kernel",
    "check_kernel",
]

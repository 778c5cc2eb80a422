"""Kernels that the user supplies: as a function, or as a matrix."""

from collections.abc import Callable
from typing import Any

from nearkin.distances._custom import PythonMeasure
from nearkin.kernels._kernel import Kernel


class Function(PythonMeasure, Kernel):
    """A Python function of two rows as a kernel. Declare `is_psd=True` if it is positive semi-definite.

    >>> Function(lambda a, b: min(len(a), len(b)), is_psd=True)("cat", "horse")
    3.0
    """

    is_psd = False

    def __init__(self, function: Callable[[Any, Any], float], is_psd: bool = False) -> None:
        self.function = function
        self.is_psd = is_psd

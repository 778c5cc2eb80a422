"""A kernel whose values all folds share."""

import numpy as np

from nearkin.distances import Packed, Shared
from nearkin.kernels._kernel import Kernel


class SharedKernel(Shared, Kernel):
    @property
    def is_psd(self) -> bool:
        return bool(self.base.is_psd)

    def _diagonal(self, packed: Packed) -> np.ndarray:
        if self._values is None:
            return self.base._diagonal(packed)
        places, items = packed.parts
        return self._values[places, places] if (places >= 0).all() else self.base._diagonal(items.packed)

"""Data files to tables, one module a format."""

from typing import TYPE_CHECKING

from nearkin._runtime import lazy_exports

if TYPE_CHECKING:
    from nearkin.readers._costs import CostTable, read_costs
    from nearkin.readers._dataset import Dataset
    from nearkin.readers._ratings import read_pairs, read_ratings, read_ratings_file
    from nearkin.readers._read import read, read_batches, read_dataset
    from nearkin.readers._source import ReadOptions, errors_at
else:
    __getattr__, __all__ = lazy_exports(__name__)

"""Data files to tables, one module a format."""

from nearkin.readers._dataset import Dataset, read, read_batches, read_dataset
from nearkin.readers._source import ReadOptions

__all__ = ["Dataset", "ReadOptions", "read", "read_batches", "read_dataset"]

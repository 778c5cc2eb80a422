"""Data files to tables, one module a format."""

from nearkin.readers._dataset import read
from nearkin.readers._ratings import read_ratings

__all__ = ["read", "read_ratings"]

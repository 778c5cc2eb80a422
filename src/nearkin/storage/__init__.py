"""Model files."""

from nearkin.storage._file import load, save

__all__ = ["load", "save"]

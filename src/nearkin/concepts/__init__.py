"""Concept learning: all the conjunctions that fit the examples."""

from typing import TYPE_CHECKING

from nearkin._runtime import lazy_exports

if TYPE_CHECKING:
    from nearkin.concepts._hypothesis import Hypothesis, Interval
    from nearkin.concepts._version_space import VersionSpace
else:
    __getattr__, __all__ = lazy_exports(__name__)

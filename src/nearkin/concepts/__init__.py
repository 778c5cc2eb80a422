"""Concept learning: all the conjunctions that fit the examples."""

from nearkin.concepts._hypothesis import Hypothesis, Interval
from nearkin.concepts._version_space import VersionSpace

__all__ = ["Hypothesis", "Interval", "VersionSpace"]

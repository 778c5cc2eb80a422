"""Ordered lists of if-then rules."""

from typing import TYPE_CHECKING

from nearkin._runtime import lazy_exports

if TYPE_CHECKING:
    from nearkin.rules._classifier import RuleClassifier
else:
    __getattr__, __all__ = lazy_exports(__name__)

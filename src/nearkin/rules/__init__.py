"""Ordered lists of if-then rules."""

from nearkin.rules._classifier import RuleClassifier

__all__ = ["RuleClassifier"]

"""Decision trees that a person can read."""

from nearkin.trees._base import DecisionTree, nodes_of
from nearkin.trees._classifier import DecisionTreeClassifier
from nearkin.trees._conditions import (
    ABOVE,
    AMONG,
    AT_MOST,
    MISSING,
    PRESENT,
    Condition,
    Rule,
    merged,
    rows_text,
    thresholds_between,
)
from nearkin.trees._nodes import TreeNode
from nearkin.trees._regressor import DecisionTreeRegressor
from nearkin.trees._text import evidence_text, leaves_text, prediction_text

__all__ = [
    "ABOVE",
    "AMONG",
    "AT_MOST",
    "MISSING",
    "PRESENT",
    "Condition",
    "DecisionTree",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "Rule",
    "TreeNode",
    "evidence_text",
    "leaves_text",
    "merged",
    "nodes_of",
    "prediction_text",
    "rows_text",
    "thresholds_between",
]

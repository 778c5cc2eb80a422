"""A model's arithmetic on one row as a graph of expressions, which `exporting` writes in other languages."""

from nearkin.symbolic._answers import Answers, likeliest
from nearkin.symbolic._expression import (
    GAP_KEY,
    MOST_CONSTANTS,
    Expression,
    Operand,
    constant,
    in_order,
    join,
    lookup,
    where,
)
from nearkin.symbolic._functions import clip, log_odds_pair, sigmoid, softmax, tanh, whole_power
from nearkin.symbolic._trees import BinaryTrees, add_trees

__all__ = [
    "GAP_KEY",
    "MOST_CONSTANTS",
    "Answers",
    "BinaryTrees",
    "Expression",
    "Operand",
    "add_trees",
    "clip",
    "constant",
    "in_order",
    "join",
    "likeliest",
    "log_odds_pair",
    "lookup",
    "sigmoid",
    "softmax",
    "tanh",
    "where",
    "whole_power",
]

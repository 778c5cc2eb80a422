"""Decision trees, and the parts of them that other learners share: ranked columns, conditions and rules."""

from typing import TYPE_CHECKING

from nearkin._runtime import lazy_exports

if TYPE_CHECKING:
    from nearkin.trees._base import DecisionTree, nodes_of
    from nearkin.trees._classifier import DecisionTreeClassifier
    from nearkin.trees._column_shares import explained_parts
    from nearkin.trees._conditions import (
        ABOVE,
        AMONG,
        AT_MOST,
        MISSING,
        PRESENT,
        Condition,
        Rule,
        estimate_text,
        merge_conditions,
        premise_text,
        rows_text,
        thresholds_between,
        value_text,
        weight_text,
    )
    from nearkin.trees._fitted import FittedTree, TrainingSet
    from nearkin.trees._nodes import TreeNode
    from nearkin.trees._random_loops import splitmix64
    from nearkin.trees._ranking import RankedColumns, rank_columns
    from nearkin.trees._ranking_loops import ROW_MASK, Bins
    from nearkin.trees._regressor import DecisionTreeRegressor
    from nearkin.trees._search_loops import GrowthSettings
    from nearkin.trees._shapley import shapley_values
    from nearkin.trees._structure import TreeStructure, table_arrays
    from nearkin.trees._text import evidence_text, leaves_text, prediction_text
else:
    __getattr__, __all__ = lazy_exports(__name__)

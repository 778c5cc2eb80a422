"""The named learners, and the steps from a table to a tested model."""

from nearkin.workflow._catalogue import learner
from nearkin.workflow._compare import Comparison, Entry, compare
from nearkin.workflow._describe import ColumnSummary, Description, describe
from nearkin.workflow._evaluate import Evaluation, evaluate
from nearkin.workflow._findings import Finding
from nearkin.workflow._lab import Lab, lab
from nearkin.workflow._ratings import RatingsEvaluation, evaluate_recommender, train_recommender
from nearkin.workflow._train import train

__all__ = [
    "ColumnSummary",
    "Comparison",
    "Description",
    "Entry",
    "Evaluation",
    "Finding",
    "Lab",
    "RatingsEvaluation",
    "compare",
    "describe",
    "evaluate",
    "evaluate_recommender",
    "lab",
    "learner",
    "train",
    "train_recommender",
]

"""The steps from a table to a tested model: describe, evaluate, compare, train and the lab."""

from typing import TYPE_CHECKING

from nearkin._runtime import lazy_exports

if TYPE_CHECKING:
    from nearkin.workflow._audit import Audit, audit
    from nearkin.workflow._check import Check, check
    from nearkin.workflow._compare import compare
    from nearkin.workflow._comparison import Comparison, RankedLearner, Standings
    from nearkin.workflow._curves import (
        coefficient_path,
        cost_curve,
        estimator_and_problem,
        roc_curves,
        shuffled_folds,
    )
    from nearkin.workflow._decisions import Decision, decision_fields
    from nearkin.workflow._dedupe import Duplicates, dedupe
    from nearkin.workflow._describe import ColumnSummary, Description, describe, histograms_of
    from nearkin.workflow._effect import partial_dependence
    from nearkin.workflow._evaluate import evaluate
    from nearkin.workflow._evaluation import Evaluation
    from nearkin.workflow._experiment import with_feature_selection
    from nearkin.workflow._export import Export, export
    from nearkin.workflow._expressions import parse_setting, parse_value
    from nearkin.workflow._finding import Finding
    from nearkin.workflow._gains import ClassScores
    from nearkin.workflow._histograms import ColumnHistogram, histogram
    from nearkin.workflow._importance import Importance, importance
    from nearkin.workflow._lab import Lab, is_within_noise, lab, picture_of
    from nearkin.workflow._listing import (
        Listing,
        Side,
        as_written,
        counted_from_one,
        identifiers_of,
        parts_of_listing,
    )
    from nearkin.workflow._match import Matches, match
    from nearkin.workflow._outcomes import Band, Outcomes, class_scores_of, outcomes_of
    from nearkin.workflow._predict import (
        explain_row,
        note_origin,
        options_for,
        options_to_adapt,
        read_like,
        read_new,
    )
    from nearkin.workflow._prediction_grid import PredictionGrid, dense_columns
    from nearkin.workflow._problem import as_estimator, check_are_classes, task_of
    from nearkin.workflow._ratings import (
        RatingsEvaluation,
        evaluate_recommender,
        recommender,
        train_recommender,
    )
    from nearkin.workflow._result import Result
    from nearkin.workflow._scored_file import predict_file
    from nearkin.workflow._similar import Similar, similar
    from nearkin.workflow._train import train
else:
    __getattr__, __all__ = lazy_exports(__name__)

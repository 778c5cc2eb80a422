"""Search, curves and costs, for any learner."""

from typing import TYPE_CHECKING

from nearkin._runtime import lazy_exports

if TYPE_CHECKING:
    from nearkin.selection._blend import Blend, blend_of
    from nearkin.selection._blend_weights import blend_loss, greedy_weights
    from nearkin.selection._calibrated import Calibrated, can_agree, with_calibration
    from nearkin.selection._calibration import Calibration, find_flexible_calibration
    from nearkin.selection._cost_sensitive import CostSensitive, with_costs
    from nearkin.selection._costs import calibrated_cost, cheapest, cost_matrix
    from nearkin.selection._curves import learning_curve, validation_curve
    from nearkin.selection._cutoff import Cutoff, goal_of, set_threshold
    from nearkin.selection._encoded import Encoded
    from nearkin.selection._engine import held_out_responses, score_candidates
    from nearkin.selection._estimate import Estimate, HeldOut, best_or_default, standard_error
    from nearkin.selection._estimators import clone_with, fit_weighted, is_pairwise, prefixed
    from nearkin.selection._exact import (
        is_built_in,
        is_exact,
        last_step_metadata,
        predict_with_proba,
        takes_tables,
    )
    from nearkin.selection._feature_selector import FeatureSelector
    from nearkin.selection._fold import CandidateSet, Fold, FoldRows
    from nearkin.selection._jobs import cluster_client
    from nearkin.selection._log_target import LogTarget, is_skewed
    from nearkin.selection._meta import (
        MetaLearner,
        delegate,
        inner_estimator,
        inner_grid,
        inner_model,
        unwrapped,
    )
    from nearkin.selection._metrics import (
        METRICS,
        Metric,
        average_precision_metric,
        class_totals,
        cost_metric,
        find_metric,
        rarest_class,
    )
    from nearkin.selection._protocols import (
        Classifier,
        Cluster,
        Costs,
        Estimator,
        EstimatorT,
        Folds,
        Predictor,
        Scorer,
        Split,
        Splitter,
    )
    from nearkin.selection._responses import (
        DECISION_VALUES,
        INTERVALS,
        PREDICTIONS,
        PROBABILITIES,
        Response,
        as_decision_values,
        class_indices,
        decision_method,
        model_response,
        model_responses,
        scoring_response,
    )
    from nearkin.selection._rows import as_frame, joined_rows, row_count, take_columns, take_rows
    from nearkin.selection._samples import Samples, single_target
    from nearkin.selection._search import GridSearchCV
    from nearkin.selection._splits import Splitting, tested_rows
    from nearkin.selection._subsets import clone_for_columns
    from nearkin.selection._thresholds import Goal, ThresholdCurve, class_index, positive_index, thresholded
    from nearkin.selection._tuning import Tuner, settings_to_try
else:
    __getattr__, __all__ = lazy_exports(__name__)

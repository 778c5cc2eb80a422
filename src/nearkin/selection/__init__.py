"""Search, curves and costs, for any learner."""

from typing import TYPE_CHECKING

from nearkin._runtime import lazy_exports

if TYPE_CHECKING:
    from nearkin.selection._cost_sensitive import CostSensitive
    from nearkin.selection._costs import calibrated_cost, cost_matrix
    from nearkin.selection._curves import learning_curve, validation_curve
    from nearkin.selection._estimate import Estimate, standard_error
    from nearkin.selection._exact import is_built_in, is_exact, predict_with_proba
    from nearkin.selection._examples import (
        Examples,
        fit_weighted,
        is_pairwise,
        joined_rows,
        row_count,
        take_rows,
        takes_tables,
    )
    from nearkin.selection._feature_selector import FeatureSelector
    from nearkin.selection._fold import (
        EVIDENCE,
        PREDICTIONS,
        PROBABILITIES,
        Fold,
        as_evidence,
        class_places,
        configured,
        evidence_method,
        read_model,
    )
    from nearkin.selection._jobs import run_jobs, safe_jobs
    from nearkin.selection._meta import MetaLearner, inner_has
    from nearkin.selection._metrics import METRICS, Metric, class_totals, cost_metric, find_metric
    from nearkin.selection._search import GridSearchCV
    from nearkin.selection._splits import Split, Splitting
    from nearkin.selection._subsets import narrowed, take_columns
    from nearkin.selection._tuning import Tuned, Tuner, keep_unless_beaten
else:
    __getattr__, __all__ = lazy_exports(__name__)

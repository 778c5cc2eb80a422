"""What a solver hands to its estimator, and the uncertainty of an unpenalised fit."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy import special

from nearkin._runtime import NearkinError, notify, setting
from nearkin.data import Saved
from nearkin.linear._matrix import StandardisedTerms

DEFAULT_LEVEL = 0.95


@dataclass(frozen=True)
class Solution:
    """`coefficients` has a row for the intercept and for each term, and a column for each score.

    `std_errors` has that shape too, but in the user's units; `freedom` is their degrees of freedom, or None
    for the normal distribution. `details` holds arrays, with one entry for each score where that applies.
    """

    coefficients: Annotated[np.ndarray, Saved(shape=("coefficients", "scores"), finite=True)]
    details: Annotated[dict[str, np.ndarray], Saved(dtype=None)]
    std_errors: Annotated[np.ndarray | None, Saved(shape=("coefficients", "scores"))] = None
    freedom: Annotated[float | None, Saved()] = None

    def statistics(self, values: np.ndarray, level: float) -> dict[str, np.ndarray]:
        """The coefficients' `values` in the user's units, with their uncertainty where it is known."""
        if (errors := self.std_errors) is None:
            return {"coefficient": values}
        if not (isinstance(level, float) and 0 < level < 1):
            raise NearkinError(f"level must be a number between 0 and 1, such as 0.95, not {level!r}")
        freedom = self.freedom or np.inf
        half = errors * special.stdtrit(freedom, (1 + level) / 2)
        with np.errstate(divide="ignore", invalid="ignore"):
            p = 2 * special.stdtr(freedom, -np.abs(values / errors))
        low, high = values - half, values + half
        return {"coefficient": values, "std_error": errors, "low": low, "high": high, "p_value": p}


def standard_errors(
    columns: StandardisedTerms, at_mean: np.ndarray, slopes: np.ndarray, undetermined: np.ndarray
) -> np.ndarray:
    """For the intercept and each term, from a root L of the covariance LL' of `at_mean` and the slopes.

    NaN for a coefficient that is fixed, or that depends on an `undetermined` column.
    """
    terms = columns.terms
    root = columns.coefficients(at_mean, np.where(undetermined[:, None], np.nan, slopes))
    errors = np.hypot.reduce(terms.in_user_units(root), axis=1)
    errors[1:][np.bincount(columns.kept, minlength=terms.width) == 0] = np.nan
    errors[0] = errors[0] if columns.intercept else np.nan
    return errors


def report_undetermined(columns: StandardisedTerms, undetermined: np.ndarray, advice: str) -> None:
    terms = columns.terms
    is_constant = np.ones(terms.width, bool)
    is_constant[columns.kept] = is_constant[terms.references(columns.intercept)] = False
    constant = is_constant.nonzero()[0]
    if undetermined.any():
        cause = "there are too few rows" if columns.width >= len(columns.shares) else "they are collinear"
        notify(
            f"the coefficients of {terms.listing(columns.kept[undetermined])} are not determined, "
            f"since {cause}: others would fit just as well; leave some out, or {advice}"
        )
    elif len(constant):
        notify(
            f"the coefficients of {terms.listing(constant)} are not determined, since "
            "these never vary in the training rows; they are set to 0"
        )


def report_unconverged(parameter: str, value: float) -> None:
    notify(
        f"the fit stopped short of the minimum; a stronger penalty, like {setting(parameter, value)}, helps"
    )

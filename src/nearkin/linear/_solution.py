"""What a solver hands to its estimator, and the uncertainty of an unpenalised fit."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from nearkin._runtime import NearkinError, notify, setting
from nearkin.linear._matrix import Standardized

PROBABLE = 0.95


@dataclass(frozen=True)
class Solution:
    """`coefficients` has a row for the intercept and for each term, and a column for each score.

    `std_errors` has that shape too, but in the user's units; `freedom` is their degrees of freedom.
    `details` holds arrays, with one entry for each score where that applies.
    """

    coefficients: np.ndarray
    details: dict[str, np.ndarray] = field(default_factory=dict)
    std_errors: np.ndarray | None = None
    freedom: float = np.inf

    def interval(self, level: float) -> np.ndarray:
        """Half the width of each confidence interval."""
        if not (isinstance(level, float) and 0 < level < 1):
            raise NearkinError(f"level must be a number between 0 and 1, such as 0.95, not {level!r}")
        assert self.std_errors is not None
        return self.std_errors * special.stdtrit(self.freedom, (1 + level) / 2)

    def p_values(self, coefficients: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return 2 * special.stdtr(self.freedom, -np.abs(coefficients / self.std_errors))

    def export(self) -> dict[str, Any]:
        freedom = None if np.isinf(self.freedom) else self.freedom
        return {**self.__dict__, "freedom": freedom}

    @classmethod
    def restore(cls, state: dict[str, Any], terms: int) -> "Solution":
        coefficients = np.array(state["coefficients"], float)
        errors = None if state["std_errors"] is None else np.asarray(state["std_errors"], float)
        fits = coefficients.ndim == 2 and len(coefficients) == terms + 1 and coefficients.size > 0
        if not (
            fits
            and np.isfinite(coefficients).all()
            and (errors is None or errors.shape == coefficients.shape)
        ):
            raise ValueError("the coefficients do not fit the terms")
        details = {name: np.asarray(values) for name, values in state["details"].items()}
        return cls(coefficients, details, errors, float(state["freedom"] or np.inf))


def standard_errors(columns: Standardized, level: Any, slopes: np.ndarray, loose: np.ndarray) -> np.ndarray:
    """For the intercept and each term, from a root L of the covariance LL' of the level and the slopes.

    NaN for a coefficient that is fixed, or that depends on a `loose` column.
    """
    terms = columns.training.terms
    root = columns.coefficients(level, np.where(loose[:, None], np.nan, slopes))
    errors = np.hypot.reduce(terms.in_user_units(root), axis=1)
    errors[np.setdiff1d(np.arange(len(errors)), np.append(1 + columns.kept, 0))] = np.nan
    errors[0] = errors[0] if columns.intercept else np.nan
    return errors


def report_undetermined(columns: Standardized, loose: np.ndarray, mend: str) -> None:
    terms = columns.training.terms
    constant = np.setdiff1d(
        np.arange(terms.width), np.append(columns.kept, terms.references(columns.intercept))
    )
    if loose.any():
        cause = "there are too few rows" if columns.width >= len(columns.shares) else "they are collinear"
        notify(
            f"the coefficients of {terms.listing(columns.kept[loose])} are not determined, "
            f"since {cause}: others would fit just as well; leave some out, or {mend}"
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

"""Linear and logistic models that converge on raw data."""

from typing import TYPE_CHECKING

from nearkin._runtime import lazy_exports

if TYPE_CHECKING:
    from nearkin.linear._elastic_net import ElasticNet, Lasso, lasso_path
    from nearkin.linear._inspection import penalty_parameter, standardised_coefficients, term_tables
    from nearkin.linear._logistic import LogisticRegression
    from nearkin.linear._offsets import fit_with_offset, sweep_with_offsets
    from nearkin.linear._regression import LinearRegression, Ridge
else:
    __getattr__, __all__ = lazy_exports(__name__)

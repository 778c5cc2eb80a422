"""The parameters that make a kernel learner simpler or more flexible."""

from nearkin.data import ComplexityParameter, log_spaced

_GAMMA = ComplexityParameter(
    "smaller",
    "gamma",
    lambda table, rows, tried: log_spaced(min(tried) / 100, max(tried) * 100),
    only_if_tuned=True,
)
_DEGREE = ComplexityParameter(
    "smaller",
    "polynomial degree",
    lambda *_: range(1, 7),
    along_with={"kernel": "poly", "coef0": 1.0},
    needs_along_with=True,
)

# Penalties and tolerances come from the grid because they have to suit the kernel's and the target's units.
SVM_PARAMETERS = {
    "gamma": _GAMMA,
    "C": ComplexityParameter(
        "smaller",
        "C",
        lambda table, rows, tried: log_spaced(min(tried) / 30, max(tried) * 10),
        aliases=("penalty",),
        from_grid=True,
    ),
    "degree": _DEGREE,
    "epsilon": ComplexityParameter("larger", from_grid=True),
    "tol": ComplexityParameter(None, from_grid=True),
}
RIDGE_PARAMETERS = {
    "gamma": _GAMMA,
    "alpha": ComplexityParameter(
        "larger",
        "penalty alpha",
        lambda table, rows, tried: log_spaced(tried[0], tried[-1]),
        aliases=("penalty",),
        from_grid=True,
    ),
    "degree": _DEGREE,
}

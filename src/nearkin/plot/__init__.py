"""Plots of data, models and results.

Each function draws on the Matplotlib axes that are given as `ax`, or on a new figure of a suitable size, and
returns the axes. Show the figure with `matplotlib.pyplot.show()`, or save it with `ax.figure.savefig(path)`.
"""

from typing import TYPE_CHECKING

from nearkin._runtime import lazy_exports

if TYPE_CHECKING:
    from nearkin.plot._columns import histogram
    from nearkin.plot._curves import coefficient_path, learning_curve, validation_curve
    from nearkin.plot._effects import effect, importance
    from nearkin.plot._gains import calibration, gains, precision_recall
    from nearkin.plot._measures import alignment, kernel
    from nearkin.plot._regions import decision_regions, fitted_curve
    from nearkin.plot._scores import confusion_matrix, cost_curve, ranking, residuals, roc
    from nearkin.plot._tree import tree
else:
    __getattr__, __all__ = lazy_exports(__name__)


def __dir__() -> list[str]:
    return sorted(globals()["__all__"])

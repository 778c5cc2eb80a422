"""Plots of data, models and results.

Each function draws on the Matplotlib axes that are given as `ax`, or on a new figure of a suitable size, and
returns the axes. Show the figure with `matplotlib.pyplot.show()`, or save it with `ax.figure.savefig(path)`.
"""

from nearkin.report.plot._columns import histogram
from nearkin.report.plot._curves import coefficient_path, learning_curve, validation_curve
from nearkin.report.plot._measures import alignment, kernel
from nearkin.report.plot._regions import decision_regions, fitted_curve
from nearkin.report.plot._scores import confusion_matrix, cost_curve, ranking, residuals, roc
from nearkin.report.plot._tree import tree

__all__ = [
    "alignment",
    "coefficient_path",
    "confusion_matrix",
    "cost_curve",
    "decision_regions",
    "fitted_curve",
    "histogram",
    "kernel",
    "learning_curve",
    "ranking",
    "residuals",
    "roc",
    "tree",
    "validation_curve",
]

"""Distances, and their algebra.

>>> from nearkin import distances as D
>>> d = D.Euclidean().on(0, 1) + 0.5 * D.Hamming().on(2)
>>> d((0, 0, "red"), (3, 4, "blue"))
5.5
"""

from nearkin.distances._check import check_distance
from nearkin.distances._custom import Function, Precomputed
from nearkin.distances._distance import Distance
from nearkin.distances._fitted import FittedDistance
from nearkin.distances._grams import GramWeights, gram_counts
from nearkin.distances._graphs import GraphEdit
from nearkin.distances._learned import Learned
from nearkin.distances._mixed import Gower, Hamming, Mixed
from nearkin.distances._names import Metric, as_distance
from nearkin.distances._series import DTW, Symbolic
from nearkin.distances._sets import Hausdorff, Jaccard
from nearkin.distances._strings import Levenshtein
from nearkin.distances._text import Text
from nearkin.distances._trees import TreeEdit
from nearkin.distances._vectors import Chebyshev, Cosine, Euclidean, Manhattan, Minkowski

# These are public. The other names above are for nearkin's own packages.
__all__ = [
    "DTW",
    "Chebyshev",
    "Cosine",
    "Distance",
    "Euclidean",
    "Function",
    "Gower",
    "GraphEdit",
    "Hamming",
    "Hausdorff",
    "Jaccard",
    "Learned",
    "Levenshtein",
    "Manhattan",
    "Minkowski",
    "Mixed",
    "Precomputed",
    "Symbolic",
    "Text",
    "TreeEdit",
    "check_distance",
]

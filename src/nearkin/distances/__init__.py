"""Distances, and their algebra.

>>> from nearkin import distances as D
>>> d = D.Euclidean().on(0, 1) + 0.5 * D.Hamming().on(2)
>>> d((0, 0, "red"), (3, 4, "blue"))
5.5
"""

from nearkin.distances._check import check_distance, check_symmetry, sample_matrix
from nearkin.distances._composites import Combination, Multiple, Restriction, Together, Wrapper, operand
from nearkin.distances._custom import Function, GivenMeasure, MatrixRows, Precomputed, PythonMeasure
from nearkin.distances._distance import Distance
from nearkin.distances._gaps import gap_floors, learn_columns, marking_gaps
from nearkin.distances._graphs import GraphEdit, Network
from nearkin.distances._loops import accumulate, power_norm
from nearkin.distances._measure import Measure, Packed, as_learned, for_the_rest, literal, per_column
from nearkin.distances._mixed import Gower, Hamming, Mixed
from nearkin.distances._names import as_distance, following_columns
from nearkin.distances._norm import Norm, Points, SparsePoints
from nearkin.distances._sequences import Sequences, SeriesMeasure, StringMeasure, read_strings, tiled_block
from nearkin.distances._series import DTW, Symbolic
from nearkin.distances._set_parts import Group, Members, OnMembers, groups_of, member_blocks
from nearkin.distances._sets import Hausdorff, Jaccard, flat_members
from nearkin.distances._shared import Shared, SharedDistance, SharedValues, sharing
from nearkin.distances._strings import Levenshtein
from nearkin.distances._structures import (
    STEPS_PER_CALL,
    Chosen,
    Labels,
    OnStructures,
    cell_name,
    cells_of,
    codes_in,
    joined,
    numbered,
    owners_of,
    starts_of,
)
from nearkin.distances._trees import Forest, TreeEdit
from nearkin.distances._vectors import (
    Chebyshev,
    Cosine,
    Euclidean,
    Manhattan,
    Minkowski,
    is_wide,
    refuse_categories,
    refuse_gaps,
    rest_with,
    stays_sparse,
    with_rest_appended,
)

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
    "Levenshtein",
    "Manhattan",
    "Minkowski",
    "Mixed",
    "Precomputed",
    "Symbolic",
    "TreeEdit",
    "check_distance",
]

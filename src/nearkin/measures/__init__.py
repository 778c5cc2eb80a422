"""What distances and kernels share: the object that users hold, its traits, and the measure once fitted."""

from typing import TYPE_CHECKING

from nearkin._runtime import lazy_exports

if TYPE_CHECKING:
    from nearkin.measures._arrays import GraphLinks, TreeArrays
    from nearkin.measures._binding import (
        Binding,
        as_learned,
        bind,
        columns_read,
        fit_measure,
        fitted_copy,
        learn_table_for,
        traits_of,
        used_columns,
    )
    from nearkin.measures._check import check_symmetry, sample_matrix
    from nearkin.measures._columns import (
        PerColumn,
        for_the_rest,
        has_many_sparse_columns,
        is_wide,
        per_column,
        refuse_categories,
        refuse_gaps,
        rest_with,
        stays_sparse,
        with_rest_appended,
    )
    from nearkin.measures._composites import (
        CALL,
        POWER,
        PRODUCT,
        SUM,
        Combination,
        FittedCombination,
        Multiple,
        Restriction,
        Wrapper,
        measure_for_columns,
        operand,
    )
    from nearkin.measures._custom import (
        FittedCustom,
        FittedFunction,
        FittedPrecomputed,
        FunctionMeasure,
        MatrixRows,
        PairFunction,
    )
    from nearkin.measures._fitted import (
        BLOCK_CELLS,
        FitOptions,
        FittedMeasure,
        P,
        Packed,
        PackedParts,
        PackedWith,
        SymmetricMatrix,
    )
    from nearkin.measures._gaps import gap_floors, learn_columns
    from nearkin.measures._learned import FittedLearned, LearnedMeasure
    from nearkin.measures._learned_map import Coordinates, LearnedMap
    from nearkin.measures._loops import TILE, accumulate, gower_block, power_norm
    from nearkin.measures._measure import Measure, literal, writes_block
    from nearkin.measures._members import (
        FittedMemberMeasure,
        MemberMeasure,
        Members,
        SetGroup,
        groups_of,
        member_blocks,
    )
    from nearkin.measures._metric_learning import Learning, learn_map
    from nearkin.measures._norm import AnyPoints, Norm, Points, SparsePoints
    from nearkin.measures._objective import Labels
    from nearkin.measures._sequences import (
        Sequences,
        SeriesMeasure,
        SeriesReader,
        StringMeasure,
        count_channels,
        read_series,
        read_strings,
        run_to_end,
        series_column,
        series_columns,
        tiled_block,
    )
    from nearkin.measures._shared import FittedShared, LazilyPacked, SharedValues, with_shared_values
    from nearkin.measures._structures import (
        STEPS_PER_CALL,
        LabelCodes,
        Selection,
        StructureMeasure,
        cell_name,
        cells_of,
        codes_in,
        flat_members,
        joined,
        numbered,
        owners_of,
        starts_of,
    )
    from nearkin.measures._target import Target, truncated_weights
    from nearkin.measures._traits import Traits, columns_named_in
else:
    __getattr__, __all__ = lazy_exports(__name__)

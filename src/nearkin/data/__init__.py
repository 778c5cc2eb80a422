"""Column kinds, schemas, encoding, scaling and the estimator base. Only `Tree` and `Graph` are public."""

from typing import TYPE_CHECKING

from nearkin._runtime import lazy_exports

if TYPE_CHECKING:
    from nearkin.data._agreement import agreeing_with, symbolic_agreement
    from nearkin.data._checks import check_choice, check_finite, check_flag, check_number, check_row
    from nearkin.data._class_weights import class_weights
    from nearkin.data._complexity import ComplexityParameter, log_spaced, log_spaced_integers
    from nearkin.data._conventions import ANY_COLUMN, GAP_VALUE, Conventions, dates_among
    from nearkin.data._dates import (
        MONTH_PATTERN,
        as_datetime,
        as_seconds,
        date_text,
        infer_date_order,
        looks_like_date,
        parse_dates,
        parse_iso_dates,
        report_short_years,
        two_digit_year_start,
    )
    from nearkin.data._deriving import (
        FOR_DISTANCES,
        FOR_LEARNED_DISTANCES,
        FOR_LINEAR_MODELS,
        FOR_NAIVE_BAYES,
        FOR_OTHER_LIBRARIES,
        FOR_TREES,
        preprocess_training,
        report_wild_cells,
        wild_cells,
        wild_cells_reported,
    )
    from nearkin.data._design import MISSING_CODE, NUMBER_CODE, Design
    from nearkin.data._encoding import encode_table, learn_table
    from nearkin.data._explanation import Explanation, to_jsonable
    from nearkin.data._folds import stratified_folds
    from nearkin.data._graph import Graph
    from nearkin.data._grouping import group_numbers, time_ranks
    from nearkin.data._inputs import Input, as_input, category_text, is_text, object_array, object_column
    from nearkin.data._item_text import SET_SEPARATORS, find_set_separator, looks_like_trees, series_from_text
    from nearkin.data._items import as_items, as_series
    from nearkin.data._kinds import (
        ANY_CASE,
        FLAT_KINDS,
        STRUCTURED_KINDS,
        Kind,
        KindOptions,
        could_be_categories,
        format_kind,
        infer_kind,
        is_gap,
        is_identifier_name,
        is_shortest_number,
        locate_column,
        match_names,
        normalize_text,
        other_spellings,
        parse_kind,
        spelling_groups,
        split_names,
        usual_spellings,
    )
    from nearkin.data._labels import as_text, check_unicode
    from nearkin.data._learner import (
        PLAIN_TYPES,
        Learner,
        conventions_of,
        group_candidates,
        is_own_class,
        set_origin,
        symbolic_answers,
    )
    from nearkin.data._left_out import (
        is_identifier,
        report_left_out,
        require_flat_columns,
        suggest_kind_option,
        text_positions,
    )
    from nearkin.data._numbers import (
        GAP_MARKS,
        NUMBER_GAP_MARKS,
        NUMBER_PATTERNS,
        distinct_codes,
        distinct_text,
        looks_like_number,
        map_distinct,
        parse_clock_times,
        parse_number_column,
        parse_numbers,
        parse_plain_numbers,
        strip_currency,
        without_gaps,
        without_number_gaps,
    )
    from nearkin.data._preprocessing_learner import PreprocessingLearner
    from nearkin.data._profile import Profile
    from nearkin.data._profiling import (
        MOST_PROFILED_COLUMNS,
        cell_numbers,
        midpoints,
        profile_of,
        spread_rows,
    )
    from nearkin.data._record import ColumnImportance, ColumnRanking, Effect, Record
    from nearkin.data._records import FEW_ROWS, RecordColumns, as_records, is_record
    from nearkin.data._repeats import distinct_rows, earlier_copies, row_keys
    from nearkin.data._scaling import Scaling, check_scale, dominant_column
    from nearkin.data._schema import Schema
    from nearkin.data._shares import importance_lines, largest_first
    from nearkin.data._sparse import MAX_NARROW_WIDTH, drop_unused_columns, scatter_columns
    from nearkin.data._state import NOT_SAVED, Saved, State, export_state, from_state, restore_state
    from nearkin.data._statistics import ColumnStatistics, column_statistics
    from nearkin.data._symbolic import SymbolicRow, cannot_export
    from nearkin.data._table import RowIndex, Table, concatenate_tables, loaded_table
    from nearkin.data._targets import (
        CLASSIFICATION,
        MOST_NUMERIC_CLASSES,
        REGRESSION,
        ClassesByOutput,
        ClassLabels,
        as_target,
        check_task,
        checked_target,
        checked_weights,
        encode_classes,
        infer_task,
        labelled_rows,
        match_labels,
        missing_targets,
        numeric_target,
        ravel_target,
        require_two_classes,
    )
    from nearkin.data._telling_words import telling_words
    from nearkin.data._tree import Tree
    from nearkin.data._types import (
        Data,
        Matrix,
        Params,
        SparseMatrix,
        Vector,
        is_sparse,
        to_dense,
        writable_floats,
    )
else:
    __getattr__, __all__ = lazy_exports(__name__)

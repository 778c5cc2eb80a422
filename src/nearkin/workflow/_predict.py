"""Read a file of new rows as a model's training file was read."""

from dataclasses import replace
from itertools import chain

import numpy as np
from sklearn.base import is_classifier

from nearkin._runtime import NearkinError, PathLike, counted, row_label
from nearkin.data import (
    GAP_MARKS,
    Explanation,
    Kind,
    Learner,
    Params,
    Schema,
    learn_table,
    parse_kind,
    set_origin,
)
from nearkin.readers import Dataset, ReadOptions, read_batches, read_dataset
from nearkin.selection import take_rows

_WRITTEN_AS_TEXT = (Kind.CATEGORY, Kind.DATE, Kind.TEXT, Kind.SET, Kind.TREE)


def note_origin(model: Learner, data: Dataset) -> None:
    """Keep what it takes to read new files as the training file was read."""
    set_origin(model, _origin(data))


def _origin(data: Dataset) -> Params:
    origin: Params = {"target": data.target, "layout": list(data.columns), "zero_based": data.zero_based}
    origin |= {"had_decimal_comma": data.has_decimal_comma, "date_orders": dict(data.date_orders)}
    origin |= {"gap_values": list(data.gap_values)} if data.gap_values else {}
    return origin if data.gaps is None else origin | {"gaps": list(data.gaps)}


def options_for(model: Learner, options: ReadOptions) -> ReadOptions:
    """Columns get the kinds that they had in training, and a file without a header gets its names."""
    if hasattr(model, "recommend"):
        raise NearkinError(
            "this model is a recommender; use nearkin recommend MODEL with --predict FILE or --user U"
        )
    if not hasattr(model, "schema_") or not hasattr(model, "predict"):
        raise NearkinError(f"a {type(model).__name__} does not predict the rows of a table")
    return _options_like(model.schema_, model.positions_, model.origin_ or {}, options)


def options_to_adapt(model: Learner, options: ReadOptions) -> ReadOptions:
    """For a new training file: the model's columns keep the kinds that its cells alone might not tell."""
    like = options_for(model, options)
    written = {name: str(kind) for name, kind in (like.expected or {}).items()}
    kinds = {name: kind for name, kind in written.items() if parse_kind(kind)[0] in _WRITTEN_AS_TEXT}
    kinds |= options.kinds or {}
    has_dates = Kind.DATE in model.schema_.kinds.values()
    return replace(
        options,
        kinds=kinds,
        zero_based=like.zero_based,
        gaps=like.gaps,
        gap_values=like.gap_values,
        had_decimal_comma=like.had_decimal_comma,
        date_orders=like.date_orders,
        first_year=like.first_year if has_dates else options.first_year,
    )


def read_like(path: PathLike, training: Dataset, options: ReadOptions, labelled: bool = True) -> Dataset:
    """A test file, with the training file's kinds and, if it is `labelled`, its target."""
    table = learn_table(training.rows, training.kinds)
    options = replace(options, ignore=(), kinds=None, drop_duplicates=False)
    like = _options_like(table.schema, table.positions, _origin(training), options)
    if not labelled:
        return read_dataset(path, False, like)
    if like.expected is not None and training.y is not None and training.target is not None:
        kind = Kind.NUMBER if training.y.dtype.kind in "iuf" else Kind.CATEGORY
        like = replace(like, expected={**like.expected, training.target: kind})
    return read_dataset(path, training.target, like)


def _options_like(schema: Schema, positions: np.ndarray, origin: Params, options: ReadOptions) -> ReadOptions:
    schema, positions = schema.inputs, schema.input_positions(positions)
    kept: Params = {
        name: origin.get(name) for name in ("zero_based", "gaps") if getattr(options, name) is None
    }
    categories = set(GAP_MARKS).intersection(chain(*schema.categories.values()))
    if categories and options.gaps is None and kept["gaps"] is None:  # trained on a frame or a typed file
        kept["gaps"] = [mark for mark in GAP_MARKS if mark not in categories]
    kept |= {name: origin[name] for name in ("had_decimal_comma", "date_orders") if name in origin}
    kept["gap_values"] = [*dict.fromkeys([*origin.get("gap_values", ()), *options.gap_values])]
    options = replace(options, **kept, first_year=schema.first_year, is_new=True)
    if schema.names is None:
        return replace(options, n_features=options.n_features or schema.width)
    expected = {schema.name(position): schema.written_kind(position) for position in positions.tolist()}
    return replace(options, expected=expected, training_columns=origin.get("layout") or schema.names)


def read_new(model: Learner, path: PathLike, options: ReadOptions, target: str | None) -> Dataset:
    """A whole file of new rows, with the `target`, or else with the model's own if the file has that."""
    options, name = options_for(model, options), target or (model.origin_ or {}).get("target")
    kind = Kind.CATEGORY if is_classifier(model) else Kind.NUMBER
    # A format that names no columns has its target in a place of its own.
    if name is None or options.expected is None:
        return read_dataset(path, target or (None if name else False), options)
    options = replace(options, expected={**options.expected, name: kind}, may_lack_target=target is None)
    return read_dataset(path, name, options)


def explain_row(model: Learner, path: PathLike, options: ReadOptions, row: int) -> Explanation:
    """The explanation for one row of a file."""
    count = 0
    for batch in read_batches(path, options_for(model, options)):
        count = batch.start + batch.X.shape[0]
        if row < count:
            return model.explain(take_rows(batch.rows, np.array([row - batch.start])))
    raise NearkinError(f"{path} has {counted(count, 'row')}, so there is no {row_label(row)}")

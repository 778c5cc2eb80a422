"""Take a model to where nearkin is not installed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nearkin import exporting
from nearkin._runtime import NearkinError, PathLike, atomic_write, option, unknown
from nearkin.data import match_names, split_names
from nearkin.workflow._mixing import check_fitted
from nearkin.workflow._result import Result

_DIALECT_NAMES = {"postgresql": "postgres", "sqlite3": "sqlite"}


@dataclass(frozen=True, eq=False, repr=False)
class Export(Result):
    """What `export` wrote, and how it was checked.

    Attributes
    ----------
    path : str
        The file.
    format : str
        "onnx", or the dialect of SQL.
    inputs : dict
        The kind of each column that the file reads, by its name.
    outputs : list of str
        The names of the graph's outputs, or of the query's columns.
    classes : list or None
        The classes, in the order of the probabilities.
    checked_in : str or None
        The runtime in which it gave the model's own answers, or None if it was not checked.
    checked_rows : int
        On how many rows.
    largest_difference : float or None
        In a probability, or as a share of a predicted number.
    """

    path: str
    format: str
    inputs: dict[str, str]
    outputs: list[str]
    classes: list[Any] | None
    checked_in: str | None
    checked_rows: int
    largest_difference: float | None

    _shown_as = "export"


def export(
    model: Any,
    path: PathLike,
    *,
    dialect: str | None = None,
    table: str | None = None,
    keep: str | Sequence[str] = (),
) -> Export:
    """Write a fitted model, with its preprocessing, as an ONNX graph or as one SQL query.

    The file is written only if it gives the model's own answers on rows made for the purpose, where a runtime
    for it is installed.

    Parameters
    ----------
    model : estimator
        One of nearkin's fitted models, on columns of numbers, dates and categories.
    path : str or path
        A name that ends in .onnx or .sql.
    dialect : {"duckdb", "sqlite", "postgres"}, default "duckdb"
        The database that is to run the query.
    table : str, default "data"
        The table that the query reads, such as "sales.customers".
    keep : str or list of str
        Columns of that table for the query to copy, such as an identifier. "all" stands for those that the
        model was given in training.

    Returns
    -------
    Export
        The inputs and outputs, and how the file was checked.

    Examples
    --------
    >>> import tempfile
    >>> import nearkin as nk
    >>> model = nk.train("tree", *nk.read("sample:iris"))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     nk.export(model, f"{folder}/iris.sql", dialect="sqlite").outputs
    ['prediction', 'p_setosa', 'p_versicolor', 'p_virginica']
    """
    suffix = Path(path).suffix.lower()
    if suffix not in (".onnx", ".sql"):
        raise NearkinError(f"{path}: the name must end in .onnx or .sql, which tells the format")
    for name, value in {"dialect": dialect, "table": table, "keep": keep or None}.items():
        if suffix == ".onnx" and value is not None:
            shown = value if isinstance(value, str) else ",".join(value)
            raise NearkinError(f"{option(name, shown)} is for SQL; leave it out, or write a file named .sql")
    check_fitted(model)
    description = exporting.Description.of(model)
    if suffix == ".onnx":
        format_name, contents = "onnx", exporting.as_onnx(model, description)
    else:
        format_name = str(dialect or "duckdb").lower()
        if (format_name := _DIALECT_NAMES.get(format_name, format_name)) not in exporting.DIALECTS:
            raise unknown("dialect", dialect, exporting.DIALECTS)
        kept = _kept([keep] if isinstance(keep, str) else keep, model.schema_.names or ())
        contents = exporting.as_sql(model, description, format_name, "data" if table is None else table, kept)
    with atomic_write(path) as stream:
        stream.write(contents.data)
    inputs = {name: column.kind.value for name, column in zip(contents.inputs, description.columns)}
    check = contents.runtime, contents.rows, contents.difference
    return Export(str(path), format_name, inputs, contents.outputs, description.classes, *check)


def _kept(keep: Sequence[str], known: Sequence[str]) -> list[str]:
    """The table may have columns that the model has never seen, so any name is taken."""
    names: list[str] = []
    for text in keep:
        for name in split_names(text, known):
            [place] = match_names([name], known)
            names += [known[place]] if place is not None else known if name.lower() == "all" else [name]
    return list(dict.fromkeys(names))

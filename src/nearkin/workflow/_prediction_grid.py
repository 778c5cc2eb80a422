"""What a model predicts over one or two columns, for a picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
from sklearn.base import is_classifier

from nearkin._runtime import NearkinError, counted, option, quietly, quoted
from nearkin.data import (
    CLASSIFICATION,
    Data,
    Kind,
    Table,
    Vector,
    encode_classes,
    learn_table,
    numeric_target,
)
from nearkin.selection import Predictor, as_frame, class_indices, clone_for_columns, takes_tables
from nearkin.workflow._problem import Problem, as_estimator, task_of

_MOST_COLUMNS_TRIED, _MOST_ROWS_TRIED = 1000, 3000
# A column with fewer values draws stripes, so it is taken only for want of another.
_FEWEST_VALUES = 6
_MARGIN = 0.05

# Names or numbers of columns, or one of them. None leaves the choice to nearkin.
Columns: TypeAlias = str | int | Sequence[str | int] | None


def number_columns(table: Table) -> list[int]:
    """The positions of the columns of numbers that vary."""
    varies = table.flat[table.statistics.lowest < table.statistics.highest]
    return [p for p in varies[:_MOST_COLUMNS_TRIED].tolist() if table.schema.kind(p) is Kind.NUMBER]


def most_informative_columns(table: Table, truth: np.ndarray, are_classes: bool, count: int) -> list[int]:
    """Up to `count` columns of numbers, each the one that adds most to a least-squares fit of the target."""
    positions = number_columns(table)
    if len(positions) <= count:
        return positions
    rows = np.random.default_rng(0).permutation(len(table))[:_MOST_ROWS_TRIED]
    values = np.ma.masked_invalid(table.take(rows).select(positions).dense())
    is_smooth = np.array([len(np.unique(column.compressed())) >= _FEWEST_VALUES for column in values.T])
    left = ((values - values.mean(axis=0)) / values.std(axis=0)).filled(0)
    target = truth[rows, None] == np.unique(truth[rows]) if are_classes else truth[rows, None]
    target = target - target.mean(axis=0)
    chosen: list[int] = []
    for _ in range(count):
        sizes = (left**2).sum(axis=0) + 1e-9
        gains = ((target.T @ left) ** 2).sum(axis=0) / sizes
        best = max(set(range(len(positions))) - set(chosen), key=lambda c: (is_smooth[c], gains[c], -c))
        chosen.append(best)
        left = left - np.outer(left[:, best], left[:, best] @ left / sizes[best])
    return sorted(positions[column] for column in chosen)


def column_positions(table: Table, columns: str | int | Sequence[str | int]) -> list[int]:
    columns = [columns] if isinstance(columns, str | int) else columns
    return list(dict.fromkeys(table.schema.locate(column) for column in columns))


def dense_columns(table: Table, positions: list[int]) -> np.ndarray:
    return np.hstack([table.select([position]).dense() for position in positions])


def grid_axes(points: np.ndarray, steps: tuple[int, ...]) -> list[np.ndarray]:
    """For each column, evenly spaced values that reach a little past the points."""
    lows, highs = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    margins = np.where(highs > lows, _MARGIN * (highs - lows), 0.5)
    return [np.linspace(*ends) for ends in zip(lows - margins, highs + margins, steps)]


def grid_table(table: Table, positions: list[int], axes: list[np.ndarray]) -> Table:
    """Every combination of the axes' values; the first axis changes fastest."""
    values = np.column_stack([mesh.ravel() for mesh in np.meshgrid(*axes)])
    return Table(table.schema, np.sort(positions), np.ascontiguousarray(values[:, np.argsort(positions)]))


@dataclass(frozen=True, eq=False)
class PredictionGrid:
    """A model of one or two columns, with its rows and a grid of points to predict.

    Attributes
    ----------
    has_all_columns : bool
        False if the data has more columns, so that a copy was fitted on these alone.
    positions : list of int
        The positions of the drawn columns among those of the model.
    truth : ndarray
        Each row's target, or its index in `classes`.
    """

    model: Predictor
    has_all_columns: bool
    positions: list[int]
    names: list[str]
    points: np.ndarray
    truth: np.ndarray
    classes: Any
    axes: list[np.ndarray]
    grid: Data

    @classmethod
    def of(cls, model: Any, X: Data, y: Vector, columns: Columns, steps: tuple[int, ...]) -> "PredictionGrid":
        """Two steps make a plane for a classifier, and one a line for a regressor."""
        task = CLASSIFICATION if len(steps) == 2 else "regression"
        problem = Problem.of(X, y, task_of(model, task))
        is_ours = not isinstance(model, str) and takes_tables(model)
        is_fitted = hasattr(model, "n_features_in_")
        kinds = getattr(model, "kinds", None)
        table = model.encode_rows(problem.X) if is_ours and is_fitted else learn_table(problem.X, kinds)
        classes, truth = encode_classes(problem.y) if len(steps) == 2 else (None, numeric_target(problem.y))
        positions = _drawn_columns(table, truth, columns, len(steps))
        points = dense_columns(table, positions)
        axes = grid_axes(points, steps)
        tables = table.select(positions), grid_table(table, positions, axes)
        has_all_columns = len(table.positions) == len(positions)
        is_as_given = is_fitted and has_all_columns
        if not is_as_given:
            model = clone_for_columns(as_estimator(model, task, None, 0), table.schema, np.sort(positions))
        rows, grid = (part if takes_tables(model) else in_form_of(problem.X, part) for part in tables)
        if not is_as_given:
            model.fit(rows, problem.y)
        if classes is not None and is_classifier(model):
            classes = encode_classes(np.concatenate([classes, model.classes_]))[0]
            truth = class_indices(problem.y, classes)
        names = [table.schema.name(position) for position in positions]
        if not takes_tables(model):  # it has only the drawn columns
            positions = np.argsort(np.argsort(positions)).tolist()
        return cls(model, has_all_columns, positions, names, points, truth, classes, axes, grid)

    def output(self, method: str = "predict") -> np.ndarray:
        """One value for each cell of the grid; the last index runs along the first column."""
        with quietly():
            values = np.asarray(getattr(self.model, method)(self.grid)).ravel()
        if method == "predict" and self.classes is not None:
            values = class_indices(values, self.classes)
        return values.reshape([len(axis) for axis in reversed(self.axes)])


def in_form_of(X: Data, table: Table) -> Data:
    """Columns of numbers for a subclass or an estimator from elsewhere: in a frame like X, if X is one."""
    if (frame := as_frame(X)) is None or table.schema.names is None:
        return table.dense()
    columns = dict(zip(map(table.schema.name, table.flat.tolist()), table.dense().T))
    return nw.from_dict(columns, backend=frame.implementation).to_native()


def _drawn_columns(table: Table, truth: np.ndarray, columns: Columns, count: int) -> list[int]:
    wanted = f"{counted(count, 'column')} of numbers"
    if columns is None:
        positions = most_informative_columns(table, truth, count == 2, count)
        if len(positions) < count:
            advice = "plot the confusion matrix" if count == 2 else "plot the residuals"
            raise NearkinError(f"this plot needs {wanted}, and the data has {len(positions)}; {advice}")
        return positions
    positions = column_positions(table, columns)
    if len(positions) != count:
        raise NearkinError(f"name {wanted}, or give {option('columns', None)} to have them chosen")
    for position in positions:
        if not number_columns(table.select([position])):
            name = quoted(table.schema.name(position))
            raise NearkinError(f"column {name} does not hold numbers that vary; choose another")
    return positions

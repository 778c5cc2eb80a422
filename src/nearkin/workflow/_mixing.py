"""Ask a model about rows in which some columns come from other rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from nearkin._runtime import NearkinError, cached_property, checkpoint, quietly
from nearkin.data import (
    Data,
    Input,
    Table,
    cell_numbers,
    conventions_of,
    encode_table,
    is_identifier,
    is_sparse,
    learn_table,
    to_dense,
)
from nearkin.selection import (
    PREDICTIONS,
    PROBABILITIES,
    Predictor,
    as_frame,
    is_exact,
    is_pairwise,
    model_responses,
    scoring_response,
    take_rows,
)

# Of mixed rows that are made at once.
_MOST_CELLS = 1 << 21


class Swap(NamedTuple):
    """Each of the `rows`, with the cells of its donor in the columns at `positions`."""

    positions: Sequence[int]
    rows: np.ndarray
    donors: np.ndarray


class Answers(NamedTuple):
    """Predicted classes by index, and a score for each class; or predicted values, as a column too."""

    predicted: np.ndarray
    scores: np.ndarray


def answers_of(model: Predictor, X: Data, classes: np.ndarray | None) -> Answers:
    """The scores are probabilities. Without any, decision values stand in for their logarithms."""
    if classes is None:
        predicted = model_responses(model, X, [PREDICTIONS], None)[PREDICTIONS].astype(np.float64)
        return Answers(predicted, predicted[:, None])
    if (response := scoring_response(model)) == PROBABILITIES:
        return Answers(*model_responses(model, X, [PREDICTIONS, response], classes).values())
    scores = softmax(model_responses(model, X, [response], classes)[response], axis=1)
    return Answers(scores.argmax(axis=1), scores)


def check_fitted(model: Any) -> None:
    if isinstance(model, str | type) or not hasattr(model, "predict") or hasattr(model, "recommend"):
        raise NearkinError(f"this needs a fitted classifier or regressor, not a {type(model).__name__}")
    check_is_fitted(model)
    if isinstance(getattr(model, "classes_", None), list):
        raise NearkinError("this needs a model with one target, and this one has several")


def input_table(model: Any, X: Data) -> Table:
    """The user's own columns that one of nearkin's models reads, before any preprocessing."""
    schema, positions = model.schema_.inputs, model.schema_.input_positions(model.positions_)
    return encode_table(X, schema, positions, type(model).__name__, conventions=conventions_of(model))


@dataclass(frozen=True, eq=False)
class Mixer:
    """Rows as a model reads them, which may be the `table` itself that describes them."""

    table: Table
    given: Any

    @classmethod
    def of(cls, model: Any, X: Data) -> "Mixer":
        if is_pairwise(model):
            raise NearkinError("a precomputed matrix has no columns to judge; give the rows themselves")
        if is_exact(model) and hasattr(model, "schema_"):
            table = input_table(model, X)
            return cls(table, table)
        return cls(learn_table(X, getattr(model, "kinds", None)), X)

    def columns(self, most: int) -> list[int]:
        """The positions of all but identifiers; of too many, those that most often differ from zero."""
        table = self.table
        if len(table.flat) > most:
            filled = np.asarray((table.values != 0).sum(axis=0)).ravel()
            return np.sort(table.flat[np.argsort(-filled, kind="stable")[:most]]).tolist()
        return [each for each in table.positions.tolist() if not is_identifier(table, each)]

    @cached_property
    def _by_column(self) -> Any:
        return self.table.values.tocsc() if self.table.is_sparse else self.table.values

    def numbers(self, position: int, rows: np.ndarray) -> np.ndarray:
        """Some cells of a column, as `cell_numbers` has them."""
        if position in self.table.items:
            return cell_numbers(self.table.select([position]).take(rows))[:, 0]
        return to_dense(self._by_column[:, np.searchsorted(self.table.flat, position)]).reshape(-1)[rows]

    def differs(self, swap: Swap) -> np.ndarray:
        """For each of its rows, whether the swap may change it."""
        differs = np.zeros(len(swap.rows), bool)
        for position in swap.positions:
            if position in self.table.items:
                differs |= swap.rows != swap.donors
            else:
                own, other = self.numbers(position, swap.rows), self.numbers(position, swap.donors)
                differs |= (own != other) & ((own == own) | (other == other))
        return differs

    def answers(
        self, model: Predictor, classes: np.ndarray | None, rows: np.ndarray, swaps: Sequence[Swap]
    ) -> Iterator[Answers]:
        """For these `rows` as they are, and then after each swap of them. Only changed rows are predicted."""
        values, plain = self.table.values, None
        width = values.nnz // len(self.table) + 1 if is_sparse(values) else len(self.table.positions)
        step = max(_MOST_CELLS // (width * len(rows)), 1)
        distinct, places = np.unique(rows, return_inverse=True)
        for start in range(0, len(swaps) or 1, step):
            checkpoint()
            changed = [np.flatnonzero(self.differs(each)) for each in swaps[start : start + step]]
            needed = [Swap(s.positions, s.rows[c], s.donors[c]) for s, c in zip(swaps[start:], changed)]
            # On few rows, each call of a model costs more than its predictions.
            needed += [Swap((), distinct, distinct)] * (plain is None)
            ends = np.cumsum([len(each.rows) for each in needed])
            if ends[-1]:
                with quietly():
                    found = answers_of(model, self._mixed(needed), classes)
            if plain is None:
                yield (plain := Answers(*(each[-len(distinct) :][places] for each in found)))
            for own, end in zip(changed, ends):
                predicted, scores = plain.predicted.copy(), plain.scores.copy()
                predicted[own], scores[own] = (each[end - len(own) : end] for each in found)
                yield Answers(predicted, scores)

    def _mixed(self, swaps: Sequence[Swap]) -> Data:
        """The rows of all swaps in turn."""
        rows = np.concatenate([swap.rows for swap in swaps])
        cells: dict[int, list[tuple[np.ndarray, np.ndarray]]] = {}
        start = 0
        for swap in swaps:
            for position in swap.positions:
                cells.setdefault(position, []).append((start + np.arange(len(swap.rows)), swap.donors))
            start += len(swap.rows)
        # For each column that changes, the mixed rows in which it does, and their donors.
        changes = {position: np.concatenate(parts, axis=1) for position, parts in cells.items()}
        if self.given is not self.table:
            return _mixed_as_given(self.given, rows, changes)
        table = self.table.take(rows)
        flat = {
            int(np.searchsorted(table.flat, p)): own for p, own in changes.items() if p not in table.items
        }
        for position in changes.keys() & table.items.keys():
            table.items[position][changes[position][0]] = self.table.items[position][changes[position][1]]
        return replace(table, values=_with_cells(table.values, self.table.values, flat))


def _with_cells(matrix: Any, source: Any, changes: dict[int, np.ndarray]) -> Any:
    """A matrix of some rows of the source, with some cells from other rows. It may be changed in place."""
    if not is_sparse(matrix) or not changes:
        for column, (places, donors) in changes.items():
            matrix[places, column] = source[donors, column]
        return matrix
    places, donors = np.concatenate([*changes.values()], axis=1)
    columns = np.repeat([*changes], [each.shape[1] for each in changes.values()])
    old, width = matrix.tocoo(), matrix.shape[1]
    is_kept = ~np.isin(old.row.astype(np.int64) * width + old.col, places * width + columns)
    new = np.asarray(source.tocsr()[donors, columns]).ravel()
    where = np.append(old.row[is_kept], places), np.append(old.col[is_kept], columns)
    mixed = sparse.csr_matrix((np.append(old.data[is_kept], new), where), shape=matrix.shape)
    mixed.eliminate_zeros()
    return mixed


def _mixed_as_given(X: Any, rows: np.ndarray, changes: dict[int, np.ndarray]) -> Data:
    def sources(position: int) -> np.ndarray:
        own = rows.copy()
        if position in changes:
            own[changes[position][0]] = changes[position][1]
        return own

    if hasattr(X, "iloc"):
        mixed = X.take(rows)
        for position in changes:
            mixed.isetitem(position, X.iloc[:, position].take(sources(position)).array)
        return mixed
    if (frame := as_frame(X)) is not None:
        columns = {each.name: each[sources(place)] for place, each in enumerate(frame.iter_columns())}
        return nw.from_dict(columns, backend=frame.implementation).to_native()
    if isinstance(X, Input) and X.matrix is not None:
        return replace(X, matrix=_with_cells(X.matrix[rows], X.matrix, changes))
    if isinstance(X, list | tuple) and not isinstance(X[0], str) and hasattr(X[0], "__len__"):
        return [
            [X[row][place] for place, row in enumerate(each)] for each in zip(*map(sources, range(len(X[0]))))
        ]
    if np.ndim(X) == 1:
        return take_rows(X, sources(0))
    X = X if is_sparse(X) else np.asarray(X)
    return _with_cells(take_rows(X, rows), X, changes)

"""Declared state: what is written, and what is refused on loading."""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
import pytest
from scipy import sparse

import nearkin as nk
from nearkin.data import (
    NOT_SAVED,
    ClassLabels,
    Kind,
    Learner,
    Matrix,
    Saved,
    Table,
    export_state,
    from_state,
    learn_table,
)


@dataclass(frozen=True)
class Line:
    slopes: Annotated[np.ndarray, Saved(shape=("terms",), finite=True)]
    errors: Annotated[np.ndarray | None, Saved(shape=("terms",), low=0)] = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Constant:
    level: Annotated[float, Saved(above=0, high=1)]


@dataclass
class Everything:
    classes_: ClassLabels
    codes: Annotated[np.ndarray, Saved(dtype=np.int32, shape=("rows",), low=0, below="classes")]
    order: Annotated[np.ndarray, Saved(dtype=np.int64, increasing=True)]
    table: Annotated[Table, Saved(shape=("rows",))]
    weights: Annotated[Matrix, Saved(shape=("rows", 2), finite=True)]
    lines: Annotated[list[Line], Saved(shape=("classes",))]
    extra: Annotated[Line | Constant | None, Saved(inline=True)]
    _range: Annotated[tuple[float, int], Saved("span")]
    kinds: Annotated[dict[int, Kind], Saved()]
    chosen: Annotated[frozenset[int], Saved(low=0)]
    model: Annotated[Learner, Saved()]
    status: int

    @property
    def _converged(self) -> Annotated[bool, Saved()]:
        return not self.status

    @_converged.setter
    def _converged(self, converged):
        self.status = int(not converged)


TABLE = learn_table(np.eye(3))
WHOLE = Everything(
    np.array(["a", "b"]),
    np.array([0, 1, 1], np.int32),
    np.array([2, 5]),
    TABLE,
    sparse.csr_matrix(np.ones((3, 2))),
    [Line(np.ones(2)), Line(np.ones(3), np.ones(3))],
    Constant(0.5),
    (0.5, 2),
    {1: Kind.DATE},
    frozenset({3, 1}),
    nk.BaselineRegressor().fit(TABLE, [1, 2, 3]),
    1,
)


def loaded(**changes):
    return from_state(Everything, export_state(WHOLE) | changes, TABLE.schema)


def test_the_state_is_plain_and_comes_back():
    state, again = export_state(WHOLE), loaded()
    plain = {"level": 0.5, "span": (0.5, 2), "kinds": {1: "date"}, "chosen": [1, 3], "converged": False}
    assert {key: state[key] for key in plain} == plain
    for name in ("extra", "_range", "kinds", "chosen", "model", "status"):
        assert getattr(again, name) == getattr(WHOLE, name)
    assert again.table.schema is TABLE.schema
    assert again.lines[0].notes == []
    assert loaded(codes=[1, 0, 0]).codes.dtype == np.int32
    assert loaded(weights=np.ones((2, 3)).T).weights.flags.c_contiguous


def test_an_inline_union_is_told_by_its_keys():
    state = export_state(WHOLE)
    del state["level"]
    assert from_state(Everything, state, TABLE.schema).extra is None
    assert isinstance(from_state(Everything, state | export_state(Line([1.0])), TABLE.schema).extra, Line)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("classes", ["b", "a"], "sorted"),
        ("codes", [0, 1, 2], "out of range"),
        ("codes", [0, 1, 0.5], "of type int32"),
        ("codes", [0, 1, np.nan], "of type int32"),
        ("codes", [0, 1, 2**32], "of type int32"),
        ("codes", ["0", "1", "1"], "numbers"),
        ("codes", [[0, 1, 1]], "dimensions"),
        ("codes", [0, 1], "'table' has 3 rows, not 2"),
        ("codes", None, "dimensions"),
        ("order", [2, 2], "increasing"),
        ("order", sparse.eye(2, format="csr"), "kind of array"),
        ("weights", np.ones((3, 3)), "3 entries, not 2"),
        ("weights", sparse.csr_matrix(np.full((3, 2), np.inf)), "out of range"),
        ("lines", [], "0 classes"),
        ("lines", [{"slopes": [1], "errors": [1, 1]}] * 2, "2 terms, not 1"),
        ("lines", [None, None], "mapping"),
        ("level", np.nan, "out of range"),
        ("level", "0.5", "float"),
        ("span", (0.5,), "length"),
        ("span", (0.5, 0.5), "int"),
        ("kinds", {1: "colour"}, "colour"),
        ("chosen", [-1], "out of range"),
        ("model", nk.BaselineRegressor(), "fitted"),
        ("converged", None, "bool"),
    ],
)
def test_what_does_not_fit_is_refused(key, value, message):
    with pytest.raises(ValueError, match=message):
        loaded(**{key: value})


def test_a_subclass_can_cancel_a_declaration():
    class Exact(Line):
        errors: Annotated[None, NOT_SAVED]

    assert list(export_state(Exact(np.ones(2)))) == ["slopes"]


def test_a_quoted_declaration_is_not_passed_over():
    class Quoted:
        level: "Annotated[float, Saved()]"

    with pytest.raises(TypeError, match="quoted"):
        export_state(Quoted())

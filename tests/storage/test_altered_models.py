"""A model file with one wrong value is refused, or does no harm.

This tries a sample. `make test-altered` tries every alteration, with bounds checks in compiled code.
"""

import copy
import os
import random

import numpy as np
import pytest
from alterations import alterations, altered, pack, unpacked, use
from every_model import CASES, NUMBERS, TABLE, VALUES, fitted

import nearkin as nk

SAMPLE = None if os.environ.get("NUMBA_BOUNDSCHECK") == "1" else 25


def try_each(header, chosen, path, *arguments):
    for route, other in chosen:
        pack(altered(header, route, other), path)
        try:
            use(path, *arguments)
        except Exception as error:
            error.add_note(f"with {route} = {other!a}")
            raise


def header_of(model, path):
    nk.save(model, path)
    return unpacked(path)


@pytest.mark.parametrize("name", CASES)
def test_any_one_value(name, tmp_path):
    case, path, rows_file = CASES[name], tmp_path / "model.nk", tmp_path / "rows.csv"
    header = header_of(fitted(name), path)
    pack(header, path)
    assert str(nk.load(path)) == str(fitted(name)), "repacking alone must change nothing"
    TABLE.write_csv(rows_file)
    choices = alterations(header)
    chosen = random.Random(0).sample(choices, SAMPLE) if SAMPLE else choices
    try_each(header, chosen, path, case, rows_file if case.X is TABLE else None)


def test_the_notes_on_the_training_file(tmp_path):
    model, path, rows_file = copy.copy(fitted("tree")), tmp_path / "model.nk", tmp_path / "rows.csv"
    model.origin_ = {"target": "y", "layout": [*TABLE.columns], "zero_based": None, "gaps": ["?"]}
    model.origin_ |= {"had_decimal_comma": True, "date_orders": {"day": "dmy"}}
    TABLE.write_csv(rows_file, include_header=False)
    header = header_of(model, path)
    chosen = [(route, other) for route, other in alterations(header) if "origin" in route]
    assert chosen
    try_each(header, chosen, path, CASES["tree"], rows_file)


@pytest.mark.parametrize(
    ("name", "route", "value"),
    [
        ("logistic", ("params", "multiclass"), ""),
        ("lasso", ("params", "alpha"), None),
        ("lasso", ("state", "schema", "width"), 2**63),
        ("linear", ("state", "schema", "names", "items", 0), "\ud800"),
        ("transductive", ("params", "n_neighbors"), None),
        ("transfer", ("state", "typical"), [0.5]),
        ("costs", ("params", "learner"), None),
        ("search", ("state", "results", "params", 1), []),
        ("given-kernel", ("state", "positions"), [0, 1]),
        ("weights-knn", ("state", "is_present"), [False] * 18),
        ("weights-svc", ("state", "has_rows"), [True, False, False]),
        ("weights-kernel-ridge", ("state", "absent"), None),
        ("knn", ("state", "schema", "is_compact"), True),
        ("tree", ("state", "classes", 0), np.ones(3)),
        ("forest", ("state", "classes", 0), np.ones(3)),
        (
            "log-target",
            ("state", "model", "state", "schema", "preprocessing", "texts", "items", 0, "terms", "items", 0),
            "",
        ),
    ],
)
def test_what_would_fail_later_is_refused_at_once(name, route, value, tmp_path):
    path = tmp_path / "model.nk"
    pack(altered(header_of(fitted(name), path), ("model", *route), value), path)
    with pytest.raises(nk.ModelFileError, match="damaged"):
        nk.load(path)


def test_a_vote_is_never_taken_among_too_few_neighbours():
    rows = NUMBERS.copy()
    rows[9, 0] = 1e300
    with pytest.raises(nk.NearkinError, match="overflow"):
        nk.KNeighborsRegressor(3, metric="sqeuclidean").fit(rows, VALUES).predict(NUMBERS)

"""Whatever scikit-learn's namesakes have and ours lack is listed in docs/from-scikit-learn.md."""

import inspect
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, kernel_ridge, linear_model, model_selection, neighbors, svm, tree
from sklearn.base import is_classifier
from sklearn.decomposition import PCA

import nearkin as nk

PAGE = (Path(__file__).parents[1] / "docs" / "from-scikit-learn.md").read_text(encoding="utf-8")
MODULES = (ensemble, kernel_ridge, linear_model, model_selection, neighbors, svm, tree)
PEERS = {name: getattr(module, name) for module in MODULES for name in nk.__all__ if hasattr(module, name)}

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(40, 3)), columns=["a", "b", "c"])
VALUES = X["a"] + RANDOM.normal(0, 0.5, 40)

# Some methods and attributes exist only under certain settings.
SETTINGS = {
    "SVC": [{}, {"kernel": "linear", "probability": True}],
    "SVR": [{}, {"kernel": "linear"}],
    **{
        name: [{"n_estimators": 20, "bootstrap": True, "oob_score": True}]
        for name in PEERS
        if hasattr(ensemble, name)
    },
    "Ridge": [{}, {"solver": "lsqr"}],
    "GridSearchCV": [
        {"estimator": linear_model.LogisticRegression(), "param_grid": {"C": [1, 2]}, "cv": 2},
        {"estimator": PCA(), "param_grid": {"n_components": [1, 2]}, "cv": 2},
    ],
}


def quoted_names(text):
    return set(re.findall(r"`([^`]+)`", text))


def listed_as_absent(name):
    """From the rows of the table under "Not offered" whose first cell has the name."""
    rows = re.findall(r"^\|(.+?)\|(.+?)\|", PAGE.partition("## Not offered")[2], re.MULTILINE)
    return {each for owners, absent in rows if name in quoted_names(owners) for each in quoted_names(absent)}


def parameters(function):
    found = inspect.signature(function).parameters.values()
    stars = {inspect.Parameter.VAR_KEYWORD: "**", inspect.Parameter.VAR_POSITIONAL: "*"}
    return {stars.get(each.kind, each.name): each for each in found}


def absent_parameters(ours, theirs):
    own = parameters(ours)
    return [
        name + each.name if "*" in name else name
        for name, each in parameters(theirs).items()
        if name not in own
    ]


def members(model):
    return {name: getattr(model, name) for name in dir(model) if name[0] != "_" and hasattr(model, name)}


def absent(name):
    """A constructor's or function's parameter, an attribute or a method by name; else `method(parameter)`."""
    ours, theirs = getattr(nk, name), PEERS[name]
    found = set(absent_parameters(ours, theirs))
    for settings in SETTINGS.get(name, [{}]) if inspect.isclass(theirs) else ():
        y = VALUES > 0 if is_classifier(theirs(**settings)) else VALUES
        own, peer = (members(cls(**settings).fit(X, y)) for cls in (ours, theirs))
        found |= peer.keys() - own.keys()
        for method in peer.keys() & own.keys():
            if inspect.isroutine(peer[method]):
                found |= {f"{method}({each})" for each in absent_parameters(own[method], peer[method])}
    return found


def test_the_page_names_all_that_is_shared():
    assert quoted_names(PAGE.partition("The shared names are")[2].partition("\n\n")[0]) == PEERS.keys()


@pytest.mark.parametrize("name", sorted(PEERS))
def test_what_is_absent_is_listed(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # deprecated attributes are read too
        assert sorted(absent(name) - listed_as_absent(name)) == []

"""The small data sets that come with scikit-learn, as `sample:NAME`."""

import polars as pl
from sklearn import datasets

from nearkin._runtime import unknown
from nearkin.readers._source import Contents

_TARGETS = {
    "iris": "species",
    "wine": "cultivar",
    "digits": "digit",
    "breast_cancer": "diagnosis",
    "diabetes": "progression",
}


def read_sample(name: str) -> Contents:
    key = name.lower().replace("-", "_")
    if key not in _TARGETS:
        raise unknown("sample", name, _TARGETS)
    sample = getattr(datasets, f"load_{key}")()
    frame = pl.DataFrame(sample.data, schema=[str(column) for column in sample.feature_names], orient="row")
    target = pl.Series(_TARGETS[key], sample.target)
    if "target_names" in sample and key != "digits":
        names = sample.target_names.tolist()
        target = pl.Series(target.name, [names[code] for code in sample.target], pl.Enum(names))
    return Contents(frame.with_columns(target))

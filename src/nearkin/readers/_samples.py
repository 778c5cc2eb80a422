"""The small data sets that come with scikit-learn, as `sample:NAME`.

Their files are read directly, because importing `sklearn.datasets` takes longer than learning from one.
"""

import gzip
from importlib.resources import files

import numpy as np
import polars as pl

from nearkin._runtime import unknown
from nearkin.readers._source import Contents

_TARGETS = {
    "iris": "species",
    "wine": "cultivar",
    "digits": "digit",
    "breast_cancer": "diagnosis",
    "diabetes": "progression",
}
_NUCLEUS = (
    *("radius", "texture", "perimeter", "area", "smoothness", "compactness", "concavity"),
    *("concave points", "symmetry", "fractal dimension"),
)
_COLUMNS = {
    "iris": [f"{part} {side} (cm)" for part in ("sepal", "petal") for side in ("length", "width")],
    "wine": [
        *("alcohol", "malic_acid", "ash", "alcalinity_of_ash", "magnesium", "total_phenols", "flavanoids"),
        *("nonflavanoid_phenols", "proanthocyanins", "color_intensity", "hue"),
        *("od280/od315_of_diluted_wines", "proline"),
    ],
    "digits": [f"pixel_{row}_{column}" for row in range(8) for column in range(8)],
    "breast_cancer": [form.format(name) for form in ("mean {}", "{} error", "worst {}") for name in _NUCLEUS],
    "diabetes": ["age", "sex", "bmi", "bp", "s1", "s2", "s3", "s4", "s5", "s6"],
}


def read_sample(name: str) -> Contents:
    key = name.lower().replace("-", "_")
    if key not in _TARGETS:
        raise unknown("sample", name, _TARGETS)
    values, target = _values_and_target(key)
    frame = pl.DataFrame(values, schema=_COLUMNS[key], orient="row")
    return Contents(frame.with_columns(target.alias(_TARGETS[key])))


def _values_and_target(key: str) -> tuple[np.ndarray, pl.Series]:
    if key == "diabetes":
        values = np.loadtxt(_lines("diabetes_data_raw.csv.gz"))
        # As scikit-learn gives it: each column is centred, and has length one.
        values = (values - values.mean(axis=0)) / values.std(axis=0) / len(values) ** 0.5
        return values, pl.Series(np.loadtxt(_lines("diabetes_target.csv.gz")))
    if key == "digits":
        cells = np.loadtxt(_lines("digits.csv.gz"), delimiter=",")
        return cells[:, :-1], pl.Series(cells[:, -1].astype(np.int64))
    header, *rows = _lines("wine_data.csv" if key == "wine" else f"{key}.csv")
    cells, classes = np.loadtxt(rows, delimiter=","), header.split(",")[2:]
    return cells[:, :-1], pl.Series([classes[int(code)] for code in cells[:, -1]], dtype=pl.Enum(classes))


def _lines(name: str) -> list[str]:
    content = (files("sklearn") / "datasets" / "data" / name).read_bytes()
    return (gzip.decompress(content) if name.endswith(".gz") else content).decode().splitlines()

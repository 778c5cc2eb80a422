"""Model files that were changed with care: their checksums hold, and one value is wrong."""

import copy
import json
import math
import warnings
import zipfile

import numpy as np
from every_model import TRAINING

import nearkin as nk
from nearkin.readers._source import ReadOptions
from nearkin.report._models import model_fields, model_text
from nearkin.workflow import predict_file


def unpacked(path):
    """The JSON, with each array in the place of its description."""
    with zipfile.ZipFile(path) as archive, archive.open("arrays.bin") as stream:

        def with_array(value):
            if value.get("$") != "array":
                return value
            dtype = np.dtype(value["dtype"])
            data = stream.read(math.prod(value["shape"]) * dtype.itemsize)
            return np.frombuffer(data, dtype).reshape(value["shape"])

        return json.loads(archive.read("model.json"), object_hook=with_array)


def pack(header, path):
    arrays = []

    def described(array):
        arrays.append(array.tobytes())
        return {"$": "array", "dtype": array.dtype.str, "shape": array.shape}

    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps(header, default=described))
        archive.writestr("arrays.bin", b"".join(arrays))


def _other_arrays(array):
    yield from (array[None], array.astype(bool) if array.dtype.kind != "U" else np.ones(array.shape))
    if array.ndim:
        yield from (array[:0], array[:-1], array[::-1], np.concatenate([array, array]), array[..., :-1])
    if array.dtype.kind in "iuf" and array.size:
        extremes = [np.nan, np.inf, 1e300] if array.dtype.kind == "f" else [np.iinfo(array.dtype).max]
        yield from (array + 1, np.zeros_like(array), array + 0.5)
        for place, value in [(0, -1), (-1, -99), (-1, 99), (array.size // 2, array.max() + 1)] + [
            (array.size // 2, extreme) for extreme in extremes
        ]:
            changed = array.copy()
            changed.flat[place] = np.array(value).astype(array.dtype)
            yield changed


def _other_values(value):
    yield None
    if isinstance(value, np.ndarray):
        yield from _other_arrays(value)
    elif isinstance(value, list):
        yield from ([], value[:-1], value[::-1], value * 2)
    elif isinstance(value, dict):
        yield from ({}, [])
    elif isinstance(value, str):
        yield from ("", "category", "series", "\ud800", 1)
    else:
        yield from (0, -1, 1, 0.5, 99, 10**6, 2**31, 2**63, math.nan, "x", [1])


def _places(value, route):
    yield route, value
    if isinstance(value, dict):
        for key in value:
            if key != "$":
                yield from _places(value[key], (*route, key))
    elif isinstance(value, list):
        for index in range(len(value)) if len(value) <= 3 else (0, len(value) - 1):
            yield from _places(value[index], (*route, index))


def alterations(header):
    """Each way to a value of the model, with another value for it."""
    places = _places(header["model"], ("model",))
    return [(route, other) for route, value in places for other in _other_values(value)]


def altered(value, route, other):
    if not route:
        return other
    changed = copy.copy(value)
    changed[route[0]] = altered(value[route[0]], route[1:], other)
    return changed


def use(path, case, rows_file=None):
    """Put a file to every use. It may be refused, or the rows may be, but only with our own errors."""
    new = case.X[TRAINING:]
    with warnings.catch_warnings(action="ignore"):
        try:
            model = nk.load(path)
        except nk.ModelFileError:
            return
        uses = [model_text, model_fields, case.answers]
        if hasattr(model, "explain"):
            uses.append(lambda model: model.explain(new))
        if hasattr(model, "recommend"):
            uses.append(lambda model: model.recommend(new[0][0]))
        if rows_file:
            uses.append(lambda model: list(predict_file(model, rows_file, ReadOptions())))
        for each in uses:
            try:
                each(model)
            except nk.NearkinError:
                continue

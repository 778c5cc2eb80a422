"""The explanation for one row of a file."""

from typing import Any

import numpy as np

from nearkin._runtime.errors import NearkinError, counted, row_label
from nearkin._runtime.files import PathLike
from nearkin.data._explanation import Explanation
from nearkin.readers._dataset import read_batches
from nearkin.readers._source import ReadOptions
from nearkin.selection._examples import take_rows
from nearkin.workflow._predict import options_for


def explain_row(model: Any, path: PathLike, options: ReadOptions, row: int) -> Explanation:
    count = 0
    for batch in read_batches(path, options_for(model, options)):
        count = batch.start + batch.X.shape[0]
        if row < count:
            return model.explain(take_rows(batch.rows, np.array([row - batch.start])))
    raise NearkinError(f"{path} has {counted(count, 'row')}, so there is no {row_label(row)}")

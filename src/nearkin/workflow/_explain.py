"""The explanation for one row of a file."""

import numpy as np

from nearkin._runtime import NearkinError, PathLike, counted, row_label
from nearkin.data import Explanation, Learner
from nearkin.readers import ReadOptions, read_batches
from nearkin.selection import take_rows
from nearkin.workflow._predict import options_for


def explain_row(model: Learner, path: PathLike, options: ReadOptions, row: int) -> Explanation:
    count = 0
    for batch in read_batches(path, options_for(model, options)):
        count = batch.start + batch.X.shape[0]
        if row < count:
            return model.explain(take_rows(batch.rows, np.array([row - batch.start])))
    raise NearkinError(f"{path} has {counted(count, 'row')}, so there is no {row_label(row)}")

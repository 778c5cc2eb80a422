"""One kernel over a text column and numeric columns. The orders are generated.

An order is urgent if its note says so, in any spelling, or if it is both large and late.
"""

import numpy as np
import polars as pl

import nearkin as nk
from nearkin import kernels as K

random = np.random.default_rng(0)
says_so = random.random(400) < 0.25
pleas, usual = ["urgent!", "very urgnt", "urgently needed"], ["thank you", "as usual", "leave at the door"]
orders = pl.DataFrame(
    {
        "note": [f"order {i}, {random.choice(pleas if flag else usual)}" for i, flag in enumerate(says_so)],
        "value": random.uniform(0, 1000, 400),
        "days late": random.uniform(0, 10, 400),
    }
)
is_urgent = says_so | ((orders["value"] > 500) & (orders["days late"] > 4)).to_numpy()

text, numbers = K.Spectrum(3).normalized().on("note"), K.RBF(1).on("value", "days late")
for name, kernel in {"text": text, "numbers": numbers, "both": text + numbers}.items():
    result = nk.evaluate(nk.SVC(kernel=kernel, C=10, scale="zscore"), orders, is_urgent, folds=5)
    print(f"{name:<8} {result.accuracy:.1%}  {kernel!r}")

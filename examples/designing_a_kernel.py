"""A kernel says what similar means: build it from what you know. The monthly sales are generated."""

import numpy as np

import nearkin as nk
from nearkin import kernels as K

random = np.random.default_rng(0)
month = np.arange(96.0)[:, None]
sales = 0.05 * month[:, 0] + 2 * np.sin(2 * np.pi * month[:, 0] / 12) + random.normal(0, 0.3, 96)
past, future = slice(72), slice(72, None)

ideas = {
    "near months are alike": K.RBF(3),
    "there is a trend": K.Linear(1),
    "the year repeats": K.Periodic(12, 1),
    "a trend plus a yearly pattern": K.Linear(1) + K.Periodic(12, 1),
}
print("RMSE of a two-year forecast; the noise alone is 0.3")
for idea, kernel in ideas.items():
    nk.check_kernel(kernel, month)  # raises unless it is symmetric and positive semi-definite
    model = nk.KernelRidge(alpha=0.1, kernel=kernel)
    result = nk.evaluate(model, month[past], sales[past], test=(month[future], sales[future]))
    print(f"  {result.rmse:5.2f}  {idea}: {kernel!r}")

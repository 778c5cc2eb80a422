"""Price against mileage: a line underfits, and degree 9 follows the noise. The data is generated."""

import numpy as np
import polars as pl

import nearkin as nk

random = np.random.default_rng(1)
mileage = random.uniform(5_000, 200_000, 25).round()
price = 2_000 + 28_000 * np.exp(-mileage / 60_000) + random.normal(0, 1_200, len(mileage))
cars = pl.DataFrame({"mileage": mileage})

errors = {}
for degree in (1, 2, 3, 5, 9):
    result = nk.evaluate(nk.LinearRegression(basis=degree), cars, price, folds="loo")
    errors[degree] = result.rmse
    training = result.train_scores["rmse"]
    print(f"degree {degree}: RMSE {training:6,.0f} in training, {result.rmse:8,.0f} on new cars")

best = min(errors, key=errors.get)
print(f"\nTraining error only falls, but degree {best} predicts best:")
print(nk.LinearRegression(basis=best).fit(cars, price))

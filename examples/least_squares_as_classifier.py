"""Least squares on labels of -1 and 1 is pulled by rows that are too right. The data is generated."""

import numpy as np

import nearkin as nk

random = np.random.default_rng(0)
near = np.append(random.normal(-1.5, 1, 100), random.normal(1.5, 1, 100))
far = random.normal(25, 1, 100)

for name, x in [("two clouds", near), ("plus 100 obvious positives", np.append(near, far))]:
    X, y = x[:, None], np.where(np.arange(len(x)) < 100, -1, 1)
    print(name)
    for model in (nk.LinearRegression().fit(X, y), nk.LogisticRegression().fit(X, y)):
        boundary = -np.ravel(model.intercept_)[0] / np.ravel(model.coef_)[0]
        accuracy = np.mean(np.sign(model.predict(X)) == y)
        print(f"  {type(model).__name__:<18} boundary at {boundary:5.2f}, accuracy {accuracy:.1%}")
print("The logistic loss of a row that is clearly right is nearly 0, so its boundary stays.")

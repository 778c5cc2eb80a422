"""In many dimensions the nearest rows are not near, and irrelevant columns drown the relevant ones."""

import numpy as np

import nearkin as nk

random = np.random.default_rng(0)
print("The cube that holds 5 of 5,000 uniform points spans")
for dimensions in (1, 2, 10, 100):
    points = random.random((5000, dimensions))
    distances, _ = (
        nk.NearestNeighbors(metric="chebyshev").fit(points).kneighbors(np.full((1, dimensions), 0.5))
    )
    theory = (5 / 5000) ** (1 / dimensions)
    print(f"  {2 * distances.max():6.1%} of each axis for d = {dimensions} (theory: {theory:.1%})")

flowers, species = nk.read("sample:iris")
print("5-NN on iris is right for")
for extra in (0, 10, 30, 100):
    X = np.hstack([flowers.to_numpy(), random.random((150, extra))])
    print(f"  {nk.evaluate('knn', X, species).accuracy:6.1%} with {extra} columns of noise")

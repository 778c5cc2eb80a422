"""Sorting fish when errors cost unequally. The data is generated.

A sea bass in a tin of salmon angers a customer; a salmon among the sea bass loses only a little money.
"""

import numpy as np
import polars as pl

import nearkin as nk

random = np.random.default_rng(0)
species = random.choice(["salmon", "sea bass"], 1000)
is_bass = species == "sea bass"
fish = pl.DataFrame(
    {"length": random.normal(60 + 8 * is_bass, 9), "lightness": random.normal(4 + 2 * is_bass, 1.3)}
)

for name, costs in [("equal costs", None), ("a bass sold as salmon costs 10", {("sea bass", "salmon"): 10})]:
    result = nk.evaluate("logistic", fish, species, costs=costs)
    (_, salmon_lost), (bass_in_tins, _) = result.confusion
    print(f"{name}: accuracy {result.accuracy:.1%}, {bass_in_tins} bass in tins, {salmon_lost} salmon lost")
    print(f"  total cost at 10 to 1: {10 * bass_in_tins + salmon_lost}")
print("The less accurate sorter is the cheaper one.")

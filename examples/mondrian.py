"""Is this painting a Mondrian? The answer depends on k, the weights and the scaling.

The table is from lectures by Kurt Driessens and Marcel Gehrke.
"""

import polars as pl

import nearkin as nk

COLUMNS = ["lines", "line types", "rectangles", "colours"]
rows = [(6, 1, 10, 4), (4, 2, 8, 5), (5, 2, 7, 4), (5, 1, 8, 4), (5, 1, 10, 5), (6, 1, 8, 6), (7, 1, 14, 5)]
paintings = pl.DataFrame(rows, COLUMNS, orient="row")
is_mondrian = ["no", "no", "yes", "yes", "no", "yes", "no"]
new = pl.DataFrame([(7, 2, 9, 4)], COLUMNS, orient="row")

for k in (1, 3, 5, 7):
    plain = nk.KNeighborsClassifier(k, scale="zscore").fit(paintings, is_mondrian)
    weighted = nk.KNeighborsClassifier(k, scale="zscore", weights="inverse_square").fit(
        paintings, is_mondrian
    )
    [(_, yes)] = weighted.predict_proba(new)
    print(f"k = {k}: {plain.predict(new)[0]}; with weights 1/d^2, P(yes) = {yes:.4f}")

by_range = nk.KNeighborsClassifier(3, scale="range").fit(paintings, is_mondrian)
print(f"k = 3, scaled by range: {by_range.predict(new)[0]}, because of")
for neighbour, facts in by_range.explain(new).details.items():
    print(f"  {neighbour} ({facts['target']}) at {facts['distance']:.3f}")

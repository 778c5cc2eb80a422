"""Draws the README's picture: `make picture`."""

from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import nearkin as nk


def main() -> None:
    X, y = nk.read("sample:wine")
    X = X.select("alcohol", "flavanoids")
    figure = Figure(figsize=(12, 6.8), layout="constrained")
    above, below = figure.subfigures(2, hspace=0.04)
    fits = {"Too simple": 0.003, "About right": 0.5, "Overfitted": 30}
    for ax, (verdict, gamma) in zip(above.subplots(1, 3), fits.items()):
        nk.plot.decision_regions(nk.learner("svm", gamma=gamma), X, y, ax=ax)
        ax.set_title(f"{verdict}: SVM, gamma = {gamma}", loc="left", fontsize=10.5)
        ax.get_legend().set_visible(verdict == "Overfitted")
    left, right = (part.subplots() for part in below.subfigures(1, 2))
    nk.plot.validation_curve("svm", X, y, "gamma", [0.003, 0.01, 0.03, 0.1, 0.5, 2, 8, 30, 100], ax=left)
    nk.plot.tree(nk.learner("tree", max_depth=2).fit(X, y), ax=right)

    path = Path(__file__).with_suffix(".png")
    figure.savefig(path, dpi=125)
    # A palette keeps the file small.
    Image.open(path).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(path, optimize=True)


if __name__ == "__main__":
    main()

import matplotlib
import numpy as np
import polars as pl
import pytest

matplotlib.use("agg")


@pytest.fixture
def odd_words():
    """Two column names and three labels that a page, a plot or a terminal could take for markup."""
    return ["</script><script>x()", "$\\frac{1$ \"q\" 'r'"], ["[bold]a[/]", "_$5 to $9", "<b>&amp; 猫"]


@pytest.fixture
def odd_file(odd_words, tmp_path):
    columns, labels = odd_words
    random, codes = np.random.default_rng(0), np.arange(90) % 3
    values = random.normal(size=(2, 90)) + np.array([codes, 2 * (codes == 1)])
    path = tmp_path / "odd.csv"
    pl.DataFrame({**dict(zip(columns, values)), "class": np.array(labels)[codes]}).write_csv(path)
    return path

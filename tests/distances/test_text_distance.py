from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

import nearkin as nk
from nearkin import distances as D


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("Acme Corporation", "ACME CORPORATION"),
        ("Smith, John", "john   smith"),
        ("Müller-Lüdenscheidt", "Muller Ludenscheidt"),
        ("Łódź, Søren, Straße", "lodz soren strasse"),
        ("O'Neil & Sons, Inc.", "O\u2019Neil Sons Inc"),
        ("A.B.C. Ltd", "ABC Ltd."),
        ("PS-LX350H", "pslx350h"),
        ("\uff21\uff22 東京", "東京 ab"),
        ("", "..."),
    ],
)
def test_what_people_overlook_costs_nothing(a, b):
    assert D.Text()(a, b) == 0


def test_a_typing_error_costs_less_than_another_word_and_a_rare_word_counts_for_more():
    firms = [f"{name} Corporation" for name in ("Acme", "Apex", "Zenith", "Orbit", "Nimbus", "Delta")] * 3
    text = D.Text().fit([*firms, *(f"Firm{number} Corporation" for number in "abcdefghijklmnop")])
    assert text("Acme Corporation", "Acme Corporatoin") < text("Acme Corporation", "Apex Corporation")
    assert text("Zenith Corporation", "Zenith") < text("Zenith Corporation", "Corporation")
    assert text("काम", "कम") > 0


@given(st.lists(st.text("abc1 ", min_size=1, max_size=12).filter(str.strip), min_size=2, max_size=8))
def test_it_is_the_cosine_of_tf_idf_vectors(texts):
    def grams(text):
        words = [f" {word} " for word in text.split() for _ in range(1 + ("1" in word))]
        return Counter(w[i : i + n] for w in words for n in (2, 3) for i in range(len(w) - n + 1))

    counts = DictVectorizer(sparse=False).fit_transform(map(grams, texts))
    vectors = normalize(np.sqrt(counts) * TfidfTransformer().fit(counts).idf_)
    assert D.Text().pairwise(texts) == pytest.approx(1 - vectors @ vectors.T, abs=1e-9)


@given(st.lists(st.text(max_size=8), min_size=2, max_size=5))
def test_any_text_has_a_distance_from_0_to_1(texts):
    found = D.Text().pairwise(texts)
    assert found == pytest.approx(found.T)
    assert (np.diag(found) == 0).all()
    assert ((found >= 0) & (found <= 1)).all()


def test_it_composes_and_is_saved(tmp_path):
    X = pl.DataFrame({"name": ["Acme Ltd", "Apex Ltd", "Zenith", "Orbit plc"], "size": [1.0, 2, 3, 4]})
    new = pl.DataFrame({"name": ["ltd. acme", "unseen words"], "size": [2.0, 4]})
    distance = D.Text().on("name") + 0.1 * D.Euclidean().on("size")
    model = nk.KNeighborsClassifier(1, metric=distance).fit(X, list("abcd"))
    assert model.predict(new).tolist() == ["a", "d"]
    nk.save(model, tmp_path / "model.nk")
    assert nk.load(tmp_path / "model.nk").kneighbors(new, 4)[0] == pytest.approx(model.kneighbors(new, 4)[0])

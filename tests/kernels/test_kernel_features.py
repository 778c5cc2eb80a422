import numpy as np
import pytest
from scipy import sparse

from nearkin.data._encoding import encode_table, learn_table
from nearkin.kernels import Function, Kernel, check_kernel
from nearkin.kernels._features import FittedFeatures
from nearkin.measures import Traits

WORDS = ["cat", "car", "", "tact", "", "rat"]
NEW = ["dog", "god", "cod", ""]


class Letters(Kernel):
    is_psd = True
    _traits = Traits(has_vocabulary=True)

    def _columns(self, table):
        return table.positions

    def _fit(self, table, options):
        return FittedLetters(self, table)


class FittedLetters(FittedFeatures):
    def __init__(self, kernel, table):
        super().__init__(kernel, table)
        self._vocabulary = sorted(set("".join(table.cells(0))))
        self._width = len(self._vocabulary)

    def _count(self, table):
        letters = self._vocabulary + sorted(set("".join(table.cells(0))) - set(self._vocabulary))
        return sparse.csr_matrix([[word.count(letter) for letter in letters] for word in table.cells(0)])


def shared_letters(a, b):
    return sum(x == y for x in a for y in b)


FORMS = [
    lambda k: k,
    lambda k: k.normalized(),
    lambda k: 2 * k.on(0) + k.normalized() + 1,
    lambda k: (k + 1) ** 3 * k.gaussian(0.1),
    lambda k: k.normalized().distance(),
]


@pytest.mark.parametrize("form", FORMS)
def test_features_outside_the_vocabulary_still_count(form):
    fitted, plain = form(Letters()).fit(WORDS), form(Function(shared_letters))
    for others in (WORDS, NEW):
        np.testing.assert_allclose(fitted.pairwise(NEW, others), plain.pairwise(NEW, others), atol=1e-12)
    known, new = (
        fitted._fitted.pack(learn_table(WORDS)),
        fitted._fitted.pack(encode_table(NEW, fitted._fitted.schema, fitted._fitted.positions)),
    )
    np.testing.assert_allclose(fitted._fitted.block(new, known), plain.pairwise(NEW, WORDS), atol=1e-12)


@pytest.mark.parametrize("form", FORMS[:3])
def test_explicit_features_give_the_kernel(form):
    kernel = form(Letters()).fit(WORDS)
    features = kernel._fitted.features(kernel._fitted.pack(learn_table(WORDS)))
    np.testing.assert_allclose((features @ features.T).toarray(), kernel.pairwise(WORDS))
    assert "positive semi-definite" in check_kernel(kernel, WORDS)


def test_empty_items_are_alike_and_unlike_the_rest():
    assert Letters().normalized().pairwise(["", "", "a"]).tolist() == [[1, 1, 0], [1, 1, 0], [0, 0, 1]]

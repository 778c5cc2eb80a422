import numpy as np
import pytest
from sklearn import datasets

import nearkin as nk


@pytest.mark.parametrize("name", ["iris", "wine", "digits", "breast_cancer", "diabetes"])
def test_a_sample_is_as_scikit_learn_loads_it(name):
    (X, y), theirs = nk.read(f"sample:{name}"), getattr(datasets, f"load_{name}")()
    assert X.columns == list(theirs.feature_names)
    np.testing.assert_allclose(X.to_numpy(), theirs.data, rtol=0, atol=1e-15)
    labels = theirs.target_names[theirs.target] if "target_names" in theirs else theirs.target
    assert y.tolist() == labels.tolist()

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

import nearkin as nk
from nearkin.data import ComplexityParameter
from nearkin.selection import PREDICTIONS, CandidateSet, Samples, score_candidates
from nearkin.selection._simplicity import complexity

X, Y = np.arange(12.0)[:, None], np.arange(12.0)


def test_results_are_by_candidate_and_then_split_across_sets():
    knn = nk.KNeighborsRegressor()
    samples = Samples(knn, X, Y)
    sets = [
        CandidateSet(knn, samples, [{"n_neighbors": 1}, {"n_neighbors": 3}]),
        CandidateSet(nk.BaselineRegressor(), samples),
    ]
    splits = [(np.arange(size), np.array([11])) for size in (5, 9)]

    def predictions(fold):
        return [fold.response(index, PREDICTIONS).item() for index in range(len(fold.candidates))]

    results, seconds = score_candidates(sets, splits, predictions, n_jobs=2)
    np.testing.assert_allclose(results, [[4, 8], [3, 7], [2, 4]])
    assert seconds.shape == (3, 2)
    assert (seconds[0] == seconds[1]).all()


class Smoother(nk.KNeighborsRegressor):
    complexity_parameters = {  # noqa: RUF012
        "leaf_size": ComplexityParameter("larger", "smoothness", lambda *_: [9, 3], aliases=("smooth",))
    }


def test_the_lab_reads_a_learners_own_declaration():
    result = nk.lab(Smoother(1), X, Y, sweep="smooth")
    assert (result.parameter, result.meaning, result.values) == ("leaf_size", "smoothness", [9, 3])


def test_simplicity_follows_declarations_and_else_conventional_names():
    pipeline = Pipeline([("m", SVC())])
    assert complexity(pipeline, [{"m__C": 10}, {"m__C": 1}]).tolist() == [1, 0]
    declared = [{"m": Smoother(), "m__leaf_size": size} for size in (1, 10)]
    assert complexity(pipeline, declared).tolist() == [1, 0]
    assert complexity(nk.Ridge(), [{"basis": 2}, {"basis": None}]).tolist() == [1, 0]

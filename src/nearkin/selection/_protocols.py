"""The interfaces that scikit-learn leaves implicit, and the types of the options that take them."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeAlias, TypeVar, Union

import numpy as np
from numpy.typing import ArrayLike

from nearkin.data import Data, Params, Vector

if TYPE_CHECKING:
    from distributed import Client

# The row numbers to train on, and to test on.
Split: TypeAlias = tuple[np.ndarray, np.ndarray]


class Estimator(Protocol):
    """Anything that follows scikit-learn's conventions: a learner, a pipeline or a user's own class."""

    def fit(self, X: Data, /, *args: Any, **kwargs: Any) -> object: ...
    def get_params(self, deep: bool = True) -> Params: ...
    def set_params(self, **params: object) -> Self: ...


class Predictor(Estimator, Protocol):
    """A classifier or a regressor."""

    def predict(self, X: Data, /) -> np.ndarray: ...


class Classifier(Predictor, Protocol):
    """A fitted classifier. It may also have `predict_proba` and `decision_function`."""

    classes_: np.ndarray


class Splitter(Protocol):
    """A cross-validation splitter, such as scikit-learn's `GroupKFold`."""

    def split(self, X: Data, y: Vector | None, groups: Vector | None) -> Iterable[Split]: ...


class Scorer(Protocol):
    """Called with a fitted model, X and usually y. Gives a score, higher for better, or several by name."""

    def __call__(self, model: Any, X: Any, /, *args: Any, **kwargs: Any) -> float | Mapping[str, float]: ...


EstimatorT = TypeVar("EstimatorT", bound=Estimator)
# A number of folds, "loo", a splitter, or the splits themselves.
Folds: TypeAlias = int | str | Splitter | Iterable[Split] | None
# A scorer, the name of one, or None for the estimator's own `score`.
SingleScoring: TypeAlias = str | Scorer | None
Scoring: TypeAlias = SingleScoring | Mapping[str, SingleScoring] | list[str] | tuple[str, ...] | set[str]
# The cost of each (actual, predicted) pair of classes, or a matrix of them.
Costs: TypeAlias = Mapping[tuple[Any, Any], float] | ArrayLike
# A Dask scheduler's address, a Dask client, or "local". None uses threads.
Cluster: TypeAlias = Union[str, "Client", None]

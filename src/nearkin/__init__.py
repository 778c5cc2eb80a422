"""Classical supervised learning on any kind of data."""

from typing import TYPE_CHECKING, Any

from nearkin._runtime.errors import ModelFileError, NearkinError, NearkinWarning
from nearkin._runtime.imports import import_module
from nearkin._runtime.version import __version__

if TYPE_CHECKING:
    from nearkin import distances as distances
    from nearkin import kernels as kernels
    from nearkin.adapt import Transductive as Transductive
    from nearkin.adapt import Transfer as Transfer
    from nearkin.baseline import BaselineClassifier as BaselineClassifier
    from nearkin.baseline import BaselineRegressor as BaselineRegressor
    from nearkin.concepts import VersionSpace as VersionSpace
    from nearkin.data import Graph as Graph
    from nearkin.data import Tree as Tree
    from nearkin.distances import check_distance as check_distance
    from nearkin.kernels import check_kernel as check_kernel
    from nearkin.linear import ElasticNet as ElasticNet
    from nearkin.linear import Lasso as Lasso
    from nearkin.linear import LinearRegression as LinearRegression
    from nearkin.linear import LogisticRegression as LogisticRegression
    from nearkin.linear import Ridge as Ridge
    from nearkin.linear import lasso_path as lasso_path
    from nearkin.neighbors import KNeighborsClassifier as KNeighborsClassifier
    from nearkin.neighbors import KNeighborsRegressor as KNeighborsRegressor
    from nearkin.neighbors import NearestNeighbors as NearestNeighbors
    from nearkin.readers import read as read
    from nearkin.readers import read_ratings as read_ratings
    from nearkin.recommend import NeighborRecommender as NeighborRecommender
    from nearkin.report import plot as plot
    from nearkin.report import show_progress as show_progress
    from nearkin.rules import RuleClassifier as RuleClassifier
    from nearkin.selection import CostSensitive as CostSensitive
    from nearkin.selection import FeatureSelector as FeatureSelector
    from nearkin.selection import GridSearchCV as GridSearchCV
    from nearkin.selection import learning_curve as learning_curve
    from nearkin.selection import validation_curve as validation_curve
    from nearkin.storage import load as load
    from nearkin.storage import save as save
    from nearkin.svm import SVC as SVC
    from nearkin.svm import SVR as SVR
    from nearkin.svm import KernelRidge as KernelRidge
    from nearkin.trees import DecisionTreeClassifier as DecisionTreeClassifier
    from nearkin.trees import DecisionTreeRegressor as DecisionTreeRegressor
    from nearkin.workflow import compare as compare
    from nearkin.workflow import describe as describe
    from nearkin.workflow import evaluate as evaluate
    from nearkin.workflow import evaluate_recommender as evaluate_recommender
    from nearkin.workflow import lab as lab
    from nearkin.workflow import learner as learner
    from nearkin.workflow import train as train
    from nearkin.workflow import train_recommender as train_recommender

# Loaded on first use, so that `import nearkin` and `nearkin --help` stay instant.
_NAMES = {
    "adapt": ["Transductive", "Transfer"],
    "baseline": ["BaselineClassifier", "BaselineRegressor"],
    "concepts": ["VersionSpace"],
    "data": ["Graph", "Tree"],
    "distances": ["check_distance"],
    "kernels": ["check_kernel"],
    "linear": ["ElasticNet", "Lasso", "LinearRegression", "LogisticRegression", "Ridge", "lasso_path"],
    "recommend": ["NeighborRecommender"],
    "rules": ["RuleClassifier"],
    "selection": ["CostSensitive", "FeatureSelector", "GridSearchCV", "learning_curve", "validation_curve"],
    "svm": ["KernelRidge", "SVC", "SVR"],
    "trees": ["DecisionTreeClassifier", "DecisionTreeRegressor"],
    "neighbors": ["KNeighborsClassifier", "KNeighborsRegressor", "NearestNeighbors"],
    "readers": ["read", "read_ratings"],
    "report": ["show_progress"],
    "storage": ["load", "save"],
    "workflow": [
        "compare",
        "describe",
        "evaluate",
        "evaluate_recommender",
        "lab",
        "learner",
        "train",
        "train_recommender",
    ],
}
_HOMES = {name: package for package, names in _NAMES.items() for name in names}
_MODULES = {"distances": "distances", "kernels": "kernels", "plot": "report.plot"}

__all__ = ["ModelFileError", "NearkinError", "NearkinWarning", "__version__"]
__all__ += [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"nearkin.{_MODULES[name]}")
    if name in _HOMES:
        if _HOMES[name] == "workflow":
            import_module("nearkin.report")  # which teaches the results to print themselves
        return getattr(import_module(f"nearkin.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'nearkin' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)

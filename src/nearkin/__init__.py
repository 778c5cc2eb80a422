"""Classical supervised learning on any kind of data."""

from typing import TYPE_CHECKING

from nearkin import _runtime

# Each is imported on first use, so that `import nearkin` and `nearkin --help` stay instant.
if TYPE_CHECKING:
    from nearkin import distances as distances
    from nearkin import kernels as kernels
    from nearkin import plot as plot
    from nearkin._runtime import ModelFileError as ModelFileError
    from nearkin._runtime import NearkinError as NearkinError
    from nearkin._runtime import NearkinWarning as NearkinWarning
    from nearkin._runtime import __version__ as __version__
    from nearkin._runtime import prepare as prepare
    from nearkin.adapt import Transductive as Transductive
    from nearkin.adapt import Transfer as Transfer
    from nearkin.baseline import BaselineClassifier as BaselineClassifier
    from nearkin.baseline import BaselineRegressor as BaselineRegressor
    from nearkin.bayes import NaiveBayes as NaiveBayes
    from nearkin.boosting import BoostedTreesClassifier as BoostedTreesClassifier
    from nearkin.boosting import BoostedTreesRegressor as BoostedTreesRegressor
    from nearkin.catalogue import learner as learner
    from nearkin.concepts import VersionSpace as VersionSpace
    from nearkin.data import Graph as Graph
    from nearkin.data import Tree as Tree
    from nearkin.distances import check_distance as check_distance
    from nearkin.forests import ExtraTreesClassifier as ExtraTreesClassifier
    from nearkin.forests import ExtraTreesRegressor as ExtraTreesRegressor
    from nearkin.forests import RandomForestClassifier as RandomForestClassifier
    from nearkin.forests import RandomForestRegressor as RandomForestRegressor
    from nearkin.intervals import WithIntervals as WithIntervals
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
    from nearkin.report import show_progress as show_progress
    from nearkin.rules import RuleClassifier as RuleClassifier
    from nearkin.selection import Blend as Blend
    from nearkin.selection import CostSensitive as CostSensitive
    from nearkin.selection import Cutoff as Cutoff
    from nearkin.selection import FeatureSelector as FeatureSelector
    from nearkin.selection import GridSearchCV as GridSearchCV
    from nearkin.selection import learning_curve as learning_curve
    from nearkin.selection import validation_curve as validation_curve
    from nearkin.storage import load as load
    from nearkin.storage import save as save
    from nearkin.svm import SVC as SVC
    from nearkin.svm import SVR as SVR
    from nearkin.svm import KernelRidge as KernelRidge
    from nearkin.svm import LearnedKernelClassifier as LearnedKernelClassifier
    from nearkin.svm import LearnedKernelRegressor as LearnedKernelRegressor
    from nearkin.trees import DecisionTreeClassifier as DecisionTreeClassifier
    from nearkin.trees import DecisionTreeRegressor as DecisionTreeRegressor
    from nearkin.workflow import audit as audit
    from nearkin.workflow import check as check
    from nearkin.workflow import compare as compare
    from nearkin.workflow import dedupe as dedupe
    from nearkin.workflow import describe as describe
    from nearkin.workflow import evaluate as evaluate
    from nearkin.workflow import evaluate_recommender as evaluate_recommender
    from nearkin.workflow import export as export
    from nearkin.workflow import importance as importance
    from nearkin.workflow import lab as lab
    from nearkin.workflow import match as match
    from nearkin.workflow import similar as similar
    from nearkin.workflow import train as train
    from nearkin.workflow import train_recommender as train_recommender
else:
    __getattr__, __all__ = _runtime.lazy_exports(__name__, _runtime.import_module)


def __dir__() -> list[str]:
    return sorted(globals()["__all__"])

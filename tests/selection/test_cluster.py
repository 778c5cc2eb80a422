import os
import signal

import pandas as pd
import pytest
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nearkin as nk
from nearkin.selection._jobs import LOCAL_SETTINGS, report, run_jobs

distributed = pytest.importorskip("distributed")


def fatal_learner(marker):
    class KillsItsWorkerOnce(nk.KNeighborsClassifier):
        def fit(self, X, y, sample_weight=None):
            with marker.open("a") as log:
                log.write(".")
            if os.getpid() != parent and marker.stat().st_size >= 20:
                try:
                    marker.with_suffix(".killed").touch(exist_ok=False)
                except FileExistsError:
                    pass
                else:
                    os.kill(os.getpid(), signal.SIGKILL)
            return super().fit(X, y, sample_weight)

    parent = os.getpid()
    return KillsItsWorkerOnce(scale="range")


def without_times(result):
    fields = result.to_dict()
    return fields | {"ranking": [entry | {"seconds": 0} for entry in fields["ranking"]]}


def test_a_cluster_gives_the_single_machine_result_though_a_worker_is_killed(tmp_path):
    X, y = nk.read("sample:wine")
    alone = nk.compare(X, y, learners={"knn": nk.learner("knn")})
    search = nk.GridSearchCV(nk.learner("knn")).fit(X, y)
    with distributed.LocalCluster(n_workers=2, **LOCAL_SETTINGS) as cluster:
        address = cluster.scheduler_address
        spread = nk.GridSearchCV(nk.learner("knn"), cluster=address).fit(X, y)
        survived = nk.compare(X, y, learners={"knn": fatal_learner(tmp_path / "fits")}, cluster=address)
    assert (tmp_path / "fits.killed").exists()
    assert without_times(survived) == without_times(alone)
    assert spread.cv_results_["mean_test_score"].tolist() == search.cv_results_["mean_test_score"].tolist()


def test_workers_take_scikit_learns_configuration_and_send_back_reports():
    X = pd.DataFrame({"a": range(20), "b": [1, 5] * 10})
    pipeline = make_pipeline(StandardScaler(), make_column_transformer(("passthrough", ["a"])), nk.Ridge())
    search = nk.GridSearchCV(pipeline, {"ridge__alpha": [0.1, 1]}, error_score="raise")
    with distributed.LocalCluster(n_workers=1, **LOCAL_SETTINGS) as cluster:
        address = cluster.scheduler_address
        with sklearn.config_context(transform_output="pandas"):
            alone = search.fit(X, X["a"]).best_score_
            assert search.set_params(cluster=address).fit(X, X["a"]).best_score_ == alone
        with pytest.warns(nk.NearkinWarning, match="from afar"):
            run_jobs(report, ["from afar"], None, address)


def test_a_local_cluster_from_the_command_line(nearkin):
    arguments = ("evaluate", "sample:iris", "--json")
    assert nearkin(*arguments, "--cluster", "local").json == nearkin(*arguments).json

import os
import signal

import pytest

import nearkin as nk
from nearkin.selection._jobs import LOCAL_SETTINGS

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


def test_a_local_cluster_from_the_command_line(nearkin):
    arguments = ("evaluate", "sample:iris", "--json")
    assert nearkin(*arguments, "--cluster", "local").json == nearkin(*arguments).json

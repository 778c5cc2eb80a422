"""Trees and graphs."""

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_score

import nearkin as nk
from benchmarks.harness import THREADS, agree, data_file, race, show, target
from nearkin.distances._trees import TreeEdit
from nearkin.kernels import ShortestPath, SubsetTree, WeisfeilerLehman

ROUNDS = 5


def molecules(name):
    X, y = nk.read(data_file(f"graphs/{name}"))
    return X.to_series().to_list(), y


def questions(part):
    X, y = nk.read(data_file(f"trees/trec-questions-{part}.csv.gz"), "label")
    return [nk.Tree.parse(tree) for tree in X["grct"]], y


def for_grakel(graph):
    neighbours = {node: [] for node in range(len(graph))}
    for u, v in graph.edges.tolist():
        neighbours[u].append(v)
        neighbours[v].append(u)
    return [neighbours, dict(enumerate(graph.node_labels))]


def for_edist(tree):
    children = [[] for _ in tree.labels]
    for node, parent in enumerate(tree.parents.tolist()[1:], 1):
        children[parent].append(node)
    return list(tree.labels), children


def race_matrices(work, runs, **options):
    """How many times as fast as the fastest other run."""
    times, answers = race(runs, **options)
    agree(work, all(np.array_equal(matrix, answers["nearkin"]) for matrix in answers.values()))
    show(work, times)
    return min(seconds for name, seconds in times.items() if name != "nearkin") / times["nearkin"]


def weisfeiler_lehman():
    """the Weisfeiler-Lehman matrix of NCI1, 5 rounds"""
    import grakel

    graphs, _ = molecules("NCI1")
    theirs = [for_grakel(graph) for graph in graphs]

    def peer(n_jobs):
        return lambda: grakel.WeisfeilerLehman(n_iter=ROUNDS, n_jobs=n_jobs).fit_transform(theirs)

    runs = {
        "nearkin": lambda: WeisfeilerLehman(ROUNDS).pairwise(graphs, n_jobs=THREADS),
        "GraKeL": peer(None),
        "GraKeL, threads": peer(THREADS),
    }
    target("against GraKeL", race_matrices("NCI1", runs, patience=8), least=10)


def shortest_path():
    """the shortest-path matrix of PTC_MR"""
    import grakel

    graphs, _ = molecules("PTC_MR")
    theirs = [for_grakel(graph) for graph in graphs]
    runs = {
        "nearkin": lambda: ShortestPath().pairwise(graphs, n_jobs=THREADS),
        "GraKeL": lambda: grakel.ShortestPath().fit_transform(theirs),
    }
    race_matrices("PTC_MR", runs, patience=4)


def tree_edit():
    """tree edit distances from 200 TREC test questions to 1,000 training questions"""
    from edist.multiprocess import pairwise_distances
    from edist.ted import standard_ted

    A, B = questions("test")[0][:200], questions("train")[0][:1000]
    theirs = [[for_edist(tree) for tree in trees] for trees in (A, B)]
    runs = {
        "nearkin": lambda: TreeEdit().pairwise(A, B, n_jobs=THREADS),
        "edist": lambda: pairwise_distances(*theirs, standard_ted, num_jobs=THREADS),
    }
    target("against edist", race_matrices("TREC", runs), least=2)


def structure_accuracy():
    """SVM accuracy on NCI1 (10-fold) and on the TREC test questions, C = 10"""
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    model = nk.SVC(kernel=WeisfeilerLehman().normalized(), C=10, n_jobs=THREADS)
    target("NCI1", cross_val_score(model, *molecules("NCI1"), cv=folds).mean(), least=0.84)
    model = nk.SVC(kernel=SubsetTree().normalized(), C=10, n_jobs=THREADS)
    target("TREC", model.fit(*questions("train")).score(*questions("test")), least=0.9)


BENCHMARKS = {
    "weisfeiler-lehman": weisfeiler_lehman,
    "shortest-path": shortest_path,
    "tree-edit": tree_edit,
    "structure-accuracy": structure_accuracy,
}

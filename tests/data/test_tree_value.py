import copy
import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import shared

from nearkin import NearkinError, Tree
from nearkin.data import export_state, from_state

labels = st.text("ab (){}\\\n/é", max_size=3)
trees = st.recursive(labels.map(Tree), lambda below: st.builds(Tree, labels, st.lists(below, max_size=3)))


@pytest.mark.parametrize(
    "text", ["(S (NP a) b)", "(S(NP(a))(b))", " ( S\n (NP  a)\tb ) ", "{S{NP{a}}{b}}", "{ S {NP {a}} {b} }"]
)
def test_each_notation(text):
    tree = Tree.parse(text)
    assert (tree.labels, tree.parents.tolist()) == (("S", "NP", "a", "b"), [-1, 0, 1, 0])
    assert {tree} == {Tree("S", [Tree("NP", "a"), "b"])}
    assert tree != Tree.parse("(S NP a b)")


def test_labels():
    assert Tree.parse(r"(a\ b \( 1\/2 {x} \\)").labels == ("a b", "(", r"1\/2", "{x}", "\\")
    assert Tree.parse(r"{a b{\}}{f(x)}{}}").labels == ("a b", "}", "f(x)", "")
    assert Tree.parse("( (S a))").labels == ("", "S", "a")
    assert Tree(1, [2.0]).labels == ("1", "2")
    with pytest.raises(NearkinError, match="not a tuple"):
        Tree("S", [("NP", ["a"])])


@given(trees)
@settings(max_examples=200)
def test_a_tree_comes_back_whole(tree):
    assert Tree.parse(str(tree)) == tree
    assert Tree(tree.label, tree.children) == tree
    assert from_state(Tree, export_state(tree)) == pickle.loads(pickle.dumps(tree)) == tree


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a tree"),
        ("a(b)", "not a tree"),
        ("(a (b (c)", "character 9 with 2 brackets still open"),
        ("(a))", r"'\)' at character 4 follows the end"),
        ("(a) (b)", "character 5 follows the end"),
        ("{a{b}c}", "'c' at character 6 stands between children"),
    ],
)
def test_errors_name_the_place(text, message):
    with pytest.raises(NearkinError, match=message):
        Tree.parse(text)


@given(st.sampled_from("({"), st.text("a (){}\\", max_size=10), st.sampled_from(")}"))
@settings(max_examples=400)
def test_damaged_text_gives_a_tree_or_an_error(opening, text, closing):
    try:
        tree = Tree.parse(opening + text + closing)
    except NearkinError:
        return
    assert from_state(Tree, export_state(tree)) == Tree.parse(str(tree))


def test_depth_needs_no_stack():
    tree = Tree.parse("(a" * 50_000 + ")" * 50_000)
    assert len(tree) == 50_000
    assert Tree.parse(str(tree)) == copy.deepcopy(tree) == Tree("a", tree.children)


def test_a_tree_cannot_change():
    tree = Tree("a", ["b"])
    with pytest.raises(AttributeError):
        tree.labels = ()
    with pytest.raises(ValueError, match="read-only"):
        tree.parents[1] = 5


@pytest.mark.parametrize(
    "parents", [[0, 0, 0, 0], [-1, -1, 0, 0], [-1, 2, 0, 0], [-1, 0, 0, 1], [-1, 0, 0], [-1.0, 0, 0, 0]]
)
def test_restoring_refuses_what_is_no_tree_in_preorder(parents):
    with pytest.raises(ValueError, match="do not fit"):
        from_state(Tree, {"labels": list("abcd"), "parents": np.array(parents)})


def test_apted_cases():
    for pair in json.loads(shared("trees/ted-pairs.json").read_text()):
        assert len(Tree.parse(pair["t1"])) == pair["t1"].count("{")

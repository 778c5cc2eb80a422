"""An ordered, labelled tree."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Annotated, Self

import numpy as np

from nearkin._runtime import NearkinError
from nearkin.data._labels import as_text
from nearkin.data._state import Saved
from nearkin.data._tree_text import parse_tree, tree_text


class Tree:
    """An immutable, ordered tree with a text label on each node, such as a parse tree.

    It is stored as flat arrays, so it may be of any depth.

    Parameters
    ----------
    label : str or number
        The label of the root.
    children : iterable, default=()
        The subtrees, in order. A child that is not a `Tree` is the label of a leaf.

    Attributes
    ----------
    label : str
        The label of the root.
    children : tuple of Tree
        The subtrees of the root.
    labels : tuple of str
        Every node's label, in preorder.
    parents : ndarray of shape (n_nodes,)
        Each node's parent as an index into `labels`, and -1 for the root.

    Examples
    --------
    >>> tree = Tree("S", [Tree("NP", ["a"]), "b"])
    >>> print(tree)
    (S (NP a) b)
    >>> tree.labels, tree.parents.tolist()
    (('S', 'NP', 'a', 'b'), [-1, 0, 1, 0])
    >>> tree == Tree.parse("{S{NP{a}}{b}}")
    True
    """

    __slots__ = ("_labels", "_parents")
    _labels: Annotated[tuple[str, ...], Saved(write=list)]
    _parents: Annotated[np.ndarray, Saved(dtype=None)]

    def __init__(self, label: object, children: Iterable[object] = ()) -> None:
        if isinstance(children, str | Tree):
            children = [children]
        labels, parents = [_label(label)], [np.array([-1])]
        for child in children:
            subtree = child if isinstance(child, Tree) else Tree(child)
            shifted = subtree.parents + len(labels)
            shifted[0] = 0
            parents.append(shifted)
            labels += subtree.labels
        self._fill(labels, np.concatenate(parents))

    def _fill(self, labels: Sequence[str], parents: Sequence[int] | np.ndarray) -> Self:
        self._labels, self._parents = tuple(labels), np.array(parents, dtype=np.int64)
        self._parents.flags.writeable = False
        return self

    @classmethod
    def parse(cls, text: "str | Tree") -> "Tree":
        """Read a tree that is written with brackets or braces.

        Parameters
        ----------
        text : str
            Such as `(S (NP a) b)`, `(S(NP(a))(b))` or `{S{NP{a}}{b}}`. A backslash makes the bracket, space
            or backslash after it part of a label.

        Returns
        -------
        Tree
            The tree that the text describes.
        """
        if isinstance(text, Tree):
            return text
        if not isinstance(text, str):
            raise NearkinError(f"a tree is read from text, not from {type(text).__name__}")
        return _from_preorder(cls, *parse_tree(text))

    @property
    def labels(self) -> tuple[str, ...]:
        """Every node's label, in preorder."""
        return self._labels

    @property
    def parents(self) -> np.ndarray:
        """Each node's parent as a place in `labels`; -1 for the root."""
        return self._parents

    @property
    def label(self) -> str:
        return self._labels[0]

    @property
    def children(self) -> tuple["Tree", ...]:
        bounds = [*np.flatnonzero(self._parents == 0).tolist(), len(self)]
        return tuple(
            _from_preorder(Tree, self._labels[start:stop], np.maximum(self._parents[start:stop] - start, -1))
            for start, stop in pairwise(bounds)
        )

    def __len__(self) -> int:
        return len(self._labels)

    def _key(self) -> tuple[object, ...]:
        return self._labels, self._parents.tobytes()

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, Tree) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def __str__(self) -> str:
        return tree_text(self._labels, self._parents.tolist())

    def __repr__(self) -> str:
        return f"Tree.parse({str(self)!r})"

    def __reduce__(self) -> tuple[object, ...]:
        return _from_preorder, (type(self), self._labels, self._parents)

    def _after_load(self) -> None:
        parents = self._parents
        if parents.shape != (len(self),) or parents.dtype.kind != "i" or not _is_preorder(parents.tolist()):
            raise ValueError("a tree's labels and parents do not fit together")
        self._fill(self._labels, parents)


def _from_preorder(cls: type[Tree], labels: Sequence[str], parents: Sequence[int] | np.ndarray) -> Tree:
    return object.__new__(cls)._fill(labels, parents)


def _label(value: object) -> str:
    if isinstance(value, Iterable | Tree) and not isinstance(value, str):
        raise NearkinError(
            f"a tree's label is text or a number, not a {type(value).__name__}; "
            "nest with Tree(label, children)"
        )
    return as_text(value)


def _is_preorder(parents: list[int]) -> bool:
    """Each node's parent must be on the path from the root to the node before it."""
    path = [0]
    for node, parent in enumerate(parents[1:], 1):
        while path and path[-1] != parent:
            path.pop()
        if not path:
            return False
        path.append(node)
    return parents[:1] == [-1]

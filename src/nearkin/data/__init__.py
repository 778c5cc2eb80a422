"""Column kinds, schemas, encoding, scaling and the estimator base. Only `Tree` and `Graph` are public."""

from nearkin.data._graph import Graph
from nearkin.data._tree import Tree

__all__ = ["Graph", "Tree"]

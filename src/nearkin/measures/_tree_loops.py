"""The size and depth of every subtree."""

from nearkin._runtime import Ints, jit


@jit(needed="rarely")
def measure_subtrees(parents: Ints, sizes: Ints, depths: Ints) -> None:
    """For nodes in preorder, where a root's parent is -1. `sizes` starts as ones."""
    for node in range(len(parents)):
        depths[node] = depths[parents[node]] + 1 if parents[node] >= 0 else 0
    for node in range(len(parents) - 1, -1, -1):
        if parents[node] >= 0:
            sizes[parents[node]] += sizes[node]

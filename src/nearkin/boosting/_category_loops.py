"""Ordered target statistics (Prokhorenkova et al. 2018)."""

from nearkin._runtime import Floats, Floats2D, Ints, jit


@jit()
def ordered_means(
    cells: Ints, order: Ints, units: Ints, targets: Floats, weights: Floats, sums: Floats2D, means: Floats
) -> None:
    """For each row, the weighted mean target of the rows before it that are in the same cell.

    Neighbours in `order` that share a unit, such as a group, do not count for each other. `sums` holds each
    cell's weighted targets and weights, starting from those of the prior.
    """
    counted = 0
    for place in range(len(order)):
        row = order[place]
        while units[order[counted]] != units[row]:
            earlier, counted = order[counted], counted + 1
            sums[cells[earlier], 0] += weights[earlier] * targets[earlier]
            sums[cells[earlier], 1] += weights[earlier]
        means[row] = sums[cells[row], 0] / sums[cells[row], 1]

"""Choose each query's strongest neighbours without sorting them, and add up their votes."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from nearkin._runtime import Floats, Floats3D, Ints, jit
from nearkin.recommend._weight_loops import RatingColumns, RatingLists, WeightBuffers, Weighting, weigh

# Weights this close, relative to their size, are equal.
TIE = 1e-9
_SAMPLE = 128

Count = int | np.int64


class NeighborBuffers(NamedTuple):
    """Room for one query's neighbours."""

    strengths: Floats  # |weight|
    votes: Floats  # weight * deviation
    pool: Floats
    spare: Floats


@jit(inner=True)
def _kth_largest(pool: ndarray, spare: ndarray, n: Count, k: Count) -> float:
    """Of `pool[:n]`, by Hoare's selection with a partition that does not branch. Overwrites both arrays."""
    state = np.uint64(1)
    while True:
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        pivot = pool[((state >> np.uint64(32)) * np.uint64(n)) >> np.uint64(32)]
        above = below = np.uint64(0)
        for j in range(n):
            value = pool[j]
            spare[above], pool[below] = value, value
            above += np.uint64(value > pivot)
            below += np.uint64(value < pivot)
        if k <= np.int64(above):
            pool, spare, n = spare, pool, np.int64(above)
        elif k > n - np.int64(below):
            k, n = k - (n - np.int64(below)), np.int64(below)
        else:
            return pivot


@jit(inner=True)
def _gather(
    weights: ndarray, voters: ndarray, deviations: ndarray, floor: float, buffers: NeighborBuffers
) -> Count:
    """Keep the voters whose strength is above `floor`."""
    count = np.uint64(0)
    for j in range(len(voters)):
        weight = weights[voters[j]]
        buffers.strengths[count], buffers.votes[count] = abs(weight), weight * deviations[j]
        count += np.uint64(abs(weight) > floor)
    return np.int64(count)


@jit(inner=True)
def _gather_strongest(
    weights: ndarray, voters: ndarray, deviations: ndarray, k: int, buffers: NeighborBuffers
) -> Count:
    """Keep at least the k strongest and their ties. Among many, a sample tells which are too weak."""
    if len(voters) >= max(8 * k, 4 * _SAMPLE):
        step = len(voters) // _SAMPLE
        for j in range(_SAMPLE):
            buffers.pool[j] = abs(weights[voters[j * step]])
        guess = _kth_largest(buffers.pool, buffers.spare, np.int64(_SAMPLE), 2 * k // step + 4)
        count = _gather(weights, voters, deviations, guess * (1 - 2 * TIE), buffers)
        enough = 0
        for j in range(count):
            enough += buffers.strengths[j] >= guess
        if enough >= k or guess == 0:
            return count
    return _gather(weights, voters, deviations, 0.0, buffers)


@jit(inner=True)
def _count_votes(buffers: NeighborBuffers, count: Count, k: int, tally: ndarray) -> Count:
    """Tally the k strongest; those tied for the last places share them. Only they stay in the buffers."""
    strengths, votes = buffers.strengths, buffers.votes
    last = 0.0
    if k < count:
        for j in range(count):
            buffers.pool[j] = strengths[j]
        last = _kth_largest(buffers.pool, buffers.spare, count, k)
        kept = np.uint64(0)
        for j in range(count):
            strength = strengths[j]
            strengths[kept], votes[kept] = strength, votes[j]
            kept += np.uint64(strength >= last * (1 - TIE))
        count = np.int64(kept)
    vote = total = tied_vote = tied_total = 0.0
    tied = 0
    for j in range(count):
        if strengths[j] > last * (1 + TIE):
            vote, total = vote + votes[j], total + strengths[j]
        else:
            tied_vote, tied_total, tied = tied_vote + votes[j], tied_total + strengths[j], tied + 1
    share = (k - (count - tied)) / tied if tied else 0.0
    tally[0], tally[1], tally[2] = vote + share * tied_vote, total + share * tied_total, count
    return count


@jit()
def tally_queries(
    rows: Ints,
    targets: Ints,
    profiles: RatingLists,
    own_rows: Ints,
    voters: RatingLists,
    columns: RatingColumns,
    weighting: Weighting,
    ks: Ints,
    scratch: WeightBuffers,
    buffers: NeighborBuffers,
    tallies: Floats3D,
) -> None:
    """`tallies[query, j]` gets sum(weight * deviation), sum(|weight|) and the number of neighbours.

    A query's neighbours are the `ks[j]` (falling) of `voters[target]` most like `profiles[row]`, other than
    `own_rows[row]`. Queries come grouped by row, whose weights are worked out once.
    """
    weights, touched = scratch.weights, 0
    for query in range(len(rows)):
        row, target = rows[query], targets[query]
        if query == 0 or row != rows[query - 1]:
            if touched < 0:
                for j in range(len(weights)):
                    weights[j] = 0.0
            for j in range(touched):
                weights[scratch.touched[j]] = 0.0
            start, stop = profiles.starts[row], profiles.starts[row + 1]
            touched = weigh(
                profiles.members[start:stop], profiles.values[start:stop], columns, weighting, scratch
            )
            if own_rows[row] >= 0:
                weights[own_rows[row]] = 0.0
        start, stop = voters.starts[target], voters.starts[target + 1]
        count = _gather_strongest(
            weights, voters.members[start:stop], voters.values[start:stop], ks[0], buffers
        )
        for j in range(len(ks)):
            count = _count_votes(buffers, count, ks[j], tallies[query, j])

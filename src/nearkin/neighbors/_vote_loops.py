"""Compiled voting."""

import numpy as np
from numpy import ndarray

from nearkin._runtime import Bools, Floats, Floats2D, Ints, Ints2D, jit
from nearkin.neighbors._collect_loops import TIE, sort_pairs

# By this much the winner of a tied vote leads.
TIE_BREAK = 1e-12


@jit(unroll=False)
def share_votes(
    starts: Ints,
    rows: Ints,
    distances: Floats,
    k: int,
    exponent: int,
    slots: Floats2D,
    row_weights: Floats,
    votes: Floats,
) -> None:
    """Each neighbour's share of its query's vote: they add up to 1, or are all 0 if none has weight.

    There are k places, each of weight distance ** -exponent or, if `slots` has rows, as given there. Rows
    tied at the k-th distance split the places that nearer rows leave. With k = 0 every row has a place.
    Places of infinite weight, as at distance 0, take the whole vote.
    """
    for q in range(len(starts) - 1):
        start, stop = starts[q], starts[q + 1]
        nearer = tied = stop
        if k:
            kth, nearer, tied = distances[start + k - 1], start + k - 1, start + k
            while nearer > start and distances[nearer - 1] * (1 + TIE) >= kth:
                nearer -= 1
            while tied < stop and distances[tied] <= kth * (1 + TIE):
                tied += 1
        nearest, left_over = np.inf, 0.0
        for i in range(start, tied):
            if row_weights[rows[i]] > 0:
                nearest = min(nearest, distances[i])
        for place in range(nearer - start, k):
            left_over += slots[q, place] if len(slots) else 1.0
        total, has_infinite = 0.0, False
        for i in range(start, tied):
            weight = (
                left_over / (tied - nearer) if i >= nearer else slots[q, i - start] if len(slots) else 1.0
            )
            if exponent and distances[i] > nearest:
                ratio = nearest / distances[i]  # in units of the nearest, so that nothing overflows
                weight *= ratio if exponent == 1 else ratio * ratio
            votes[i] = weight * row_weights[rows[i]] if row_weights[rows[i]] > 0 else 0.0
            has_infinite |= votes[i] == np.inf
        for i in range(start, tied):
            if has_infinite:
                votes[i] = row_weights[rows[i]] if votes[i] == np.inf else 0.0
            total += votes[i]
        for i in range(start, stop):
            votes[i] = votes[i] / total if i < tied and total > 0 else 0.0


@jit(unroll=False)
def average(
    starts: Ints, rows: Ints, votes: Floats, targets: Floats2D, fallback: Floats, out: Floats2D
) -> None:
    for q in range(len(out)):
        for j in range(out.shape[1]):
            total = weight = 0.0
            for i in range(starts[q], starts[q + 1]):
                total, weight = total + votes[i] * targets[rows[i], j], weight + votes[i]
            out[q, j] = total if weight > 0 else fallback[j]


@jit(inline=True)
def _keep_leaders(scores: ndarray, running: ndarray) -> int:
    """Of the classes still running, keep those level with the best."""
    best, count = 0.0, 0
    for c in range(len(scores)):
        if running[c]:
            best = max(best, scores[c])
    for c in range(len(scores)):
        running[c] = running[c] and scores[c] * (1 + 4 * TIE) >= best
        count += running[c]
    return count


@jit(unroll=False)
def tally(
    starts: Ints,
    rows: Ints,
    distances: Floats,
    votes: Floats,
    codes: Ints,
    prior: Floats,
    scratch: tuple[Bools, Bools, Floats, Floats, Ints],
    out: Floats2D,
) -> None:
    """Class probabilities. A tie goes to the class that leads first, counting outwards from the query, then
    to the class that is commoner in training."""
    tied, running, gathered, ordered, places = scratch
    for q in range(len(out)):
        shares, start, count, total = out[q], starts[q], starts[q + 1] - starts[q], 0.0
        for i in range(start, start + count):
            shares[codes[rows[i]]] += votes[i]
            total += votes[i]
        for c in range(len(shares)):
            tied[c] = True
            shares[c] = shares[c] / total if total > 0 else prior[c]  # the votes' sum may round past 1
        level = contenders = _keep_leaders(shares, tied)
        if level == 1:
            continue
        mean = 0.0
        for c in range(len(shares)):
            running[c], gathered[c] = tied[c], 0.0
            mean += shares[c] / level if tied[c] else 0.0
        for i in range(count):
            ordered[i], places[i] = distances[start + i], start + i
        sort_pairs(ordered[:count], places[:count])
        for i in range(count):
            gathered[codes[rows[places[i]]]] += votes[places[i]]
            if contenders > 1 and (i + 1 == count or ordered[i + 1] > ordered[i] * (1 + TIE)):
                contenders = _keep_leaders(gathered, running)
        contenders = _keep_leaders(prior, running)
        for c in range(len(shares)):
            if tied[c]:
                shares[c] = mean + TIE_BREAK * (level * running[c] / contenders - 1)


@jit(unroll=False)
def clear_winners(
    starts: Ints,
    rows: Ints,
    distances: Floats,
    codes: Ints,
    counts: Ints,
    exponent: int,
    scores: Floats,
    out: Ints2D,
) -> None:
    """For each of the ascending `counts` of neighbours, the class that wins a vote of unweighted rows.

    One running tally serves all counts. It gives -1 unless the lead is beyond rounding, and beyond all that
    the rows tied at the k-th distance could change.
    """
    for q in range(len(starts) - 1):
        near, labels = distances[starts[q] : starts[q + 1]], rows[starts[q] : starts[q + 1]]
        for c in range(len(scores)):
            scores[c] = 0.0
        leader, runner_up, weight, done = codes[labels[0]], 0.0, 1.0, 0
        for place, k in enumerate(counts):
            for i in range(done, k):
                if exponent and near[i] > near[0]:
                    weight = near[0] / near[i] if exponent == 1 else (near[0] / near[i]) ** 2
                code = codes[labels[i]]
                scores[code] += weight
                if code != leader:
                    runner_up = max(runner_up, min(scores[code], scores[leader]))
                    leader = code if scores[code] > scores[leader] else leader
            done, nearer = k, k
            if k < len(near) and near[k] <= near[k - 1] * (1 + TIE):
                while nearer and near[nearer - 1] * (1 + TIE) >= near[k - 1]:
                    nearer -= 1
            uncertainty = 2 * (k - nearer) * weight + 1e-6 * scores[leader]
            out[place, q] = leader if scores[leader] - runner_up > uncertainty else -1


@jit(unroll=False)
def resolve_close_votes(
    starts: Ints,
    rows: Ints,
    distances: Floats,
    codes: Ints,
    counts: Ints,
    exponent: int,
    buffers: tuple[Floats2D, Floats, Floats, Floats, Floats2D],
    scratch: tuple[Bools, Bools, Floats, Floats, Ints],
    out: Ints2D,
) -> None:
    """Replace each -1 that `clear_winners` left by the winner of the vote in full."""
    no_slots, row_weights, prior, votes, shares = buffers
    for place, k in enumerate(counts):
        for q in range(out.shape[1]):
            if out[place, q] < 0:
                for c in range(len(prior)):
                    shares[0, c] = 0.0
                share_votes(starts[q : q + 2], rows, distances, k, exponent, no_slots, row_weights, votes)
                tally(starts[q : q + 2], rows, distances, votes, codes, prior, scratch, shares)
                out[place, q] = 0
                for c in range(len(prior)):
                    out[place, q] = c if shares[0, c] > shares[0, out[place, q]] else out[place, q]

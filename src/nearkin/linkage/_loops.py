"""Compiled steps of the search for like rows. `Rows` is a CSR matrix: its starts, columns and values."""

from nearkin._runtime import Int32s, Ints, Ints2D, Singles, jit

Rows = tuple[Ints, Int32s, Singles]


@jit()
def find_candidates(
    queries: Rows, index: Rows, budget: int, sums: Singles, touched: Int32s, best: Singles, out: Ints2D
) -> None:
    """For each query, the rows with the largest products in its first terms, until `budget` entries are read.

    `index` has a row for each term. `sums` is zero before and after, and `out` starts as -1.
    """
    starts, terms, weights = queries
    firsts, holders, values = index
    last = out.shape[1] - 1
    for query in range(len(out)):
        count, left = 0, budget
        for entry in range(starts[query], starts[query + 1]):
            first, weight = firsts[terms[entry]], weights[entry]
            length = firsts[terms[entry] + 1] - first
            if length > left and count > 0:
                break
            length = min(length, left)
            left -= length
            rows, own = holders[first : first + length], values[first : first + length]
            for place in range(length):
                row = rows[place]
                touched[count] = row
                count += sums[row] == 0
                sums[row] += weight * own[place]
        found = out[query]
        for place in range(last + 1):
            best[place] = 0
        for each in range(count):
            row = touched[each]
            total, place = sums[row], last
            sums[row] = 0
            if total > best[last]:
                while place > 0 and best[place - 1] < total:
                    best[place], found[place] = best[place - 1], found[place - 1]
                    place -= 1
                best[place], found[place] = total, row


@jit()
def pair_products(vectors: Rows, left: Ints, right: Ints, dense: Singles, out: Singles) -> None:
    """It is quickest where equal `left` rows follow each other. `dense` is zero before and after."""
    starts, terms, values = vectors
    for pair in range(len(out)):
        row = left[pair]
        if pair == 0 or left[pair - 1] != row:
            for entry in range(starts[row], starts[row + 1]):
                dense[terms[entry]] = values[entry]
        total = 0.0
        for entry in range(starts[right[pair]], starts[right[pair] + 1]):
            total += dense[terms[entry]] * values[entry]
        out[pair] = total
        if pair + 1 == len(out) or left[pair + 1] != row:
            for entry in range(starts[row], starts[row + 1]):
                dense[terms[entry]] = 0


@jit()
def assign_greedily(rows: Ints, partners: Ints, left: Ints, out: Ints) -> None:
    """Gives each row the place of its first pair whose partner has a copy `left`. `out` starts as -1."""
    for pair in range(len(rows)):
        if out[rows[pair]] < 0 and left[partners[pair]] > 0:
            out[rows[pair]] = pair
            left[partners[pair]] -= 1

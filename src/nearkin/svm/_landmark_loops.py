"""Products with a block of kernel values. The sums are in double precision, whatever the block's."""

from nearkin._runtime import Floats, Reals2D, jit


@jit(reorder=True, needed="rarely")
def block_times(block: Reals2D, vector: Floats, out: Floats) -> None:
    """out = block @ vector. Two rows a pass."""
    for i in range(0, len(block), 2):
        other = min(i + 1, len(block) - 1)
        one, two, first, second = block[i], block[other], 0.0, 0.0
        for j in range(len(vector)):
            first += one[j] * vector[j]
            second += two[j] * vector[j]
        out[i], out[other] = first, second

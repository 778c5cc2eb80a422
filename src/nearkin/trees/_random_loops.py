"""Random numbers that follow from a seed and a position alone, so that no thread can disturb them."""

import numpy as np

from nearkin._runtime import jit


@jit(inline=True)
def splitmix64(seed: np.uint64) -> np.uint64:
    """A step of SplitMix64 (Steele, Lea and Flood 2014), which also serves as a hash."""
    seed += np.uint64(0x9E3779B97F4A7C15)
    seed = (seed ^ (seed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    seed = (seed ^ (seed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return seed ^ (seed >> np.uint64(31))


@jit(inner=True)
def random_integer(seed: int, position: int) -> int:
    """53 random bits: the item at `position` of the seed's sequence."""
    state = np.uint64(seed) + np.uint64(position) * np.uint64(0x9E3779B97F4A7C15)
    return int(np.int64(splitmix64(state) >> np.uint64(11)))


@jit(inner=True)
def random_uniform(seed: int, position: int) -> float:
    return random_integer(seed, position) / 2.0**53

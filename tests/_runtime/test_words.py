"""Each compiled instruction against its Python body."""

import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nearkin._runtime import add_pair, bits_within, compare_and_swap, fill_where, list_bits, poll, publish


def everything(narrow, wide, listed, flags, low, span):
    bits = bits_within(narrow, 3, low, span) & bits_within(wide, 1, 0, 2)
    fill_where(wide, 1, bits, 700)
    count = list_bits(listed, 2, bits, 1000)
    add_pair(flags, 1, count, -5)
    publish(flags, 0, 7)
    return count, poll(flags, 0), compare_and_swap(flags, 0, 6, 8), compare_and_swap(flags, 0, 7, 9)


compiled = numba.njit(everything)


@given(st.integers(0, 255), st.integers(0, 255), st.integers(0, 99))
def test_they_do_what_their_python_says(low, span, seed):
    def outcome(function):
        random = np.random.default_rng(seed)
        narrow, wide = (
            random.integers(256, size=70, dtype=np.uint8),
            random.integers(4, size=70, dtype=np.uint16),
        )
        listed, flags = np.zeros(80, np.uint32), np.ones(3, np.int64)
        answers = function(narrow, wide, listed, flags, low, span)
        return answers, wide.tolist(), listed[: 2 + answers[0]].tolist(), flags.tolist()

    assert outcome(compiled) == outcome(everything)

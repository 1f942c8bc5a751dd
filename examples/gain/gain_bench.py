"""A bench for `solution1`, which multiplies fixed-point samples by a factor.

Run it with `bittrue sim examples/gain/gain_bench.py`, or with pytest.
"""

from hypothesis import strategies as st

import bittrue
from bittrue.golden import fixed
from bittrue.vectors.strategies import sizes, tensors

sample_t = fixed.Format.parse("ap_fixed<16,6,AP_RND,AP_SAT>")


def model(src, factor, n):
    # As in C++, the product has all 32 bits, and the assignment rounds and saturates it.
    return {"dst": sample_t(sample_t(src) * sample_t(factor))}


@st.composite
def calls(draw):
    n = draw(sizes(1, 300))
    return {"src": draw(tensors(sample_t, n)), "factor": draw(tensors(sample_t)), "n": n}


bench = bittrue.Bench(
    export="solution1",
    model=model,
    strategy=calls(),
    cases={
        "saturates": {"src": [31.0, -32.0, 0.5], "factor": 2.0, "n": 3},
        "rounds-halves-up": {"src": [2**-10, -(2**-10)], "factor": 0.5, "n": 2},
    },
)

"""A fork and a join with one FIFO too shallow. Try `bittrue fifos examples/forkjoin`."""

import numpy as np
from hypothesis import strategies as st

import bittrue
from bittrue.vectors.strategies import tensors

BLOCK = 24


def model(x):
    blocks = x.reshape(-1, BLOCK)
    return {"y": (blocks.max(axis=1, keepdims=True) - blocks).ravel()}


calls = tensors(np.uint8, st.integers(1, 8).map(lambda n: n * BLOCK)).map(lambda x: {"x": x})
ramp = {"x": np.arange(40 * BLOCK).astype(np.uint8)}
bench = bittrue.Bench("rtl", model, calls, {"ramp": ramp}, name="headroom")

"""Operands, biases and requantisation constants that aim at rounding, saturation and overflow."""

import numpy as np
from hypothesis import strategies as st
from numpy.typing import NDArray

from bittrue.golden._shapes import MAX_SHIFT, MULTIPLIER_BITS, Requant

#: `fitted` spreads the sums over the output's range. `ties` lands many on a half. `fine` keeps the
#: low bits of a sum that the bias nearly cancels. `extreme` takes each constant to its limits.
STYLES = ("fitted", "ties", "fine", "extreme")
_LARGEST = (1 << MULTIPLIER_BITS) - 1
_LEVELS = {
    "noise": range(-128, 128),
    "small": range(-2, 3),
    "extremes": [-128, 127],
    "lowest": [-128],
    "highest": [127],
}
#: Noise is listed three times, so that it is drawn most often.
_FILLS = ("noise", "noise", *_LEVELS)
#: The fills of a map and of its weights, and the style of the constants.
LOOKS = st.sampled_from([((a, b), style) for style in STYLES for a in _FILLS for b in _FILLS])


def filled(rng: np.random.Generator, shape: tuple[int, ...], fill: str) -> NDArray[np.int8]:
    return rng.choice(np.array(_LEVELS[fill], np.int8), shape)


def constants(
    rng: np.random.Generator, sums: NDArray[np.int64], style: str, bits: int = 8
) -> tuple[NDArray[np.int32], Requant]:
    """Return a bias and a Requant for `sums`, which has a row for each output channel.

    Besides the STYLES there is `plain`, which leaves small sums as they are.
    """
    count = len(sums)
    reach = np.maximum(np.abs(sums).max(axis=1), 1)
    shift = np.clip(np.ceil(np.log2(reach)).astype(int) + 1 - bits, 0, None)
    if style == "plain":
        ones = np.ones(count, int)
        return np.zeros(count, np.int32), Requant(ones, ones, np.zeros(count, int), bits)
    if style == "extreme":
        bias = rng.choice([0, 1, -1, 2**31 - 1, -(2**31), 2**24, -(2**24)], count)
        multiplier, negative = rng.choice([0, 1, 1 << 15, _LARGEST], (2, count))
        shift = rng.choice([0, 1, 15, 16, 31, 32, 40, MAX_SHIFT], count)
        return bias.astype(np.int32), Requant(multiplier, negative, shift, bits)
    if style == "fitted":
        bias = rng.integers(-reach // 4, reach // 4 + 1)
        multiplier, shift = rng.integers(1 << 14, _LARGEST + 1, count), shift + 15
    else:
        sample = sums[np.arange(count), rng.integers(0, sums.shape[1], count)]
        shift = np.maximum(shift, 1) if style == "ties" else rng.integers(0, 3, count)
        # One sum of each channel becomes an odd number of halves.
        bias = ((2 * rng.integers(-8, 8, count) + 1) << shift >> 1) - sample
        multiplier = np.ones(count, int)
    negative = (multiplier * rng.choice([0, 0.1, 1, 1], count)).astype(int)
    return bias.astype(np.int32), Requant(multiplier, negative, shift, bits)

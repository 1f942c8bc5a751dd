"""The arithmetic of networks that were trained quantised. Tensors are (..., C, H, W).

A layer adds up its input exactly, and ends in `threshold`, or in `score` if it is an output.
Only `score` rounds. Nothing saturates or wraps.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.golden import _layers
from bittrue.golden._shapes import Window

#: Signed widths. A sum of this width is exact in float64.
SUM_BITS, MULTIPLIER_BITS, OFFSET_BITS, SCORE_BITS = 53, 25, 63, 32

_Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Levels:
    """The integers from `low` to `high`. A `step` of 2 is for bipolar values: −1 and +1."""

    low: int
    high: int
    step: int = 1

    @property
    def count(self) -> int:
        return (self.high - self.low) // self.step + 1

    @property
    def values(self) -> _Integers:
        return np.arange(self.low, self.high + 1, self.step)

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)

    @property
    def bits(self) -> int:
        """Of a stored code: value // step, in two's complement if any value is negative."""
        low, high = self.low // self.step, self.high // self.step
        return max(~low, high).bit_length() + 1 if low < 0 else max(high.bit_length(), 1)

    def __str__(self) -> str:
        return "±1" if self == BIPOLAR else f"{self.low} to {self.high}"


INT8, TERNARY, BIPOLAR = Levels(-128, 127), Levels(-1, 1), Levels(-1, 1, 2)


@dataclass(frozen=True, eq=False)
class Thresholds:
    """How a sum becomes an activation. The arrays have a row for each channel, or one for all.

    A sum moves one level up from the lowest for each threshold that it equals or exceeds. In a
    `falling` channel, which a negative gain gives, it moves down from the highest.
    """

    levels: Levels
    #: (channels, levels − 1), in rising order.
    values: NDArray[Any]
    #: (channels,): 0 or 1.
    falling: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Scores:
    """A score is (sum × multiplier + offset) / 2**fraction_bits, rounded down."""

    #: One of each for each channel.
    multipliers: _Integers
    offsets: _Integers
    fraction_bits: int


def conv(x: NDArray[Any], weights: NDArray[Any], window: Window, groups: int = 1) -> _Integers:
    """Return the exact sums of a zero-padded cross-correlation. They must fit SUM_BITS."""
    return _layers.correlate(x, weights, window, np.int64, groups)


def window_sums(x: NDArray[Any], window: Window) -> _Integers:
    """Return the sum of each window in each channel. Padding counts as 0."""
    return functools.reduce(np.add, _layers.taps(x.astype(np.int64), window, 0))


def max_pool(x: NDArray[Any], window: Window) -> NDArray[Any]:
    """Return each window's largest value. Padding never wins."""
    return functools.reduce(np.maximum, _layers.taps(x, window, np.iinfo(x.dtype).min))


def threshold(sums: NDArray[Any], thresholds: Thresholds) -> NDArray[np.int16]:
    """Return the level of each sum. The network's input goes through this too, in floats."""
    levels, rows = thresholds.levels, thresholds.values
    if len(rows) == 1:
        reached = np.searchsorted(rows[0], sums, "right")
    else:
        by_channel = zip(rows, np.moveaxis(sums, -3, 0), strict=True)
        reached = np.stack([np.searchsorted(row, x, "right") for row, x in by_channel], axis=-3)
    moved, falling = levels.step * reached, thresholds.falling[:, None, None]
    return np.where(falling, levels.high - moved, levels.low + moved).astype(np.int16)


def score(sums: NDArray[Any], scores: Scores) -> NDArray[np.int32]:
    """Return the score of each sum. One that does not fit SCORE_BITS raises InputError."""
    multipliers, offsets = scores.multipliers[:, None, None], scores.offsets[:, None, None]
    if (np.abs(sums * multipliers.astype(np.float64)) >= 2.0 ** (OFFSET_BITS - 1)).any():
        raise InputError(f"a sum times its multiplier does not fit {OFFSET_BITS} bits")
    result = (sums * multipliers + offsets) >> scores.fraction_bits
    return _layers.signed(result, SCORE_BITS, "scores").astype(np.int32)

"""The constants of `endings.x`, as they lie in memory: a row of bytes for each output channel."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bittrue.golden._low_bit import Scores, Thresholds

_OFFSET_BITS, _MULTIPLIER_BITS, _SHIFT_BITS = 64, 25, 6
SCORE_RECORD_BITS = _OFFSET_BITS + _MULTIPLIER_BITS + _SHIFT_BITS


def threshold_record_bits(levels: int, sum_bits: int) -> int:
    return (levels - 1) * sum_bits + 1


def encode_thresholds(thresholds: Thresholds, channels: int, sum_bits: int) -> NDArray[np.uint8]:
    """Hardware asks whether a sum is above a limit, which is one less than the threshold.

    Unlike a threshold that no sum reaches, that always fits the accumulator's width.
    """
    most = 1 << (sum_bits - 1)
    limits = np.clip(thresholds.values, 1 - most, most) - 1
    fields = [*((column, sum_bits) for column in limits.T), (thresholds.falling, 1)]
    return _records(fields, channels)


def encode_scores(scores: Scores) -> NDArray[np.uint8]:
    fields = [
        (scores.offsets, _OFFSET_BITS),
        (scores.multipliers, _MULTIPLIER_BITS),
        (np.array([scores.fraction_bits]), _SHIFT_BITS),
    ]
    return _records(fields, len(scores.offsets))


def _records(fields: Sequence[tuple[NDArray[np.integer], int]], count: int) -> NDArray[np.uint8]:
    """Each field is its values and their width. The first is least significant."""
    bits = [
        np.broadcast_to(values, count).astype(np.int64)[:, None] >> np.arange(width) & 1
        for values, width in fields
    ]
    return np.packbits(np.hstack(bits), axis=1, bitorder="little")

"""The integer layers that have no weights: joins, sums over a map, and table look-ups.

Tensors are int8 of (..., C, H, W). `add`, `multiply` and `map_sums` give exact sums, which
`requantize` then rounds once and saturates, as it does those of a convolution.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bittrue.errors import InputError
from bittrue.golden._layers import as_maps, integers, signed
from bittrue.golden._shapes import MULTIPLIER_BITS

TABLE_ENTRIES = 256


def add(a: ArrayLike, b: ArrayLike, factors: Sequence[int]) -> NDArray[np.int32]:
    """Return factors[0] × a + factors[1] × b, which fits 25 bits.

    The factors are unsigned, of 16 bits, and bring the inputs to one scale. `b` may have size 1
    along any of the channels, rows and columns, and is then repeated.
    """
    first, second = _pair(a, b)
    check_factors(factors)
    return first * int(factors[0]) + second * int(factors[1])


def multiply(a: ArrayLike, b: ArrayLike) -> NDArray[np.int32]:
    """Return a × b, which fits 16 bits. `b` is repeated as in `add`."""
    first, second = _pair(a, b)
    return first * second


def map_sums(x: ArrayLike) -> NDArray[np.int64]:
    """Return the sum of each channel, as (..., C, 1, 1). The area belongs in the multiplier."""
    return as_maps(x).sum(axis=(-2, -1), dtype=np.int64, keepdims=True)


def look_up(x: ArrayLike, table: ArrayLike) -> NDArray[np.int8]:
    """Return table[x + 128]. The table has 256 int8 entries, and serves all channels."""
    entries = signed(table, 8, "table's entries").astype(np.int8)
    if entries.shape != (TABLE_ENTRIES,):
        raise InputError(f"a table has {TABLE_ENTRIES} entries, not {entries.shape}")
    return entries[as_maps(x).astype(np.int16) + 128]


def tabulate(
    function: Callable[[NDArray[np.float64]], NDArray[Any]], input_scale: float, scale: float
) -> NDArray[np.int8]:
    """Return the table whose entry for x is function(x × input_scale) / scale.

    That is found in float64, rounded to nearest with ties to even, and saturated.
    """
    steps = function(np.arange(-128.0, 128.0) * input_scale) / scale
    return np.clip(np.rint(steps), -128, 127).astype(np.int8)


def check_factors(factors: Sequence[int]) -> None:
    if np.shape(factors) != (2,):
        raise InputError(f"an addition has two factors, not {factors!r}")
    integers(factors, 0, 2**MULTIPLIER_BITS - 1, "factors")


def check_broadcast(first: Sequence[int], second: Sequence[int]) -> None:
    if any(n not in (1, m) for m, n in zip(first, second, strict=True)):
        raise InputError(f"the second input, {tuple(second)}, does not repeat to {tuple(first)}")


def _pair(a: ArrayLike, b: ArrayLike) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    first, second = as_maps(a), as_maps(b)
    if first.shape[:-3] != second.shape[:-3]:
        raise InputError(f"the inputs' batches differ: {first.shape} and {second.shape}")
    check_broadcast(first.shape[-3:], second.shape[-3:])
    return first.astype(np.int32), second.astype(np.int32)

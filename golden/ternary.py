"""The layers of a ternary network: int8 activations, and weights of −1, 0 and +1.

Tensors are (..., channels, height, width), with any leading batch. A vector is (count, 1, 1).
Arrays may have any integer type, but a value outside its stated range raises InputError.

A layer with weights is `requantize(conv(...), bias, requant)`, or the same with
`fully_connected`. Sums are exact: hardware equals them if its accumulators have
`accumulator_bits`. Only `requantize` and `average_pool` round, both to nearest with ties to even,
and only `requantize` saturates. Nothing wraps.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bittrue.errors import InputError
from bittrue.golden import _layers
from bittrue.golden._layers import average_pool, max_pool, relu, requantize
from bittrue.golden._shapes import Requant, Window

__all__ = [
    "Requant",
    "Window",
    "accumulator_bits",
    "average_pool",
    "conv",
    "fully_connected",
    "max_pool",
    "pack",
    "relu",
    "requantize",
    "unpack",
]

_PER_WORD = 16
_SHIFTS = 2 * np.arange(_PER_WORD, dtype=np.uint32)
_UNUSED_CODE = 0b10


def conv(x: ArrayLike, weights: ArrayLike, window: Window) -> NDArray[np.int64]:
    """Return the exact sums of a cross-correlation, as int64 of (..., outputs, H, W).

    `x` is int8, and is padded with zeros. `weights` is (outputs, C, rows, columns), with the rows
    and columns of `window.kernel`. The sums fit `accumulator_bits(C × rows × columns)`.
    """
    return _layers.conv(x, _ternary(weights), window)


def fully_connected(x: ArrayLike, weights: ArrayLike) -> NDArray[np.int64]:
    """Return the exact sums, as int64 of (..., outputs, 1, 1).

    `x` is int8. `weights` is (outputs, C×H×W), with the inputs in channel, row, column order.
    The sums fit `accumulator_bits(C × H × W)`.
    """
    return _layers.fully_connected(x, _ternary(weights))


def accumulator_bits(terms: int) -> int:
    """Return the least signed width that holds every sum of `terms` products, without the bias.

    The worst product is −128 × −1 = +128, which alone needs 9 bits.
    """
    return (128 * _count(terms, 1, "terms")).bit_length() + 1


def pack(weights: ArrayLike) -> NDArray[np.uint32]:
    """Pack weights of any shape, in C order, sixteen to a word with the first least significant.

    A code is the weight in 2-bit two's complement: 00, 01 or 11. The rest of the last word is 0.
    """
    flat = _ternary(weights).ravel().astype(np.int8)
    codes = np.pad(flat.view(np.uint8) & 3, (0, -flat.size % _PER_WORD))
    return np.bitwise_or.reduce(codes.reshape(-1, _PER_WORD) << _SHIFTS, axis=1)


def unpack(words: ArrayLike, count: int) -> NDArray[np.int8]:
    """Return the `count` weights that `pack` put in `words`, as a flat int8 array.

    What `pack` cannot have made is refused: code 10, spare words, and bits past the last weight.
    """
    packed = _layers.integers(words, 0, 2**32 - 1, "packed words").astype(np.uint32)
    needed = -(-_count(count, 0, "weights") // _PER_WORD)
    if packed.shape != (needed,):
        raise InputError(f"{count} weights take {needed} words, not an array of {packed.shape}")
    codes = (packed[:, None] >> _SHIFTS).astype(np.int8).ravel() & 3
    if codes[count:].any():
        raise InputError(f"the last word has bits set past the {count} weights")
    if (unused := np.flatnonzero(codes == _UNUSED_CODE)).size:
        raise InputError(f"weight {unused[0]} has code 10, which is not a ternary weight")
    return codes[:count] << 6 >> 6


def _ternary(weights: ArrayLike) -> NDArray[np.integer]:
    return _layers.integers(weights, -1, 1, "ternary weights")


def _count(value: int, least: int, name: str) -> int:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"the number of {name} must be an integer from {least}, not {value!r}")
    return int(value)

"""The k×k convolution and the layers around it, whole and split as a small circuit needs them.

Tensors are int8 of (..., channels, height, width), with any leading batch. Weights are int8 of
(outputs, channels, rows, columns). Arrays may have any integer type, but a value outside its stated
range raises InputError.

Sums are exact. Only `requantize` rounds, to nearest with ties to even, and only it saturates.
Nothing wraps. `conv` is the definition, and the two split forms give the same result.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bittrue.errors import InputError
from bittrue.golden import _elementwise, _layers
from bittrue.golden._layers import max_pool, relu, requantize
from bittrue.golden._shapes import Requant, Window

__all__ = [
    "Requant",
    "Window",
    "add",
    "concatenate",
    "conv",
    "max_pool",
    "relu",
    "requantize",
    "resize",
    "split_by_channel",
    "split_by_size",
    "sums",
]


def sums(x: ArrayLike, weights: ArrayLike, window: Window) -> NDArray[np.int64]:
    """Return the exact sums of a zero-padded cross-correlation, as (..., outputs, H, W)."""
    return _layers.conv(x, weights, window)


def conv(
    x: ArrayLike, weights: ArrayLike, bias: ArrayLike, requant: Requant, window: Window
) -> NDArray[np.signedinteger]:
    """Return the layer's output: int8, or int16 if `requant.bits` is 16.

    `bias` has one int32 for each output channel, and is added to `sums` without wrapping. A total
    of 0 or more is multiplied by the channel's `multiplier` and a negative one by its
    `negative_multiplier`, which is 0 for ReLU and a fraction of `multiplier` for LeakyReLU. The
    product is divided by 2**shift, rounded to nearest with ties to even, and saturated.
    """
    return requantize(sums(x, weights, window), bias, requant)


def resize(x: ArrayLike, factors: tuple[int, int]) -> NDArray[np.int8]:
    """Enlarge by whole (rows, columns): y[h, w] is x[h // factors[0], w // factors[1]]."""
    rows, columns = _pair(factors, "factors")
    return _int8(x).repeat(rows, axis=-2).repeat(columns, axis=-1)


def concatenate(
    parts: Sequence[ArrayLike], rescale: Sequence[Requant | None] | None = None
) -> NDArray[np.int8]:
    """Return the channels of all `parts`, in order and at one scale.

    `rescale` has an entry for each part. None, the default, says that the part has the output's
    scale, and it is copied. Otherwise the entry's multiplier / 2**shift is the part's scale over
    the output's. Each value is multiplied by that, rounded to nearest with ties to even, and
    saturated, as in `requantize` with no bias.
    """
    maps = [_int8(part) for part in parts]
    if len({(*part.shape[:-3], *part.shape[-2:]) for part in maps}) != 1:
        shapes = [part.shape for part in maps]
        raise InputError(f"the parts must be one or more that differ only in channels: {shapes}")
    if rescale is not None and len(rescale) != len(maps):
        raise InputError(f"there are {len(maps)} parts, and {len(rescale)} entries to rescale them")
    for index, requant in enumerate(rescale or ()):
        if requant is not None:
            if requant.bits != 8:
                raise InputError(f"a rescaled part has 8 bits, not {requant.bits!r}")
            maps[index] = _int8(_without_bias(maps[index], requant))
    return np.concatenate(maps, axis=-3)


def add(
    a: ArrayLike, b: ArrayLike, factors: tuple[int, int], requant: Requant
) -> NDArray[np.signedinteger]:
    """Return factors[0] × a + factors[1] × b, which fits 25 bits, requantised with no bias.

    The factors are unsigned, of 16 bits, and bring the inputs to one scale, so the result is
    rounded only once. `b` is repeated along any of its channels, rows and columns of size 1.
    """
    return _without_bias(_elementwise.add(a, b, factors), requant)


def split_by_size(
    x: ArrayLike,
    weights: ArrayLike,
    bias: ArrayLike,
    requant: Requant,
    window: Window,
    tile: tuple[int, int],
) -> NDArray[np.signedinteger]:
    """Return `conv`, computed for at most `tile` (rows, columns) of the output at a time.

    A tile reads only the input under its own windows. That includes a halo of kernel − stride,
    which its neighbour reads too. It meets zeros only past the edge of the whole map.
    """
    maps, (rows, columns) = _int8(x), _pair(tile, "tile")
    _layers.check_window(window, *maps.shape[-2:])
    height, width = window.output_size(*maps.shape[-2:])
    top, left, bottom, right = window.padding
    padded = np.pad(maps, [(0, 0)] * (maps.ndim - 2) + [(top, bottom), (left, right)])

    def under(axis: int, first: int, count: int) -> slice:
        stride = window.stride[axis]
        return slice(first * stride, (first + count - 1) * stride + window.kernel[axis])

    def computed(row: int, column: int) -> NDArray[np.signedinteger]:
        part = padded[..., under(0, row, rows), under(1, column, columns)]
        return conv(part, weights, bias, requant, Window(window.kernel, window.stride))

    firsts = range(0, width, columns)
    return np.block([[computed(r, c) for c in firsts] for r in range(0, height, rows)])


def split_by_channel(
    x: ArrayLike,
    weights: ArrayLike,
    bias: ArrayLike,
    requant: Requant,
    window: Window,
    channels: int,
) -> NDArray[np.signedinteger]:
    """Return `conv`, computed for at most `channels` of the input at a time.

    The partial sums are kept whole. The bias, the activation and the rounding come once, after the
    last part, since none of them distributes over a sum.
    """
    maps, filters = _int8(x), np.asarray(weights)
    if not isinstance(channels, int | np.integer) or channels < 1:
        raise InputError(f"a part's channels must be an integer from 1, not {channels!r}")
    count = maps.shape[-3]
    if filters.ndim != 4 or filters.shape[1] != count:
        raise InputError(
            f"the weights are {filters.shape}, and must be (outputs, {count}, rows, columns)"
        )
    parts = itertools.starmap(slice, itertools.pairwise([*range(0, count, channels), count]))
    total = sum(sums(maps[..., part, :, :], filters[:, part], window) for part in parts)
    return requantize(total, bias, requant)


def _int8(x: ArrayLike) -> NDArray[np.int8]:
    return _layers.as_maps(x).astype(np.int8, copy=False)


def _without_bias(totals: NDArray[Any], requant: Requant) -> NDArray[np.signedinteger]:
    return requantize(totals, np.zeros(totals.shape[-3], np.int32), requant)


def _pair(values: Any, name: str) -> tuple[int, int]:
    is_pair = isinstance(values, tuple | list) and len(values) == 2
    if not is_pair or not all(isinstance(n, int | np.integer) and n >= 1 for n in values):
        raise InputError(f"the {name} must be (rows, columns), each from 1, not {values!r}")
    return int(values[0]), int(values[1])

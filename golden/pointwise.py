"""The 1×1 convolution: int8 activations and weights, int32 sums and biases, and its tiling.

Tensors are (..., channels, height, width), with any leading batch. Weights are (outputs, channels).
Arrays may have any integer type, but a value outside its stated range raises InputError.

`conv` is the definition, and `tiled` is the same result in the order in which the circuit finds
it. Sums are exact. Only the requantisation rounds, to nearest with ties to even, and only it
saturates. Nothing wraps.
"""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bittrue.errors import InputError
from bittrue.golden import _layers
from bittrue.golden._shapes import Requant, Window

__all__ = ["LANES", "MAX_CHANNELS", "Requant", "Tile", "conv", "sums", "tiled"]

LANES = 64
#: The worst product is −128 × −128 = 2**14, and one more of them would overflow int32.
MAX_CHANNELS = 2**17 - 1

#: What the lanes carry: (rows, columns) of pixels, a number of consecutive pixels in row order,
#: or the output channels of a 1×1 map.
Tile = tuple[int, int] | int | Literal["channels"]

# The pixel or output channel of a lane that has none.
_IDLE = -1


def sums(x: ArrayLike, weights: ArrayLike) -> NDArray[np.int32]:
    """Return Σ weights[o, c] × x[..., c, h, w] over c, exactly, as (..., outputs, H, W)."""
    maps, matrix = _operands(x, weights)
    return _layers.correlate(maps, matrix[..., None, None], Window(), np.int32)


def conv(
    x: ArrayLike, weights: ArrayLike, bias: ArrayLike, requant: Requant
) -> NDArray[np.signedinteger]:
    """Return the layer's output: int8, or int16 if `requant.bits` is 16.

    `bias` has one int32 for each output channel, and is added to `sums` without wrapping, so a
    total has 33 bits. One of 0 or more is multiplied by the channel's `multiplier` and a negative
    one by its `negative_multiplier`, exactly. The product is divided by 2**shift, rounded to
    nearest with ties to even, and saturated.
    """
    return _layers.requantize(sums(x, weights), bias, requant)


def tiled(
    x: ArrayLike,
    weights: ArrayLike,
    bias: ArrayLike,
    requant: Requant,
    tile: Tile = (7, 7),
    idle: ArrayLike | None = None,
) -> NDArray[np.signedinteger]:
    """Return `conv`, computed one tile at a time on 64 lanes with an int32 accumulator each.

    With a tile of pixels, a lane holds one pixel of every input channel, and each step multiplies
    all lanes by one weight. With `tile="channels"`, a lane holds one output channel's weights, and
    each step multiplies all lanes by one input.

    Lanes past the tile, or past the edge of the map or the last channel, are idle. They compute
    like the others, on the int8 values of `idle`, which broadcasts to (channels, 64). Their
    results are dropped. The default is a fixed pattern with no zeros.
    """
    maps, matrix = _operands(x, weights)
    _layers.check_requant(bias, requant, len(matrix))
    channels, height, width = maps.shape[-3:]
    junk = _junk(idle, channels)
    images = maps.reshape(-1, channels, height * width)
    result = np.empty((len(images), len(matrix), height * width), f"int{requant.bits}")
    if isinstance(tile, str) and tile == "channels":
        if (height, width) != (1, 1):
            raise InputError(f"only a 1×1 map can spread its channels, not {height}×{width}")
        for outputs in _runs(len(matrix), LANES):
            live = outputs != _IDLE
            lanes = np.where(live, matrix.T[:, outputs], junk)
            totals = _accumulate(images[..., 0], lanes)[..., None, None]
            done = _layers.requantize(totals, np.asarray(bias)[outputs], _of(requant, outputs))
            result[:, outputs[live]] = done[:, live, 0]
    else:
        for pixels in _pixel_tiles(tile, height, width):
            live = pixels != _IDLE
            lanes = np.where(live, images[..., pixels], junk)
            done = _layers.requantize(_accumulate(matrix, lanes)[..., None, :], bias, requant)
            result[..., pixels[live]] = done[..., 0, live]
    return result.reshape(*maps.shape[:-3], len(matrix), height, width)


def _accumulate(streamed: NDArray[Any], lanes: NDArray[Any]) -> NDArray[np.int32]:
    """Return each lane's sum for each row of `streamed`, in the circuit's own 32 bits."""
    return streamed.astype(np.int32) @ lanes.astype(np.int32)


def _pixel_tiles(tile: Any, height: int, width: int) -> Iterator[NDArray[np.intp]]:
    """Yield each lane's pixel, as its index in row order."""
    sides = tuple(tile) if isinstance(tile, tuple | list) and len(tile) == 2 else (tile,)
    if not all(isinstance(n, int | np.integer) and 1 <= n <= LANES for n in sides) or (
        np.prod(sides) > LANES
    ):
        raise InputError(
            f"a tile is (rows, columns) or a number, of 1 to {LANES} pixels, or 'channels'; "
            f"not {tile!r}"
        )
    if len(sides) == 1:
        yield from _runs(height * width, int(tile))
        return
    row, column = np.divmod(np.arange(LANES), sides[1])
    for top in range(0, height, sides[0]):
        for left in range(0, width, sides[1]):
            live = (row < sides[0]) & (top + row < height) & (left + column < width)
            yield np.where(live, (top + row) * width + left + column, _IDLE)


def _runs(count: int, length: int) -> Iterator[NDArray[np.intp]]:
    lane = np.arange(LANES)
    for first in range(0, count, length):
        yield np.where((lane < length) & (first + lane < count), first + lane, _IDLE)


def _of(requant: Requant, outputs: NDArray[np.intp]) -> Requant:
    parts = (requant.multiplier, requant.negative_multiplier, requant.shift)
    positive, negative, shift = (np.asarray(part)[outputs] for part in parts)
    return Requant(positive, negative, shift, requant.bits)


def _junk(idle: ArrayLike | None, channels: int) -> NDArray[np.int8]:
    if idle is None:
        idle = (74 * np.arange(LANES) + 1).astype(np.int8)
    values = _layers.signed(idle, 8, "idle lanes' values").astype(np.int8)
    try:
        return np.broadcast_to(values, (channels, LANES))
    except ValueError:
        raise InputError(
            f"the idle lanes' values are {values.shape}, and must fit ({channels}, {LANES})"
        ) from None


def _operands(x: ArrayLike, weights: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    maps, matrix = _layers.as_maps(x), _layers.signed(weights, 8, "weights")
    channels = maps.shape[-3]
    if matrix.shape[1:] != (channels,) or not matrix.size:
        raise InputError(f"the weights are {matrix.shape}, and must be (outputs, {channels})")
    if channels > MAX_CHANNELS:
        raise InputError(
            f"a sum over {channels:,} channels could overflow int32; the limit is {MAX_CHANNELS:,}"
        )
    return maps.astype(np.int8, copy=False), matrix.astype(np.int8, copy=False)

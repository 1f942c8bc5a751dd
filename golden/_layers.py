"""The arithmetic that all network kernels share, for any int8 weights. Tensors are (..., C, H, W).

`correlate` and `taps` check no values, so that a float network can use them too.
"""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from bittrue.errors import InputError
from bittrue.golden._shapes import MAX_SHIFT, MULTIPLIER_BITS, Requant, Window

#: With an int32 bias and a multiplier, a sum of this width still fits int64.
SUM_BITS = 47
# Windows are unrolled about this many values at a time, whatever the batch and the image.
_BLOCK_VALUES = 1 << 20


def conv(x: ArrayLike, weights: ArrayLike, window: Window, groups: int = 1) -> NDArray[np.int64]:
    """Return the exact sums of a zero-padded cross-correlation, as (..., outputs, H, W).

    `x` is int8. `weights` is (outputs, C / groups, rows, columns): the channels and the outputs are
    each cut into `groups` runs, and an output reads only its own run. Nothing rounds or overflows.
    """
    maps, filters = as_maps(x), signed(weights, 8, "weights")
    check_window(window, *maps.shape[-2:])
    check_groups(groups, maps.shape[-3], len(np.atleast_1d(filters)))
    shape = (maps.shape[-3] // groups, *window.kernel)
    if filters.shape[1:] != shape or not filters.size:
        needed = ", ".join(map(str, shape))
        raise InputError(f"the weights are {filters.shape}, and must be (outputs, {needed})")
    return correlate(maps, filters, window, np.int64, groups)


def fully_connected(x: ArrayLike, weights: ArrayLike) -> NDArray[np.int64]:
    """Return the exact sums as (..., outputs, 1, 1). Nothing rounds or overflows.

    `x` is int8. `weights` is (outputs, C×H×W), with the inputs in channel, row, column order.
    """
    maps, rows = as_maps(x), signed(weights, 8, "weights")
    channels, height, width = maps.shape[-3:]
    count = channels * height * width
    if rows.shape[1:] != (count,) or not rows.size:
        raise InputError(f"the weights are {rows.shape}, and must be (outputs, {count})")
    vectors = maps.reshape(*maps.shape[:-3], count, 1, 1)
    return correlate(vectors, rows[..., None, None], Window(), np.int64)


def requantize(sums: ArrayLike, bias: ArrayLike, requant: Requant) -> NDArray[np.signedinteger]:
    """Turn sums of up to 47 bits into activations: int8, or int16 if `requant.bits` is 16.

    `bias` has one int32 for each channel, and is added without wrapping. A total of 0 or more is
    multiplied by `multiplier` and a negative one by `negative_multiplier`, exactly. The product is
    divided by 2**shift, rounded to nearest with ties to even, and saturated.
    """
    maps = as_maps(sums, SUM_BITS, "sums")
    check_requant(bias, requant, maps.shape[-3])
    offset, positive, negative, shift = (
        np.asarray(values, np.int64)[:, None, None]
        for values in (bias, requant.multiplier, requant.negative_multiplier, requant.shift)
    )
    product = maps.astype(np.int64) + offset
    product *= np.where(product < 0, negative, positive)
    # Just under a half, and one more where the quotient is odd, sends ties to even.
    odd = (product >> shift) & (shift > 0)
    product += (((1 << shift) - 1) >> 1) + odd
    product >>= shift
    limits = np.iinfo(f"int{requant.bits}")
    return np.clip(product, limits.min, limits.max, out=product).astype(limits.dtype)


def relu(x: ArrayLike) -> NDArray[np.integer]:
    """Replace negative integers by 0. The shape and the width stay."""
    return np.maximum(signed(x, 64, "activations"), 0)


def max_pool(x: ArrayLike, window: Window) -> NDArray[np.int8]:
    """Return each window's largest int8. Padding never wins; each pad is less than the kernel."""
    maps = as_maps(x).astype(np.int8, copy=False)
    check_window(window, maps.shape[-2], maps.shape[-1], covers_input=True)
    return functools.reduce(np.maximum, taps(maps, window, -128)).copy()


def average_pool(x: ArrayLike, window: Window) -> NDArray[np.int8]:
    """Return the mean of each window of int8, rounded to nearest with ties to even.

    Padding counts as zeros, so the exact sum is always divided by the kernel's area. A mean
    cannot overflow.
    """
    maps = as_maps(x).astype(np.int8, copy=False)
    check_window(window, *maps.shape[-2:])
    area = window.kernel[0] * window.kernel[1]
    total = sum(tap.astype(np.int64) for tap in taps(maps, window, 0))
    quotient, remainder = np.divmod(total, area)
    return (quotient + (2 * remainder + (quotient & 1) > area)).astype(np.int8)


def correlate(
    x: NDArray[Any], weights: NDArray[Any], window: Window, dtype: type[np.generic], groups: int = 1
) -> NDArray[Any]:
    """Multiply in float64, which BLAS does fast. It is exact for up to 2**39 int8 products."""
    outputs, terms = len(weights), weights[0].size
    matrices = weights.reshape(groups, -1, terms).astype(np.float64)
    height, width = window.output_size(*x.shape[-2:])
    batch = x.reshape(-1, *x.shape[-3:])
    result = np.empty((len(batch), outputs, height, width), dtype)
    rows = max(1, _BLOCK_VALUES // (max(outputs, groups * terms) * width))
    images = max(1, rows // height)
    for first in range(0, len(batch), images):
        windows = _windows(batch[first : first + images], window, 0)
        for top in range(0, height, rows):
            block = windows[:, :, top : top + rows].transpose(1, 4, 5, 0, 2, 3)
            sums = matrices @ np.ascontiguousarray(block, np.float64).reshape(groups, terms, -1)
            sums = sums.reshape(outputs, *block.shape[3:]).swapaxes(0, 1)
            result[first : first + images, :, top : top + rows] = sums
    return result.reshape(*x.shape[:-3], *result.shape[1:])


def taps(x: NDArray[Any], window: Window, fill: float) -> Iterator[NDArray[Any]]:
    """Yield, for each place in the kernel, the value that every window has there."""
    windows = _windows(x, window, fill)
    return (windows[..., row, column] for row, column in np.ndindex(window.kernel))


def _windows(x: NDArray[Any], window: Window, fill: float) -> NDArray[Any]:
    top, left, bottom, right = window.padding
    if any(window.padding):
        x = np.pad(
            x, [(0, 0)] * (x.ndim - 2) + [(top, bottom), (left, right)], constant_values=fill
        )
    views = sliding_window_view(x, window.kernel, axis=(-2, -1))
    return views[..., :: window.stride[0], :: window.stride[1], :, :]


def check_window(window: Window, height: int, width: int, covers_input: bool = False) -> None:
    """With `covers_input`, no window may lie wholly in the padding."""
    for name, count, least in (("kernel", 2, 1), ("stride", 2, 1), ("padding", 4, 0)):
        values = getattr(window, name)
        if np.shape(values) != (count,) or not all(
            isinstance(value, int | np.integer) and value >= least for value in values
        ):
            raise InputError(f"the {name} must be {count} integers from {least}, not {values!r}")
    kernel = "×".join(map(str, window.kernel))
    if min(window.output_size(height, width)) < 1:
        raise InputError(f"a {kernel} kernel does not fit a {height}×{width} map and its padding")
    if covers_input and any(pad >= window.kernel[i % 2] for i, pad in enumerate(window.padding)):
        raise InputError(f"the padding {window.padding} must be less than the {kernel} kernel")


def check_groups(groups: int, channels: int, outputs: int) -> None:
    if not isinstance(groups, int | np.integer) or groups < 1:
        raise InputError(f"the number of groups must be an integer from 1, not {groups!r}")
    if channels % groups or outputs % groups:
        raise InputError(f"{groups} groups do not divide {channels} channels and {outputs} outputs")


def check_requant(bias: ArrayLike, requant: Requant, channels: int) -> None:
    if requant.bits not in (8, 16):
        raise InputError(f"activations have 8 or 16 bits, not {requant.bits!r}")
    for name, values, low, high in (
        ("biases", bias, -(2**31), 2**31 - 1),
        ("multipliers", requant.multiplier, 0, 2**MULTIPLIER_BITS - 1),
        ("negative multipliers", requant.negative_multiplier, 0, 2**MULTIPLIER_BITS - 1),
        ("shifts", requant.shift, 0, MAX_SHIFT),
    ):
        if (shape := integers(values, low, high, name).shape) != (channels,):
            raise InputError(f"the {name} are {shape}, not one for each of {channels} channels")


def integers(values: ArrayLike, low: int, high: int, name: str) -> NDArray[Any]:
    """Return `values` as an array, of any integer type, if they all lie from `low` to `high`."""
    array = np.asarray(values)
    if array.dtype.kind not in "iu":
        raise InputError(f"the {name} must be integers, not {array.dtype}")
    limits = np.iinfo(array.dtype)
    if array.size and (limits.min < low or limits.max > high):
        for extreme in (int(array.min()), int(array.max())):
            if not low <= extreme <= high:
                raise InputError(f"the {name} must be from {low} to {high}, and one is {extreme}")
    return array


def signed(values: ArrayLike, bits: int, name: str) -> NDArray[Any]:
    return integers(values, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1, name)


def as_maps(x: ArrayLike, bits: int = 8, name: str = "activations") -> NDArray[Any]:
    maps = signed(x, bits, name)
    if maps.ndim < 3 or 0 in maps.shape[-3:]:
        raise InputError(f"the {name} are {maps.shape}, not (..., channels, height, width)")
    return maps

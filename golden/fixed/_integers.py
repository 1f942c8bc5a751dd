"""Arrays of exact integers: int64 where that is enough, Python ints in an object array beyond."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError

Integers = NDArray[Any]


def exact(values: object, what: str) -> Integers:
    """Return `values` as int64 or as Python ints. `what` names them if they are not integers."""
    # Left to itself, NumPy turns [2**63, -1] into floats.
    array = values if isinstance(values, np.ndarray) else np.array(values, object)
    if array.dtype == object:
        for value in array.flat:
            if not isinstance(value, int | np.integer | np.bool_):
                raise InputError(f"{what} must be integers, not {type(value).__name__}")
        array = np.array([int(value) for value in array.flat], object).reshape(array.shape)
    elif array.dtype.kind not in "biu":
        raise InputError(f"{what} must be integers, not {array.dtype}")
    if np.can_cast(array.dtype, np.int64):
        return array.astype(np.int64, copy=False)
    return holding(array, signed_width(array))


def signed_width(values: Integers) -> int:
    """Return how many bits hold all of `values` in two's complement."""
    if values.size == 0:
        return 1
    return max(int(values.max()), ~int(values.min()), 0).bit_length() + 1


def holding(values: Integers, bits: int) -> Integers:
    """Return `values` in a dtype that has room for `bits` bits of two's complement."""
    return values.astype(np.int64 if bits <= 64 else object, copy=False)


def wrap(values: Integers, width: int, signed: bool) -> Integers:
    """Keep the low `width` bits of `values`, which must have at least one dimension."""
    if width + (not signed) > 64:
        values = values.astype(object, copy=False)
    if not signed:
        return values & ((1 << width) - 1)
    if values.dtype == object:
        half = 1 << (width - 1)
        return ((values + half) & (2 * half - 1)) - half
    return (values << (64 - width)) >> (64 - width)


def shift_left(values: Integers, count: int) -> Integers:
    """Return `values * 2**count` without loss, for `values` of at least one dimension."""
    if count == 0:
        return values
    if values.dtype != object:
        values = holding(values, signed_width(values) + count)
    return values << count

"""Assignment to a format: round to its step, then bring the result into its range."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.golden.fixed._integers import Integers, exact, holding, shift_left, wrap

if TYPE_CHECKING:
    from bittrue.golden.fixed._format import Format

_Floats = NDArray[np.float64]

# Floats are converted in blocks of this size, so that the temporaries stay in the CPU's cache.
_BLOCK_VALUES = 1 << 14
# Up to so many, Python's own arithmetic takes less time than NumPy needs to get going.
_FEW_VALUES = 48
# Scaling by a power of two within this exponent needs no subnormal or infinite factor.
_SAFE_EXPONENT = 1000


def from_format(raw: Integers, source: Format, target: Format) -> Integers:
    """Convert raw integers from one format to another."""
    if source == target:
        # C++ copies the bits, so even AP_SAT_SYM lets the lowest value through.
        return raw.copy()
    rounding = target.rounding
    # The headers round towards zero by adding 1 to a negative value's integer bits. Where it has
    # none, that gives -1, as flooring does.
    if target.is_ap_int and source.integer_bits > 0:
        rounding = "AP_TRN_ZERO"
    dropped_bits = source.fraction_bits - target.fraction_bits
    return _assign(raw.ravel(), dropped_bits, rounding, target).reshape(raw.shape)


def from_integers(x: object, target: Format) -> Integers:
    """Convert integers of any size to raw integers."""
    values = exact(x, "values")
    raw = _assign(values.ravel(), -target.fraction_bits, target.rounding, target)
    return raw.reshape(values.shape)


def from_numbers(x: object, target: Format) -> Integers:
    """Convert integers or floats, all of one type, to raw integers."""
    values = np.asarray(x)
    if values.dtype.kind in "biu" or isinstance(x, int):
        return from_integers(values, target)
    if values.dtype.kind != "f" or values.dtype.itemsize > 8:
        found = values.dtype.name if isinstance(x, np.ndarray | list | tuple) else type(x).__name__
        raise InputError(f"cannot convert {found} to {target}; give integers or floats to 64 bits")
    if values.size <= _FEW_VALUES and (raw := _from_few_floats(values, target)) is not None:
        return raw
    flat = values.astype(np.float64, copy=False).ravel()
    finite = np.isfinite(flat)
    if not finite.all():
        raise InputError(f"cannot convert {flat[~finite][0]} to {target}")
    starts = range(0, max(flat.size, 1), _BLOCK_VALUES)
    blocks = [_from_floats(flat[start : start + _BLOCK_VALUES], target) for start in starts]
    return np.concatenate(blocks).reshape(values.shape)


def to_float(raw: Integers, fraction_bits: int) -> _Floats:
    """Return `raw * 2**-fraction_bits`, rounded once, with ties to even."""
    if raw.dtype != object and abs(fraction_bits) <= _SAFE_EXPONENT - 64:
        return np.asarray(raw * 2.0**-fraction_bits)

    def nearest(value: int) -> float:
        try:
            return (value << max(-fraction_bits, 0)) / (1 << max(fraction_bits, 0))
        except OverflowError:
            return math.inf if value > 0 else -math.inf

    return np.array(list(map(nearest, raw.ravel().tolist())), np.float64).reshape(raw.shape)


def _from_few_floats(x: NDArray[np.floating], target: Format) -> Integers | None:
    """Convert under the commonest modes. None for the others, and for what is not finite."""
    bits, low, high = target.fraction_bits, target.min_raw, target.max_raw
    is_plain = not target.is_ap_int and not target.saturation_bits and target.width < 64
    is_common = target.rounding in ("AP_TRN", "AP_RND") and target.overflow in ("AP_SAT", "AP_WRAP")
    if not (is_plain and is_common and 0 <= bits <= _SAFE_EXPONENT):
        return None
    scale, rounds = 2.0 ** (bits + 1), target.rounding == "AP_RND"
    try:
        raw = [math.floor(value * scale) + rounds >> 1 for value in x.ravel().tolist()]
    except (OverflowError, ValueError):
        return None
    if raw and (min(raw) < low or max(raw) > high):
        if target.overflow == "AP_SAT":
            raw = [min(max(value, low), high) for value in raw]
        else:
            raw = [(value - low) % (high - low + 1) + low for value in raw]
    return np.array(raw, np.int64).reshape(x.shape)


def _from_floats(x: _Floats, target: Format) -> Integers:
    if target.is_ap_int:
        # The headers' conversion turns a small negative number into +1.
        x = np.where((x < 0) & (x > -0.5), 1.0, np.trunc(x))
    return _assign(_quarter_steps(x, target.fraction_bits), 2, target.rounding, target)


def _quarter_steps(x: _Floats, fraction_bits: int) -> Integers:
    """Return `x` with two extra fraction bits, the lower one set if anything lies at or below it.

    Every rounding mode treats that integer as it would treat `x`.
    """
    if abs(fraction_bits) <= _SAFE_EXPONENT:
        with np.errstate(over="ignore", under="ignore"):
            halves = x * 2.0 ** (fraction_bits + 1)
        awkward = np.abs(halves) >= 2.0**62
        if fraction_bits < 0:
            awkward |= (halves == 0) & (x != 0)
    else:
        halves, awkward = np.zeros_like(x), np.ones(x.shape, bool)
    halves[awkward] = 0
    whole = np.floor(halves)
    quarters: Integers = 2 * whole.astype(np.int64) + (whole != halves)
    if awkward.any():
        quarters = quarters.astype(object)
        up, down = max(fraction_bits + 1, 0), max(-fraction_bits - 1, 0)
        ratios = map(float.as_integer_ratio, x[awkward].tolist())
        parts = (divmod(top << up, bottom << down) for top, bottom in ratios)
        quarters[awkward] = np.array([2 * count + bool(rest) for count, rest in parts], object)
    return quarters


def _assign(values: Integers, dropped_bits: int, rounding: str, target: Format) -> Integers:
    """Return `values / 2**dropped_bits` as new raw integers of `target`. `values` is 1-D."""
    if dropped_bits <= 0:
        floor = rounded = shift_left(values, -dropped_bits)
    else:
        if values.dtype != object:
            values = holding(values, dropped_bits + 2)
        floor = rounded = values >> dropped_bits
        if rounding != "AP_TRN":
            rest = values & ((1 << dropped_bits) - 1)
            rounded = floor + _rounds_up(floor, rest, 1 << (dropped_bits - 1), rounding)
    if target.max_raw >> 63:
        floor, rounded = floor.astype(object, copy=False), rounded.astype(object, copy=False)
    return target._stored(_into_range(rounded, floor, target))


def _rounds_up(floor: Integers, rest: Integers, half: int, rounding: str) -> NDArray[np.bool_]:
    """Say where `floor + rest / (2 * half)` rounds to `floor + 1`."""
    match rounding:
        case "AP_TRN_ZERO":
            return (rest != 0) & (floor < 0)
        case "AP_RND":
            return rest >= half
        case "AP_RND_MIN_INF":
            return rest > half
        case "AP_RND_ZERO":
            tie_goes_up = floor < 0
        case "AP_RND_INF":
            tie_goes_up = floor >= 0
        case _:
            tie_goes_up = _bit(floor, 0)
    return (rest > half) | ((rest == half) & tie_goes_up)


def _into_range(rounded: Integers, floor: Integers, target: Format) -> Integers:
    low, high = target.min_raw, target.max_raw
    if target.overflow == "AP_SAT_SYM" and target.signed:
        low |= 1  # -high, except that a 1-bit type keeps its -1
    if target.overflow in ("AP_SAT", "AP_SAT_SYM"):
        return np.minimum(np.maximum(rounded, low), high)
    result = wrap(rounded, target.width, target.signed)
    if target.overflow != "AP_WRAP" or target.saturation_bits:
        outside = result != rounded
        if target.overflow == "AP_SAT_ZERO":
            result[outside] = 0
        else:
            result[outside] = _wrap_specially(result[outside], floor[outside], target)
    return result


def _wrap_specially(wrapped: Integers, floor: Integers, target: Format) -> Integers:
    """Finish values that overflowed under AP_WRAP_SM, or under AP_WRAP with saturation bits."""
    width, saturated = target.width, target.saturation_bits
    negative = floor < 0
    if target.overflow == "AP_WRAP_SM":
        if saturated == 0:
            # The headers take the lowest deleted bit from before rounding.
            mirrored = _bit(floor, width) != (wrapped < 0)
        elif saturated == 1:
            mirrored = negative != (wrapped < 0)
        else:
            mirrored = negative == _bit(wrapped, width - saturated)
        wrapped = np.where(mirrored, ~wrapped, wrapped)
        if saturated == 0:
            return wrapped
    kept = (1 << (width - saturated)) - 1
    low_bits = wrapped & kept
    # An unsigned type fills its top bits with ones even for a negative value.
    return np.where(
        negative & target.signed, low_bits | target.min_raw, low_bits | (target.max_raw & ~kept)
    )


def _bit(values: Integers, index: int) -> NDArray[np.bool_]:
    return ((values >> index) & 1).astype(bool)

"""Whether two arrays hold exactly the same values, and if not, how they differ.

Any NaN equals any other, and -0.0 is not 0.0. That holds in structs and complex numbers too.
"""

import ctypes
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.golden import fixed
from bittrue.testbenches.calls.patterns import patterns
from bittrue.testbenches.design.elements import Data, Element

# Wrong values beyond these are counted but not classified.
_CLASSIFIED = 2000
_COPIED_BYTES = 1 << 16
_memcmp = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)(
    ("memcmp", ctypes.CDLL(None))
)
# The distance to a NaN or an infinity.
_INCOMPARABLE = 2**64 - 1


def is_identical(one: Data, other: Data) -> bool:
    """Whether two plain arrays have the same type, shape and bytes. If not, they may be equal."""
    if type(one) is not np.ndarray or type(other) is not np.ndarray:
        return False
    if one.dtype != other.dtype or one.shape != other.shape or one.dtype.kind not in "biuf":
        return False
    return has_same_bytes(one, other)


def has_same_bytes(one: NDArray[Any], other: NDArray[Any]) -> bool:
    """Large arrays are compared where they lie."""
    are_whole = one.flags.c_contiguous and other.flags.c_contiguous
    if one.nbytes < _COPIED_BYTES or one.nbytes != other.nbytes or not are_whole:
        return one.tobytes() == other.tobytes()
    starts = one.ctypes.data, other.ctypes.data
    return starts[0] == starts[1] or not _memcmp(*starts, one.nbytes)


def difference(
    element: Element,
    actual: Data,
    expected: Data,
    excused: Any = np.False_,
    tolerance_ulps: int = 0,
    noise: Data | None = None,
) -> str | None:
    """Return how `actual` differs, in words. The flat `excused` marks values that do not count.

    `noise` is what bittrue had filled the output with, which is never shown as the device's.
    """
    if expected.size and not actual.size:
        return f"the device gave 0 values, the model {expected.size}: it was never written"
    if actual.size != expected.size:
        return f"the device gave {actual.size} values, the model {expected.size}"
    shapes = [[size for size in data.shape if size != 1] for data in (actual, expected)]
    if shapes[0] != shapes[1] and min(map(len, shapes)) > 1:
        return f"its shape is {actual.shape}, but the model's is {expected.shape}"
    got, wanted = exact(actual), exact(expected)
    if misfit := _misfit(got.dtype, wanted.dtype):
        return misfit
    wrong = wrong_indices(element, actual, expected, excused, tolerance_ulps)
    if not wrong.size:
        return None
    first, shape = wrong[0], max(actual.shape, expected.shape, key=len)
    heading = ""
    if actual.size > 1:
        heading = f"{wrong.size} of {actual.size} values are wrong; the first is "
        heading += f"{_index(first, shape)}: "
    if noise is not None and noise.size == actual.size:
        is_changed = differs(element, got[wrong], exact(noise)[wrong])
        if not is_changed[0]:
            others = int(np.count_nonzero(~is_changed)) - 1
            rest = f", as are {others} more" if others else ""
            return f"{heading}expected {_show(wanted[first])}, but it is unchanged{rest}"
        wrong = wrong[is_changed]
    values = f"expected {_show(wanted[first])}, got {_show(got[first])}"
    element = element.part(None, got.dtype)
    if got.dtype.names:
        values = _in_field(
            element, got[first : first + 1], wanted[first : first + 1], tolerance_ulps
        )
    is_float = (
        element.layout is not None and element.layout.kind == "f" and wanted.dtype.kind != "c"
    )
    apart = _ulps_apart(element, got[wrong], wanted[wrong]) if is_float else np.zeros(1)
    if 0 < apart[0] < _INCOMPARABLE:
        values += f", {ulps_text(int(apart[0]))} away"
    values = heading + values
    if is_float:
        return values + _float_causes(element, wanted[wrong], apart, wrong, shape)
    if element.layout is not None or wanted.dtype.kind in "cV":
        return values
    sample = wrong[:_CLASSIFIED]
    causes = patterns(element, got[sample].tolist(), wanted[sample].tolist())
    if set(causes) == {None}:
        return values
    lines = (
        f"\n  {count} {cause or 'fit no numeric pattern'}" for cause, count in causes.most_common()
    )
    scope = f"\n  Of the first {sample.size}:" if sample.size < wrong.size else ""
    return values + scope + "".join(lines)


def wrong_indices(
    element: Element, actual: Data, expected: Data, excused: Any, tolerance_ulps: int
) -> NDArray[np.intp]:
    """Return the flat indices of the wrong values; none if the two cannot be set side by side."""
    got, wanted = exact(actual), exact(expected)
    if got.size != wanted.size or _misfit(got.dtype, wanted.dtype):
        return np.zeros(0, np.intp)
    wrong = np.flatnonzero(differs(element, got, wanted, tolerance_ulps))
    return wrong[~excused[wrong]] if np.ndim(excused) else wrong


def alike_as_floats(element: Element, actual: Data, expected: Data, tolerance_ulps: int) -> Any:
    """Mark the integers whose bits, taken as floats, are within a tolerance or are both NaN.

    C passes a NaN's payload on, but the vendor's cores give one NaN. Only that one is accepted,
    since small negative integers have the bits of NaNs too.
    """
    got, wanted = exact(actual), exact(expected)
    if got.size != wanted.size or not {got.dtype.kind, wanted.dtype.kind} <= {"i", "u"}:
        return np.False_
    size = element.bits // 8
    words = [values.astype(f"<u{size}") for values in (got, wanted)]
    one, other = (each.view(f"<f{size}") for each in words)
    floats = Element("", element.bits, layout=one.dtype)
    is_quiet_nan = words[0] == np.array(np.nan, one.dtype).view(words[0].dtype)
    alike = is_quiet_nan & np.isnan(other)
    return alike | (_ulps_apart(floats, one, other) <= tolerance_ulps) if tolerance_ulps else alike


def ulps_text(count: int) -> str:
    return f"{count:,} ulp{'s' * (count != 1)}"


def _index(flat: Any, shape: tuple[int, ...]) -> str:
    return f"[{', '.join(str(axis) for axis in np.unravel_index(flat, shape))}]"


def _in_field(element: Element, got: NDArray[Any], wanted: NDArray[Any], ulps: int) -> str:
    """Return how one struct differs, by its first wrong field."""
    for name in got.dtype.names or ():
        part = element.part(name, got.dtype[name].base)
        if found := difference(part, got[name][0, ...], wanted[name][0, ...], np.False_, ulps):
            return f"in field `{name}`, {found}"
    raise AssertionError("no field differs")


def _ulps_apart(element: Element, got: NDArray[Any], wanted: NDArray[Any]) -> NDArray[np.uint64]:
    """Return how many floats of the device's type lie from each value to the other."""
    with np.errstate(over="ignore"):
        pair = [np.asarray(values.astype(element.layout)) for values in (got, wanted)]
    sign = np.uint64(1 << element.bits - 1)
    words = [values.view(f"<u{element.bits // 8}").astype(np.uint64) for values in pair]
    one, other = (np.where(word & sign, sign - (word ^ sign), sign | word) for word in words)
    apart = np.maximum(one, other) - np.minimum(one, other)
    return np.where(np.isfinite(pair[0]) & np.isfinite(pair[1]), apart, np.uint64(_INCOMPARABLE))


def _float_causes(
    element: Element, wanted: NDArray[Any], apart: NDArray[Any], wrong: NDArray[Any], shape: Any
) -> str:
    lines = []
    finite = np.where(apart < _INCOMPARABLE, apart, 0)
    if finite.max() > finite[0]:
        where = _index(wrong[finite.argmax()], shape)
        lines.append(f"The largest error is {ulps_text(int(finite.max()))}, at {where}.")
    with np.errstate(over="ignore"):
        sizes = abs(wanted.astype(element.layout))
    if tiny := np.count_nonzero((sizes > 0) & (sizes < np.finfo(sizes.dtype).smallest_normal)):
        lines.append(f"The model has {tiny} subnormal, which the vendor's cores flush to zero.")
    return "".join(f"\n  {line}" for line in lines)


def exact(data: Data) -> NDArray[Any]:
    """Return flat values that lose nothing."""
    if not isinstance(data, fixed.Array):
        return data.ravel()
    if data.format.width <= 53:
        return np.ravel(data.to_float())
    step = Fraction(2) ** -data.format.fraction_bits
    return np.array([int(raw) * step for raw in np.ravel(data.raw)], object)


def _misfit(got: np.dtype[Any], wanted: np.dtype[Any]) -> str | None:
    """Return why two types cannot be compared. Fields are matched by name."""
    if got.shape != wanted.shape or set(got.base.names or ()) != set(wanted.base.names or ()):
        return f"its type is {got}, but the model's is {wanted}"
    misfits = (_misfit(got.base[name], wanted.base[name]) for name in got.base.names or ())
    return next(filter(None, misfits), None)


def differs(
    element: Element, got: NDArray[Any], wanted: NDArray[Any], tolerance_ulps: int = 0
) -> NDArray[np.bool_]:
    element = element.part(None, got.dtype)
    if got.dtype.names:
        wrong = np.zeros(got.shape, bool)
        for name in got.dtype.names:
            in_field = differs(
                element.part(name, got.dtype[name].base), got[name], wanted[name], tolerance_ulps
            )
            wrong |= in_field.any(axis=tuple(range(got.ndim, in_field.ndim)))
        return wrong
    if element.layout is not None and element.layout.kind == "c":
        part, wanted = element.part("real", np.finfo(element.layout).dtype), wanted.astype(complex)
        halves = ((got.real, wanted.real), (got.imag, wanted.imag))
        return np.logical_or(*(differs(part, *half, tolerance_ulps) for half in halves))
    if wanted.dtype.kind == "c":
        return differs(element, got.real, wanted.real, tolerance_ulps) | (wanted.imag != 0)
    if element.layout is not None and element.layout.kind == "f":
        # The model's value is rounded to the device's type, as an assignment in C rounds it.
        with np.errstate(over="ignore"):
            rounded = wanted.astype(element.layout)
        same = (got == rounded) & (np.signbit(got) == np.signbit(rounded))
        if tolerance_ulps:
            same |= _ulps_apart(element, got, rounded) <= tolerance_ulps
        return ~(same | (np.isnan(got) & np.isnan(rounded)))
    # NumPy compares a 64-bit integer with a float as floats. Python does not.
    mixed = (got.dtype.kind == "f") != (wanted.dtype.kind == "f") and element.bits > 53
    if mixed:
        got, wanted = got.astype(object), wanted.astype(object)
    wrong = got != wanted
    if element.either_sign and wrong.any():
        got, wanted = got.astype(object), wanted.astype(object)
        low, high = element.raw_range
        wrong &= (abs(got - wanted) != 1 << element.bits) | (wanted < low) | (wanted > high)
    return wrong


def _show(value: Any) -> str:
    if isinstance(value, Fraction):
        return f"{float(value)!r} (exactly {value})"
    return str(value.item() if isinstance(value, np.generic) else value)

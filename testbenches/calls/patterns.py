"""Names the arithmetic that would turn the model's values into the device's, where one would."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from bittrue.testbenches.design.elements import Element

# In a narrower type, most values are at a limit or next to one.
_LEAST_BITS = 4

#: The device's value and the model's, in units of the last place.
_Pair = tuple[Fraction, Fraction]


def patterns(element: Element, got: Sequence[Any], wanted: Sequence[Any]) -> Counter[str | None]:
    """Count wrong values by their cause, which is None where no cause fits."""
    step = Fraction(2) ** -(element.format.fraction_bits if element.format else 0)
    low = -(1 << element.bits) // 2 if element.signed else 0
    high = low + (1 << element.bits) - 1
    causes: Counter[str | None] = Counter()
    rest: list[_Pair] = []
    for device, model in zip(got, wanted, strict=True):
        if model != model or abs(model) == float("inf"):
            causes[None] += 1
            continue
        pair = Fraction(device) / step, Fraction(model) / step
        if cause := _alone(*pair, low, high):
            causes[cause] += 1
        else:
            rest.append(pair)
    if rest:
        causes[_together(element, rest, low, high)] += len(rest)
    return causes


def _alone(device: Fraction, model: Fraction, low: int, high: int) -> str | None:
    """A model with more range or precision than the device's type proves a cause by one value."""
    span = high - low + 1
    if low <= model <= high:
        is_rounded = model.denominator != 1 and abs(device - model) < 1
        return (
            "look like rounding: the model has more precision than the type" if is_rounded else None
        )
    if (device == high and model > high) or (device == low and model < low):
        return "look like saturation: the device clipped a value that does not fit its type"
    if min((device - model) % span, (model - device) % span) < 1:
        return "look like wrap: the device wrapped a value that does not fit its type"
    return None


def _together(element: Element, pairs: Sequence[_Pair], low: int, high: int) -> str | None:
    """A weaker sign counts only if every one of the values shows it."""
    if element.bits < _LEAST_BITS or not all(low <= model <= high for _, model in pairs):
        return None
    limits, far = (low, high), (high - low) / 2
    # What wraps lands at the other end. An unsigned 0 is too common to be a sign of anything.
    has_jumped = 2 * sum(abs(device - model) > far for device, model in pairs) >= len(pairs)
    if has_jumped and all(model in limits and model for _, model in pairs):
        return "look like wrap: the model is at its limit, where the device overflowed"
    if has_jumped and all(device in limits and device for device, _ in pairs):
        return "look like saturation: the device is at its limit, where the model wraps"
    has_fraction = element.format is not None and element.format.fraction_bits > 0
    is_near = all(abs(device - model) == 1 and model not in limits for device, model in pairs)
    if has_fraction and is_near:
        return "look like rounding: they are off by one in the last place"
    return None

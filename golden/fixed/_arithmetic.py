"""The operators: the format of each result, and its raw integers.

Raw operands have at least one dimension here, because NumPy hands back 0-d results as scalars.
"""

import dataclasses
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.golden.fixed._convert import from_format
from bittrue.golden.fixed._format import MAX_WIDTH, Format, ap_int
from bittrue.golden.fixed._integers import Integers, holding, shift_left, wrap

Relation = Callable[..., NDArray[np.bool_]]

_FLOAT64_EXACT_BITS = 53


class Term(NamedTuple):
    """An operand or a result."""

    raw: Integers
    format: Format


def add(a: Term, b: Term) -> Term:
    result = _sum_format(a.format, b.format, a.format.signed or b.format.signed)
    return Term(_aligned(a, result) + _aligned(b, result), result)


def subtract(a: Term, b: Term) -> Term:
    result = _sum_format(a.format, b.format, signed=True)
    return Term(_aligned(a, result) - _aligned(b, result), result)


def multiply(a: Term, b: Term) -> Term:
    result = _product_format(a.format, b.format)
    return Term(result._stored(a.raw) * result._stored(b.raw), result)


def divide(a: Term, b: Term) -> Term:
    """Divide towards zero. The quotient has the step of `a`, or a finer one if `b`'s is above 1."""
    top, bottom = a.format, b.format
    if (b.raw == 0).any():
        raise InputError(f"division of {top} by zero")
    result = _quotient_format(top, bottom)
    scale = max(bottom.fraction_bits, 0)
    bits = max(top.width + scale, bottom.width)
    dividend, divisor = holding(a.raw, bits + 1) << scale, holding(b.raw, bits + 1)
    wider = max(top, bottom, key=lambda each: (each.width, each.signed))
    if result.is_ap_int and result.signed and not wider.signed:
        # A wider unsigned operand makes the headers read both as unsigned.
        dividend, divisor = (wrap(each, bits + 1, signed=False) for each in (dividend, divisor))
    quotient = np.abs(dividend) // np.abs(divisor)
    quotient = np.where((dividend < 0) != (divisor < 0), -quotient, quotient)
    if top.signed and bottom.signed and not result.is_ap_int:
        # The headers divide at the operands' width, where the lowest raw value over -1 wraps.
        quotient = wrap(quotient, bits, signed=True)
    return Term(result._stored(wrap(quotient, result.width, result.signed)), result)


def divide_c_integer(a: Term, b: Term) -> Term:
    """Divide a plain C integer. The headers return that in the format of `b / a`."""
    result = _quotient_format(b.format, a.format)
    return Term(from_format(*divide(a, b), result), result)


def negate(a: Term) -> Term:
    if a.format.is_ap_int:
        return subtract(Term(np.zeros(1, np.int64), ap_int(1, signed=False)), a)
    result = _grown(a.format.width + 1, a.format.integer_bits + 1, signed=True, is_ap_int=False)
    return Term(-result._stored(a.raw), result)


def shift(a: Term, count: Term, direction: int) -> Term:
    """Move the bits within their format, with no rounding or saturation. Direction 1 is left."""
    width = a.format.width
    left = direction * np.clip(count.raw, -width, width).astype(np.int64)
    # Bits that leave an int64 are above the width, where `wrap` would drop them anyway.
    moved = (a.raw << np.maximum(left, 0)) >> np.maximum(-left, 0)
    return Term(wrap(moved, width, a.format.signed), a.format)


def total(a: Term, axes: tuple[int, ...], count: int) -> Term:
    """Sum over `axes`, which hold `count` values. The summed axes stay, with length 1."""
    result = _accumulator_format(a.format, count)
    return Term(result._stored(a.raw).sum(axes, keepdims=True), result)


def matmul(a: Term, b: Term) -> Term:
    result = _accumulator_format(_product_format(a.format, b.format), a.raw.shape[-1])
    if result.width <= _FLOAT64_EXACT_BITS:
        # Every partial sum is exact in float64, and BLAS is far faster than integer loops.
        raw = np.asarray(a.raw.astype(np.float64) @ b.raw.astype(np.float64)).astype(np.int64)
    else:
        left, right = result._stored(a.raw), result._stored(b.raw)
        raw = np.asarray(left @ right, left.dtype)
    return Term(raw, result)


def compare(a: Term, b: Term, relation: Relation) -> NDArray[np.bool_]:
    """Compare by value, except where C's rules would read a signed operand as unsigned."""
    finer_by = a.format.fraction_bits - b.format.fraction_bits
    x, x_width = shift_left(a.raw, max(-finer_by, 0)), a.format.width
    y, y_width = b.raw, b.format.width
    # The widths below are those of the headers' own aligned copies, which decide the rules.
    if finer_by < 0:
        x_width += 1 - finer_by
    elif finer_by > 0:
        y_width += finer_by
        if b.format.overflow == "AP_SAT_SYM":
            y = from_format(y, b.format, dataclasses.replace(b.format, width=y_width))
        else:
            y = shift_left(y, finer_by)
    if a.format.signed != b.format.signed:
        widest = max(x_width, y_width)
        unsigned_width = y_width if a.format.signed else x_width
        if relation in (operator.eq, operator.ne):
            bits = max(widest, 64 if x_width == y_width else 32)
            x, y = wrap(x, bits, signed=True), wrap(y, bits, signed=True)
        elif unsigned_width == widest >= 32:
            x, y = wrap(x, widest + 1, signed=False), wrap(y, widest + 1, signed=False)
    return relation(x, y)


def _aligned(term: Term, result: Format) -> Integers:
    return result._stored(term.raw) << (result.fraction_bits - term.format.fraction_bits)


def _sum_format(a: Format, b: Format, signed: bool) -> Format:
    # Beside a signed operand, an unsigned one needs a sign bit of its own.
    integer_bits = 1 + max(
        a.integer_bits + (b.signed and not a.signed), b.integer_bits + (a.signed and not b.signed)
    )
    width = integer_bits + max(a.fraction_bits, b.fraction_bits)
    return _grown(width, integer_bits, signed, a.is_ap_int and b.is_ap_int)


def _product_format(a: Format, b: Format) -> Format:
    width, integer_bits = a.width + b.width, a.integer_bits + b.integer_bits
    return _grown(width, integer_bits, a.signed or b.signed, a.is_ap_int and b.is_ap_int)


def _quotient_format(top: Format, bottom: Format) -> Format:
    return _grown(
        top.width + bottom.signed + max(bottom.fraction_bits, 0),
        top.integer_bits + bottom.signed + bottom.fraction_bits,
        top.signed or bottom.signed,
        top.is_ap_int and bottom.is_ap_int,
    )


def _accumulator_format(term: Format, count: int) -> Format:
    extra = max(count - 1, 0).bit_length()
    return _grown(term.width + extra, term.integer_bits + extra, term.signed, term.is_ap_int)


def _grown(width: int, integer_bits: int, signed: bool, is_ap_int: bool) -> Format:
    if max(width, abs(integer_bits)) > MAX_WIDTH:
        raise InputError(
            f"the result needs {width} bits, {integer_bits} of them integer bits, and the limit is "
            f"{MAX_WIDTH}; cast intermediate results to a narrower format"
        )
    return Format(width, integer_bits, signed, is_ap_int=is_ap_int)

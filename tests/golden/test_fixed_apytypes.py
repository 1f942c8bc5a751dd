"""The fixed-point types against APyTypes, on random formats. APyTypes has signed types only."""

import dataclasses
import itertools
import math
import operator

from apytypes import APyFixed, APyFixedArray, OverflowMode, QuantizationMode
from hypothesis import given
from hypothesis import strategies as st

from bittrue.golden.fixed import Format

ROUNDING = {
    "AP_RND": QuantizationMode.TIES_POS,
    "AP_RND_ZERO": QuantizationMode.TIES_ZERO,
    "AP_RND_MIN_INF": QuantizationMode.TIES_NEG,
    "AP_RND_INF": QuantizationMode.TIES_AWAY,
    "AP_RND_CONV": QuantizationMode.TIES_EVEN,
    "AP_TRN": QuantizationMode.TO_NEG,
    "AP_TRN_ZERO": QuantizationMode.TO_ZERO,
}
OVERFLOW = {"AP_WRAP": OverflowMode.WRAP, "AP_SAT": OverflowMode.SAT}


@st.composite
def formats(draw):
    width = draw(st.integers(1, 12) | st.integers(24, 34) | st.integers(60, 68) | st.just(200))
    return Format(width, draw(st.integers(-4, width + 4)))


@st.composite
def arrays(draw, shape=(6,)):
    t = draw(formats())
    raws = st.integers(t.min_raw, t.max_raw) | st.sampled_from((t.min_raw, t.max_raw))
    size = math.prod(shape)
    return t.from_raw(draw(st.lists(raws, min_size=size, max_size=size))).reshape(shape)


def theirs(a):
    t = a.format
    patterns = (a.raw.astype(object) % (1 << t.width)).tolist()
    return APyFixedArray(patterns, bits=t.width, int_bits=t.integer_bits)


def assert_identical(ours, expected):
    assert (ours.format.width, ours.format.integer_bits) == (expected.bits, expected.int_bits)
    assert theirs(ours).to_bits() == expected.to_bits()


def their_cast(x, t):
    # APyTypes can saturate wrongly when scaling or rounding outgrows its storage, so widen first.
    x = x.cast(int_bits=x.int_bits + 1, frac_bits=max(x.frac_bits, t.fraction_bits))
    return x.cast(
        bits=t.width,
        int_bits=t.integer_bits,
        quantization=ROUNDING[t.rounding],
        overflow=OVERFLOW[t.overflow],
    )


def with_each_mode(t):
    for rounding, overflow in itertools.product(ROUNDING, OVERFLOW):
        yield dataclasses.replace(t, rounding=rounding, overflow=overflow)


@given(arrays(), formats())
def test_cast(a, plain):
    for t in with_each_mode(plain):
        assert_identical(a.cast(t), their_cast(theirs(a), t))


@given(st.floats(allow_nan=False, allow_infinity=False), st.integers(-99, 99), formats())
def test_quantize(anywhere, quarter_steps, plain):
    for x in (anywhere, math.ldexp(quarter_steps, -plain.fraction_bits - 2)):
        top, bottom = x.as_integer_ratio()
        exactly = APyFixed((top << 1100) // bottom % (1 << 2200), int_bits=1100, frac_bits=1100)
        for t in with_each_mode(plain):
            assert int(t.quantize(x)) % (1 << t.width) == their_cast(exactly, t).to_bits()


@given(arrays(), arrays())
def test_arithmetic(a, b):
    for operation in (operator.add, operator.sub, operator.mul):
        assert_identical(operation(a, b), operation(theirs(a), theirs(b)))
    for operation in (operator.neg, abs):
        assert_identical(operation(a), operation(theirs(a)))
    for relation in (operator.eq, operator.lt, operator.ge):
        assert relation(a, b).tolist() == list(map(relation, theirs(a), theirs(b)))


@given(arrays(), arrays())
def test_division_is_theirs_cut_towards_zero(a, b):
    usable = (b.raw != 0) & ((a.raw != a.format.min_raw) | (b.raw != -1))
    for x, y, quotient in zip(a[usable], b[usable], a[usable] / b[usable], strict=True):
        t = dataclasses.replace(quotient.format, rounding="AP_TRN_ZERO")
        fine = theirs(x.reshape(1)).cast(int_bits=x.format.integer_bits, frac_bits=500)
        assert_identical(quotient.reshape(1), their_cast(fine / theirs(y.reshape(1)), t))


@given(arrays((3, 5)), arrays((5, 2)), st.sampled_from((0, 1)))
def test_sum_and_matmul(a, b, axis):
    assert_identical(a.sum(axis), theirs(a).sum(axis))
    assert_identical(a @ b, theirs(a) @ theirs(b))

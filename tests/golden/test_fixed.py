"""The fixed-point interface: spelling, input types, shapes and errors."""

import dataclasses
import operator
import pickle
import re
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bittrue.errors import InputError
from bittrue.golden.fixed import Array, Format

NARROW = Format.parse("ap_fixed<16,6,AP_RND,AP_SAT>")
WIDE = Format.parse("ap_fixed<128,100>")
both = pytest.mark.parametrize("t", [NARROW, WIDE], ids=str)


def refused(message):
    return pytest.raises(InputError, match=re.escape(message))


@pytest.mark.parametrize(
    ("text", "expected", "spelling"),
    [
        ("ap_fixed<16,6,AP_RND,AP_SAT>", Format(16, 6, True, "AP_RND", "AP_SAT"), None),
        ("ap_fixed<48, 24, AP_TRN, AP_WRAP, 0>", Format(48, 24), "ap_fixed<48,24>"),
        ("ap_fixed<16, 6, (ap_q_mode)5, (ap_o_mode)3, 0>", Format(16, 6), "ap_fixed<16,6>"),
        (" ap_fixed <16,6,5,3,0> ", Format(16, 6), "ap_fixed<16,6>"),
        ("ap_fixed<8,-2,0>", Format(8, -2, rounding="AP_RND"), "ap_fixed<8,-2,AP_RND,AP_WRAP>"),
        ("ap_fixed<8,12,AP_TRN,AP_WRAP,2>", Format(8, 12, saturation_bits=2), None),
        ("ap_ufixed<8,0>", Format(8, 0, signed=False), None),
        ("ap_fixed<12,12>", Format(12, 12), None),
        ("ap_int<12>", Format(12, 12, is_ap_int=True), None),
        ("ap_uint<128>", Format(128, 128, signed=False, is_ap_int=True), None),
    ],
)
def test_spelling(text, expected, spelling):
    assert Format.parse(text) == Format.parse(str(expected)) == expected
    assert hash(Format.parse(text)) == hash(expected)
    assert str(expected) == (spelling or text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("float", "expected ap_int<W>, ap_uint<W>"),
        ("ap_int<8>*", "expected ap_int<W>, ap_uint<W>"),
        (None, "expected ap_int<W>, ap_uint<W>"),
        ("ap_int<8,4>", "expected 1 parameter, found 2"),
        ("ap_fixed<8>", "expected 2 to 5 parameters, found 1"),
        ("ap_fixed<8,4,5,3,0,0>", "expected 2 to 5 parameters, found 6"),
        ("ap_fixed<W,4>", "width must be a decimal integer, not 'W'"),
        ("ap_int<010>", "width must be a decimal integer, not '010'"),
        ("ap_int<0>", "width must be an integer from 1 to 4096, not 0"),
        ("ap_int<4097>", "width must be an integer from 1 to 4096, not 4097"),
        ("ap_fixed<8,-5000>", "integer_bits must be an integer from -4096 to 4096, not -5000"),
        ("ap_fixed<8,4,AP_SAT>", "unknown rounding mode 'AP_SAT'; choose from AP_RND, "),
        ("ap_fixed<8,4,(ap_o_mode)3>", "unknown rounding mode '(ap_o_mode)3'"),
        ("ap_fixed<8,4,5,5>", "unknown overflow mode '5'; choose from AP_SAT, "),
        ("ap_fixed<8,4,5,3,9>", "saturation_bits must be an integer from 0 to 8, not 9"),
        ("ap_ufixed<8,4,AP_TRN,AP_WRAP_SM>", "AP_WRAP_SM needs a signed type"),
    ],
)
def test_bad_spelling(text, cause):
    with refused(f"cannot read the type {text!r}: {cause}"):
        Format.parse(text)


def test_fields():
    t = Format(np.int64(100), np.int64(-3))
    assert (t.fraction_bits, t.min_raw, t.max_raw) == (103, -(2**99), 2**99 - 1)
    with refused("width must be an integer from 1 to 4096, not 8.0"):
        Format(8.0, 4)
    with refused("signed must be True or False, not 'AP_RND'"):
        Format(8, 4, "AP_RND")
    with refused("ap_int and ap_uint have no fraction bits and no modes"):
        Format(8, 4, is_ap_int=True)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("ap_int<64>", np.int64), ("ap_uint<63>", np.int64), ("ap_uint<64>", object)],
)
@pytest.mark.parametrize("x", [1, 1.0, True, [], [[1, 2.0]], np.ones((2, 0)), np.uint64([1])])
def test_dtype_follows_the_format_and_shape_the_input(name, dtype, x):
    raw = Format.parse(name).quantize(x)
    assert (type(raw), raw.dtype, raw.shape) == (np.ndarray, dtype, np.shape(x))
    assert dtype is not object or all(type(value) is int for value in raw.flat)


def test_integers_never_pass_through_float64():
    odd = 2**63 + 1
    assert WIDE.quantize(odd << 20) == odd << 48
    assert WIDE.quantize(np.uint64(odd)) == odd << 28
    for x in ([odd, -1], [odd, -1.0], np.array([odd, -1.0], object), [WIDE(odd), NARROW(-1)]):
        assert WIDE.quantize(x).tolist() == [odd << 28, -1 << 28]


def test_long_inputs_mix_fast_and_slow_blocks():
    x = np.linspace(-40, 40, 50_000).reshape(100, 500).T.copy(order="F")
    x[7, 50] = 1e300
    expected = np.clip(np.floor(x * 1024 + 0.5), NARROW.min_raw, NARROW.max_raw)
    assert np.array_equal(NARROW.quantize(x), expected)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_the_widest_format_holds_any_float(x):
    t = Format(4096, 2000)
    assert Fraction(int(t.quantize(x)), 2**t.fraction_bits) == Fraction(x)
    assert float(t(x)) == x


def test_to_float():
    assert NARROW.to_float([[512, -1]]).tolist() == [[0.5, -(2**-10)]]
    assert Format(8, 2000).to_float([1, 0, -1]).tolist() == [np.inf, 0, -np.inf]
    # Rounded to 53 bits first, this would become a tie and go down to 0.
    assert Format(64, 64 - 1135).to_float(2**60 + 1) == 5e-324


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([0.0, np.nan], "cannot convert nan to ap_fixed<16,6,AP_RND,AP_SAT>"),
        (-np.inf, "cannot convert -inf to"),
        ("1.5", "cannot convert str to"),
        ([1, None], "cannot convert NoneType to"),
        (np.ones(2, complex), "cannot convert complex128 to"),
        ([[1], [1, 2]], "cannot convert rows of different lengths"),
    ],
)
def test_bad_values(x, message):
    with refused(message):
        NARROW.quantize(x)


@pytest.mark.parametrize("use", [NARROW.from_raw, NARROW.to_float, lambda raw: Array(raw, NARROW)])
def test_bad_raw_values(use):
    with refused(f"raw value 32768 is outside {NARROW}, which holds -32768 to 32767"):
        use([0, 32768])
    with refused(f"raw value {-(2**70)} is outside"):
        use(-(2**70))
    with refused(f"raw values of {NARROW} must be integers, not float64"):
        use(np.ones(2))


@both
def test_arrays_are_immutable(t):
    source = t.quantize([1, 2])
    a = t.from_raw(source)
    source[0] = 0
    assert (a + np.zeros(2, int)).to_float().tolist() == [1, 2]
    for each in (a, a[:1], a + a, pickle.loads(pickle.dumps(a))):
        with pytest.raises(ValueError, match="read-only"):
            each.raw[0] = 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        a.format = t


@both
def test_shapes(t):
    x = np.arange(6).reshape(2, 3) / 4
    a = t(x)
    assert (a.shape, a.ndim, a.size, len(a)) == ((2, 3), 2, 6, 2)
    views = [(a.T, x.T), (a.reshape(3, -1), x.reshape(3, -1)), (a[a > 1], x[x > 1])]
    views += [(a[1, 2], x[1, 2]), (a[:, None, ::2], x[:, None, ::2]), *zip(a, x, strict=True)]
    for ours, expected in views:
        assert (ours.format, ours.raw.dtype) == (t, a.raw.dtype)
        np.testing.assert_array_equal(np.asarray(ours), expected, strict=True)
    assert np.array_equal(a[:, :1] * a[0], x[:, :1] * x[0])
    assert np.array_equal(eval(repr(a)).raw, a.raw)


@both
def test_scalars_stay_arrays(t):
    a, b = t(-1.5), t(0.5)
    results = [a + b, a - b, a * b, a / b, -a, +a, abs(a), a << 1, a >> 1, a.sum(), a.cast(WIDE)]
    expected = [-1, -2, -0.75, -3, 1.5, -1.5, 1.5, -3, -0.75, -1.5, -1.5]
    assert [float(each) for each in results] == expected
    assert {(type(each.raw), each.shape) for each in results} == {(np.ndarray, ())}
    assert a < b and a == -1.5 and a != "text" and a and not t(0)
    with pytest.raises(TypeError):
        iter(a)


@pytest.mark.parametrize("name", ["ap_int<26>", "ap_uint<26>", "ap_uint<30>", "ap_int<90>"])
@pytest.mark.parametrize("count", [0, 1, 2, 4, 5, 8, 9])
def test_sum_and_matmul_hold_the_worst_case(name, count):
    t = Format.parse(name)
    for raw in (t.min_raw, t.max_raw):
        a = t.from_raw(np.full((2, count), raw, object))
        for result, expected in (
            (a.sum(-1), [raw * count] * 2),
            (a.sum(), raw * count * 2),
            (a[0] @ a[1], raw * raw * count),
            (a @ a.T, [[raw * raw * count] * 2] * 2),
        ):
            assert result.raw.tolist() == expected
            assert result.format.from_raw(expected).raw.dtype == result.raw.dtype


@pytest.mark.parametrize(
    "operation", [operator.add, operator.sub, operator.mul, operator.truediv, operator.matmul]
)
def test_numpy_operands_never_give_floats(operation):
    a = NARROW([1.5, 2])
    assert isinstance(operation(np.array([1, 2]), a), Array)
    for pair in ((np.ones(2), a), (a, np.ones(2)), (a, 0.5), (np.float32(1), a), (a, [1, 0.5])):
        with refused("a float operand has no bit width; convert it first"):
            operation(*pair)
    with pytest.raises(TypeError, match="does not support ufuncs"):
        np.add(np.ones(2), a)


@pytest.mark.parametrize(
    ("operand", "width"), [(3, 32), (-(2**31), 32), (2**31, 64), (2**80, 82), (np.int8(3), 8)]
)
def test_width_of_a_plain_integer(operand, width):
    product = operand * NARROW(1)
    assert (product.format.width, float(product)) == (16 + width, operand)


def test_bad_arithmetic():
    a = NARROW([1, 0])
    with refused(f"division of {NARROW} by zero"):
        a / a
    with refused("shift counts must be integers, not float"):
        a << 0.5
    with refused(f"shift counts must be integers, not {NARROW}"):
        a >> a
    with refused("@ needs operands of at least one dimension"):
        a @ 2
    with refused("the result needs 4112 bits, 14 of them integer bits, and the limit is 4096"):
        a * Format(4096, 8)(1)

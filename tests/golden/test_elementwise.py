"""Grouped convolution, joins, means and tables equal ONNX's reference or Python's integers."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from onnx_support import onnx_op

from bittrue import InputError
from bittrue.golden import _elementwise, _layers
from bittrue.golden._shapes import Window

INT8 = st.sampled_from([-128, 127]) | st.integers(-128, 127)
FACTORS = st.just(2**16 - 1) | st.integers(0, 2**16 - 1)
ONES = np.ones((1, 2, 3, 4), np.int8)


@st.composite
def pairs(draw):
    shape = draw(st.tuples(*[st.integers(1, 3)] * 3))
    other = [draw(st.sampled_from([1, side])) for side in shape]
    return [draw(arrays(np.int8, (2, *each), elements=INT8)) for each in (shape, other)]


@given(st.tuples(*[st.integers(1, 3)] * 5), st.integers(0, 2**32))
def test_grouped_convolution_equals_conv_integer(sizes, seed):
    (groups, inputs, outputs, kernel, stride), rng = sizes, np.random.default_rng(seed)
    x = rng.integers(-128, 128, (2, groups * inputs, 5, 4), np.int8)
    weights = rng.integers(-128, 128, (groups * outputs, inputs, kernel, 2), np.int8)
    window = Window((kernel, 2), (stride, 1), (1, 0, 2, 1))
    options = {"group": groups, "strides": window.stride, "pads": window.padding}
    expected = onnx_op("ConvInteger", x, weights, **options)
    np.testing.assert_array_equal(_layers.conv(x, weights, window, groups), expected)


@given(pairs(), FACTORS, FACTORS)
def test_joins_and_sums_equal_python_integers(pair, first, second):
    a, b = (each.astype(object) for each in pair)
    assert _elementwise.add(*pair, (first, second)).tolist() == (first * a + second * b).tolist()
    assert _elementwise.multiply(*pair).tolist() == (a * b).tolist()
    assert _elementwise.map_sums(pair[0]).tolist() == a.sum((2, 3), keepdims=True).tolist()


def test_a_table_rounds_ties_to_even_and_saturates():
    x = np.arange(-128, 128, dtype=np.int8).reshape(1, 16, 16)
    y = _elementwise.look_up(x, _elementwise.tabulate(lambda real: 3 * real, 0.25, 0.5))
    assert y.dtype == np.int8
    assert y.ravel().tolist() == [min(max(round(1.5 * n), -128), 127) for n in range(-128, 128)]


def test_a_table_equals_onnx_between_dequantize_and_quantize():
    x, zero = np.arange(-128, 128, dtype=np.int8).reshape(1, 16, 16), np.int8(0)
    real = onnx_op("Tanh", onnx_op("DequantizeLinear", x, np.float32(2**-5), zero))
    table = _elementwise.tabulate(np.vectorize(math.tanh), 2**-5, 2**-7)
    expected = onnx_op("QuantizeLinear", real, np.float32(2**-7), zero)
    np.testing.assert_array_equal(_elementwise.look_up(x, table), expected, strict=True)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (_elementwise.add, (ONES, ONES, (1,)), "two factors"),
        (_elementwise.add, (ONES, ONES, (1, 2**16)), "from 0 to 65535"),
        (_elementwise.multiply, (ONES[..., :1], ONES), r"does not repeat to \(2, 3, 1\)"),
        (_elementwise.multiply, (ONES, ONES[0]), "batches differ"),
        (_elementwise.look_up, (ONES, np.zeros(255, int)), "256 entries"),
        (_elementwise.look_up, (ONES, np.arange(256)), "from -128 to 127"),
        (_layers.conv, (ONES, ONES, Window(), 2), "2 groups do not divide 2 channels and 1"),
        (_layers.conv, (ONES, ONES, Window(), 0), "groups must be an integer from 1"),
    ],
)
def test_bad_input_is_refused(function, arguments, message):
    with pytest.raises(InputError, match=message):
        function(*arguments)

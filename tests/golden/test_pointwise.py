"""Every tiling equals the 1×1 definition, which equals ONNX's reference and Python's integers."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from onnx_support import onnx_op

from bittrue import InputError
from bittrue.golden import pointwise
from bittrue.golden.pointwise import Requant

INT8 = st.sampled_from([-128, 127]) | st.integers(-128, 127)
RECTANGLES = st.integers(1, 64).flatmap(lambda n: st.tuples(st.just(n), st.integers(1, 64 // n)))
PIXEL_TILES = st.sampled_from([(7, 7), 64]) | RECTANGLES | st.integers(1, 64)


def uniform(outputs, multiplier=1, shift=0, bits=8):
    return Requant(*(np.full(outputs, n) for n in (multiplier, multiplier, shift)), bits)


@st.composite
def layers(draw, side=17, outputs=5):
    """Seeded values with a fitting shift: drawn ones would mostly repeat or saturate."""
    channels, outputs = draw(st.integers(1, 9)), draw(st.integers(1, outputs))
    batch = draw(st.sampled_from([(), (1,), (2,), (2, 1)]))
    shape = (*batch, channels, draw(st.integers(1, side)), draw(st.integers(1, side)))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    x, weights = (rng.integers(-128, 128, s, np.int8) for s in (shape, (outputs, channels)))
    positive, negative = rng.integers(0, 2**16, (2, outputs))
    bits = draw(st.sampled_from([8, 16]))
    requant = Requant(positive, negative, rng.integers(29, 33, outputs) - bits, bits)
    return x, weights, rng.integers(-5000, 5000, outputs), requant


def check_tiled(layer, tile, data):
    idle = data.draw(st.none() | INT8 | arrays(np.int8, (layer[1].shape[1], 64), elements=INT8))
    expected = pointwise.conv(*layer)
    np.testing.assert_array_equal(pointwise.tiled(*layer, tile, idle), expected, strict=True)


@given(layers(), PIXEL_TILES, st.data())
def test_tiles_of_pixels_equal_the_definition(layer, tile, data):
    check_tiled(layer, tile, data)


@given(layers(side=1, outputs=200), st.data())
def test_spread_channels_equal_the_definition(layer, data):
    check_tiled(layer, "channels", data)


@given(layers(side=4))
def test_the_definition_equals_python_integers(layer):
    x, weights, bias, requant = layer
    y, limit = pointwise.conv(*layer), 2 ** (requant.bits - 1)
    assert y.shape == (*x.shape[:-3], len(weights), *x.shape[-2:])
    for *n, o, h, w in np.ndindex(y.shape):
        pixel = x[*n, :, h, w].tolist()
        total = int(bias[o]) + sum(a * b for a, b in zip(weights[o].tolist(), pixel, strict=True))
        multiplier = (requant.negative_multiplier if total < 0 else requant.multiplier)[o]
        exact = Fraction(total * int(multiplier), 2 ** int(requant.shift[o]))
        assert y[*n, o, h, w] == min(max(round(exact), -limit), limit - 1)


@given(layers(side=5))
def test_sums_equal_conv_integer(layer):
    x, weights = layer[0].reshape(-1, *layer[0].shape[-3:]), layer[1]
    expected = onnx_op("ConvInteger", x, weights[..., None, None])
    np.testing.assert_array_equal(pointwise.sums(x, weights), expected, strict=True)


def qlinear_conv(x, weights, bias, multiplier, shift):
    """Exact while a total times the multiplier fits the 24 bits of a float32."""
    one, zero, scale = np.float32(1), np.int8(0), np.float32(multiplier / 2**shift)
    filters, bias = weights[..., None, None], np.int32(bias)
    return onnx_op("QLinearConv", x, one, zero, filters, scale, zero, one, zero, bias)


@given(layers(side=5), st.integers(1, 63), st.integers(8, 16))
def test_conv_equals_qlinear_conv(layer, multiplier, shift):
    x, weights, bias = layer[0].reshape(-1, *layer[0].shape[-3:]), layer[1], layer[2]
    y = pointwise.conv(x, weights, bias, uniform(len(weights), multiplier, shift))
    np.testing.assert_array_equal(y, qlinear_conv(x, weights, bias, multiplier, shift), strict=True)


@pytest.mark.parametrize("tile", [(7, 7), 64])
def test_ties_go_to_even(tile):
    x, weights = np.arange(-128, 128, dtype=np.int8).reshape(1, 1, 16, 16), np.int8([[1]])
    y = pointwise.tiled(x, weights, [0], uniform(1, shift=1), tile)
    assert y.ravel().tolist() == [round(n / 2) for n in range(-128, 128)]
    np.testing.assert_array_equal(y, qlinear_conv(x, weights, [0], 1, 1))


@pytest.mark.parametrize("tile", [(7, 7), 64, "channels"])
def test_the_worst_sums_of_1280_channels(tile):
    x = np.full((1, 1280, 1, 1), -128, np.int8)
    weights = np.int8([[-128], [127]]).repeat(1280, axis=1)
    worst = [20_971_520, -20_807_680]
    assert pointwise.sums(x, weights).ravel().tolist() == worst
    assert onnx_op("ConvInteger", x, weights[..., None, None]).ravel().tolist() == worst
    y = pointwise.tiled(x, weights, [0, 0], uniform(2, shift=18), tile, idle=-128)
    np.testing.assert_array_equal(y, qlinear_conv(x, weights, [0, 0], 1, 18))
    # These biases carry the totals out of int32, where they must not wrap.
    y = pointwise.tiled(x, weights, [2**31 - 1, -(2**31)], uniform(2, 2**16 - 1, 41), tile)
    assert y.ravel().tolist() == [65, -65]


def test_the_most_channels_fit_int32_and_one_more_is_refused():
    x = np.full((pointwise.MAX_CHANNELS + 1, 1, 1), -128, np.int8)
    assert pointwise.sums(x[1:], x[1:, 0].T).item() == 2**31 - 2**14
    with pytest.raises(InputError, match="131,072 channels could overflow int32"):
        pointwise.sums(x, x[:, 0].T)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.ones((3, 2, 2))}, "activations must be integers"),
        ({"x": np.full((3, 2, 2), 128)}, "from -128 to 127, and one is 128"),
        ({"weights": np.ones((1, 3, 1, 1), int)}, r"must be \(outputs, 3\)"),
        ({"bias": [0, 0]}, "not one for each of 1 channels"),
        ({"tile": "channels"}, "only a 1×1 map can spread its channels, not 2×2"),
        *(({"tile": bad}, "a tile is") for bad in (0, 65, (8, 9), (-1, -1), (7,), "rows", 1.5)),
        ({"idle": 200}, "idle lanes' values must be from"),
        ({"idle": [1, 2]}, r"must fit \(3, 64\)"),
    ],
)
def test_bad_input_is_refused(change, message):
    good = {"x": np.ones((3, 2, 2), int), "weights": [[1, 2, 3]], "bias": [0]}
    with pytest.raises(InputError, match=message):
        pointwise.tiled(**good | change, requant=uniform(1))

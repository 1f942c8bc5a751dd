"""Each layer equals ONNX's reference, and each way to split a convolution equals the whole."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx_support import onnx_op

from bittrue import InputError
from bittrue.golden import conv
from bittrue.golden.conv import Requant, Window


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


def int8(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).integers(-128, 128, shape, np.int8)


def uniform(channels, multiplier=1, negative=1, shift=0, bits=8):
    return Requant(*(np.full(channels, n) for n in (multiplier, negative, shift)), bits)


def rounded(real):
    """ONNX's rounding and saturation. The tests' values have few enough bits for float32."""
    return onnx_op("QuantizeLinear", real.astype(np.float32), np.float32(1), np.int8(0))


def assert_same(ours, expected):
    np.testing.assert_array_equal(ours, expected, strict=True)


@st.composite
def layers(draw):
    """Seeded values with a fitting shift: drawn ones would mostly repeat or saturate."""
    window = Window(draw(pairs(1, 7)), draw(pairs(1, 3)), draw(pairs(0, 4)) + draw(pairs(0, 4)))
    size = [
        max(1, window.kernel[axis] - sum(window.padding[axis::2])) + draw(st.integers(0, 6))
        for axis in (0, 1)
    ]
    (channels, outputs), seed = draw(pairs(1, 6)), draw(st.integers(0, 2**32))
    batch, rng = draw(st.sampled_from([(), (2,), (2, 1)])), np.random.default_rng(seed)
    x = int8(*batch, channels, *size, seed=seed)
    weights = int8(outputs, channels, *window.kernel, seed=seed)
    positive, slope = rng.integers(2**14, 2**16, outputs), draw(st.sampled_from([0, 0.1, 1]))
    bits = draw(st.sampled_from([8, 16]))
    shift = rng.integers(32, 35, outputs) - bits
    requant = Requant(positive, (slope * positive).astype(int), shift, bits)
    return x, weights, rng.integers(-5000, 5000, outputs), requant, window


@given(layers())
def test_sums_equal_onnx(layer):
    x, weights, *_, window = layer
    images = x.reshape(-1, *x.shape[-3:])
    expected = onnx_op("ConvInteger", images, weights, pads=window.padding, strides=window.stride)
    assert_same(conv.sums(images, weights, window), expected.astype(np.int64))


@pytest.mark.parametrize("eighths", [0, 1, 8])
@pytest.mark.parametrize("stride", [1, 2])
def test_a_convolution_with_its_activation_equals_onnx(stride, eighths):
    x, weights, bias = int8(2, 3, 9, 8), int8(4, 3, 3, 3) // 16, np.array([-300, 0, 5, 900])
    real = [each.astype(np.float64) for each in (x, weights, bias)]
    totals = onnx_op("Conv", *real, pads=[1, 0, 2, 1], strides=[stride] * 2)
    expected = rounded(onnx_op("LeakyRelu", totals, alpha=eighths / 8) * 3 / 16)
    window = Window((3, 3), (stride, stride), (1, 0, 2, 1))
    assert_same(conv.conv(x, weights, bias, uniform(4, 24, 3 * eighths, 7), window), expected)


@pytest.mark.parametrize(("kernel", "stride", "pad"), [(2, 2, 0), (3, 2, 1), (5, 1, 2), (13, 1, 6)])
def test_max_pool_and_relu_equal_onnx(kernel, stride, pad):
    x, window = int8(1, 2, 9, 8) // 2 - 50, Window((kernel,) * 2, (stride,) * 2, (pad,) * 4)
    attributes = {"kernel_shape": window.kernel, "strides": window.stride, "pads": window.padding}
    expected = onnx_op("MaxPool", x.astype(np.float32), **attributes)
    assert_same(conv.max_pool(x, window), expected.astype(np.int8))
    assert_same(conv.relu(x), onnx_op("Relu", x))


@pytest.mark.parametrize("factors", [(1, 1), (2, 2), (3, 1), (2, 5)])
def test_resize_equals_onnx(factors):
    x, scales = int8(2, 2, 3, 4), np.float32([1, 1, *factors])
    expected = onnx_op("Resize", x.astype(np.float32), np.float32([]), scales, mode="nearest")
    assert_same(conv.resize(x, factors), expected.astype(np.int8))


def test_concatenate_copies_or_rescales_each_part_as_onnx_does():
    a, b, c = int8(2, 1, 8, 8), int8(2, 3, 8, 8), int8(2, 2, 8, 8)
    assert_same(conv.concatenate([a, b, a]), onnx_op("Concat", a, b, a, axis=1))
    expected = rounded(onnx_op("Concat", a * 1.0, b * 0.5, c * 1.5, axis=1))
    rescale = [None, uniform(3, shift=1), uniform(2, 3, 3, shift=1)]
    assert_same(conv.concatenate([a, b, c], rescale), expected)


def test_add_rounds_once_as_onnx_does():
    a, b = int8(3, 8, 8), int8(3, 8, 8, seed=1)
    expected = rounded(onnx_op("Relu", onnx_op("Add", a * 0.75, b * 1.25)))
    assert_same(conv.add(a, b, (3, 5), uniform(3, 1, 0, shift=2)), expected)


@given(layers(), pairs(1, 6))
def test_a_split_by_size_equals_the_whole(layer, tile):
    assert_same(conv.split_by_size(*layer, tile), conv.conv(*layer))


@given(layers(), st.integers(1, 7))
def test_a_split_by_channel_equals_the_whole(layer, channels):
    assert_same(conv.split_by_channel(*layer, channels), conv.conv(*layer))


@given(pairs(1, 12), st.sampled_from([0, 1]))
def test_activating_before_the_sum_is_complete_gives_another_result(sizes, negative):
    """Nothing rounds or saturates here, so only the activation is to blame."""
    x, weights = np.reshape([sizes[0], -sizes[1]], (2, 1, 1)), np.ones((1, 2, 1, 1), int)
    rest = ([0], uniform(1, 10, negative), Window())
    early = sum(conv.conv(x[[c]], weights[:, [c]], *rest).item() for c in (0, 1))
    whole = conv.split_by_channel(x, weights, *rest, 1).item()
    assert early - whole == (10 - negative) * min(sizes)


X = int8(2, 4, 4)
REST = ([0], uniform(1), Window())


@pytest.mark.parametrize(
    ("function", "arguments", "words"),
    [
        (conv.sums, (X, int8(1, 2, 3, 3), Window()), r"must be \(outputs, 2, 1, 1\)"),
        (conv.resize, (X, (1.5, 2)), "factors must be"),
        (conv.resize, (X, 2), "factors must be"),
        (conv.resize, (np.full((1, 1, 1), 128), (2, 2)), "from -128 to 127"),
        (conv.concatenate, ([],), "one or more"),
        (conv.concatenate, ([X, X[:, :3]],), "differ only in channels"),
        (conv.concatenate, ([X, X], [None]), "2 parts, and 1 entries"),
        (conv.concatenate, ([X], [uniform(2, bits=16)]), "has 8 bits"),
        (conv.split_by_size, (X, int8(1, 2, 1, 1), *REST, (0, 1)), "tile must be"),
        (conv.split_by_channel, (X, int8(1, 2, 1, 1), *REST, 0), "integer from 1"),
        (conv.split_by_channel, (X, int8(1, 3, 1, 1), *REST, 1), r"must be \(outputs, 2, "),
    ],
)
def test_bad_input_is_refused(function, arguments, words):
    with pytest.raises(InputError, match=words):
        function(*arguments)

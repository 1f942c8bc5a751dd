"""The ternary layers equal ONNX's reference operators, and their definitions in Python integers."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from onnx_support import onnx_op

from bittrue import InputError
from bittrue.golden import _layers, ternary
from bittrue.golden.ternary import Requant, Window

ACTIVATIONS = st.sampled_from([-128, 127]) | st.integers(-128, 127)
TRITS = st.integers(-1, 1)


def onnx_window(window):
    return {"kernel_shape": window.kernel, "strides": window.stride, "pads": window.padding}


@st.composite
def maps_and_windows(draw, pads_below_kernel=True):
    kernel, stride = (draw(st.tuples(*[st.integers(1, most)] * 2)) for most in (4, 3))
    padding = tuple(draw(st.integers(0, k - 1 if pads_below_kernel else 5)) for k in kernel * 2)
    sides = [draw(st.integers(max(1, kernel[i] - padding[i] - padding[i + 2]), 7)) for i in (0, 1)]
    shape = (draw(st.integers(1, 2)), draw(st.integers(1, 3)), *sides)
    return draw(arrays(np.int8, shape, elements=ACTIVATIONS)), Window(kernel, stride, padding)


def over_windows(x, window, reduce):
    """Apply `reduce` to each window's {(row, column): value}, which leaves out the padding."""
    result = np.empty((*x.shape[:2], *window.output_size(*x.shape[2:])), object)
    for n, c, i, j in np.ndindex(result.shape):
        top, left = (at * window.stride[d] - window.padding[d] for d, at in enumerate((i, j)))
        result[n, c, i, j] = reduce(
            {
                (r, s): int(x[n, c, top + r, left + s])
                for r, s in np.ndindex(window.kernel)
                if 0 <= top + r < x.shape[2] and 0 <= left + s < x.shape[3]
            }
        )
    return result


def plain_conv(x, weights, window):
    seen = over_windows(x, window, dict)
    result = np.zeros((len(x), len(weights), *seen.shape[2:]), object)
    for n, o, i, j in np.ndindex(result.shape):
        for c in range(x.shape[1]):
            result[n, o, i, j] += sum(
                v * int(weights[o, c][at]) for at, v in seen[n, c, i, j].items()
            )
    return result


def requant_of(multiplier, negative, shift, bits=8):
    return Requant(*(np.atleast_1d(values) for values in (multiplier, negative, shift)), bits)


@given(maps_and_windows(pads_below_kernel=False), st.integers(1, 3), st.data())
def test_conv_equals_its_definition_and_conv_integer(drawn, outputs, data):
    x, window = drawn
    weights = data.draw(arrays(np.int8, (outputs, x.shape[1], *window.kernel), elements=TRITS))
    sums = ternary.conv(x, weights, window)
    assert sums.dtype == np.int64
    assert sums.tolist() == plain_conv(x, weights, window).tolist()
    assert sums.tolist() == onnx_op("ConvInteger", x, weights, **onnx_window(window)).tolist()


@given(maps_and_windows(), st.integers(1, 4), st.data())
def test_fully_connected_equals_its_definition_and_matmul_integer(drawn, outputs, data):
    x, _ = drawn
    weights = data.draw(arrays(np.int8, (outputs, x[0].size), elements=TRITS))
    sums, flat = ternary.fully_connected(x, weights), x.reshape(len(x), -1)
    assert sums.shape == (len(x), outputs, 1, 1)
    assert sums[..., 0, 0].tolist() == (flat.astype(object) @ weights.astype(object).T).tolist()
    assert sums[..., 0, 0].tolist() == onnx_op("MatMulInteger", flat, weights.T).tolist()


@given(maps_and_windows())
def test_the_pools_equal_their_definitions_and_onnx(drawn):
    x, window = drawn
    area = window.kernel[0] * window.kernel[1]
    largest, mean = ternary.max_pool(x, window), ternary.average_pool(x, window)
    assert largest.dtype == mean.dtype == np.int8
    assert not np.shares_memory(largest, x)
    assert largest.tolist() == over_windows(x, window, lambda w: max(w.values())).tolist()
    exact = over_windows(x, window, lambda w: round(Fraction(sum(w.values()), area)))
    assert mean.tolist() == exact.tolist()
    real, attributes = x.astype(np.float64), onnx_window(window)
    # ONNX's reference MaxPool misplaces uneven pads at stride 1, so the input is padded for it.
    pads = [(0, 0), (0, 0), window.padding[::2], window.padding[1::2]]
    padded = np.pad(real, pads, constant_values=-np.inf)
    theirs = onnx_op("MaxPool", padded, kernel_shape=window.kernel, strides=window.stride)
    assert largest.tolist() == theirs.tolist()
    theirs = onnx_op("AveragePool", real, count_include_pad=1, **attributes)
    assert mean.tolist() == np.rint(theirs).tolist()


def extreme(low, high):
    return st.sampled_from([low, high]) | st.integers(max(low, -9), 9) | st.integers(low, high)


CHANNELS = st.tuples(
    extreme(-(2**46), 2**46 - 1),
    extreme(-(2**31), 2**31 - 1),
    extreme(0, 65535),
    extreme(0, 65535),
    extreme(0, 47),
)


@given(st.lists(CHANNELS, min_size=1, max_size=30), st.sampled_from([8, 16]))
def test_requantize_equals_its_definition(channels, bits):
    def plain(total, bias, positive, negative, shift):
        product = (total + bias) * (positive if total + bias >= 0 else negative)
        return max(-(2 ** (bits - 1)), min(2 ** (bits - 1) - 1, round(Fraction(product, 2**shift))))

    sums, bias, *constants = np.array(channels).T
    result = ternary.requantize(sums[:, None, None], bias, Requant(*constants, bits))
    assert result.dtype == f"int{bits}"
    assert result.ravel().tolist() == [plain(*channel) for channel in channels]


@pytest.mark.parametrize("shift", [0, 1, 2, 5])
@pytest.mark.parametrize("dtype", [np.int8, np.int16])
def test_every_tie_and_limit_rounds_as_in_quantize_linear(shift, dtype):
    sums = np.arange(-70_000, 70_000).reshape(1, 1, -1)
    ours = ternary.requantize(sums, [0], requant_of(3, 3, shift, np.iinfo(dtype).bits))
    scale, zero = np.array(2**shift, np.float32), np.zeros((), dtype)
    theirs = onnx_op("QuantizeLinear", 3 * sums.astype(np.float32), scale, zero)
    np.testing.assert_array_equal(ours, theirs, strict=True)


@given(
    maps_and_windows(), st.integers(-300, 300), st.integers(1, 255), st.integers(0, 9), st.data()
)
def test_a_whole_layer_equals_qlinear_conv(drawn, bias, multiplier, shift, data):
    x, window = drawn
    weights = data.draw(arrays(np.int8, (1, x.shape[1], *window.kernel), elements=TRITS))
    sums, bias = ternary.conv(x, weights, window), np.array([bias], np.int32)
    ours = ternary.requantize(sums, bias, requant_of(multiplier, multiplier, shift))
    one, scale, step = (np.array(value, np.float32) for value in (1, multiplier, 2**shift))
    zero = np.zeros((), np.int8)
    inputs = (x, one, zero, weights, scale, zero, step, zero, bias)
    assert ours.tolist() == onnx_op("QLinearConv", *inputs, **onnx_window(window)).tolist()
    fused = ternary.requantize(sums, bias, requant_of(multiplier, 0, shift))
    np.testing.assert_array_equal(fused, ternary.relu(ours), strict=True)


def test_an_int32_sum_and_bias_do_not_wrap():
    most = np.array([2**31 - 1], np.int32)
    assert ternary.requantize(most[:, None, None], most, requant_of(1, 1, 26)).item() == 64


@pytest.mark.parametrize("terms", [1, 2, 3, 255, 256, 257, 800, 2**17 + 1])
def test_the_accumulator_holds_the_worst_case_and_no_narrower_one_does(terms):
    x = np.full((terms, 1, 1), -128, np.int8)
    high, low = ternary.fully_connected(x, np.outer([-1, 1], np.ones(terms, int))).ravel()
    bits = ternary.accumulator_bits(terms)
    assert (high, low) == (128 * terms, -128 * terms)
    assert 2 ** (bits - 2) <= high < 2 ** (bits - 1)


def test_int8_weights_stay_exact_where_float32_would_not():
    full = np.full((1, 4097, 1, 1), 127, np.int8)
    assert _layers.conv(full, full, Window()).item() == 4097 * 127 * 127


@pytest.mark.parametrize("block", [1, 300, 2000])
def test_any_batch_and_block_size_give_the_same_sums(block, monkeypatch):
    rng, window = np.random.default_rng(0), Window((3, 2), (2, 1), (1, 0, 2, 1))
    x, weights = rng.integers(-128, 128, (6, 3, 9, 5)), rng.integers(-1, 2, (4, 3, 3, 2))
    expected = plain_conv(x, weights, window)
    monkeypatch.setattr(_layers, "_BLOCK_VALUES", block)
    sums = ternary.conv(x.reshape(2, 3, 3, 9, 5), weights, window)
    assert sums.tolist() == expected.reshape(2, 3, 4, 5, 5).tolist()
    assert ternary.conv(x[0], weights, window).tolist() == expected[0].tolist()
    assert ternary.conv(x[:0], weights, window).shape == (0, 4, 5, 5)


def test_a_large_batch_is_not_unrolled_at_once():
    x, weights = np.ones((1000, 20, 12, 12), np.int8), np.ones((1, 20, 5, 5), np.int8)
    tracemalloc.start()
    ternary.conv(x, weights, Window((5, 5)))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 32 << 20


@given(st.lists(TRITS, max_size=50))
def test_packing_equals_its_definition_and_comes_back(weights):
    words = ternary.pack(np.array(weights, int))
    assert (words.dtype, len(words)) == (np.uint32, (len(weights) + 15) // 16)
    whole = sum(int(word) << 32 * index for index, word in enumerate(words))
    assert whole == sum((weight % 4) << 2 * index for index, weight in enumerate(weights))
    unpacked = ternary.unpack(words, len(weights))
    np.testing.assert_array_equal(unpacked, np.array(weights, np.int8), strict=True)


X, W = np.zeros((1, 2, 2), np.int8), np.ones((1, 1, 1, 1), np.int8)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ternary.conv(X, 2 * W, Window()), "from -1 to 1, and one is 2"),
        (lambda: ternary.conv(X + 0.0, W, Window()), "integers, not float64"),
        (lambda: ternary.conv([[[128]]], W, Window()), "one is 128"),
        (lambda: ternary.conv(X[0], W, Window()), "channels, height, width"),
        (lambda: ternary.conv(X, W, Window((2, 2))), r"must be \(outputs, 1, 2, 2\)"),
        (lambda: ternary.conv(X, W, Window(stride=(0, 1))), "stride must be 2 integers from 1"),
        (lambda: ternary.fully_connected(X, [[1, 1, 1]]), r"must be \(outputs, 4\)"),
        (lambda: ternary.max_pool(X, Window((2, 1), padding=(0, 1, 0, 0))), "less than the 2×1"),
        (lambda: ternary.average_pool(X, Window((3, 3))), "does not fit a 2×2 map"),
        (lambda: ternary.requantize(X, [2**31], requant_of(1, 1, 0)), "biases must be"),
        (lambda: ternary.requantize(X, [0, 0], requant_of(1, 1, 0)), "each of 1 channels"),
        (lambda: ternary.requantize(X, [0], requant_of(65536, 1, 0)), "from 0 to 65535"),
        (lambda: ternary.requantize(X, [0], requant_of(1, 1, 48)), "from 0 to 47"),
        (lambda: ternary.requantize(X, [0], requant_of(1, 1, 0, 12)), "8 or 16 bits"),
        (lambda: ternary.requantize([[[2**46]]], [0], requant_of(1, 1, 0)), "sums must be"),
        (lambda: ternary.accumulator_bits(0), "terms must be an integer from 1"),
        (lambda: ternary.pack([-2]), "one is -2"),
        (lambda: ternary.unpack([0b1001], 2), "weight 1 has code 10"),
        (lambda: ternary.unpack([0b0101], 1), "bits set past"),
        (lambda: ternary.unpack([0], 17), "17 weights take 2 words"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, words):
    with pytest.raises(InputError, match=words):
        call()

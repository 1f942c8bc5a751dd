"""Clustering is optimal where that is claimed, and the integer network follows the float one."""

import itertools
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from onnx_support import FLOAT_EXPORTS
from support import ROOT

from bittrue import InputError
from bittrue.networks import accuracy, clustering, datasets, files, inference
from bittrue.networks.clustering import PRECISIONS
from bittrue.networks.importer import read_onnx
from bittrue.networks.network import Input, Layer, Network
from bittrue.networks.quantizer import calibration_sample, quantize

MODELS = ROOT / "tests" / "networks" / "models"
ROWS = arrays(np.float32, st.tuples(st.just(2), st.integers(1, 6)), elements=st.integers(-99, 99))


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def dense(*layers):
    """Return a chain of (weights, bias, slope)."""
    names = ["input", *(f"fc{index + 1}" for index in range(len(layers)))]
    built = tuple(
        Layer(name, "fc", (source,), (len(w), 1, 1), weights=w, bias=np.float32(b), slope=slope)
        for (source, name), (w, b, slope) in zip(itertools.pairwise(names), layers, strict=True)
    )
    return Network("dense", Input((layers[0][0].shape[1], 1, 1)), built, (names[-1],))


def error_of(network, quantised, x):
    dataset = datasets.Dataset(("",) * len(x), x)
    return accuracy.measure(network, {"it": quantised}, dataset)["it"].error


def squared_errors(rows, precision):
    codes, steps = clustering.cluster(rows, precision)
    assert precision.low <= codes.min() <= codes.max() <= precision.high
    return ((rows - codes * steps[:, None]) ** 2).sum(axis=1)


@given(ROWS)
def test_no_ternary_clustering_is_better_and_more_bits_are_no_worse(rows):
    codes = np.array(list(itertools.product((-1, 0, 1), repeat=rows.shape[1])))
    saved = (codes @ rows.T) ** 2 / np.maximum(1, (codes**2).sum(axis=1, keepdims=True))
    best = (rows**2).sum(axis=1) - saved.max(axis=0)
    assert squared_errors(rows, PRECISIONS[0]) == pytest.approx(best, abs=1e-6)
    for precision in PRECISIONS[1:]:
        assert (squared_errors(rows, precision) <= best + 1e-6).all()


def test_gaussian_weights_come_near_the_best_uniform_quantiser():
    errors = [squared_errors(normal(4, 20_000), each).mean() / 20_000 for each in PRECISIONS]
    assert errors == pytest.approx([0.190, 0.150, 0.0118, 0.00009], rel=0.1)


@pytest.mark.parametrize("precision", ["ternary", 2, 4, 8])
def test_ternary_weights_come_through_unchanged(precision):
    codes = np.random.default_rng(0).integers(-1, 2, (5, 40), np.int8)
    codes[1], codes[2] = 0, -1
    weights = codes * np.abs(normal(5, 1)) * (1 + 2e-7 * normal(5, 40))
    network, x = dense((weights, normal(5), 1.0)), normal(64, 40, 1, 1, seed=1)
    quantised = quantize(network, x, precision)
    np.testing.assert_array_equal(quantised.layers[0].weights, codes, strict=True)
    assert error_of(network, quantised, x) < 0.02
    assert not clustering.is_already_ternary(weights * (1 + 1e-3 * normal(5, 40)))


@pytest.mark.parametrize(
    "name", ["torch_classic_script", "torch_pooled_dynamo", "torch_mlp_script"]
)
def test_the_float_evaluator_equals_onnx_runtime(name):
    network = read_onnx(MODELS / f"{name}.onnx")
    session = onnxruntime.InferenceSession(MODELS / f"{name}.onnx")
    (port,), x = session.get_inputs(), normal(4, *network.input.shape)
    theirs = [session.run(None, {port.name: one.reshape(1, *port.shape[1:])})[0] for one in x]
    theirs, ours = np.reshape(theirs, (4, -1)), inference.run(network, x).reshape(4, -1)
    # The importer drops a final softmax.
    softmax = np.exp(ours) / np.exp(ours).sum(axis=1, keepdims=True)
    assert any(np.allclose(y, theirs, atol=1e-5) for y in (ours, softmax, np.log(softmax)))


@pytest.mark.parametrize("path", FLOAT_EXPORTS, ids=lambda path: path.stem)
def test_exported_models_are_followed_closely_at_8_bits(path):
    network = read_onnx(path)
    x, unseen = np.split(normal(400, *network.input.shape), 2)
    fine, coarse = quantize(network, x, 8), quantize(network, x)
    assert error_of(network, fine, unseen) < min(0.05, error_of(network, coarse, unseen))
    assert all(files.is_ternary(each.weights) for each in coarse.layers if each.weights is not None)
    assert files.to_bytes(quantize(network, x)) == files.to_bytes(coarse)


def test_correction_lowers_the_error_on_unseen_inputs():
    network = dense((normal(30, 20), normal(30), 0.0), (normal(10, 30, seed=1), normal(10), 1.0))
    x, unseen = np.split(normal(400, 20, 1, 1, seed=2) / 2 + 1, 2)
    with_it, without = (
        error_of(network, quantize(network, x, corrected=c), unseen) for c in (True, False)
    )
    assert with_it < 0.7 * without


def test_scores_share_one_scale_and_have_headroom():
    weights = normal(4, 9) * np.float32([[1], [10], [0.1], [3]])
    network, x = dense((weights, np.zeros(4), 1.0)), normal(100, 9, 1, 1, seed=1)
    quantised = quantize(network, x, 8)
    scores = inference.run(quantised, datasets.to_int8(x, quantised.input))
    assert scores.dtype == np.int16
    assert np.abs(scores).max() == pytest.approx(32767 / 8, rel=0.02)
    assert error_of(network, quantised, x) < 0.02


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("corrected", [False, True])
@pytest.mark.parametrize("slope", [0.0, 0.1, 1.0, 3.0])
@pytest.mark.parametrize("size", [1e-15, 1.0, 1e15])
def test_dead_faint_and_constant_channels_keep_their_values(size, slope, corrected):
    weights = size * normal(6, 8) * np.float32([[1], [0], [0], [1e-12], [1e-12], [1e-7]])
    bias = size * np.array([0, 0, 2, 0, -2, 3])
    network = dense((weights, bias, slope), (normal(3, 6, seed=1), np.zeros(3), 1.0))
    x = normal(50, 8, 1, 1, seed=2)
    quantised = quantize(network, x, 8, corrected)
    hidden = inference.activations(quantised, datasets.to_int8(x, quantised.input))["fc1"]
    exact = inference.activations(network, x)["fc1"] / quantised.layers[0].scale
    assert np.abs(hidden - exact)[:, 1:].max() <= 0.51
    assert np.abs(hidden - exact).max() < 3


@pytest.mark.filterwarnings("error")
def test_ranges_that_calibration_does_not_show_stay_usable():
    network = dense((normal(8, 8), np.zeros(8), 0.0), (normal(3, 8, seed=1), np.zeros(3), 1.0))
    blind = quantize(network, np.zeros((40, 8, 1, 1), np.float32), 8)
    assert error_of(network, blind, normal(50, 8, 1, 1, seed=2).clip(-1, 1)) < 0.05
    nothing = dense((np.zeros((2, 8), np.float32), np.zeros(2), 1.0))
    assert not inference.run(
        quantize(nothing, normal(1, 8, 1, 1)), np.ones((1, 8, 1, 1), np.int8)
    ).any()


def test_a_factor_beyond_the_multiplier_saturates():
    network = dense((np.float32([[1, -1]]), [1e-9], 1.0))
    quantised = quantize(network, np.ones((1, 2, 1, 1), np.float32))
    x = np.int8([[1, 0], [0, 1]]).reshape(2, 2, 1, 1)
    assert inference.run(quantised, x).ravel().tolist() == [32767, -32768]


def test_calibration_draws_from_all_of_sorted_data():
    x = np.arange(5120, dtype=np.float32).reshape(-1, 1, 1, 1)
    sample = calibration_sample(dense((normal(1, 1), [0], 1.0)), x).ravel()
    assert len(sample) == 512
    assert set(sample // 512) == set(sample % 10) == set(range(10))


def test_what_cannot_be_quantised_is_refused():
    network, x = dense((normal(2, 3), [0, 0], 1.0)), normal(4, 3, 1, 1)
    huge = dense((1e30 * normal(2, 3), [0, 0], 1.0))
    for arguments, words in [
        ((network, x, 3), "choose from ternary, 2, 4, 8"),
        ((network, x[:0]), "at least one input"),
        ((network, x[:, :2]), r"takes \(N, 3, 1, 1\)"),
        ((network, x * np.nan), "the input reaches NaN"),
        ((huge, x * 1e30), "layer 'fc1' reaches NaN or infinity"),
        ((quantize(network, x), x), "must be floating"),
        ((replace(network, outputs=()), x), "the outputs must be"),
    ]:
        with pytest.raises(InputError, match=words):
            quantize(*arguments)

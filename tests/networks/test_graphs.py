"""Networks with branches, groups and table activations: imported, quantised and saved."""

import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from onnx_support import (
    FLATTEN,
    RELU,
    TO_FIRST,
    TO_LAST,
    aside,
    average_pool,
    batch_norm,
    check_equal,
    conv,
    fc,
    max_pool,
    normal,
    op,
    save,
)  # fmt: skip

from bittrue.errors import InputError
from bittrue.networks import datasets, files, inference
from bittrue.networks.importer import read_onnx
from bittrue.networks.network import Curve
from bittrue.networks.pipeline.design import check_chain
from bittrue.networks.quantizer import quantize

MODELS = Path(__file__).parent / "models"
CONV, SIGMOID, RELU6 = conv(2, 2, pads=[1] * 4), op("Sigmoid"), op("Clip", 0.0, 6.0)
MEAN = op("GlobalAveragePool")

GRAPHS = {
    "groups after a norm": (
        "conv1 conv2", conv(4, 2), RELU, batch_norm(1, -2, 3, 4), conv(6, 2, group=2),
    ),
    "swish": ("conv1 swish1", CONV, SIGMOID, op("Mul", "t0")),
    "swish with a gain": ("conv1 swish1", CONV, op("Mul", 1.7), SIGMOID, op("Mul", "t0", ...)),
    "the swish operator": ("conv1 swish1", op("Mul", 0.5), op("Swish", alpha=0.5)),
    "a gate that is read twice": (
        "conv1 sigmoid1 mul1 add1", CONV, SIGMOID, op("Mul", "t0"), op("Add", "t1"),
    ),
    "a gate with a relu": ("conv1 clip1 mul1", CONV, op("Clip", -1.0, 1.0), RELU, op("Mul", "t0")),
    "a transposed gate": (
        "conv1 swish1 conv2", CONV, TO_LAST, SIGMOID, op("Mul", "t1"), TO_FIRST, CONV,
    ),
    "hard swish in parts": (
        "conv1 hardswish1", CONV, op("Add", 3.0), RELU6, op("Mul", "t0"), op("Div", 6.0),
    ),
    "hard sigmoid in parts": ("conv1", CONV, op("Add", 3.0), RELU6, op("Div", 6.0)),
    "hard activations": ("conv1 hardswish1 clip1", CONV, op("HardSwish"), op("HardSigmoid")),
    "relu6, then a norm": ("conv1 conv2", CONV, RELU6, batch_norm(0.5, 2), conv(2, 2)),
    "relu6 of a pool": ("conv1 pool1 clip1", CONV, average_pool(), RELU6),
    "open clips": ("conv1 clip1", CONV, op("Clip", 0.0), op("Clip", "", 2.0), op("Mul", 2.0)),
    "a norm on a shared layer": (
        "conv1 conv2 tanh1 add1", CONV, batch_norm(0.2, -0.1), op("Tanh"), op("Add", "t0"),
    ),
    "a residual": ("conv1 add1", CONV, op("Add", "x"), RELU),
    "a scaled residual": ("conv1 conv2 add1", aside("Mul", "x", -2.0), CONV, op("Add", "t0")),
    "squeeze and excite": ("conv1 pool1 tanh1 mul1", CONV, MEAN, op("Tanh"), op("Mul", "t0")),
    "a gate for each pixel": ("conv1 mul1", conv(1, 2, 1), op("Mul", "x")),
    "a square": ("conv1 mul1", CONV, op("Mul", "t0")),
    "flat branches": ("conv1 fc1 fc2 add1", CONV, FLATTEN, fc(5, 84), fc(5, 5), op("Add", "t2")),
}  # fmt: skip


def errors(network, quantised, x):
    """Return each layer's RMS error, over the RMS of its float output."""
    real = inference.activations(network, x)
    integer = inference.activations(quantised, datasets.to_int8(x, quantised.input))
    return {
        layer.name: np.linalg.norm(integer[layer.name] * layer.scale - real[layer.name])
        / np.linalg.norm(real[layer.name])
        for layer in quantised.layers
    }


@pytest.mark.parametrize("name", GRAPHS)
def test_a_graph_is_imported_exactly_and_followed_at_8_bits(name, tmp_path):
    layers, *chain = GRAPHS[name]
    network = check_equal(save(tmp_path, *chain, opset=24 if "operator" in name else 19))
    assert " ".join(layer.name for layer in network.layers) == layers
    x = normal(4, *network.input.shape)
    quantised = quantize(network, x, 8)
    assert max(errors(network, quantised, x).values()) < 0.06
    files.save(quantised, "network.npz")
    assert repr(files.load("network.npz")) == repr(quantised)


@pytest.mark.parametrize("name", ["torch_mobile_script", "torch_mobile_dynamo", "keras_mobile"])
def test_real_exports(name):
    network = check_equal(MODELS / f"{name}.onnx", channels_last="keras" in name)
    assert " ".join(layer.name for layer in network.layers).startswith(
        "conv1 conv2 swish1 conv3 swish2 pool1 conv4 swish3 conv5 sigmoid1 mul1 conv6 add1 pool2"
    )
    stem = network.layers[0]
    assert (stem.window.padding, stem.slope, stem.ceiling) == ((0, 0, 1, 1), 0, 6)
    assert (network.layer("conv3").groups, network.layers[-3].op) == (8, "hardswish")


def random_graph(seed):
    """Every node gives two channels of 4×4, so that any two can join."""
    choose, chain = random.Random(seed), [CONV]
    steps = [
        CONV, conv(2, 1, group=2, pads=[1] * 4), RELU, RELU6, SIGMOID, op("HardSigmoid"),
        op("Clip", -1.0, 2.0), op("HardSwish"), max_pool(pads=[1, 1, 0, 0]), batch_norm(0.5, 2),
        average_pool(pads=[0, 1, 1, 0], count_include_pad=1), op("Mul", 0.5), op("Mul", -1.5),
        op("Add", 1.0), op("Transpose", perm=[0, 1, 3, 2]),
    ]  # fmt: skip
    for _ in range(choose.randint(2, 6)):
        other = choose.choice(["x", *(f"t{index}" for index in range(len(chain)))][-3:])
        join = op(choose.choice(["Add", "Mul", "Mul"]), other)
        chain.append(join if choose.random() < 0.3 else choose.choice(steps))
    return [*chain, conv(2, 2, 1)]


def test_random_graphs_are_exact_or_refused(tmp_path):
    read = 0
    for seed in range(400):
        path = save(tmp_path, *random_graph(seed), shape=(2, 2, 4, 4))
        try:
            read_onnx(path)
        except InputError:
            continue
        check_equal(path)
        read += 1
    assert read > 250


def test_a_global_pool_rescales_unless_the_weights_are_ternary(tmp_path):
    shape = (1, 2, 30, 30)
    network = read_onnx(save(tmp_path, op("Conv", normal(4, 2, 3, 3)), MEAN, shape=shape))
    x = normal(*shape)
    fine, coarse = quantize(network, x, 8), quantize(network, x)
    assert (fine.layers[1].op, coarse.layers[1].op) == ("mean", "avgpool")
    assert np.abs(inference.run(fine, datasets.to_int8(x, fine.input))).max() > 100
    check_chain(coarse)
    trained = read_onnx(save(tmp_path, op("Conv", np.sign(normal(4, 2, 3, 3))), MEAN, shape=shape))
    assert quantize(trained, x, 8).layers[1].op == "avgpool"


@pytest.mark.parametrize("name", ["groups after a norm", "swish", "a residual", "a square"])
def test_ternary_hardware_refuses_what_it_cannot_do(name, tmp_path):
    network = read_onnx(save(tmp_path, *GRAPHS[name][1:]))
    with pytest.raises(InputError, match=r"plain chain|grouped convolution"):
        check_chain(quantize(network, normal(2, 2, 6, 7)))


@pytest.mark.parametrize(("int8_convs", "dtype"), [(False, np.int16), (True, np.int8)])
def test_a_last_relu6_saturates_at_six_in_either_width(int8_convs, dtype, tmp_path):
    network, x = read_onnx(save(tmp_path, CONV, RELU6)), normal(4, 2, 6, 7)
    quantised = quantize(network, x, 8, int8_convs=int8_convs)
    y = inference.run(quantised, datasets.to_int8(x, quantised.input))
    assert (y.dtype, y.min()) == (dtype, 0)
    assert y.max() * quantised.layers[0].scale == pytest.approx(6)


@pytest.mark.filterwarnings("error")
def test_layers_that_calibration_leaves_at_zero_stay_usable(tmp_path):
    chain = (op("Conv", normal(2, 2, 1, 1) / 4), op("Tanh"), op("Add", "x"), op("Mul", "x"), MEAN)
    network, x = read_onnx(save(tmp_path, *chain)), normal(4, 2, 6, 7).clip(-1, 1)
    assert max(errors(network, quantize(network, 0 * x, 8), x).values()) < 0.05


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("conv1", {"ceiling": 0.01}, "too large to saturate at its ceiling"),
        ("conv1", {"ceiling": float("nan")}, "ceiling must be a positive number"),
        ("conv3", {"groups": 3}, "3 groups do not divide 8 channels"),
        ("conv3", {"groups": 4}, r"must be int8 \(8, 2, 3, 3\)"),
        ("fc1", {"groups": 2}, "'fc' has no groups"),
        ("swish1", {"table": None}, "not quantised"),
        ("swish1", {"table": np.zeros(255, np.int8)}, r"must be int8 \(256,\)"),
        ("swish1", {"curve": Curve(gain=float("inf"))}, "finite gain"),
        ("swish1", {"curve": Curve(low=1, high=0)}, "less than its high"),
        ("pool1", {"requant": None}, "not quantised"),
        ("mul1", {"inputs": ("swish2",)}, "two inputs, not 1"),
        ("mul1", {"inputs": ("sigmoid1", "swish2")}, "does not repeat"),
        ("mul1", {"factors": (1, 1)}, "'mul' has no factors"),
        ("add1", {"factors": ()}, "two factors"),
        ("add1", {"bias": np.zeros(4, np.int32)}, "'add' has no bias"),
    ],
)
def test_an_invalid_layer_is_not_saved(name, change, words):
    network = quantize(read_onnx(MODELS / "torch_mobile_dynamo.onnx"), normal(1, 3, 12, 14), 8)
    layers = (replace(each, **change) if each.name == name else each for each in network.layers)
    with pytest.raises(InputError, match=f"layer '{name}': .*{words}"):
        files.to_bytes(replace(network, layers=tuple(layers)))

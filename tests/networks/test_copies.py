"""Concatenation, resizing and LeakyReLU, and cutting a graph before a head that cannot be read."""

import itertools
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
    onnx_op,
    op,
    refusal,
    save,
)

from bittrue.errors import InputError
from bittrue.networks import checks, datasets, files, inference
from bittrue.networks.importer import read_onnx
from bittrue.networks.models import load_model
from bittrue.networks.quantizer import quantize

MODELS = Path(__file__).parent / "models"
CONV, LEAKY, RELU6 = conv(2, 2, pads=[1] * 4), op("LeakyRelu", alpha=0.1), op("Clip", 0.0, 6.0)


def resize(*scales, **attributes):
    return op("Resize", "", np.float32(scales or (1, 1, 2, 2)), **attributes)


def concat(*others, axis=1):
    return op("Concat", *others, axis=axis)


GRAPHS = {
    "leaky, twice": ("conv1", CONV, batch_norm(1, -2), LEAKY, op("LeakyRelu")),
    "leaky after copies": ("conv1 pool1 resize1", CONV, max_pool(), resize(), LEAKY),
    "leaky after a mean": ("conv1 pool1 clip1", CONV, average_pool(), LEAKY),
    "leaky after a relu": ("conv1", CONV, RELU, LEAKY),
    "leaky after an offset": ("conv1 conv2", CONV, LEAKY, op("Sub", 1.0), LEAKY),
    "leaky on a shared layer": ("conv1 clip1 add1", CONV, LEAKY, op("Add", "t0")),
    "leaky on a sum": ("conv1 add1", CONV, op("Add", "x"), LEAKY),
    "leaky on a concat": ("conv1 concat1 clip1", CONV, concat("x"), LEAKY),
    "relu on a concat": ("conv1 concat1 pool1", CONV, concat("x"), RELU),
    "relu on a concat of relus": ("conv1 concat1", CONV, RELU, concat("t1"), RELU),
    "relu on a resize": ("resize1 pool1", resize(), RELU),
    "a norm through a resize": ("conv1 resize1", CONV, resize(1, 1, 3, 1), batch_norm(1, -2)),
    "a waiting norm": (
        "conv1 concat1 resize1 conv2", CONV, RELU, batch_norm(1, -2), concat("x"), resize(),
        conv(2, 4),
    ),
    "repeats and nesting": (
        "conv1 pool1 concat1 concat2", CONV, max_pool(3, pads=[1] * 4), concat("t0", "t0"),
        concat("x", "t1"),
    ),
    "channels last": (
        "conv1 concat1 resize1 conv2", CONV, TO_LAST, concat("t1", axis=-1), resize(1, 2, 3, 1),
        TO_FIRST, conv(2, 4),
    ),
    "vectors": ("fc1 fc2 concat1 fc3", FLATTEN, fc(3, 84), fc(2, 3), concat("t1"), fc(9, 5)),
    "sizes on some axes": ("resize1", op("Resize", "", "", [14, 6], axes=[-1, 2])),
    "nothing to copy": ("conv1", CONV, concat(), resize(1, 1, 1, 1)),
    "relu6 beside more": ("conv1 conv2 concat1", CONV, RELU6, CONV, concat("t1")),
}  # fmt: skip


@pytest.mark.parametrize("name", GRAPHS)
def test_a_graph_is_imported_exactly_and_followed_at_8_bits(name, tmp_path):
    layers, *chain = GRAPHS[name]
    network = check_equal(save(tmp_path, *chain))
    assert " ".join(layer.name for layer in network.layers) == layers
    x = normal(4, *network.input.shape)
    quantised = quantize(network, x, 8)
    real = inference.activations(network, x)
    integer = inference.activations(quantised, datasets.to_int8(x, quantised.input))
    for layer in network.layers:
        error = integer[layer.name] * quantised.layer(layer.name).scale - real[layer.name]
        assert np.linalg.norm(error) < 0.08 * np.linalg.norm(real[layer.name]), layer.name
    files.save(quantised, "network.npz")
    assert repr(files.load("network.npz")) == repr(quantised)


@pytest.mark.parametrize("name", ["torch_neck_script", "torch_neck_dynamo", "keras_neck"])
def test_real_exports(name):
    network = check_equal(MODELS / f"{name}.onnx", channels_last="keras" in name)
    names = " ".join(layer.name for layer in network.layers)
    assert names.startswith("conv1 pool1 conv2 resize1 concat1 conv3 resize2 conv4")
    assert network.layer("conv2").slope == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("opset", "node"),
    [
        (7, op("Upsample", scales=[1.0, 1.0, 3.0, 2.0])),
        (9, op("Upsample", [1.0, 1.0, 3.0, 2.0])),
        (10, op("Resize", [1.0, 1.0, 3.0, 2.0])),
        (11, op("Resize", np.float32([]), np.float32([]), [1, 2, 18, 14])),
    ],
)
def test_older_forms_of_resize(opset, node, tmp_path):
    network = check_equal(save(tmp_path, node, opset=opset, shape=(1, 2, 6, 7)))
    assert network.layers[0].shape == (2, 18, 14)


def test_a_resize_is_read_just_where_its_modes_repeat_each_pixel(tmp_path):
    x, outcomes = normal(1, 2, 6, 7), set()
    for mode, rounding, factor in itertools.product(
        ["asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners"],
        ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"],
        [2, 4],
    ):
        modes = {"coordinate_transformation_mode": mode, "nearest_mode": rounding}
        scales = np.float32([1, 1, factor, 1])
        theirs = onnx_op("Resize", x, np.float32([]), scales, mode="nearest", **modes)
        path = save(tmp_path, resize(*scales, **modes))
        if repeats := np.array_equal(theirs, x.repeat(factor, axis=2)):
            check_equal(path)
        else:
            assert "does not repeat every pixel equally" in refusal(path)
        outcomes.add(repeats)
    assert outcomes == {True, False}


def test_random_graphs_are_exact_or_refused(tmp_path):
    half, read = max_pool(strides=[2, 2]), 0
    for seed in range(150):
        choose, chain = random.Random(seed), [CONV]
        whole = ["x", "t0"]
        for _ in range(choose.randint(2, 5)):
            steps = [RELU, RELU6, LEAKY, batch_norm(0.5, -2), op("Mul", 0.5), op("Add", 1.0)]
            inner, other = choose.choice(steps), choose.choice(whole)
            chain += choose.choice([
                [inner], [CONV], [half, inner, resize()], [resize(), inner, half],
                [concat(other), choose.choice([RELU, LEAKY, RELU6]), conv(2, 4, 1)],
            ])  # fmt: skip
            whole.append(f"t{len(chain) - 1}")
        path = save(tmp_path, *chain, conv(2, 2, 1), shape=(2, 2, 4, 4))
        try:
            read_onnx(path)
        except InputError:
            continue
        checks.check(quantize(check_equal(path), normal(2, 2, 4, 4), 8))
        read += 1
    assert read > 90


def test_all_that_feeds_a_concat_has_the_scale_of_its_largest_value(tmp_path):
    chain = (CONV, max_pool(strides=[2, 2]), resize(), concat("x"), conv(2, 4, 1), concat("t3"))
    network, x = read_onnx(save(tmp_path, *chain, shape=(1, 2, 4, 4))), normal(3, 2, 4, 4)
    quantised = quantize(network, x, 8)
    largest = max(np.abs(y).max() for y in inference.activations(network, x).values())
    (scale,) = {quantised.input.scale, *(layer.scale for layer in quantised.layers)}
    assert scale == pytest.approx(largest / 127)
    y = inference.activations(quantised, datasets.to_int8(x, quantised.input))
    assert np.array_equal(y["concat2"], np.hstack([y["conv2"], y["resize1"], y["input"]]))


def test_a_relu6_keeps_its_ceiling_beside_larger_values(tmp_path):
    network = read_onnx(save(tmp_path, *GRAPHS["relu6 beside more"][1:]))
    x = 4 * normal(4, 2, 6, 7)
    quantised = quantize(network, x, 8)
    joined = quantised.layer("concat1")
    assert joined.inputs == ("conv2", "rescale1")
    y = inference.run(quantised, datasets.to_int8(x, quantised.input)) * joined.scale
    assert np.abs(y[:, :2]).max() > 12
    assert y[:, 2:].max() == pytest.approx(6, abs=joined.scale / 2)


REFUSED = {
    "(Concat): it is supported only along the channels": (CONV, concat("x", axis=2)),
    "only along the channels of images, or along vectors": (CONV, concat("x", axis=3)),
    "its inputs of [[2, 4, 5], [2, 6, 7]] do not line up": (conv(2, 2), concat("x")),
    "(Concat): it works on the batch axis": (CONV, concat("x", axis=0)),
    "(Concat): its input 1 must be computed": (concat(normal(1, 2, 6, 7)),),
    "mode='linear' is not supported": (resize(mode="linear"),),
    "it scales by [1.0, 1.0, 1.5, 2.0]": (resize(1, 1, 1.5, 2),),
    "it scales by [1.0, 1.0, 0.5, 1.0]": (op("Resize", "", "", [1, 2, 3, 7]),),
    "it resizes the channels": (resize(1, 2, 2, 2),),
    "either a scale or a size for each of its axes": (resize(2, 2),),
    "(Resize): its output has more than": (resize(1, 1, 1e9, 1e9),),
    "(Tile): it is supported only where it repeats each row": (op("Tile", [1, 1, 2, 1]),),
    "its alpha must be a number from 0, not -0.5": (CONV, op("LeakyRelu", alpha=-0.5)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(message, tmp_path):
    assert message in refusal(save(tmp_path, *REFUSED[message]))


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("concat1", {"scale": 9.0}, "not that of its input"),
        ("concat1", {"inputs": ("conv3", "conv1")}, "not the input or an earlier layer"),
        ("concat1", {"inputs": ("conv2", "conv1")}, "one height and width"),
        ("concat1", {"inputs": ()}, "one or more inputs"),
        ("concat1", {"slope": 0.0}, "only copies"),
        ("resize1", {"shape": (3, 13, 14)}, "not whole multiples of 6×7"),
        ("resize1", {"scale": 9.0}, "not that of its input"),
    ],
)
def test_an_invalid_copy_is_not_saved(name, change, words):
    network = quantize(read_onnx(MODELS / "torch_neck_script.onnx"), normal(1, 3, 12, 14), 8)
    layers = (replace(each, **change) if each.name == name else each for each in network.layers)
    with pytest.raises(InputError, match=f"layer '{name}': .*{words}"):
        files.to_bytes(replace(network, layers=tuple(layers)))


@pytest.mark.parametrize("size", [None, 32])
def test_a_detector_loads_when_cut_where_its_refusal_says(size):
    path = str(MODELS / "torch_detector_script.onnx")
    with pytest.raises(InputError, match=r"\(Split\).* keeping 4 of its 4 layers") as caught:
        load_model(path, size)
    outputs = str(caught.value).partition("--outputs ")[2].split(",")
    assert outputs == ["/heads.0/Conv_output_0", "/heads.1/Conv_output_0"]
    model = load_model(path, size, outputs)
    x = normal(1, *model.network.input.shape)
    assert model.network.outputs == ("conv2", "conv4")
    ours = inference.activations(model.network, x)["conv4"]
    np.testing.assert_allclose(ours, model.reference(x)["conv4"], atol=1e-5)
    assert load_model(path, size, ["/heads.0/Conv"]).network.outputs == ("conv2",)


def test_a_cut_avoids_every_refused_node_unless_little_is_left(tmp_path):
    heads = (aside("Softmax", "t0", axis=1), CONV, op("Reshape", [0, 2, -1]), op("Softmax"))
    message = refusal(save(tmp_path, CONV, *heads, outputs=["t1", "t4"]))
    assert message.endswith("give: --outputs t0,t2")
    assert "--outputs" not in refusal(save(tmp_path, CONV, op("Erf"), CONV, CONV))


@pytest.mark.parametrize(
    ("outputs", "words"),
    [
        (["t11"], "no tensor and has no node named 't11'. Did you mean 't1'?"),
        (["x"], "no tensor and has no node named 'x'"),
        (["t0", "n0"], "the tensor 't0' twice"),
        ([], "must be a list"),
        ("t0", "must be a list"),
    ],
)
def test_bad_outputs_are_refused(outputs, words, tmp_path):
    with pytest.raises(InputError, match=words):
        load_model(str(save(tmp_path, CONV, RELU)), outputs=outputs)

"""`load_model`: a user's file at any size, ONNX Runtime's view of it, and the built-in ones."""

import hashlib
import subprocess
import sys

import numpy as np
import pytest
from onnx_support import (
    FLATTEN,
    FLOAT_EXPORTS,
    RELU,
    TO_FIRST,
    TO_LAST,
    conv,
    fc,
    max_pool,
    normal,
    op,
    save,
)

from bittrue.errors import InputError, ToolError
from bittrue.networks import datasets, inference
from bittrue.networks.builtin import efficientnet, yolo
from bittrue.networks.models import load_model
from bittrue.networks.quantizer import quantize


def checked_reference(model, tolerance=2e-5):
    """Return the layers that ONNX Runtime gives, once each has matched bittrue's own floats."""
    x = normal(1, *model.network.input.shape)
    ours, theirs = inference.activations(model.network, x), model.reference(x)
    for name, expected in theirs.items():
        limit = tolerance * max(1, np.abs(expected).max())
        np.testing.assert_allclose(ours[name], expected, atol=limit, err_msg=name, strict=True)
    return list(theirs)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.mark.parametrize("path", FLOAT_EXPORTS, ids=lambda path: path.stem)
def test_the_reference_of_an_export_matches_each_layer(path):
    model = load_model(str(path))
    assert model.network.outputs[0] in checked_reference(model)
    assert not model.untrained


def test_a_layer_that_folding_changed_is_left_out(tmp_path):
    path = save(tmp_path, conv(3, 2), max_pool(), RELU, conv(2, 3))
    assert checked_reference(load_model(str(path))) == ["pool1", "conv2"]


def test_the_reference_undoes_the_layout_the_batch_and_the_type(tmp_path):
    chain = (TO_FIRST, conv(3, 2), TO_LAST, op("Tanh"))
    model = load_model(str(save(tmp_path, *chain, shape=(4, 6, 7, 2), dtype=np.float16)))
    assert checked_reference(model, tolerance=5e-3) == ["conv1", "tanh1"]
    for x, words in [(normal(2, 2, 6, 7), "one input"), (normal(1, 6, 7, 2), r"\(N, 2, 6, 7\)")]:
        with pytest.raises(InputError, match=words):
            model.reference(x)


def test_what_onnx_runtime_cannot_run_is_a_tool_error(tmp_path):
    model = load_model(
        str(save(tmp_path, conv(3, 2), op("Mul", np.float32(2)), op("Cast", to=11), conv(2, 3)))
    )
    with pytest.raises(ToolError, match="ONNX Runtime cannot run the model"):
        model.reference(normal(1, 2, 6, 7))


@pytest.mark.parametrize("size", [3, 9])
@pytest.mark.parametrize(
    ("shape", "first"),
    [
        (("n", 5, "h", "w"), ()),
        ((1, 5, 4, 4), ()),
        ((1, 5, 20, "w"), ()),
        (("n", "h", "w", 5), (TO_FIRST,)),
        ((1, 4, 4, 5), (TO_FIRST,)),
    ],
)
def test_a_size_replaces_the_height_and_width(shape, first, size, tmp_path):
    model = load_model(str(save(tmp_path, *first, conv(3, 5), shape=shape)), size)
    assert model.network.input.shape == (5, size, size)
    assert checked_reference(model) == ["conv1"]


@pytest.mark.parametrize(
    ("shape", "size", "words"),
    [
        (("n", 2, "h", "w"), None, "fixed size, or give --size"),
        ((1, 2, 6, 7), 8, r"cannot take an input of 8×8: node 'n2' \(Gemm\): its weights"),
        ((1, 2, "h", "w"), 2, "cannot take an input of 2×2: .* kernel of 3 is larger"),
        ((1, 3, 6, 7), 8, r"onnx: node 'n0' \(Conv\): its weights .* do not fit 3 channels"),
        ((1, "c", "h", "w"), 8, "not an image with a fixed number of channels"),
        ((1, 84), 8, "not an image"),
        ((1, 2, 6, 7), 0, "size must be from 1 to 8192"),
    ],
)
def test_a_size_that_does_not_fit_is_refused(shape, size, words, tmp_path):
    with pytest.raises(InputError, match=words):
        load_model(str(save(tmp_path, conv(3, 2), FLATTEN, fc(2, 60), shape=shape)), size)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("efficientnet",), "not a file or a built-in model. .* one of: efficientnet-b0"),
        (("absent.onnx",), "cannot read absent.onnx"),
        (("efficientnet-b0", 31), "takes a size from 32, not 31"),
        (("yolov7-tiny", 100), "takes a multiple of 32 as its size, not 100"),
        (("efficientnet-b0", 8192), "more than 33,554,432 values"),
    ],
)
def test_other_names_and_sizes_are_refused(arguments, words):
    with pytest.raises(InputError, match=words):
        load_model(*arguments)


def test_onnx_is_not_imported_until_a_model_is_loaded():
    code = "import sys, bittrue.networks.models; print('onnx' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"False\n"


def test_efficientnet_has_the_pointwise_layers_of_the_paper():
    model = load_model("efficientnet-b0")
    network = model.network
    assert (model.untrained, network.input.mean) == (True, (0.485, 0.456, 0.406))
    layers = [x for x in network.layers if x.op == "conv" and x.window.kernel == (1, 1)]
    pixels = np.array([layer.shape[1] * layer.shape[2] for layer in layers])
    outputs, inputs = np.array([layer.weights.shape[:2] for layer in layers]).T
    assert (len(layers), (pixels == 1).sum()) == (64, 32)
    assert (pixels @ inputs, outputs @ inputs) == (2_896_028, 3_773_312)
    # The paper counts only these biases. The other layers get theirs from batch norm.
    assert outputs[pixels == 1].sum() == 9_340
    assert pixels @ (outputs * inputs) == 339_164_672
    assert checked_reference(model, 1e-4) == [layer.name for layer in network.layers]


def test_efficientnet_has_the_same_weights_everywhere():
    content = b"".join(tensor.raw_data for tensor in efficientnet.build(32).graph.initializer)
    assert hashlib.sha256(content).hexdigest()[:16] == "8807fb366a2edf2d"


@pytest.mark.parametrize(("size", "is_noise"), [(224, False), (32, False), (75, True)])
def test_efficientnet_is_varied_and_near_the_floats_in_every_layer(size, is_noise, camera):
    model = load_model("efficientnet-b0", size)
    shape = model.network.input.shape
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    pictures = np.stack([datasets.fit(camera, shape), noise])
    x, other = np.roll(datasets.normalise(pictures, model.network.input), is_noise, 0)[:, None]
    network = quantize(model.network, x, 8, int8_convs=True)
    tensors = inference.activations(network, datasets.to_int8(x, network.input))
    reference = model.reference(x)
    for layer in network.layers[:-1]:
        y, exact = tensors[layer.name].astype(float), reference[layer.name]
        assert y.std() > 8, layer.name
        assert np.mean(y == 0) < 0.2, layer.name
        # One value is the peak that set the scale, and some layers have only four.
        assert np.sum(np.abs(y) >= 127) <= 2 + 0.01 * y.size, layer.name
        assert y.shape[2] == 1 or y.std(axis=(2, 3)).mean() > 2, layer.name
        assert rms(y * layer.scale - exact) < 0.12 * rms(exact), layer.name
    # The image, and not just the biases, still decides the last convolution.
    head = reference["conv81"]
    assert rms(model.reference(other)["conv81"] - head) > 0.1 * rms(head)


def test_yolo_has_the_layers_of_the_paper():
    model = load_model("yolov7-tiny")
    network, source = model.network, model.network.input
    assert (model.untrained, source.shape, source.mean, source.std) == (
        True,
        (3, 640, 640),
        (0,),
        (1,),
    )
    layers = [layer for layer in network.layers if layer.op == "conv"]
    weights = np.array([layer.weights.size for layer in layers])
    pixels = np.array([layer.shape[1] * layer.shape[2] for layer in layers])
    assert (len(layers), weights.sum(), weights @ pixels) == (58, 6_211_552, 6_850_355_200)
    assert [layer.slope for layer in layers] == pytest.approx([0.1] * 55 + [1] * 3)
    assert [network.shape_of(name) for name in network.outputs] == [
        (255, n, n) for n in (80, 40, 20)
    ]
    content = b"".join(tensor.raw_data for tensor in yolo.build(32).graph.initializer)
    assert hashlib.sha256(content).hexdigest()[:16] == "97c0a19f4e57ebbc"


@pytest.mark.parametrize(("size", "spread"), [(32, 4), (160, 8)])
def test_yolo_is_varied_and_near_the_floats_in_every_layer(size, spread, camera):
    model = load_model("yolov7-tiny", size)
    source = model.network.input
    x = datasets.normalise(datasets.fit(camera, source.shape)[None], source)
    network = quantize(model.network, x, 8, int8_convs=True)
    tensors = inference.activations(network, datasets.to_int8(x, network.input))
    reference = model.reference(x)
    for layer in network.layers:
        y, exact = tensors[layer.name].astype(float), reference[layer.name]
        assert y.std() > spread, layer.name
        assert np.mean(y == 0) < 0.25, layer.name
        assert np.mean(np.abs(y) >= 127) < 0.01, layer.name
        assert rms(y * layer.scale - exact) < 0.06 * rms(exact), layer.name
    # The image, and not just the biases, still decides each output.
    other = model.reference(1 - x)
    for name in network.outputs:
        assert rms(other[name] - reference[name]) > 0.03 * rms(reference[name])

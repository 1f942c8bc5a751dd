"""Models that ONNX Runtime or PyTorch has already quantised keep their weights and ranges."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_support import (
    FLATTEN,
    RELU,
    aside,
    batch_norm,
    conv,
    fc,
    max_pool,
    normal,
    op,
    refusal,
    save,
)
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

from bittrue.errors import InputError
from bittrue.networks import datasets, files, inference
from bittrue.networks.models import load_model
from bittrue.networks.network import INPUT
from bittrue.networks.quantizer import quantize

MODELS = Path(__file__).parent / "models"
DATA = normal(40, 2, 6, 7)
INT8, UINT8 = QuantType.QInt8, QuantType.QUInt8
LEAKY = op("LeakyRelu", alpha=0.1)
RESIDUAL = (
    conv(4, 2, pads=[1] * 4), RELU, conv(4, 4, pads=[1] * 4), op("Add", "t1"), RELU, max_pool(),
    conv(5, 4, strides=[2, 2]), LEAKY, conv(6, 5, 1), op("GlobalAveragePool"), FLATTEN, fc(7, 6),
)  # fmt: skip


def quantised_by_onnx_runtime(folder, chain, symmetric=True, opset=19, **options):
    batches = iter([{"x": DATA}])
    quantize_static(
        save(folder, *chain, opset=opset),
        folder / "qdq.onnx",
        SimpleNamespace(get_next=lambda: next(batches, None)),
        extra_options={"ActivationSymmetric": symmetric},
        **options,
    )
    return folder / "qdq.onnx"


def stored(path):
    return {x.name: numpy_helper.to_array(x) for x in onnx.load(path).graph.initializer}


def steps_apart(model, network, x):
    """Return each layer's largest error in its own steps, when it reads ONNX Runtime's tensors."""
    scales = {layer.name: layer.scale for layer in network.layers}
    theirs = {name: np.rint(y / scales[name]) for name, y in model.reference(x).items()}
    tensors = {name: y.astype(np.int8) for name, y in theirs.items()}
    tensors[INPUT] = datasets.to_int8(x, network.input)
    return {
        layer.name: np.abs(inference.apply(layer, tensors) - theirs[layer.name]).max()
        for layer in network.layers
    }


def output_error(model, network, x):
    name = network.outputs[0]
    ours = inference.run(network, datasets.to_int8(x, network.input)) * network.layer(name).scale
    theirs = np.concatenate([model.reference(each[None])[name] for each in x])
    return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)


@pytest.mark.parametrize(
    ("per_channel", "kind", "opset"), [(False, INT8, 11), (True, INT8, 13), (True, UINT8, 21)]
)
def test_a_symmetric_model_keeps_its_integers(per_channel, kind, opset, tmp_path, caplog):
    options = {"per_channel": per_channel, "activation_type": kind, "opset": opset}
    path = quantised_by_onnx_runtime(tmp_path, RESIDUAL, **options)
    model, constants = load_model(str(path)), stored(path)
    caplog.clear()
    # Calibration on these would give quite other scales and biases.
    network = quantize(model.network, 100 * DATA, 8)
    assert not caplog.messages
    assert network.input.scale == constants["x_scale"]
    ends = {"conv1": 1, "conv2": 2, "add1": 4, "pool1": 4, "conv3": 7, "conv4": 8, "pool2": 9}
    assert {layer.name: layer.scale for layer in network.layers} == {
        name: constants[f"t{index}_scale"] for name, index in (ends | {"fc1": 11}).items()
    }
    for layer in network.layers:
        if layer.weights is not None:
            weights, bias = (constants[f"c{layer.node[1:]}_{n}_quantized"] for n in (1, 2))
            np.testing.assert_array_equal(layer.weights, weights, strict=True)
            np.testing.assert_array_equal(layer.bias, bias, strict=True)
    for x in DATA[:4]:
        assert max(steps_apart(model, network, x[None]).values()) <= 1
    files.save(network, "network.npz")
    assert repr(files.load("network.npz")) == repr(network)


@pytest.mark.parametrize("kind", [INT8, UINT8])
def test_an_asymmetric_model_keeps_the_relus_that_became_zero_points(kind, tmp_path, caplog):
    chain = (RESIDUAL[0], op("Clip", 0.0, 6.0), *RESIDUAL[2:])
    path = quantised_by_onnx_runtime(tmp_path, chain, symmetric=False, activation_type=kind)
    assert not {"Relu", "Clip"} & {node.op_type for node in onnx.load(path).graph.node}
    model, constants = load_model(str(path)), stored(path)
    network = quantize(model.network, 100 * DATA, 8)
    assert "not symmetric int8 at input, conv1" in caplog.text
    assert [x.name for x in network.layers if x.slope == 0] == ["conv1", "add1"]
    assert model.network.layer("conv1").ceiling == 6
    assert network.layer("add1").scale == pytest.approx(constants["t4_scale"] * 255 / 127)
    assert np.array_equal(network.layer("conv2").weights, constants["c2_1_quantized"])
    assert output_error(model, network, DATA[:4]) < 0.04


def test_weights_that_int8_cannot_hold_are_quantised_again(tmp_path, caplog):
    chain = (op("Conv", np.abs(normal(3, 2, 3, 3))),)
    options = {"activation_type": UINT8, "weight_type": UINT8}
    model = load_model(str(quantised_by_onnx_runtime(tmp_path, chain, **options)))
    assert output_error(model, quantize(model.network, DATA, 8), DATA[:4]) < 0.03
    assert "at conv1, so they are quantised again" in caplog.text


def test_codes_survive_folding_and_reordering(tmp_path):
    chain = (conv(2, 2), batch_norm(0.5, 3), FLATTEN, op("MatMul", normal(40, 9)), op("Add", 1.0))
    path = quantised_by_onnx_runtime(tmp_path, chain, per_channel=True)
    model, constants = load_model(str(path)), stored(path)
    network = quantize(model.network, DATA, 8)
    assert np.array_equal(network.layer("conv1").weights, constants["c0_1_quantized"])
    assert np.array_equal(network.layer("fc1").weights, constants["c3_1_quantized"].T)
    assert output_error(model, network, DATA[:4]) < 0.05


def test_a_concat_takes_the_largest_of_the_models_scales(tmp_path, caplog):
    resize = op("Resize", "", np.float32([1, 1, 2, 2]))
    chain = (conv(2, 2, 1), LEAKY, conv(3, 2, 1), op("Concat", "t1", axis=1), resize, conv(2, 5))
    path = quantised_by_onnx_runtime(tmp_path, chain)
    model, constants = load_model(str(path)), stored(path)
    network = quantize(model.network, DATA, 8)
    assert {x.scale for x in network.layers[:4]} == {
        max(constants[f"t{n}_scale"] for n in "123").item()
    }
    assert "gives way to a larger one at conv" in caplog.text
    assert output_error(model, network, DATA[:4]) < 0.05


def test_what_the_model_leaves_in_floats_is_calibrated(tmp_path):
    chain = (conv(3, 2), conv(3, 3, 1), conv(3, 3, 1), conv(2, 3, 1))
    path = quantised_by_onnx_runtime(tmp_path, chain, nodes_to_exclude=["n1", "n2"])
    model = load_model(str(path))
    network = quantize(model.network, DATA, 8)
    largest = np.abs(inference.activations(model.network, DATA)["conv2"]).max()
    assert network.layer("conv2").scale == pytest.approx(largest / 127)
    assert network.layer("conv3").scale == stored(path)["t2_scale"]


def test_other_precisions_start_from_the_floats(tmp_path):
    network = load_model(str(quantised_by_onnx_runtime(tmp_path, RESIDUAL[:3]))).network
    coarse = quantize(network, 2 * DATA, 4)
    assert np.abs(coarse.layers[0].weights).max() <= 8
    assert coarse.input.scale == pytest.approx(np.abs(2 * DATA).max() / 127)
    with pytest.raises(InputError, match="not quantised"):
        files.to_bytes(network)


def test_a_pytorch_export():
    model, x = load_model(str(MODELS / "torch_int8_script.onnx")), normal(8, 3, 12, 14)
    network = quantize(model.network, x, 8)
    assert [layer.name for layer in network.layers] == ["conv1", "pool1", "conv2", "fc1"]
    nodes = onnx.load(MODELS / "torch_int8_script.onnx").graph.node
    arrays = [numpy_helper.to_array(n.attribute[0].t) for n in nodes if n.op_type == "Constant"]
    codes = [array.tolist() for array in arrays if array.ndim > 1]
    assert [x.weights.tolist() for x in network.layers if x.weights is not None] == codes
    assert output_error(model, network, x) < 0.06


def test_a_qoperator_model_is_told_how_to_become_qdq(tmp_path):
    options = {"quant_format": QuantFormat.QOperator, "activation_type": UINT8}
    message = refusal(quantised_by_onnx_runtime(tmp_path, RESIDUAL, **options))
    assert "(QLinearConv)" in message
    assert "quant_format=QuantFormat.QDQ" in message


Q, DQ = op("QuantizeLinear", 0.5, np.int8(0)), op("DequantizeLinear", 0.5, np.int8(0))
REFUSED = {
    "a DequantizeLinear must follow": (Q,),
    "(MaxPool): it works on the integers of node 'n1'": (Q, max_pool(), DQ),
    "with the same scale and zero point": (Q, op("DequantizeLinear", 0.25, np.int8(0))),
    "it must undo a QuantizeLinear": (DQ,),
    "casts quantised int8 values to another type": (Q, op("Cast", to=onnx.TensorProto.FLOAT)),
    "one scale and zero point for all its channels": (op("QuantizeLinear", [0.5, 1.0]),),
    "its scale must be a positive number, not 0.0": (op("QuantizeLinear", 0.0),),
    "must become one of int8": (op("QuantizeLinear", 0.5, output_dtype=onnx.TensorProto.INT4),),
    "its constant cannot be computed": (
        aside("DequantizeLinear", np.int8([[1, 2]]), [1.0] * 3), op("Add", "t1"),
    ),
}  # fmt: skip


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(message, tmp_path):
    assert message in refusal(save(tmp_path, conv(2, 2), *REFUSED[message], opset=21))

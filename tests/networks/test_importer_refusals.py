"""What the importer cannot read exactly, it refuses by name."""

import os
import random
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_support import (
    FLATTEN,
    RELU,
    TO_LAST,
    aside,
    average_pool,
    batch_norm,
    conv,
    fc,
    max_pool,
    model_of,
    normal,
    op,
    refusal,
    save,
)  # fmt: skip

from bittrue.errors import InputError, ToolError
from bittrue.networks.importer import model_file, read_onnx

MODELS = Path(__file__).parent / "models"
CONV, PADDED = conv(2, 2), conv(2, 2, pads=[1, 1, 1, 1])
PADS = [0, 0, 1, 1, 0, 0, 1, 1]
NORM = "(BatchNormalization): it cannot be folded exactly: "

CHAINS = {
    "operators at node 'n1' (Erf), node 'n3' (Elu).": (CONV, op("Erf"), op("Erf"), op("Elu")),
    "operator at node 'n0' (com.example.Relu).": (op("Relu", domain="com.example"),),
    "operator at node 'n0' (RandomNormal).": (aside("RandomNormal", shape=[1]), op("Add", "t0")),
    "'n1' (Sub): both its inputs are computed": (PADDED, op("Sub", "x")),
    "'n1' (Add): its inputs of [2, 6, 7] and [2, 4, 5] do not line up": (CONV, op("Add", "x")),
    "'n3' (Mul): its inputs of [2, 6, 7] and [2] do not line up": (
        PADDED, op("GlobalAveragePool"), FLATTEN, op("Mul", "t0"),
    ),
    "'n2' (Add): its inputs of [2, 4, 4] and [2, 4, 4] do not line up": (
        op("Conv", normal(2, 2, 3, 4)), op("Transpose", perm=[0, 1, 3, 2]), op("Add", "t0"),
    ),
    "varies within a channel, and node 'n2' (Tanh)": (CONV, op("Mul", normal(5)), op("Tanh")),
    "'n1' (Clip): its minimum, 2.0, must be less than": (CONV, op("Clip", 2.0, 1.0)),
    "'n1' (Clip): its max must be one number": (CONV, op("Clip", 0.0, [1.0, 2.0])),
    "[3, 1, 3, 3] do not fit 2 channels in 2 groups": (conv(3, 1, group=2),),
    "[2, 2, 3, 3] do not fit 2 channels in 0 groups": (conv(2, 2, group=0),),
    "'n0' (Conv): dilations=[2, 2] is not supported": (conv(2, 2, dilations=[2, 2]),),
    "'n0' (MaxPool): dilations=[1, 2] is not": (max_pool(dilations=[1, 2]),),
    "'n0' (Conv): it is not valid ONNX: 'Unrecognized attribute: x": (conv(2, 2, x=1),),
    "'n0' (Conv): strides=[0, 1] must be 2 numbers of 1 or more": (conv(2, 2, strides=[0, 1]),),
    "'n0' (Conv): its weights of [2, 3, 3, 3] do not fit 2 channels": (conv(2, 3),),
    "'n0' (Conv): its kernel of 7 is larger than its input of 6": (conv(2, 2, 7),),
    "'n0' (Conv): its input 1 must be a constant": (op("Conv", "x"),),
    "'n0' (Conv): its output has more than 33,554,432": (conv(2, 2, pads=[10**6] * 4),),
    "'n1' (Conv): it is 3-D": (op("Reshape", [0, 2, 2, 3, -1]), op("Conv", normal(2, 2, 1, 1, 1))),
    "'n0': its weights or biases are not all finite": (op("Conv", np.full((1, 2, 1, 1), np.nan)),),
    "'n0' (MaxPool): its padding [2, 0, 0, 0] must be smaller": (max_pool(pads=[2, 0, 0, 0]),),
    "'n0' (AveragePool): count_include_pad=0": (average_pool(auto_pad="SAME_UPPER"),),
    "'n0' (AveragePool): with ceil_mode=1": (average_pool(strides=[2, 2], ceil_mode=1),),
    "'n0' (ReduceMean): it is supported only over all the rows": (op("ReduceMean", [1]),),
    "'n1' (Pad): its zeros could win the maximum": (CONV, op("Pad", PADS), max_pool()),
    "'n0' (Pad): mode='reflect' is not supported": (op("Pad", PADS, mode="reflect"), CONV),
    "'n0' (Pad): only padding with zeros": (op("Pad", PADS, 1.0), CONV),
    "'n0' (Pad): negative pads": (op("Pad", -np.array(PADS)), CONV),
    "'n0' (Pad): it pads the channels": (op("Pad", [0, 1] + [0] * 6), max_pool()),
    "'n1' (Pad): it is supported only straight before": (CONV, op("Pad", PADS)),
    "'n0' (Pad): it is supported only straight before": (op("Pad", PADS), op("Add", 1.0), CONV),
    f"'n2' {NORM}it adds an offset, and node 'n3' (Conv) then pads with zeros. Put it straight": (
        CONV, RELU, batch_norm(1, 2), PADDED,
    ),
    f"'n2' {NORM}it has a negative scale, and node 'n3' (MaxPool)": (
        CONV, RELU, batch_norm(1, -2), max_pool(), CONV,
    ),
    f"'n2' {NORM}it has an offset or a negative scale, and node 'n3' (Relu)": (
        CONV, max_pool(), batch_norm(1, -2), RELU,
    ),
    f"'n2' {NORM}no layer with weights follows": (CONV, RELU, batch_norm(1, 2)),
    "without its input normalisation, and give --mean and --std": (op("Sub", 0.5), PADDED),
    "'n0' (Mul): it cannot be folded exactly: it varies within": (op("Mul", normal(7)), CONV),
    "'n1' (BatchNormalization): it is in training mode": (CONV, batch_norm(1, 2, training_mode=1)),
    "'n1' (Dropout): it is in training mode": (CONV, op("Dropout", 0.5, True)),
    "'n1' (Div): it divides by a computed tensor": (CONV, op("Div", 1.0, ...)),
    "'n1' (Div): its constants give a scale or an offset that is not": (CONV, op("Div", 0.0)),
    "'n1' (Add): its constant of [3, 1, 1, 1] does not fit": (CONV, op("Add", normal(3, 1, 1, 1))),
    "'n0' (Cast): only a cast between floats": (op("Cast", to=onnx.TensorProto.INT32), CONV),
    "'n0' (Reshape): it turns [1, 2, 6, 7] into [2, 42]": (op("Reshape", [-1, 42]), fc(2, 42)),
    "'n0' (Transpose): perm=[1, 0, 2, 3]": (op("Transpose", perm=[1, 0, 2, 3]), CONV),
    "'n0' (Squeeze): it names no axes": (op("Squeeze"), CONV),
    "'n1' (Conv): its input was reshaped or transposed": (op("Transpose", perm=[0, 1, 3, 2]), CONV),
    "'n2' (Conv): its input was reshaped or transposed": (CONV, op("Reshape", [0, 2, 5, 4]), CONV),
    "'n0' (MatMul): its input of [2, 6, 7] is not a vector": (op("MatMul", normal(7, 3)),),
    "'n1' (Gemm): transA=1 is not supported": (FLATTEN, op("Gemm", normal(1, 3), transA=1)),
    "'n1' (Softmax): it is supported only at the end": (FLATTEN, op("Softmax"), fc(2, 84)),
    "'n1' (Softmax): it is supported only over all the scores": (CONV, op("Softmax", axis=1)),
    "'n2' (Softmax): it works on the batch axis": (FLATTEN, fc(2, 84), op("Softmax", axis=0)),
    "its output 't2' is transposed": (CONV, TO_LAST, FLATTEN),
    "its output 't0' does not come from a layer": (FLATTEN,),
    "'n0' (Conv): it reads 'w', which is not a constant": (op("Conv", "w"),),
    "'n0' (ConstantOfShape): the constants come to 1,000,000,000,002 values": (
        aside("ConstantOfShape", [10**6, 10**6]), op("Add", "t0"),
    ),
    "'n0' (Gather): its constant cannot be computed": (aside("Gather", [1.0], 5), op("Add", "t0")),
}  # fmt: skip


@pytest.mark.parametrize("message", CHAINS)
def test_graphs(message, tmp_path):
    assert message in refusal(save(tmp_path, *CHAINS[message]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": ("n", 2, "h", "w")}, "[2, ?, ?] after the batch. Export it with a fixed"),
        ({"shape": (1, 2, 6, 7, 8)}, "its input 'x' has 5 axes"),
        ({"shape": (1, 2, 10**6, 10**6)}, "its input has more than 33,554,432 values"),
        ({"dtype": np.uint8}, "its input 'x' does not hold floats"),
        ({"opset": 6}, "its opset is 6, and 7 to"),
        ({"opset": 999}, "its opset is 999, and 7 to"),
    ],
)
def test_inputs_and_opsets(options, message, tmp_path):
    assert message in refusal(save(tmp_path, CONV, **options))


def second_input(graph):
    graph.input.add(name="y")


def keras_normalization(graph):
    graph.input.add(name="sequential/normalization/Sub/y:0")


def repeated_name(graph):
    graph.node[0].output[0] = "x"


def short_weights(graph):
    graph.initializer[0].raw_data = b"1234"


def huge_weights(graph):
    graph.initializer[0].dims[0] = 10**12


def pool_indices(graph):
    graph.node[1].output.append("indices")
    graph.output[0].name = "indices"


def escape_in_a_name(graph):
    graph.node[1].name, graph.node[1].op_type = "\x1b[2J\n", "Elu"


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (second_input, "a network has one input, and this has 2, 'x', 'y'"),
        (keras_normalization, "Export it without its Normalization layer"),
        (repeated_name, "two tensors have the same name"),
        (short_weights, "its tensor 'c0_1' is damaged"),
        (huge_weights, "and the limit is 134,217,728"),
        (pool_indices, "its output 'indices' does not come from a layer"),
        (escape_in_a_name, r"node '\x1b[2J\n' (Elu)"),
    ],
)
def test_odd_graphs(edit, message, tmp_path):
    model = model_of(CONV, max_pool())
    edit(model.graph)
    onnx.save(model, tmp_path / "model.onnx")
    assert message in refusal(tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b"PK\x03\x04", "a zip archive, as .pt and .keras files are. Export the model with"),
        (b"\x80\x02\x8a\n", "a pickle"),
        (b"\x89HDF\r\n\x1a\n", "an HDF5 file"),
        (b"\x1c\0\0\0TFL3", "a TensorFlow Lite file"),
        (b'\x40\0\0\0\0\0\0\0{"a"', "a safetensors file"),
        (b"<!DOCTYPE html>", "a web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer. Fetch the model"),
        (b"some text\n", "not an ONNX model"),
        (model_of(CONV).SerializeToString()[:200], "damaged, cut short or not an ONNX model"),
    ],
    ids=range(10),
)
def test_other_files(content, message, tmp_path):
    (tmp_path / "model.onnx").write_bytes(content)
    assert message in refusal(tmp_path / "model.onnx")


def test_paths_that_hold_no_model(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.onnx")
    assert "it is not a file" in refusal(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    assert "it is not a file" in refusal(tmp_path / "pipe")
    with (tmp_path / "huge.onnx").open("wb") as file:
        file.truncate(model_file.MAX_FILE_BYTES + 1)
    assert "larger than 512 MiB" in refusal(tmp_path / "huge.onnx")


def test_external_data_must_be_whole_and_in_the_folder(tmp_path):
    (tmp_path / "inner").mkdir()
    name = "torch_mlp_dynamo.onnx"
    path = Path(shutil.copy(MODELS / name, tmp_path / "inner"))
    outside, data = Path(shutil.copy(MODELS / f"{name}.data", tmp_path)), Path(f"{path}.data")
    assert f"its weights are in '{name}.data', which is missing" in refusal(path)
    data.write_bytes(outside.read_bytes()[:-1])
    assert "which is cut short" in refusal(path)
    data.write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "which is a Git LFS pointer" in refusal(path)
    data.unlink()
    data.symlink_to(outside)
    assert "which is outside the model's folder" in refusal(path)
    for location in (f"../{outside.name}", str(outside)):
        model = onnx.load(MODELS / name, load_external_data=False)
        for entry in (e for tensor in model.graph.initializer for e in tensor.external_data):
            entry.value = location if entry.key == "location" else entry.value
        path.write_bytes(model.SerializeToString())
        assert "which is outside the model's folder" in refusal(path)


@pytest.mark.parametrize("name", ["torch_pooled_script", "torch_classic_script", "keras_grey"])
def test_a_damaged_file_raises_nothing_but_an_input_error(name, tmp_path):
    content, choose, refused = (MODELS / f"{name}.onnx").read_bytes(), random.Random(0), 0
    for _ in range(150):
        damaged = bytearray(content)
        damaged[choose.randrange(len(damaged))] ^= 1 << choose.randrange(8)
        (tmp_path / "model.onnx").write_bytes(damaged)
        try:
            read_onnx(tmp_path / "model.onnx")
        except InputError:
            refused += 1
    assert refused > 30


def test_an_absent_extra_names_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ToolError, match=r"Run: pip install 'bittrue\[onnx\]'"):
        read_onnx(MODELS / "keras_mlp.onnx")

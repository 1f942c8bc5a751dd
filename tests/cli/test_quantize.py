"""`bittrue quantize`, as a user runs it."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from PIL import Image
from support import cli

from bittrue import InputError
from bittrue.cli.quantize import quantize
from bittrue.networks import datasets, files, inference

RNG = np.random.default_rng(0)
WEIGHTS = RNG.normal(size=(5, 16)).astype(np.float32)
PIXELS = RNG.integers(0, 256, (200, 4, 4), np.uint8)


def write_model(weights, name="model.onnx"):
    ports = [
        [helper.make_tensor_value_info(port, onnx.TensorProto.FLOAT, shape)]
        for port, shape in (("x", ["n", 1, 4, 4]), ("y", ["n", 5]))
    ]
    nodes = [
        helper.make_node("Flatten", ["x"], ["flat"]),
        helper.make_node("Gemm", ["flat", "w"], ["y"], transB=1),
    ]
    graph = helper.make_graph(nodes, "g", *ports, [numpy_helper.from_array(weights, "w")])
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), name)


@pytest.fixture
def labels():
    """ONNX Runtime's answers, with every tenth made wrong."""
    write_model(WEIGHTS)
    x = ((PIXELS[:, None] / 255 - 0.5) / 0.25).astype(np.float32)
    answers = onnxruntime.InferenceSession("model.onnx").run(None, {"x": x})[0].argmax(axis=1)
    answers[::10] = (answers[::10] + 1) % 5
    np.savez("data.npz", x=PIXELS, y=answers)
    return answers


def test_the_report_is_true_of_the_saved_network(labels, tmp_path):
    command = "quantize model.onnx --data data.npz --mean 0.5 --std 0.25 --out n.npz --json r.json"
    output = cli(*command.split(), cwd=tmp_path)
    report, network = json.loads(Path("r.json").read_text()), files.load("n.npz")
    rows = report["precisions"]
    x = datasets.to_int8(datasets.read_inputs(["data.npz"], network.input).values, network.input)
    saved = np.mean(inference.run(network, x).argmax(axis=1).ravel() == labels)
    assert (rows["float"]["accuracy"], rows["ternary"]["accuracy"]) == (0.9, saved)
    memory = {name: row["weight_bytes"] for name, row in rows.items()}
    assert memory == {"float": 320, "ternary": 20, "2": 20, "4": 40, "8": 80}
    assert files.is_ternary(network.layers[0].weights)
    assert f"{saved:.1%}" in output and "Already ternary" not in output
    assert f"warning: the saved network (ternary) loses {100 * (0.9 - saved):.1f} points" in output
    assert "use --precision 8, or fine-tune" in output


def test_8_bits_are_saved_on_request_and_lose_little(labels, capsys):
    quantize(Path("model.onnx"), data=[Path("data.npz")], mean="0.5", std="0.25", precision="8")
    assert np.abs(files.load("bittrue-out/model.npz").layers[0].weights.astype(int)).max() > 100
    assert "warning" not in capsys.readouterr().err


def test_a_float_network_near_chance_points_to_the_normalisation(labels, capsys):
    quantize(Path("model.onnx"), data=[Path("data.npz")], mean="-9")
    assert "Check --mean, --std" in capsys.readouterr().err


def test_unlabelled_images_give_agreement_and_ternary_weights_stay(tmp_path):
    write_model(np.sign(WEIGHTS.round()) / 4, "[red]a.onnx")
    for index in range(3):
        Image.fromarray(PIXELS[index]).save(f"{index}.png")
    output = cli("quantize", "[red]a.onnx", "--data", "0.png", "1.png", "2.png", cwd=tmp_path)
    assert "Agrees with float" in output and "Accuracy" not in output
    for words in ("[red]a.onnx: ", "on 3 inputs", "kept unchanged: fc1", "fewer than 32 inputs"):
        assert words in output
    weights = files.load("bittrue-out/[red]a.npz").layers[0].weights
    assert weights.tolist() == np.sign(WEIGHTS.round()).tolist()


def test_without_data_it_saves_a_network_and_claims_no_accuracy(capsys):
    write_model(WEIGHTS)
    quantize(Path("model.onnx"), out=Path("n.npz"))
    printed = capsys.readouterr()
    assert "stock photograph" in printed.err and "%" not in printed.out
    assert files.load("n.npz").outputs == ("fc1",)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"precision": "3"}, "unknown precision '3'"),
        ({"mean": "0.5;0.5"}, "--mean takes numbers"),
        ({"mean": "0,0,0"}, "mean has 3 values"),
        ({"std": "0"}, "std must be a positive number"),
        ({"out": Path("n.onnx")}, "must end in .npz"),
        ({"out": Path("data.npz"), "data": [Path("data.npz")]}, "data.npz is an input"),
        ({"out": Path("n.npz"), "json_file": Path("n.npz")}, "both name"),
        ({"more_data": [Path("data.npz")]}, "put --data before it"),
        ({"data": [Path("missing.npz")]}, "cannot read missing.npz"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_written(labels, options, words):
    with pytest.raises(InputError, match=words):
        quantize(Path("model.onnx"), **options)
    assert sorted(path.name for path in Path().iterdir()) == ["data.npz", "model.onnx"]


def test_without_the_extra_the_commands_load_and_this_one_says_what_to_install():
    code = (
        "import sys; sys.modules['onnx'] = sys.modules['onnxruntime'] = None\n"
        "from bittrue.cli import main; main()"
    )
    command = [sys.executable, "-c", code, "quantize", "model.onnx"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 3 and "pip install" in done.stderr

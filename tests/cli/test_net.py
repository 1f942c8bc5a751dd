"""`bittrue run net` and `bittrue schedules`, as a user runs them."""

import json

import fake_board
import numpy as np
import pytest
from onnx_support import conv, normal, op, save
from support import cli, edited

from bittrue.golden import pointwise as golden
from bittrue.networks.models import load_model
from bittrue.testbenches.benches import pointwise
from bittrue.testbenches.networks import engines, pointwise_host
from bittrue.testbenches.networks.offload import Settings, offload

SMALL = {"shape": ("batch", 3, 9, 11)}


def run_net(tmp_path, *arguments, status=0):
    output = cli("run", "net", *arguments, "--json", "r.json", cwd=tmp_path, status=status)
    return output, json.loads((tmp_path / "r.json").read_text())


def test_efficientnets_64_layers_are_exact_varied_and_near_the_limit(tmp_path, camera_path):
    arguments = ("efficientnet-b0", "--input", camera_path, "--engine", "pointwise", "--dump", "d")
    output, report = run_net(tmp_path, *arguments)
    layers = report["layers"]
    assert (report["passed"], len(layers), report["macs"]) == (True, 64, 339_164_672)
    assert 6_506_240 < report["cycles"] == sum(layer["cycles"] for layer in layers) <= 6_830_000
    assert report["untrained"] and "efficientnet-b0 is untrained" in output
    assert not report["warnings"]
    assert max(max(layer["zeros"], layer["saturated"]) for layer in layers) < 0.5
    assert all(0 < layer["error"] < 0.3 for layer in layers)
    assert {layer["limit"] for layer in layers if layer["input_shape"][1] > 1} == {"compute"}
    assert [layer["limit"] for layer in layers[-4:-2]] == ["bandwidth"] * 2

    paths = sorted((tmp_path / "d").iterdir())
    assert [path.stem[3:] for path in paths] == [layer["name"] for layer in layers]
    for saved in map(np.load, paths):
        requant = golden.Requant(saved["multiplier"], saved["negative_multiplier"], saved["shift"])
        wanted = golden.conv(saved["input"], saved["weights"][..., 0, 0], saved["bias"], requant)
        np.testing.assert_array_equal(saved["output"], wanted, strict=True)


def test_the_papers_table_comes_from_running_its_schedules(tmp_path):
    output = cli("schedules", "--json", "r.json", cwd=tmp_path)
    found = json.loads((tmp_path / "r.json").read_text())["schedules"]
    first, improved, ours = (
        [schedule["host"]["values"][kind] for kind in ("inputs", "biases", "weights")]
        for schedule in found.values()
    )
    assert first == [3_344_348, 9_340, 7_536_128]
    assert improved == ours == [2_896_028, 9_340, 3_773_312]
    assert found["first"]["cycles"] > 7_536_128 and found["improved"]["cycles"] > 6_922_880
    assert found["first"]["bus_bytes"] > found["improved"]["bus_bytes"] > sum(ours)
    assert "3,335,008" in output and "10,880,476" in output
    assert "takes 48 more; the paper's figure fits 47" in output


@pytest.mark.parametrize("schedule", pointwise_host.SCHEDULES)
def test_a_users_model_is_exact_under_every_schedule(tmp_path, camera_path, schedule):
    chain = [conv(6, 3), op("Relu"), conv(5, 6, 1), conv(4, 5, 1, strides=[2, 1])]
    model = save(tmp_path, *chain, op("GlobalAveragePool"), conv(70, 4, 1), shape=(1, 3, "h", "w"))
    options = ("--engine", "pointwise", "--schedule", schedule, "--timing", "random", "--size", 13)
    output, report = run_net(tmp_path, model, "--input", camera_path, *options)
    assert [layer["name"] for layer in report["layers"]] == ["conv2", "conv3", "conv4"]
    assert report["host"]["values"]["outputs"] == 5 * 11 * 11 + 4 * 6 * 11 + 70
    assert report["outputs"]["conv4"]["error"] < 0.1
    assert "untrained" not in output


def test_an_output_that_tests_little_gets_a_warning(tmp_path, camera_path):
    dead = op("Conv", normal(4, 3, 1, 1), np.full(4, -100, np.float32))
    model = save(tmp_path, dead, op("Relu"), conv(2, 4, 1), **SMALL)
    output, _ = run_net(tmp_path, model, "--input", camera_path, "--engine", "pointwise")
    assert "warning: conv1: 100% of its output is zero" in output


def test_a_range_of_layers_goes_to_a_board(tmp_path, camera_path):
    model = save(tmp_path, conv(4, 3, 1), conv(5, 4, 1), conv(6, 5, 1), **SMALL)
    options = ("--engine", "pointwise", "--layers", "conv2:", "--export", "set")
    _, report = run_net(tmp_path, model, "--input", camera_path, *options)
    assert [layer["name"] for layer in report["layers"]] == ["conv2", "conv3"]
    status, console = fake_board.run_pynq(fake_board.Board(pointwise.export()), tmp_path / "set")
    assert (status, "PASS: 2 of 2" in console) == (0, True)
    assert "PASS" in cli("replay", "set", cwd=tmp_path)


@pytest.fixture
def prepared(tmp_path):
    model = save(tmp_path, conv(4, 3, 1), conv(5, 4, 1), **SMALL)
    return engines.prepare(load_model(str(model)), None)


def test_a_wrong_device_stops_the_inference_and_its_own_output_is_kept(tmp_path, prepared):
    network = prepared.network
    engine = engines.make("pointwise", "ours", network, network.layers)
    flipped = (".write_data_i(tiles_new)", ".write_data_i(tiles_new ^ 128'h40)")
    engine.bench = pointwise.bench(edited(tmp_path, pointwise.export(), flipped))
    inference = offload(network, network.layers, prepared.x, engine, Settings(), {})
    (case,) = inference.report.cases
    assert case.failure.kind == "mismatch" and "bittrue replay" in case.failure.command
    good = engines.make("pointwise", "ours", network, network.layers)
    right = offload(network, network.layers, prepared.x, good, Settings(), {})
    assert right.report.passed and (right.tensors["conv1"] != inference.tensors["conv1"]).any()


def test_a_wrong_host_is_caught_although_every_call_is_right(prepared, monkeypatch):
    network, call = prepared.network, pointwise.call
    monkeypatch.setattr(pointwise, "call", lambda x, *rest: call(x[:, ::-1].copy(), *rest))
    engine = engines.make("pointwise", "ours", network, network.layers)
    report = offload(network, network.layers, prepared.x, engine, Settings(), {}).report
    assert "The host's schedule is at fault" in report.cases[0].failure.message


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("resnet", "'resnet' is not a file or a built-in model"),
        ("model.onnx --engine gpu", "unknown engine 'gpu'"),
        ("model.onnx --engine pointwise --schedule best", "has first, improved, ours"),
        ("model.onnx --engine pointwise", "none of these layers is one that the pointwise engine"),
        ("model.onnx --layers conv1:conv7", "there is no layer `conv7`"),
        ("model.onnx --mean 1,2", "the mean has 2 values"),
        ("model.onnx --json model.onnx", "model.onnx is an input"),
        ("model.onnx --dump model.onnx", "model.onnx is not a folder"),
    ],
)
def test_bad_input_is_named(tmp_path, camera_path, arguments, words):
    save(tmp_path, conv(4, 3), **SMALL)
    assert words in cli(
        "run", "net", *arguments.split(), "--input", camera_path, cwd=tmp_path, status=2
    )

"""`bittrue run net` and `bittrue schedules`, as a user runs them."""

import json
import re
import subprocess
import sys
from importlib import resources

import fake_board
import numpy as np
import pytest
from onnx_support import conv, normal, op, save
from support import ROOT, cli, edited, needs_xls, nightly

from bittrue.golden import conv as golden_conv
from bittrue.golden import pointwise as golden
from bittrue.golden.conv import Window
from bittrue.networks.engine import planner
from bittrue.networks.models import load_model
from bittrue.testbenches.bench import loader
from bittrue.testbenches.kernels.networks import engines
from bittrue.testbenches.kernels.networks.offload import Settings, offload
from bittrue.testbenches.kernels.pointwise import bench as pointwise
from bittrue.testbenches.kernels.pointwise import host as pointwise_host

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


@nightly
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


@pytest.mark.parametrize(
    ("level", "words"),
    [(0, "its input is all zero"), (90, "its output is the same at every pixel")],
)
def test_an_input_that_tests_little_gets_a_warning(tmp_path, level, words):
    np.save(tmp_path / "flat.npy", np.full((9, 11, 3), level, np.uint8))
    output, _ = run_net(tmp_path, save(tmp_path, conv(6, 3), **SMALL), "--input", "flat.npy")
    assert f"warning: conv1: {words}" in output


@pytest.mark.parametrize(
    ("engine", "left"),
    [
        ("conv", op("MaxPool", kernel_shape=[1, 17], pads=[0, 8, 0, 8])),
        ("pointwise", conv(3, 3, 1, pads=[1] * 4)),
    ],
)
def test_a_layer_past_the_limits_is_said_to_run_on_the_host(tmp_path, camera_path, engine, left):
    model = save(tmp_path, conv(3, 3, 1), left, **SMALL)
    output, _ = run_net(tmp_path, model, "--input", camera_path, "--engine", engine)
    assert "note: the host computes" in output and "On the device: 1 of 2 layers" in output


@pytest.mark.parametrize(
    ("engine", "lanes", "name"),
    [
        ("pointwise", 64, "pointwise"),
        ("conv", 64, "conv"),
        pytest.param("conv", 16, "conv-x16", marks=needs_xls),
    ],
)
def test_a_saved_layer_names_a_bench_that_replay_finds(prepared, engine, lanes, name):
    network = prepared.network
    bench = engines.make(engine, "ours", network, network.layers, lanes).bench
    assert bench.origin.command_name == name
    assert (
        loader.for_saved(bench.name, bench.design.rtl_hash, None).design.rtl_hash
        == bench.design.rtl_hash
    )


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
        ("model.onnx --export .", "has a README.md"),
        ("model.onnx --dump model.onnx", "model.onnx is not a folder"),
    ],
)
def test_bad_input_is_named(tmp_path, camera_path, arguments, words):
    save(tmp_path, conv(4, 3), **SMALL)
    (tmp_path / "README.md").touch()
    assert words in cli(
        "run", "net", *arguments.split(), "--input", camera_path, cwd=tmp_path, status=2
    )


# ---- The conv engine ----


def yolo(tmp_path, camera_path, *options):
    output, report = run_net(tmp_path, "yolov7-tiny", "--input", camera_path, *options)
    assert report["passed"] and "yolov7-tiny is untrained" in output
    return report


def test_yolo_needs_no_host_copies_and_each_policy_copies_what_it_planned(tmp_path, camera_path):
    cli("schedules", "yolov7-tiny", "--size", 32, "--json", "plan.json", cwd=tmp_path)
    for policy, plan in json.loads((tmp_path / "plan.json").read_text())["schedules"].items():
        size = (
            "--size",
            32,
            "--schedule",
            policy,
            "--timing",
            "random" if policy == "ours" else "ideal",
        )
        report = yolo(tmp_path, camera_path, *size)
        copied = report["host"]["bytes"]
        assert (copied["inputs"], copied["outputs"]) == (plan["written_bytes"], plan["read_bytes"])
    assert (copied["inputs"], copied["outputs"]) == (3 * 32 * 32, 255 * (4 * 4 + 2 * 2 + 1))
    assert 6_211_552 < copied["weights"] < 1.03 * 6_211_552
    ops = [layer["op"] for layer in report["layers"]]
    assert (ops.count("conv"), ops.count("maxpool"), ops.count("resize")) == (58, 6, 2)
    assert not report["warnings"]
    assert max(max(layer["zeros"], layer["saturated"]) for layer in report["layers"]) < 0.5


def test_the_policies_at_full_size(tmp_path):
    output = cli("schedules", "yolov7-tiny", "--json", "r.json", cwd=tmp_path)
    copy, paper, ours = json.loads((tmp_path / "r.json").read_text())["schedules"].values()
    assert (ours["written_bytes"], ours["read_bytes"]) == (
        3 * 640**2,
        255 * (80**2 + 40**2 + 20**2),
    )
    assert copy["read_bytes"] > paper["read_bytes"] > 5 * ours["read_bytes"]
    assert (copy["reused_layers"], ours["reused_layers"]) == (0, 63)
    assert "In the paper 1 layer qualified" in output


def test_a_range_of_yolo_runs_alone_and_replays_from_its_export(tmp_path, camera_path):
    options = ("--size", 32, "--layers", "conv4:pool1", "--export", "set", "--dump", "d")
    report = yolo(tmp_path, camera_path, *options)
    assert [layer["name"] for layer in report["layers"]] == [
        *(f"conv{k}" for k in range(4, 8)),
        "pool1",
    ]
    assert "PASS" in cli("replay", "set", cwd=tmp_path)
    saved = np.load(tmp_path / "d" / "2_conv5.npz")
    requant = golden.Requant(saved["multiplier"], saved["negative_multiplier"], saved["shift"])
    window = Window(*(tuple(saved[key].tolist()) for key in ("kernel", "stride", "padding")))
    wanted = golden_conv.conv(saved["input"], saved["weights"], saved["bias"], requant, window)
    np.testing.assert_array_equal(saved["output"], wanted, strict=True)


@pytest.mark.parametrize("policy", ["copy", "paper", "ours"])
def test_a_tensor_in_two_concatenations_and_layers_on_the_host(tmp_path, camera_path, policy):
    chain = [
        conv(4, 3, pads=[1] * 4),
        op("Concat", ..., "x", ..., axis=1),
        op("Conv", normal(11, 1, 3, 3), group=11, pads=[1] * 4),
        op("Concat", "t0", ..., "t1", axis=1),
        conv(4, 26, 1),
        op("Add", ..., "t0"),
        op("MaxPool", kernel_shape=[2, 2]),
    ]
    model = save(tmp_path, *chain, **SMALL)
    output, report = run_net(tmp_path, model, "--input", camera_path, "--schedule", policy)
    assert report["outputs"]["pool1"]["error"] < 0.2
    assert "the host computes conv2: the device takes no groups" in output


def test_a_planner_that_overwrites_a_live_tensor_is_caught(tmp_path, monkeypatch):
    model = save(
        tmp_path,
        conv(3, 3, 1),
        conv(3, 3, 1),
        op("Add", ..., "x"),
        conv(3, 3, 1),
        op("Concat", ..., "t0", axis=1),
        conv(2, 6, 1),
        **SMALL,
    )
    prepared, allocate = engines.prepare(load_model(str(model)), None), planner._allocate

    def short_lived(blocks):
        for block in blocks:
            block.last = block.first + 1
        return allocate(blocks)

    monkeypatch.setattr(planner, "_allocate", short_lived)
    network = prepared.network
    engine = engines.make("conv", "ours", network, network.layers)
    report = offload(network, network.layers, prepared.x, engine, Settings(), {}).report
    assert "The host's schedule is at fault" in report.cases[-1].failure.message


@nightly
def test_yolo_at_640_is_exact_at_90_percent_of_the_lanes(tmp_path, camera_path):
    report = yolo(tmp_path, camera_path)
    assert report["macs"] == 6_850_355_200
    assert report["cycles"] <= 119_000_000
    assert not report["warnings"]


def resnet(*arguments):
    script = ROOT / "examples" / "resnet18" / "classify.py"
    done = subprocess.run(
        [sys.executable, script, *map(str, arguments)], capture_output=True, text=True
    )
    if "cannot download" in done.stderr:
        pytest.skip("the model hub cannot be reached")
    assert done.returncode == 0, done.stdout + done.stderr
    return re.findall(r"class (\d+) \(float: (\d+)\); 20 convolutions exact", done.stdout)


def test_the_trained_resnet_sees_a_cat():
    ((found, real),) = resnet(resources.files("skimage.data") / "chelsea.png", "--size", 96)
    assert {int(found), int(real)} <= set(range(281, 286))  # ImageNet's domestic cats


@nightly
def test_the_trained_resnet_keeps_the_float_class_on_four_of_five_photographs():
    classes = resnet()
    assert len(classes) == 5 and sum(found == real for found, real in classes) >= 4

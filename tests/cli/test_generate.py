"""`bittrue generate` and `bittrue run ternary`, as a user runs them."""

import csv
import json
import runpy
import shutil
import subprocess
from dataclasses import replace

import fake_board
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from PIL import Image
from support import ROOT, cli, needs_xls

import bittrue
from bittrue.golden.ternary import Window
from bittrue.networks import datasets, files, inference
from bittrue.networks.pipeline import sources
from bittrue.testbenches.kernels.ternary import bench as ternary
from bittrue.testbenches.kernels.ternary import weights

# Each step is an ONNX operator, the shape of its weights, and its attributes.
STRIDED = (3, 17, 15), [
    ("Conv", (6, 3, 3, 3), {"strides": [2, 2], "pads": [1, 1, 1, 1]}),
    ("Relu", None, {}),
    ("AveragePool", None, {"kernel_shape": [3, 3], "strides": [2, 2]}),
    ("Conv", (7, 6, 1, 1), {}),
    ("GlobalAveragePool", None, {}),
]  # fmt: skip
PERCEPTRON = (1, 9, 11), [
    ("Flatten", None, {}),
    ("Gemm", (33, 99), {"transB": 1}),
    ("Relu", None, {}),
    ("Gemm", (5, 33), {"transB": 1}),
]  # fmt: skip
MAIN = """
#include <stdio.h>
#include "network.h"
int main(void) {
    static uint8_t pixels[NETWORK_INPUTS];
    static int8_t image[NETWORK_INPUTS];
    static int16_t scores[NETWORK_SCORES];
    while (fread(pixels, sizeof pixels, 1, stdin)) {
        network_prepare(pixels, image);
        network_run(image, scores);
        fwrite(scores, sizeof scores, 1, stdout);
    }
    return 0;
}
"""


def save_model(path, shape, steps):
    rng, nodes, constants = np.random.default_rng(0), [], []
    for k, (op, kernel, attributes) in enumerate(steps):
        arrays = (
            {f"w{k}": rng.normal(size=kernel), f"b{k}": rng.normal(size=kernel[0])}
            if kernel
            else {}
        )
        constants += [numpy_helper.from_array(a.astype("f4"), name) for name, a in arrays.items()]
        nodes.append(helper.make_node(op, [f"t{k}", *arrays], [f"t{k + 1}"], **attributes))
    x = helper.make_tensor_value_info("t0", onnx.TensorProto.FLOAT, [1, *shape])
    y = helper.make_tensor_value_info(f"t{len(steps)}", onnx.TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "g", [x], [y], constants)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(onnx.shape_inference.infer_shapes(model), path)


def random_pixels(count, shape):
    return np.random.default_rng(1).integers(0, 256, (count, *shape[1:], shape[0]), np.uint8)


def golden_scores(network, pixels):
    values = datasets.normalise(pixels.transpose(0, 3, 1, 2), network.input)
    return inference.run(network, datasets.to_int8(values, network.input))


def c_scores(folder, pixels):
    (folder / "main.c").write_text(MAIN)
    fake_board.compile_c("-O2", folder / "main.c", folder / "network.c", "-o", folder / "main")
    return np.frombuffer(subprocess.check_output(folder / "main", input=pixels.tobytes()), "i2")


@needs_xls
@pytest.mark.parametrize(("shape", "steps"), [STRIDED, PERCEPTRON], ids=["strided", "perceptron"])
def test_another_network_goes_from_onnx_to_exact_hardware_c_and_a_board(tmp_path, shape, steps):
    pixels = random_pixels(12, shape)
    np.save(tmp_path / "data.npy", pixels)
    save_model(tmp_path / "model.onnx", shape, steps)
    normalised = ("--mean", "0.4", "--std", "0.3")
    cli("quantize", "model.onnx", "--data", "data.npy", *normalised, "--out", "n.npz", cwd=tmp_path)
    output = cli("generate", "n.npz", "--cycles", 400, "--out", "my hw", cwd=tmp_path)
    assert "Verify it with: bittrue sim 'my hw/bench.py'" in output
    assert "PASS" in cli("sim", "my hw/bench.py", cwd=tmp_path)

    wanted = golden_scores(files.load(tmp_path / "n.npz"), pixels).reshape(12, -1)
    assert len(np.unique(wanted)) > 6
    run = ("run", "ternary", "data.npy", "--network", "n.npz", "--cycles", 400)
    cli(*run, "--timing", "random", "--out", "s.npy", cwd=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "s.npy"), wanted)
    folder = tmp_path / "my hw"
    np.testing.assert_array_equal(c_scores(folder / "c", pixels), wanted.ravel())

    status, console = fake_board.run_pynq(fake_board.Board(folder), folder / "board")
    assert (status, "PASS: 17 of 17" in console) == (0, True)
    assert "PASS" in cli("compare", folder / "board", "--bench", folder / "bench.py", cwd=tmp_path)


@pytest.mark.parametrize("style", weights.STYLES)
def test_the_c_reference_is_exact_at_the_limits_of_the_constants(tmp_path, style):
    network = weights.chain(
        (2, 9, 8),
        ("maxpool", Window((2, 3), (1, 2), (1, 2, 0, 1)), 2, 1.0),
        ("avgpool", Window((2, 2), (1, 1), (1, 0, 0, 1)), 2, 0.0),
        ("conv", Window((3, 2), (2, 1), (3, 1, 0, 2)), 29, 1.0),
    )
    network = replace(network, input=replace(network.input, mean=(0.5,), scale=1 / 256))
    pixels = random_pixels(6, network.input.shape)
    images = datasets.to_int8(
        datasets.normalise(pixels.transpose(0, 3, 1, 2), network.input), network.input
    )
    network = weights.drawn(network, images, "random", style, 3)
    for name, text in sources.c_reference(network).items():
        (tmp_path / name).write_text(text)
    wanted = golden_scores(network, pixels).transpose(0, 2, 3, 1)
    np.testing.assert_array_equal(c_scores(tmp_path, pixels), wanted.ravel())


@pytest.fixture(scope="module")
def lenet_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lenet") / "hw"
    cli("generate", "lenet", "--out", folder, cwd=folder.parent)
    return folder


def test_lenets_c_reference_is_exact_and_its_description_is_whole(lenet_folder, tmp_path):
    pixels = random_pixels(5, (1, 28, 28))
    scores = c_scores(shutil.copytree(lenet_folder / "c", tmp_path / "c"), pixels)
    np.testing.assert_array_equal(scores, golden_scores(ternary.lenet(), pixels).ravel())
    system = json.loads((lenet_folder / "system.json").read_text())
    names = [process["name"] for process in system["processes"]]
    links = [(channel["from"], channel["to"]) for channel in system["channels"]]
    assert links == list(zip(["images", *names], [*names, "scores"], strict=True))
    roms = [memory for memory in system["memories"] if "file" in memory]
    assert len(roms) == 8
    for rom in roms:
        lines = (lenet_folder / "syn" / "verilog" / rom["file"]).read_text().split()
        assert (len(lines), len(lines[0])) == (rom["depth"], -(-rom["width_bits"] // 4))


def test_a_wrong_weight_in_a_rom_file_fails_the_generated_bench(lenet_folder, tmp_path):
    rom = shutil.copytree(lenet_folder, tmp_path / "hw") / "syn" / "verilog" / "fc2_weights.dat"
    rom.write_text(rom.read_text().replace("1", "3", 40))
    assert "mismatch" in cli(
        "sim", "hw/bench.py", "--case", "extremes/ideal", cwd=tmp_path, status=1
    )
    assert "fc2_weights.dat is not as" in cli(
        "generate", "lenet", "--out", "hw", cwd=tmp_path, status=2
    )


@pytest.mark.parametrize("name", ["conv1", "conv2", "fc1", "fc2"])
def test_the_boards_vectors_notice_a_wrong_weight_that_matters_to_real_digits(lenet_folder, name):
    """One input of a layer loses its weights. Noise alone would miss half of fc1's inputs."""
    lenet, layer = ternary.lenet(), ternary.lenet().layer(name)
    cases = map(bittrue.vectors.files.load, (lenet_folder / "board" / "cases").iterdir())
    streams = [call.arguments["images"] for case in cases for call in case.calls]
    _, (digits, _) = runpy.run_path(ROOT / "examples" / "lenet" / "digits.py")["split"]()
    real = datasets.to_int8(datasets.normalise(digits[:100, None], lenet.input), lenet.input)
    tensors = [
        inference.activations(lenet, images)
        for images in (real, np.concatenate(streams).reshape(-1, 1, 28, 28))
    ]
    later = lenet.layers[lenet.layers.index(layer) + 1 :]
    for index in range(0, layer.weights.shape[1], 1 + layer.weights.shape[1] // 40):
        wrong = replace(layer, weights=layer.weights.copy())
        wrong.weights[:, index] = 0
        noticed = []
        for right in tensors:
            changed = dict(right)
            for each in (wrong, *later):
                changed[each.name] = inference.apply(each, changed)
            noticed.append((changed["fc2"] != right["fc2"]).any())
        assert noticed != [True, False], index


def test_the_generator_sizes_its_fifos_by_simulation(tmp_path):
    files.save(ternary.designs()["ternary-avgpool"].network, tmp_path / "n.npz")
    options = ("--preset", "paper", "--parallel", "pool1=2", "--size-fifos", 1, "--out", "hw")
    cli("generate", "n.npz", *options, cwd=tmp_path)
    system = json.loads((tmp_path / "hw" / "system.json").read_text())
    assert [channel["depth"] for channel in system["channels"]] == [2, 2]
    assert (tmp_path / "hw" / "syn" / "verilog" / "ternary.sv").read_text().count(".DEPTH(2)") == 2


def test_a_map_of_scores_has_no_class(tmp_path):
    files.save(ternary.designs()["ternary-avgpool"].network, tmp_path / "n.npz")
    np.savez(tmp_path / "d.npz", x=random_pixels(2, (3, 5, 7)), y=[0, 1])
    options = (
        "--network",
        "n.npz",
        "--preset",
        "paper",
        "--parallel",
        "pool1=2",
        "--json",
        "r.json",
    )
    output = cli("run", "ternary", "d.npz", *options, cwd=tmp_path)
    report = json.loads((tmp_path / "r.json").read_text())
    assert (report["classes"], report["accuracy"], "class" in output) == ([], None, False)


def test_exporting_over_the_boards_vectors_keeps_the_design(lenet_folder, tmp_path):
    shutil.copytree(lenet_folder, tmp_path / "hw")
    cli("export", "hw", "--out", "hw/board", cwd=tmp_path)
    assert (tmp_path / "hw" / "board" / "rtl" / "ternary.sv").exists()


def test_the_c_runner_plays_lenets_vectors(lenet_folder, tmp_path, capfd):
    board = shutil.copytree(lenet_folder / "board", tmp_path / "board")
    status, console = fake_board.run_c(fake_board.Board(lenet_folder), board, capfd)
    assert (status, "PASS: 17 of 17" in console) == (0, True)
    script = (board / "vivado" / "block_design.tcl").read_text()
    assert "join_buses dma_images/M_AXIS_MM2S kernel/images" in script
    assert "join_buses dma_scores/S_AXIS_S2MM kernel/scores" in script


def test_image_files_are_classified_and_their_names_stay_text(tmp_path):
    pixels = random_pixels(2, (1, 28, 28))
    for name, image in zip(("=a,b.png", "[red].bmp"), pixels, strict=True):
        Image.fromarray(image[..., 0]).save(tmp_path / name)
    output = cli("run", "ternary", "=a,b.png", "[red].bmp", "--out", "s.CSV", cwd=tmp_path)
    wanted = golden_scores(ternary.lenet(), pixels).reshape(2, 10)
    assert f"[red].bmp: class {wanted[1].argmax()}" in output
    _, first, _ = csv.reader((tmp_path / "s.CSV").read_text().splitlines())
    assert first == ["'=a,b.png", *map(str, [wanted[0].argmax(), *wanted[0]])]


def test_predicting_writes_nothing(tmp_path):
    output = cli("generate", "lenet", "--preset", "paper", "--predict", cwd=tmp_path)
    assert "Predicted: 400,000 cycles an image" in output and "bottleneck is fc1" in output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("generate absent.npz", "cannot read absent.npz"),
        ("generate model.ONNX", "Make one with `bittrue quantize`"),
        ("generate lenet --preset fastest", "choose from serial, paper, balanced"),
        ("generate lenet --preset paper --cycles 9", "is for the preset balanced"),
        ("generate lenet --cycles 100", "conv1 cannot take under 576 cycles"),
        ("generate lenet --parallel conv9=2", "no layer `conv9`; the layers are conv1, pool1"),
        ("generate lenet --parallel conv2=51", "conv2: it can have 1 to 50 accumulators, not 51"),
        ("generate lenet --parallel pool1=2x2", "pool1: a pool's accumulators take one input each"),
        ("generate lenet --parallel conv2", "write LAYER=ACCUMULATORS"),
        ("generate lenet --out a --json a/system.json", "two outputs both name a/system.json"),
        ("run ternary absent.png", "absent.png"),
        ("run ternary a.png --out s.txt", "must end in .npy or .csv"),
    ],
)
def test_bad_input_is_named(tmp_path, arguments, words):
    assert words in cli(*arguments.split(), cwd=tmp_path, status=2)


@needs_xls
def test_weights_that_are_not_ternary_get_multipliers(tmp_path):
    network = weights.chain((1, 2, 3), ("fc", Window(), 2, 1.0))
    network.layers[0].weights[:, :3] = [[-8, 7, 2], [3, -5, -8]]
    files.save(network, tmp_path / "n.npz")
    cli("generate", "n.npz", "--out", "hw", cwd=tmp_path)
    assert "PASS" in cli("sim", "hw/bench.py", cwd=tmp_path)
    pixels = random_pixels(6, network.input.shape)
    wanted = golden_scores(network, pixels).ravel()
    np.testing.assert_array_equal(c_scores(tmp_path / "hw" / "c", pixels), wanted)

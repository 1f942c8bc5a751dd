"""Generated hardware and C for networks that were trained quantised."""

import dataclasses
import json
import runpy
import subprocess

import fake_board
import numpy as np
import pytest
from onnx_support import FLATTEN, op
from support import IS_NIGHTLY, ROOT, cli, needs_xls, nightly
from trained_support import BREVITAS, Drawn, quant, save

from bittrue import InputError
from bittrue.hls import ternary as hls
from bittrue.networks import datasets, inference
from bittrue.networks.importer import read_trained
from bittrue.networks.pipeline import sources
from bittrue.networks.pipeline.design import choose
from bittrue.networks.pipeline.memories import to_stream
from bittrue.testbenches.kernels.ternary import bench as ternary

MAIN = """
#include <stdio.h>
#include "network.h"
int main(void) {
    static float values[NETWORK_INPUTS];
    static network_input image[NETWORK_INPUTS];
    static network_score scores[NETWORK_SCORES];
    while (fread(values, sizeof values, 1, stdin)) {
        network_quantize(values, image);
        network_run(image, scores);
        fwrite(scores, sizeof scores, 1, stdout);
    }
    return 0;
}
"""


def drawn_network(seed, tmp_path):
    drawn = Drawn(seed, for_hardware=True)
    network = read_trained(drawn.save(tmp_path / "m.onnx")).network
    return network, drawn.inputs().reshape(-1, *network.input.shape)


@needs_xls
@pytest.mark.parametrize("seed", range(10, 34) if IS_NIGHTLY else [30])
def test_any_trained_chain_is_exact_at_any_parallelism(seed, tmp_path):
    (network, _), rng, widths = drawn_network(seed, tmp_path), np.random.default_rng(seed), {}
    for stage in choose(network, "paper").stages:
        engine, inputs = stage.engine, [1]
        if engine.has_weights:
            rows = [n * engine.run_values for n in range(1, engine.window.kernel[0] + 1)]
            inputs = [n for n in (2, 3, *rows, *rows) if n <= 18 and n in (*range(rows[0]), *rows)]
        accumulators = int(rng.integers(1, engine.out_channels + 1))
        widths[stage.layer.name] = accumulators, int(rng.choice(inputs or [1]))
    ternary.bench(choose(network, "paper", widths=widths)).check(seed=seed)


def test_the_c_reference_is_exact(tmp_path):
    for seed in range(100 if IS_NIGHTLY else 12):
        network, x = drawn_network(seed, tmp_path)
        for name, text in {**sources.c_reference(network), "main.c": MAIN}.items():
            (tmp_path / name).write_text(text)
        fake_board.compile_c("main.c", "network.c", "-o", "main")
        output = subprocess.check_output("./main", input=to_stream(x).tobytes())
        wanted = to_stream(inference.run(network, datasets.to_int8(x, network.input)))
        scores = np.frombuffer(output, sources.stream_types(network)["scores"])
        np.testing.assert_array_equal(scores, wanted.ravel(), f"seed {seed}")


@needs_xls
def test_a_binary_network_goes_from_brevitas_to_narrow_hardware_and_a_board(tmp_path):
    cli("quantize", BREVITAS / "binary.onnx", "--out", "n.npz", cwd=tmp_path)
    # Two of the window's three rows a clock leave a step half empty.
    cli(
        "generate",
        "n.npz",
        "--cycles",
        200,
        "--parallel",
        "conv1=3x12",
        "--out",
        "hw",
        cwd=tmp_path,
    )
    system = json.loads((tmp_path / "hw" / "system.json").read_text())
    assert [channel["value_bits"] for channel in system["channels"]] == [8, 1, 1, 1, 1, 32]
    buffers = [m["width_bits"] for m in system["memories"] if m["kind"] == "line buffer"]
    assert buffers == [8, 8, 1, 1, 1, 1]
    assert "PASS" in cli("sim", "hw/bench.py", cwd=tmp_path)
    status, console = fake_board.run_pynq(fake_board.Board(tmp_path / "hw"), tmp_path / "hw/board")
    assert (status, "PASS: 17 of 17" in console) == (0, True)


@needs_xls
@pytest.mark.parametrize(
    ("at", "right", "wrong"),
    [
        (0, "(sum > word[", "(sum >= word["),
        pytest.param(2, "if std::msb(word)", "if false", marks=nightly),
        pytest.param(0, "{ -value } else { value }", "{ Term:0 } else { value }", marks=nightly),
        pytest.param(0, " && in_kernel;", " && (in_kernel || true);", marks=nightly),
        pytest.param(4, "+ OFFSET as Value", "", marks=nightly),
        pytest.param(4, "+ word[0+:s64]", "", marks=nightly),
    ],
)
def test_a_bug_in_the_dslx_is_caught(at, right, wrong):
    design = choose(
        read_trained(BREVITAS / "binary.onnx").network, "balanced", 200, {"conv1": (3, 12)}
    )
    cores = [hls.core(stage.engine) for stage in design.stages]
    imports = tuple((name, source.replace(right, wrong)) for name, source in cores[at].imports)
    planted = dataclasses.replace(
        cores[at], source=cores[at].source.replace(right, wrong), imports=imports
    )
    assert planted != cores[at]
    cores[at] = planted
    with pytest.raises(AssertionError, match="mismatch in call"):
        ternary.bench(design, "planted", ternary.export(design, cores)).check(examples=0)


def test_a_scale_for_each_input_channel_is_refused_with_the_remedy(tmp_path):
    layers = (quant([[0.1], [0.13]], 4), FLATTEN, op("MatMul", np.ones((6, 2))))
    network = read_trained(save(tmp_path / "m.onnx", *layers, shape=(2, 3))).network
    with pytest.raises(InputError, match="one for the whole tensor"):
        choose(network)


@pytest.fixture
def digits():
    _, (images, labels) = runpy.run_path(ROOT / "examples" / "lenet" / "digits.py")["split"]()
    np.savez("digits.npz", images=images, labels=labels)
    return "digits.npz"


def test_the_2_bit_lenet_is_accurate_and_predicted_within_its_budget(digits):
    network = ternary.lenet("lenet-2bit")
    data = datasets.read_inputs([digits], network.input)
    scores = inference.run(network, datasets.to_int8(data.values, network.input))
    assert np.mean(scores.argmax(axis=1).ravel() == data.labels) >= 0.98
    assert choose(network, "quick").bottleneck.engine.frame_cycles <= 2000


@nightly
@needs_xls
def test_the_2_bit_lenets_hardware_keeps_both(digits, tmp_path):
    cli("run", "ternary", digits, "--network", "lenet-2bit", "--json", "r.json", cwd=tmp_path)
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["compared"] == 10_000
    assert report["accuracy"] >= 0.98 and report["cycles_per_image"] <= 2000

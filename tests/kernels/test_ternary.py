"""Generated ternary hardware: exactness, cycle counts and their prediction."""

import dataclasses
import json
import runpy

import numpy as np
import pytest
from support import IS_NIGHTLY, ROOT, cli, edited, needs_xls

import bittrue
from bittrue.golden.ternary import Window, accumulator_bits
from bittrue.hls import ternary as hls
from bittrue.networks import datasets, inference
from bittrue.networks.pipeline import timing
from bittrue.networks.pipeline.design import choose
from bittrue.testbenches.kernels.ternary import bench as ternary
from bittrue.testbenches.kernels.ternary import weights
from bittrue.testbenches.toolchain import xls

LAYERS = ["conv1", "pool1", "conv2", "pool2", "fc1", "fc2"]
#: What examples/lenet/train.py measured for the float network on the same digits.
FLOAT_ACCURACY = 0.987


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    _, (images, labels) = runpy.run_path(ROOT / "examples" / "lenet" / "digits.py")["split"]()
    path = tmp_path_factory.mktemp("digits") / "held_out.npz"
    np.savez(path, images=images, labels=labels)
    return path


def run_lenet(tmp_path, digits, *options):
    output = cli("run", "ternary", digits, "--json", "r.json", *options, cwd=tmp_path)
    report = json.loads((tmp_path / "r.json").read_text())
    assert [layer["name"] for layer in report["layers"]] == LAYERS
    assert report["predicted_cycles"] == pytest.approx(report["cycles"], rel=0.005)
    assert f"Bottleneck: {report['bottleneck']}" in output
    for layer in report["layers"]:
        counted = layer["busy_cycles"] + layer["starved_cycles"] + layer["blocked_cycles"]
        assert 0 <= report["cycles"] - counted < 10
    return report


def test_1000_held_out_digits_are_exact_accurate_and_within_the_budget(tmp_path, digits):
    report = run_lenet(tmp_path, digits, "--out", "scores.npy")
    lenet = ternary.lenet()
    images = datasets.to_int8(datasets.read_inputs([digits], lenet.input).values, lenet.input)
    wanted = inference.run(lenet, images).reshape(1000, 10)
    np.testing.assert_array_equal(np.load(tmp_path / "scores.npy"), wanted, strict=True)
    assert report["compared"] == 10_000
    assert report["accuracy"] >= max(0.96, FLOAT_ACCURACY - 0.015)
    assert report["cycles_per_image"] <= 8000


@needs_xls
def test_serial_does_one_thing_a_clock(tmp_path, digits):
    report = run_lenet(tmp_path, digits, "--preset", "serial", "--limit", 2)
    busy = [layer["busy_cycles"] // 2 for layer in report["layers"]]
    assert busy == [288_000, 11_520, 1_600_000, 3_200, 400_000, 5_000]
    assert report["cycles"] > 2 * sum(busy)
    assert report["bottleneck"].startswith("conv2")


@needs_xls
def test_the_papers_50_accumulators_move_the_bottleneck_to_the_first_fc(tmp_path, digits):
    report = run_lenet(tmp_path, digits, "--preset", "paper", "--limit", 3)
    assert report["layers"][2]["busy_cycles"] == 3 * 1_600_000 // 50
    assert report["bottleneck"].startswith("fc1")
    widened = (choose(ternary.lenet(), "paper", widths={"conv2": (n, 1)}) for n in (1, 2, 4, 5, 50))
    assert [design.bottleneck.layer.name for design in widened] == ["conv2"] * 3 + ["fc1"] * 2


def random_design(seed):
    """A chain of any shape and parallelism, whose weights the bench draws."""
    rng = np.random.default_rng(seed)

    def pick(low, high):
        return int(rng.integers(low, high + 1))

    shape = first = (pick(1, 5), pick(4, 14), pick(4, 14))
    layers = []
    for op in rng.choice(["conv", "conv", "maxpool", "avgpool", "fc"], pick(2, 4)).tolist():
        kernel = (pick(1, min(shape[1], 4)), pick(1, min(shape[2], 4)))
        padding = tuple(pick(0, size - (op != "conv")) for size in kernel * 2)
        window = Window() if op == "fc" else Window(kernel, (pick(1, 3), pick(1, 3)), padding)
        outputs = shape[0] if "pool" in op else pick(1, 19)
        layers.append((op, window, outputs, float(pick(0, 1))))
        shape = (outputs, 1, 1) if op == "fc" else (outputs, *window.output_size(*shape[1:]))
    network = weights.chain(first, *layers)
    widths = {}
    for stage in choose(network, "paper").stages:
        inputs = min(stage.engine.run_values, 12) if stage.engine.has_weights else 1
        widths[stage.layer.name] = (pick(1, stage.engine.out_channels), pick(1, inputs))
    return choose(network, "serial" if seed % 4 == 3 else "paper", widths=widths)


@needs_xls
@pytest.mark.parametrize("seed", range(40) if IS_NIGHTLY else [2, 3])
def test_any_chain_is_exact_and_takes_the_predicted_cycles(seed):
    design = random_design(seed)
    has_weights = any(stage.engine.has_weights for stage in design.stages)
    bench = ternary.bench(dataclasses.replace(design, loadable=has_weights))
    bench.check(seed=seed)

    images = np.zeros((20, *design.network.input.shape), np.int8)
    parameters = (
        {"parameters": weights.to_parameters(design, design.network, 0)} if has_weights else {}
    )
    with bittrue.simulate(bench.export, timing="ideal", **ternary.limits(design)) as dut:
        cycles = dut.call(**ternary.call(images), **parameters).cycles
    loading = sum(words.size for words in parameters.values())
    assert timing.call_cycles(design, 20) == pytest.approx(cycles - loading, rel=0.05)


def test_the_prediction_holds_for_a_short_chain_of_pools():
    """The simulation of this design, which `make nightly` repeats, takes 1,328 cycles."""
    assert timing.call_cycles(random_design(11), 20) == pytest.approx(1328, rel=0.02)


@pytest.mark.parametrize("how", [{"bus_models": "cocotbext"}, {"simulator": "icarus"}], ids=str)
def test_the_other_bus_models_and_four_state_simulation_agree(tmp_path, how):
    ((option, value),) = how.items()
    flag = "--" + option.replace("_", "-")
    names = ("ternary-conv", "ternary-maxpool") if value == "icarus" else ("ternary-fc",)
    assert "PASS" in cli("sim", *names, flag, value, "--case", "one-by-one/random", cwd=tmp_path)


def test_a_call_without_frames_ends_and_leaves_the_next_one_right():
    design = ternary.designs()["ternary-avgpool"]
    images = np.random.default_rng(0).integers(-128, 128, (2, 3, 5, 7), np.int8)
    with bittrue.simulate(ternary.export(design)) as dut:
        assert dut.call(**ternary.call(images[:0]))["scores"].size == 0
        scores = dut.call(**ternary.call(images))["scores"]
    wanted = inference.run(design.network, images).transpose(0, 2, 3, 1)
    np.testing.assert_array_equal(scores, wanted.ravel())


def test_the_accumulators_are_as_wide_as_the_model_derives():
    engine = ternary.designs()["ternary"].stages[4].engine
    text = xls.verilog(hls.core(engine), ROOT / "rtl" / "exported")
    assert f"reg [{accumulator_bits(800) - 1}:0] ____state" in text


@needs_xls
@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        (
            "ternary-fc",
            "std::flog2(PRODUCT * TERMS as u64) as u32 + u32:2",
            "std::flog2(PRODUCT * TERMS as u64) as u32 + u32:1",
        ),
        ("ternary-conv", "(beyond_half || tail[1+:u1])", "true"),
        ("ternary-conv", "in_rows && in_columns && in_run", "in_rows && in_columns"),
        ("ternary-maxpool", "{ s64:-1 << (VALUE_BITS - u32:1) }", "{ s64:-127 }"),
        ("ternary-avgpool", "if is_tie { rounded & u8:0xfe }", "if is_tie { rounded }"),
    ],
    ids=["narrow sum", "ties up", "spare weights", "padding wins", "mean's ties"],
)
def test_a_bug_in_the_dslx_is_caught(name, right, wrong):
    design = ternary.designs()[name]
    core = hls.core(design.stages[0].engine)
    imports = tuple((module, source.replace(right, wrong)) for module, source in core.imports)
    planted = dataclasses.replace(core, source=core.source.replace(right, wrong), imports=imports)
    assert planted != core
    with pytest.raises(AssertionError, match="mismatch in call"):
        ternary.bench(design, name, ternary.export(design, [planted])).check(examples=0)


def test_fuzzing_finds_and_shrinks_a_lost_beat_between_frames(tmp_path):
    design = ternary.designs()["ternary-maxpool"]
    export = edited(
        tmp_path, ternary.export(design), ("frames_left_q == 1;", "frames_left_q <= 2;")
    )
    (tmp_path / "b.py").write_text(
        "from bittrue.testbenches.kernels.ternary import bench as ternary\n"
        f"bench = ternary.bench(ternary.designs()['ternary-maxpool'], folder={str(export)!r})"
    )
    output = cli("fuzz", "b.py", "--examples", 100, "--out", "found", cwd=tmp_path, status=1)
    assert "TLAST is high" in output
    (case,) = (tmp_path / "found").glob("*.npz")
    assert bittrue.vectors.files.load(case).calls[0].arguments["frames"] == 2

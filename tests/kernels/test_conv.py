"""The convolution engine: every lane count, its refusals, its cycles, and bugs planted in it."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cli, needs_xls, nightly

import bittrue
from bittrue.golden import conv as golden
from bittrue.golden.conv import Window
from bittrue.hls import conv as hls
from bittrue.networks.engine.commands import Program
from bittrue.networks.engine.views import View
from bittrue.networks.network import INPUT, Layer
from bittrue.testbenches.kernels.conv import bench as conv
from bittrue.testbenches.kernels.conv.bench import chain, same
from bittrue.testbenches.kernels.shared.constants import constants

MODEL = conv.bench().model


@pytest.fixture(scope="module")
def dut():
    with bittrue.simulate(conv.export(), timing="ideal") as device:
        yield device


def exact(dut, call):
    result = dut.call(**call)
    wanted = MODEL(**call | {"memory": call["memory"].copy()})["memory"]
    np.testing.assert_array_equal(result["memory"], wanted, strict=True)
    assert result["return"] == 0
    return result


@given(
    shape=st.tuples(st.integers(1, 24), st.integers(7, 12), st.integers(7, 12)),
    kernel=st.tuples(*[st.integers(1, 7)] * 2),
    stride=st.tuples(*[st.integers(1, 2)] * 2),
    pads=st.tuples(*[st.integers(0, 6)] * 4),
    split=st.sampled_from(list(conv.SPLITS.values())),
    outputs=st.integers(1, 40),
)
def test_a_split_layer_on_the_rtl_equals_the_unsplit_definition(
    dut, shape, kernel, stride, pads, split, outputs
):
    window = Window(kernel, stride, tuple(p % k for p, k in zip(pads, 2 * kernel, strict=True)))
    rng = np.random.default_rng(outputs)
    x, weights = (
        rng.integers(-128, 128, size, np.int8) for size in (shape, (outputs, shape[0], *kernel))
    )
    bias, requant = constants(
        rng, golden.sums(x, weights, window).reshape(outputs, -1).astype(int), "fitted"
    )
    wanted = golden.conv(x, weights, bias, requant, window)
    source, target = View.dense(0, shape), View.dense(x.size, wanted.shape)
    memory, program = np.zeros(x.size + wanted.size, np.int8), Program(hls.Capacity(**split))
    source.of(memory)[:] = x
    layer = Layer("a", "conv", (INPUT,), wanted.shape, window, weights, bias, requant=requant)
    program.add(layer, source, target)
    result = exact(dut, {**program.arguments(), "memory": memory})
    np.testing.assert_array_equal(target.of(result["memory"].copy()), wanted)


def test_the_benchs_splits_really_split():
    counts = {}
    for name, call in zip(conv.SPLITS, conv.directed(64)["splits"], strict=True):
        commands = call["program"].view(hls.COMMAND)
        counts[name] = len(commands), int(np.count_nonzero(commands["flags"] & hls.KEEPS))
    assert counts["none"] == (1, 0) and counts["outputs"] == (2, 0)
    assert counts["size"][0] > 1 and counts["size"][1] == 0 and counts["channel"][1] > 1


def test_layers_past_the_engines_true_capacity_are_split_and_exact(dut):
    wide = chain((64, 3, 700), ("conv", same(3), 2))
    deep = chain((1900, 5, 5), ("conv", same(3, 2), 17))
    assert (wide["commands"], deep["commands"]) == (2, 4)
    assert deep["program"].view(hls.COMMAND)["flags"].tolist() == [hls.KEEPS, hls.RESUMES] * 2
    for call in (wide, deep):
        exact(dut, call)


def test_rows_load_while_the_lanes_work(dut):
    result = exact(dut, chain((32, 20, 20), ("conv", same(3), 32)))
    steps, loading = 20 * 20 * 9 * 32 * 32 // 64, (9 * 32 * 32 + 32 * 16 + 2 * 20 * 32) // 16
    assert 0 < result.cycles - steps - loading < 100


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("channels", 0), ("out_channels", 0), ("out_channels", 1025), ("kernel", (16, 3)),
        ("kernel", (3, 0)), ("stride", (0, 1)), ("padding", (3, 1)), ("parameters", 8),
        ("channels", 1821), ("flags", hls.POOLS), ("source.size", (9, 4)),
        ("source.size", (0, 4)),
        ("source.size", (4, 15_000)), ("target.size", (6, 4)), ("target.size", (4, 0)),
    ],
    ids=str,
)  # fmt: skip
def test_a_command_that_does_not_fit_is_refused_and_the_next_call_is_right(dut, field, value):
    call = chain((3, 4, 4), ("conv", same(3), 2))
    commands = changed = call["program"].copy().view(hls.COMMAND)
    for key in field.split("."):
        changed = changed[key]
    changed[:] = value
    result = dut.call(**call | {"program": commands.view(np.uint8)})
    assert result["return"] == 2
    np.testing.assert_array_equal(result["memory"], call["memory"])
    exact(dut, call)


def test_no_commands_do_nothing_and_a_bus_error_is_reported(dut):
    call = chain((3, 4, 4), ("maxpool", same(3), 3))
    assert exact(dut, call | {"commands": 0}).ports["m_axi_gmem"].read.bytes == 0
    with bittrue.simulate(conv.export(), timing=bittrue.Timing(error_probability=1)) as failing:
        assert failing.call(**call)["return"] in (1, 2)


@needs_xls
@pytest.mark.parametrize("lanes", [16, pytest.param(128, marks=nightly)])
def test_other_lane_counts(lanes):
    conv.bench(lanes).check(timing="random")


@pytest.mark.parametrize("how", [("--bus-models", "cocotbext"), ("--simulator", "icarus")], ids=str)
def test_the_other_bus_models_and_four_state_simulation_agree(tmp_path, how):
    assert "PASS" in cli("sim", "conv", *how, "--case", "[or][ne][es]*/random", cwd=tmp_path)


@needs_xls
@pytest.mark.parametrize(
    ("right", "wrong", "case"),
    [
        (
            "if job.resumes { earlier[k] }",
            "if job.resumes { earlier[k] as s31 as s32 }",
            "worst-sums",
        ),
        ("(RING_BYTES - u32:16) as Place", "RING_BYTES as Place", "full-ring"),
    ],
    ids=["narrow partial sums", "ring overrun"],
)
def test_a_bug_in_the_dslx_is_caught(right, wrong, case):
    engine, sequencer = hls.cores()
    assert right in engine.source
    planted = dataclasses.replace(engine, source=engine.source.replace(right, wrong))
    with pytest.raises(AssertionError, match=f"{case}/ideal: mismatch"):
        conv.bench(folder=conv.export(cores=(planted, sequencer))).check(examples=0, timing="ideal")

"""The sparse engine against Verilator on drawn netlists, and faults planted in its generator."""

import pytest
from netlist_support import drawn_top, samples
from support import nightly, plant

import bittrue
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.readers.reader import read_export
from bittrue.testbenches.sparse import builds, cells, code, expressions, generator, logic, schedule

COUNT = 25


def run_in_lockstep(folder, seeds=(1, 2, 3)):
    for seed in seeds:
        with bittrue.simulate(folder, simulator="lockstep", sample_latency=1, seed=seed) as dut:
            outputs = dut.call(**samples(seed)).outputs
    return outputs


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=nightly) for n in range(1, 42))])
def test_drawn_netlists_agree_at_every_pin(tmp_path, seed):
    outputs = run_in_lockstep(drawn_top(tmp_path / "top", seed, COUNT))
    assert len(outputs) == COUNT
    # Now and then a netlist's outputs stand still. Over all seeds, that leaves 1,000 that move.
    assert sum(len(set(values.tolist())) > 2 for values in outputs.values()) >= COUNT - 1


def test_the_drawn_netlists_have_each_cell_in_each_sign_and_width(tmp_path):
    export = read_export(drawn_top(tmp_path / "top", 0, 16 * COUNT), Options())
    drawn = set()
    for cell in generator.read_netlist(export, tmp_path / "work").cells:
        bits = max(map(len, (cell.result, *cell.inputs.values())))
        drawn.add((cell.kind, bool(cell.number("A_SIGNED")), bits > logic.WORD_BITS))
    # This Yosys writes $reduce_or for it, which means the same.
    assert cells.KINDS - {kind for kind, _, _ in drawn} == {"$reduce_bool"}
    signed = ("$add", "$sub", "$mul", "$div", "$mod", "$lt", "$le", "$gt", "$ge", "$eq", "$sshr")
    both = (False, True)
    assert {(kind, sign, wide) for kind in signed for sign in both for wide in both} <= drawn


def plant_in_generator(monkeypatch, module, path, old, new):
    plant(monkeypatch, module, path, old, new)
    texts = builds.package_texts(builds.__package__)
    monkeypatch.setattr(builds, "package_texts", lambda _: [*texts, path, new])


FAULTS = {
    "a reader of one bit is not woken": (code, "_marked_if_changed", '"-changed"', '"changed"'),
    "a register is written before it is read": (
        schedule,
        "_readers_first",
        "deferred.append(group)",
        "pass",
    ),
    "a shift register stops": (code, "Cycle._group", "if memory and", "if False and"),
    "a sum keeps its carry": (expressions, "GroupLogic._operation", 'in "+-*"', 'in "*"'),
    "a comparison is unsigned": (logic, "Logic.less", "bits - 1] ^ 1", "bits - 1]"),
    "an enable is lost": (logic, "Logic.enabled", "return enable,", "return ONE,"),
    "a memory has no end": (expressions, "GroupLogic.cell", ">= memory.words", "> 7"),
}


@pytest.mark.parametrize(
    "fault", [pytest.param(f, marks=[nightly] if n > 2 else []) for n, f in enumerate(FAULTS)]
)
def test_a_fault_in_the_generator_is_caught(tmp_path, monkeypatch, fault):
    plant_in_generator(monkeypatch, *FAULTS[fault])
    with pytest.raises(bittrue.ToolError, match=r"differs from Verilator.*\n  cycle \d+, y\d+: sp"):
        run_in_lockstep(drawn_top(tmp_path / "top", 0, COUNT))

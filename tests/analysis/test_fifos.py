"""FIFO profiling, deadlock reports and `bittrue fifos`."""

import json
import shutil

import pytest
from chain_support import chain_bench
from support import GAIN_BENCH, ROOT, cli, edited

from bittrue.testbenches.bench import loader
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.kernels.fast import bench as fast
from bittrue.testbenches.kernels.ternary import bench as ternary
from bittrue.testbenches.readers.reader import read_export
from bittrue.testbenches.run.fifos import probes, waits
from bittrue.testbenches.run.fifos.find import find_fifos
from bittrue.testbenches.run.regression import Settings, regression_cases
from bittrue.testbenches.run.runner import Runner
from bittrue.testbenches.sim.backend import Backend

EXAMPLE = ROOT / "examples" / "forkjoin"
DIRECT = ".ADDR_WIDTH(3), .DEPTH(8)"


def variant(tmp_path, *edits):
    return edited(tmp_path, EXAMPLE, *edits)


def with_depth(tmp_path, depth, *edits):
    return variant(tmp_path, (DIRECT, f".ADDR_WIDTH(5), .DEPTH({depth})"), *edits)


def fifos(tmp_path, bench, *options, status=0):
    output = cli("fifos", bench, "--json", "r.json", *options, cwd=tmp_path, status=status)
    report = json.loads((tmp_path / "r.json").read_text())
    return output, report, {fifo["name"]: fifo for fifo in report["fifos"]}


def test_a_deadlock_names_the_shallow_fifo_and_the_cycle_of_waits(tmp_path):
    before = (EXAMPLE / "rtl" / "headroom.v").read_bytes()
    output = cli("sim", EXAMPLE, "--case", "ramp/ideal", cwd=tmp_path, status=1)
    assert "Full FIFOs: direct_U (depth 8)\nEmpty FIFOs: copy_U, peak_U, result_U\n" in output
    page = (ROOT / "docs" / "fifos.md").read_text()
    assert page[page.index("A cycle of waits:") : page.index("```\n\n`sim`")] in output
    assert (EXAMPLE / "rtl" / "headroom.v").read_bytes() == before


def test_the_depth_that_it_gives_cures_the_deadlock_and_one_less_does_not(tmp_path):
    output, report, found = fifos(tmp_path, EXAMPLE, status=1)
    assert "direct_U is too shallow: depth 24 cures the deadlock, and 23 does not" in output
    assert [fifo["suggested_depth"] for fifo in found.values()] == [26, 2, 2, 2]
    assert [fifo["proved"] for fifo in found.values()] == [False, False, False, True]
    assert report["confirmed"] and report["suggested_cycles"] * 0.99 <= report["best_cycles"]
    least = found["direct_U"]["least_depth"]
    assert "PASS" in cli("sim", with_depth(tmp_path, least), cwd=tmp_path)
    shallow = cli("sim", with_depth(tmp_path, least - 1), "--examples", 0, cwd=tmp_path, status=1)
    assert "Full FIFOs: direct_U (depth 23)" in shallow
    _, _, relaxed = fifos(tmp_path, EXAMPLE, "--slack", 20, status=1)
    assert relaxed["direct_U"]["suggested_depth"] == least


def test_the_counts_are_exact(tmp_path):
    options = ("--profile", "--case", "ramp")
    _, report, found = fifos(tmp_path, with_depth(tmp_path, 24), *options)
    keys = ("producer", "consumer", "words", "peak", "full_cycles")
    assert [found["direct_U"][key] for key in keys] == ["fork_U0", "join_U0", 960, 24, 2 * 40]
    assert [found["peak_U"][key] for key in keys] == ["reduce_U0", "join_U0", 40, 1, 0]
    # Each peak stays while the 24 samples of its block pass.
    assert found["peak_U"]["cycles"] - found["peak_U"]["empty_cycles"] == 40 * 24
    assert found["result_U"]["consumer"] == "y_TREADY" and "suggested_cycles" not in report


@pytest.mark.parametrize("name", ["ternary-fc", "forkjoin"])
def test_the_model_of_a_fifo_takes_the_same_cycles_as_the_fifo(tmp_path, name):
    (bench,) = loader.load_exactly(str(with_depth(tmp_path, 24)) if name == "forkjoin" else name)
    depths = {fifo: fifo.depth for fifo in find_fifos(bench.design)}
    cases = list(regression_cases(bench, Settings(examples=8, only="drawn-*")))
    seen = []
    for elastic in (False, True):
        with Runner(
            bench, Backend(), export=probes.probed(bench.design, depths, elastic)
        ) as runner:
            runs = [runner.run_probed(case, depths) for case in cases]
        seen.append([(outcome.report().cycles, outcome.failure, usage) for outcome, usage in runs])
    assert seen[0] == seen[1]
    assert any(used.full_cycles for _, _, usage in seen[0] for used in usage.values())


def test_depths_that_the_designs_own_fifo_cannot_take_are_not_confirmed(tmp_path):
    """This FIFO ignores its parameter, which the model of it cannot know."""
    output, report, _ = fifos(tmp_path, variant(tmp_path, ("DEPTH[ADDR_WIDTH:0];", "2;")), status=1)
    assert "NOT confirmed" in output and report["confirmed"] is False


def test_a_hang_that_no_depth_cures_is_said_to_be_one(tmp_path):
    stuck = with_depth(tmp_path, 24, ("assign write = read && ends;", "assign write = 0;"))
    output, report, _ = fifos(tmp_path, stuck, "--examples", 0, status=1)
    assert "No depths were found" in output and "confirmed" not in report


def test_nothing_is_proved_where_the_structure_is_not_known(tmp_path):
    def proved(*edits):
        found = find_fifos(read_export(variant(tmp_path, *edits) / "rtl", Options()))
        return [fifo.name for fifo in waits.never_deadlock(found)]

    buffer = "module pipo (input i_full_n, input t_empty_n);\nendmodule\nmodule headroom_fork ("
    assert proved() == ["result_U"]
    assert not proved((".if_read(y_TREADY)", ".if_read(1'b1)"))
    assert not proved(
        ("module headroom_fork (", buffer), ("  wire reset =", "  pipo p (0, 0);\n  wire reset =")
    )


def test_only_fifos_between_processes_count(tmp_path):
    assert find_fifos(fast.bench().design) == ()
    found = find_fifos(ternary.bench(ternary.designs()["ternary"]).design)
    assert len(waits.never_deadlock(found)) == len(found) == 7
    assert (found[2].producer, found[2].consumer) == ("s1_pool1_core", "s2_conv2_core")
    assert "has no FIFOs" in cli("fifos", GAIN_BENCH, cwd=tmp_path, status=2)
    assert "--slack is a percentage" in cli(
        "fifos", EXAMPLE, "--slack", "nan", cwd=tmp_path, status=2
    )


def test_a_file_saved_on_windows_with_other_letters_is_probed_alike(tmp_path):
    path = shutil.copytree(EXAMPLE, tmp_path / "mine") / "rtl" / "headroom.v"
    path.write_text("// größer → 深さ\n" + path.read_text(), "utf-8-sig", newline="\r\n")
    assert "Full FIFOs: direct_U" in cli(
        "sim", "mine", "--case", "ramp/ideal", cwd=tmp_path, status=1
    )


def test_words_that_pile_up_are_reported_and_no_cure_is_offered(tmp_path):
    # The last process reads one word less than the second writes.
    bench = chain_bench(tmp_path, ("i == 16", "i == 16 - 5'(trips == 9)"))
    text = bench.read_text().replace("x + 3", "x[:15] + 3")
    bench.write_text(text.replace("range(4)", "[2]"))
    output, report, found = fifos(tmp_path, bench, status=1)
    assert "1 word is left in b_U after a call, and more after each further call" in output
    assert [fifo["left_over"] for fifo in found.values()] == [0, 1]
    assert "suggested_depth" not in found["b_U"] and "cures" not in output
    assert all(case["passed"] for case in report["benches"][0]["cases"])

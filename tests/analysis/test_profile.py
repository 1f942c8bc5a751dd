"""`bittrue profile`."""

import json

import numpy as np
import pytest
from chain_support import chain_bench
from support import GAIN_BENCH, ROOT, cli, needs_xls

from bittrue.testbenches.analysis.profile import profile
from bittrue.testbenches.bench import loader
from bittrue.testbenches.run.processes.activity import Track
from bittrue.testbenches.run.regression import Settings, regression_cases
from bittrue.testbenches.run.runner import Runner
from bittrue.testbenches.sim.backend import Backend
from bittrue.vectors.timing import IDEAL

PROCESSES = ("load_U0", "scale_U0", "store_U0")
BINS = ("busy", "starved", "blocked", "idle")


def run(folder, command, bench, *options, status=0):
    output = cli(command, bench, "--json", "r.json", *options, cwd=folder, status=status)
    return output, json.loads((folder / "r.json").read_text())


@pytest.mark.parametrize("slow", range(3))
def test_the_slowed_process_is_named_wherever_it_lies(tmp_path, slow):
    output, report = run(tmp_path, "profile", chain_bench(tmp_path), "--case", f"slow-{slow}")
    assert report["bottleneck_process"] == PROCESSES[slow]
    assert f"Bottleneck: {PROCESSES[slow]}" in output and "WORK (src/chain.cpp:7)" in output
    for index, process in enumerate(report["processes"]):
        assert sum(process[f"{kind}_cycles"] for kind in BINS) == report["cycles"]
        assert [sum(process["timeline"][k]) for k in BINS] == [process[f"{k}_cycles"] for k in BINS]
        # The start, the last exit test, and for each word a read, the trips, their test and a write
        assert process["busy_cycles"] == 2 + 16 * (3 + (9 if index == slow else 2))
        assert process["gap"] == (index == slow)
        if index != slow:
            wait = process["waits"][0]
            due = ("blocked", "dst") if index < slow else ("starved", "src")
            assert (wait["kind"], wait["port"]) == due


def test_each_loop_has_its_line_and_counts_beside_the_report(tmp_path):
    _, report = run(tmp_path, "profile", chain_bench(tmp_path), "--case", "slow-0")
    outer, inner = (loop for loop in report["loops"] if loop["process"] == "load_U0")
    keys = ("name", "file", "line", "runs", "trips", "cycles", "gap")
    assert [outer[key] for key in keys] == ["WORDS", "src/chain.cpp", 5, 1, 16, 193, True]
    assert [inner[key] for key in keys] == ["WORK", "src/chain.cpp", 7, 16, 144, 160, True]
    assert (inner["interval_cycles"], outer["hls_report"]["latency_cycles"]["max"]) == (1, 80)
    quick = next(each for each in report["loops"][2:] if each["name"] == "WORK")
    assert (quick["trips"], quick["gap"]) == (32, False)

    events = json.loads((tmp_path / "bittrue-out" / "bench-trace.json").read_text())["traceEvents"]
    tracks = {e["args"]["name"]: e["tid"] for e in events if e["name"] == "thread_name"}
    spans = [e for e in events if e["ph"] == "X" and e["tid"] == tracks["scale_U0"]]
    starved = sum(event["dur"] for event in spans if event["name"] == "starved")
    assert starved == report["processes"][1]["starved_cycles"] > 0
    assert (tmp_path / "bittrue-out" / "report.html").read_text().count('class="lane"') == 3


def test_without_reports_or_wait_nets_the_verilog_still_tells(tmp_path):
    bench = chain_bench(tmp_path, ("_blk_n", "_moves"), has_reports=False)
    output, report = run(tmp_path, "profile", bench, "--case", "slow-1")
    assert report["bottleneck_process"] == "scale_U0" and "is inferred" in output
    loops = [(e["name"], e["line"], e["trips"], e["hls_report"]) for e in report["loops"][2:4]]
    assert loops == [("Loop 1", 5, 16, None), ("Loop 1.1", 7, 144, None)]


def test_processes_are_found_at_the_ends_of_fifos_even_in_a_hang(tmp_path):
    _, report = run(tmp_path, "profile", ROOT / "examples" / "forkjoin", status=1)
    waits = {each["name"]: each["waits"][0]["port"] for each in report["processes"]}
    assert waits == {"fork_U0": "direct_U", "reduce_U0": "copy_U", "join_U0": "peak_U"}


@pytest.mark.parametrize("timing", ["ideal", "random"])
def test_profiling_changes_no_cycle_count(tmp_path, timing):
    bench, options = chain_bench(tmp_path), ("--timing", timing, "--examples", 0)
    reports = (run(tmp_path, command, bench, *options)[1] for command in ("sim", "profile"))
    plain, watched = ([c["cycles"] for c in each["benches"][0]["cases"]] for each in reports)
    assert plain == watched and len(plain) == 4


def test_an_export_without_a_model_is_profiled_and_never_said_to_pass(tmp_path):
    chain_bench(tmp_path, ("i == 16", "i == 1"))  # With no report, one word is the guess.
    output, report = run(tmp_path, "profile", "solution", "--examples", 1)
    assert report["verdict"] == "NOT CHECKED" and "PASS" not in output
    assert [each["name"] for each in report["processes"]] == list(PROCESSES)


def test_a_device_is_not_blamed_for_inputs_that_were_guessed(tmp_path):
    chain_bench(tmp_path)
    assert "does not take the guessed inputs" in cli("profile", "solution", cwd=tmp_path, status=2)


def test_a_device_with_no_processes_gets_its_ports_profiled(tmp_path):
    output, report = run(tmp_path, "profile", GAIN_BENCH)
    assert "m_axi_gmem read" in output and report["loops"] == []


@needs_xls
def test_the_ternary_layers_agree_with_the_counters_in_the_device():
    (bench,) = loader.load_exactly("ternary-maxpool")
    name = next(iter(bench.directed.sequences))
    settings = Settings(examples=0, timing=IDEAL, only=f"{name}/ideal")
    (account,) = profile(bench, settings).accounts
    with Runner(bench, Backend()) as runner:
        (case,) = regression_cases(bench, settings)
        results = [verdict.result for verdict in runner.run(case).verdicts]
    counted = [sum(int(r[f"{account.name}_{kind}"]) for r in results) for kind in BINS[:3]]
    assert list(account.activity.bins[:3]) == counted


def test_a_coarse_track_has_the_label_of_most_cycles():
    track = Track.of([0, 1, 2, 9, 10, 12, 13], [0, 0, 1, 0, 2, 1, 2], 20)
    assert track.edges.tolist() == [0, 2, 9, 10, 12, 13, 20]
    assert track.cycles_between(np.array([0, 5, 20]), 1).tolist() == [3, 5]
    assert track.coarsened(2).labels.tolist() == [1, 2]

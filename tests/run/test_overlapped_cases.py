"""`sim` and `fuzz` overlap calls unasked, and say when that is what makes a device fail."""

import json

import pytest
from support import DEVICES, ROOT, cli

from bittrue.vectors import files

BENCH = """
from hypothesis import strategies as st
import bittrue
numbers = st.integers(0, 9999)
bench = bittrue.Bench(
    {export!r},
    lambda bug, a, offset: {{"return": 3 * a + offset, "first": a}},
    st.fixed_dictionaries({{"bug": st.just({bug}), "a": numbers, "offset": numbers}}),
    cases={{"pair": [{{"bug": {bug}, "a": a, "offset": 0}} for a in (1, 2)]}},
    stable=["bug"],
    overlap={overlap},
)
"""


@pytest.fixture
def run(tmp_path):
    def run(*command, bug=0, overlap=True, status=0):
        text = BENCH.format(export=str(DEVICES / "pipeline"), bug=bug, overlap=overlap)
        (tmp_path / "bench.py").write_text(text)
        printed = cli(*command, "--json", "report.json", cwd=tmp_path, status=status)
        return printed, json.loads((tmp_path / "report.json").read_text())["benches"][0]

    return run


def test_reports_set_the_measured_timing_beside_the_hls_reports(run, tmp_path):
    printed, bench = run("sim", "bench.py", "--verbose")
    assert "Latency: 3 cycles under ideal timing; HLS report: 3" in printed
    assert "Interval: 1 cycle under ideal timing; HLS report: 1" in printed
    figures = {"latency_cycles": {"min": 3, "max": 3}, "interval_cycles": {"min": 1, "max": 1}}
    assert bench["hls_report"] == figures == {key: bench[key] for key in figures}
    page = (tmp_path / "bittrue-out" / "report.html").read_text()
    assert "Interval, in cycles: 1 measured, 1 in the HLS report." in page

    cases = {case["name"]: case for case in bench["cases"]}
    assert (cases["pair/ideal"]["cycles"], cases["pair/ideal"]["overlap"]) == (10, False)
    assert cases["pair/ideal-overlapped"]["cycles"] == 6
    assert cases["pipeline-full/ideal"]["calls"] == 6
    assert {case["overlap"] for name, case in cases.items() if "drawn" in name} == {False, True}


def test_sim_says_that_a_failure_depends_on_overlap(run):
    printed, bench = run("sim", "bench.py", "--timing", "ideal", bug=1, status=1)
    assert all(case["passed"] for case in bench["cases"] if not case["overlap"])
    failure = next(case["failure"] for case in bench["cases"] if case["failure"])
    assert "overlap" in failure["depends_on"] and "state overlap=False" in printed
    _, bench = run("sim", "bench.py", bug=1, overlap=False)
    assert not any(case["overlap"] for case in bench["cases"])


def test_sim_points_to_an_input_that_may_be_stable(run):
    printed, _ = run("sim", "bench.py", "--timing", "ideal", bug=2, status=1)
    assert "inputs that change after ap_ready" in printed and "name it in stable=" in printed


def test_fuzz_keeps_just_the_overlap_that_a_failure_needs(run):
    _, bench = run("fuzz", "bench.py", "--examples", "200", bug=1, status=1)
    failure = bench["cases"][-1]["failure"]
    assert "overlap" in failure["depends_on"]
    path = failure["case_file"]
    run("replay", path, "--bench", "bench.py", bug=1, status=1)


def test_fuzz_drops_overlap_that_a_failure_does_not_need(run, tmp_path):
    _, bench = run("fuzz", "bench.py", "--examples", "50", bug=3, status=1)
    case = files.load(tmp_path / bench["cases"][-1]["failure"]["case_file"])
    assert len(case.calls) == 1 and not case.overlaps


def test_a_baseline_from_before_overlap_holds_the_cases_that_have_none(run, tmp_path):
    run("sim", "bench.py", overlap=False)
    old = json.loads((tmp_path / "report.json").read_text())
    for case in old["benches"][0]["cases"]:
        del case["overlap"]
    (tmp_path / "old.json").write_text(json.dumps(old))
    printed, _ = run("sim", "bench.py", "--baseline", "old.json")
    assert "7 compared, 0 slower, 0 faster" in printed and "its calls did not overlap" in printed


def test_the_sample_of_version_2_opens_whole():
    case = files.load(ROOT / "tests" / "samples" / "case-v2.npz")
    assert [call.gap_cycles for call in case.calls] == [None, 0, 7, None]
    assert [call.arguments["a"] for call in case.calls] == [1, 2, 3, 4]
    assert [call.expected["return"] for call in case.calls] == [3, 6, 9, 12]

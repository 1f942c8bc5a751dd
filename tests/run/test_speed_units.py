"""Bandwidth in real units, its limits, and the record of a run."""

import json

import pytest
from support import GAIN, GAIN_BENCH, cli, gain_call

import bittrue
from bittrue.vectors import files
from bittrue.vectors.case import Call, Case


def call_under(**limits):
    with bittrue.simulate(GAIN, timing=bittrue.Timing(**limits)) as dut:
        return dut.call(**gain_call(4000))


def sim(folder, *options):
    output = cli("sim", GAIN_BENCH, "--json", "r.json", *options, cwd=folder)
    return output, json.loads((folder / "r.json").read_text())


def test_reads_and_writes_share_the_bandwidth_cap():
    result = call_under(max_bytes_per_cycle=2)
    port = result.ports["m_axi_gmem"]
    assert 1.95 < (port.read.bytes + port.write.bytes) / result.cycles < 2.02
    assert call_under().cycles < result.cycles / 4


def test_bursts_in_flight_are_limited():
    free, limited = (
        call_under(read_latency_cycles=50, max_outstanding_bursts=most) for most in (None, 1)
    )
    assert limited.ports["m_axi_gmem"].read.outstanding_max == 1
    assert free.ports["m_axi_gmem"].read.outstanding_max > 1 and free.cycles < limited.cycles


def test_a_case_keeps_its_limits(tmp_path):
    timing = bittrue.Timing(max_bytes_per_cycle=1.5, max_outstanding_bursts=3)
    (tmp_path / "c.npz").write_bytes(files.to_bytes(Case("c", (Call({"n": 1}),), timing)))
    assert files.load(tmp_path / "c.npz").timing == timing


def test_each_timing_has_its_figures_and_injected_stalls_are_not_judged(tmp_path):
    output, report = sim(tmp_path, "--clock-mhz", 250, "--seed", 5)
    timings = {each["timing"]: each for each in report["timings"]}
    ideal, read = timings["ideal"], timings["ideal"]["ports"]["m_axi_gmem"]["read"]
    assert read["megabytes_per_second"] == pytest.approx(250 * read["bytes"] / ideal["cycles"])
    assert ideal["calls_per_second"] == pytest.approx(250e6 * ideal["calls"] / ideal["cycles"])
    assert report["bottleneck"] == ideal["bottleneck"] and not timings["random"]["judged"]
    assert "not judged" in sim(tmp_path, "--timing", "random")[1]["bottleneck"]

    export, tools = report["export"], report["tools"]
    assert export["top"] == "gain" and report["seed"] == 5
    page = (tmp_path / "bittrue-out" / "report.html").read_text()
    for fact in (export["path"], export["hash"], f"verilator {tools['verilator']}"):
        assert fact in output and fact in page


def test_a_platform_is_labelled_as_a_model_and_follows_the_clock(tmp_path):
    for mhz, cycles in ((100, 69), (200, 138)):
        output, report = sim(tmp_path, "--platform", "zynq-7000", "--clock-mhz", mhz)
        assert report["ports"]["m_axi_gmem"]["read"]["latency_min_cycles"] == cycles
        assert "`zynq-7000` is a model, not a board" in output


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--platform", "moon"), "unknown platform 'moon'"),
        (("--platform", "kria", "--timing", "ideal"), "takes no --timing"),
        (("--clock-mhz", "nan"), "--clock-mhz is 1 to 10,000"),
    ],
)
def test_bad_conditions_are_refused(tmp_path, options, words):
    assert words in cli("sim", GAIN_BENCH, *options, cwd=tmp_path, status=2)

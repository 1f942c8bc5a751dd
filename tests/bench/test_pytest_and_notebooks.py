"""A bench under pytest's options, and a device at a prompt."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from support import GAIN, GAIN_BENCH

import bittrue
from bittrue.testbenches.calls import display


def run_pytest(*arguments):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_options_choose_the_cases_and_write_waves_and_the_page():
    options = ("--bittrue-seed=7", "--bittrue-examples=8", "--bittrue-timing=ideal", "-k", "drawn")
    status, printed = run_pytest(GAIN_BENCH, *options, "--bittrue-waves=w", "--bittrue-html=r.html")
    assert (status, "2 passed" in printed) == (0, True)
    names = sorted(path.name for path in Path("w").iterdir())
    assert names == ["gain_bench-drawn-1-ideal.fst", "gain_bench-drawn-2-ideal.fst"]
    assert "drawn-2/ideal" in Path("r.html").read_text() and "seed 7" in Path("r.html").read_text()


def test_the_whole_bench_fails_alone_and_for_what_no_case_shows():
    Path("b.py").write_text(
        "import bittrue\ncases = [dict(src=[1], factor=1, n=1)]\n"
        f"wrong = bittrue.Bench({str(GAIN)!r}, lambda **_: dict(dst=[2]), cases=cases, name='w')\n"
        f"empty = bittrue.Bench({str(GAIN)!r}, lambda **_: dict(dst=[1]), name='e')\n"
        "lost = bittrue.Bench('nowhere', lambda **_: {}, cases=cases, name='l')\n"
    )
    status, printed = run_pytest("b.py", "-k", "not case")
    assert (status, "3 failed, 2 deselected" in printed) == (1, True)
    for words in (
        "2 of 2 cases failed",
        "Repeat: bittrue replay",
        "nothing was compared",
        "nowhere",
    ):
        assert words in printed


def test_a_device_and_its_result_are_short_at_a_prompt_and_tables_in_a_notebook():
    with bittrue.simulate(GAIN, timing="ideal") as dut:
        result = dut.call(src=np.full(500, 1.5), dst=np.zeros(500), factor=2, n=500)
    assert repr(dut) == "<Device gain(src, dst, factor, n): ideal timing, 1 call, closed>"
    assert repr(result) == f"<Result of {result.cycles} cycles: src=float64[500], dst=float64[500]>"
    assert "<td>3.0, 3.0, 3.0, 3.0, 3.0, 3.0, ...</td>" in result._repr_html_()
    assert "<td>m_axi_gmem read</td><td>1,000</td>" in result._repr_html_()
    assert "ap_fixed&lt;16" in dut._repr_html_()
    assert "<script" not in display.html_table("<script>", [["<script>"], ["<script>"]])

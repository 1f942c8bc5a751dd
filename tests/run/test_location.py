"""A failure says where it happened, and the command that it prints repeats it."""

import csv
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from chain_support import chain_bench
from support import GAIN, GAIN_BENCH, HANDSHAKES, cli, edited, handshake_call

import bittrue
from bittrue.testbenches.calls.patterns import patterns
from bittrue.testbenches.design.elements import Element

LIMIT = ("rounded > 32767 ? 16'h7fff", "rounded > 32767 ? 16'h7ffe")
# The sixth word comes out one too large.
SIXTH = ("word + 8'd1", "word + 8'd1 + 8'(word == 7 && i == 5)")


def failure_of(folder, *words, **environment):
    output = cli(*words, "--json", "r.json", cwd=folder, status=1, **environment)
    report = json.loads((folder / "r.json").read_text())
    return output, report, report["benches"][0]["cases"][0]["failure"]


def test_a_wrong_write_has_its_cycle_and_address_and_the_signal_that_parts(tmp_path):
    bench = edited(tmp_path, GAIN_BENCH.parent, LIMIT) / GAIN_BENCH.name
    options = ("--case", "saturates/ideal", "--transactions", "log.csv")
    output, _, failure = failure_of(tmp_path, "sim", bench, *options)
    first = failure["first_wrong"]
    with (tmp_path / "log.csv").open() as file:
        (write,) = (
            r for r in csv.DictReader(file) if (r["port"], r["channel"]) == (first["port"], "W")
        )
    assert (first["port"], first["cycle"]) == ("m_axi_gmem", int(write["cycle"]))
    assert first["address"] == int(write["address"], 16) and write["data"].endswith("7ffe")
    assert f"in cycle {first['cycle']}, address {write['address']}: 0x7ffe, not 0x7fff" in output
    assert "look like" not in output

    words = (*shlex.split(failure["command"])[1:], "--against", GAIN)
    output, report, _ = failure_of(tmp_path, *words)
    assert report["against"]["cycle"] <= first["cycle"]
    (signal,) = report["against"]["signals"]
    assert "7ffe" in signal["value"] and "7fff" in signal["other_value"]
    assert f"{signal['name']} is {signal['value']} here" in output
    assert "ever differs" in cli(*words[:-1], bench.parent / "solution1", cwd=tmp_path, status=1)


def test_a_wrong_beat_is_traced_after_the_verdict(tmp_path):
    words = ("sim", chain_bench(tmp_path, SIXTH), "--case", "slow-0/ideal")
    output, _, failure = failure_of(
        tmp_path, *words, "--transactions", "t.csv", BITTRUE_NO_WAVES=""
    )
    with (tmp_path / "t.csv").open() as file:
        cycles = [int(row["cycle"]) for row in csv.DictReader(file) if row["port"] == "y"]
    assert failure["first_wrong"] == {"port": "y", "cycle": cycles[5], "address": None, "beat": 5}
    assert "store_U0 is busy in WORDS (src/chain.cpp:5)" in failure["active"]
    assert output.index("FAIL:") < output.index("Waveform:")
    assert (tmp_path / failure["waves"]).stat().st_size > 500
    view = (tmp_path / failure["waves_view"]).read_text()
    assert re.search(rf"^\*-[\d.]+ {cycles[5] * 10_000} ", view, re.M)  # In picoseconds
    assert view.index("dut.y_din[7:0]") < view.index("dut.x_dout[7:0]")


def test_a_failure_that_has_its_whole_waveform_is_still_looked_into(tmp_path):
    words = ("sim", chain_bench(tmp_path, SIXTH), "--case", "slow-0/ideal", "--waves", "all.fst")
    output, _, failure = failure_of(tmp_path, *words, BITTRUE_NO_WAVES="")
    assert "store_U0 is busy in WORDS (src/chain.cpp:5)" in failure["active"]
    assert failure["waves"].endswith(".fst") and "no waveform" not in output


def test_what_was_never_written_is_said_to_be_so(tmp_path):
    export = edited(
        tmp_path, GAIN, ("assign m_axi_gmem_WSTRB = ", "assign m_axi_gmem_WSTRB = 8'h0f & (")
    )
    source = next(path for path in export.rglob("*.v") if "8'h0f & (" in path.read_text())
    source.write_text(re.sub(r"(8'h0f & \([^;]*);", r"\1);", source.read_text()))
    call = {"src": np.ones(4), "factor": 1.0, "n": 4}
    with pytest.raises(AssertionError) as caught:
        bittrue.Bench(export, lambda src, factor, n: {"dst": src}, cases=[call]).check()
    assert "[2]: expected 1.0, but it is unchanged, as are 1 more" in str(caught.value)
    assert re.search(r"was never written: m_axi_gmem, address 0x\w+004\.", str(caught.value))


def test_a_wrong_word_in_a_ram_has_its_address(tmp_path):
    def model(a, table, **_):
        return {"log": np.where(np.arange(5) == 3, 0, logged)}

    call = {k: v for k, v in handshake_call().items() if k != "log"}
    with bittrue.simulate(HANDSHAKES) as dut:
        logged = dut.call(**handshake_call())["log"]
    with pytest.raises(AssertionError, match=r"`log_r` is on log_r in cycle \d+, address 0x3: "):
        bittrue.Bench(HANDSHAKES, model, cases=[call]).check()


def test_a_wrong_sample_has_the_cycle_in_which_it_is_at_the_pin(tmp_path):
    # Its output is the number of the cycle.
    (tmp_path / "count.v").write_text(
        "module count (input ap_clk, input ap_rst, input [7:0] x, output reg [7:0] y = 0);\n"
        "  always @(posedge ap_clk) y <= y + 8'd1;\nendmodule\n"
    )
    bench = bittrue.Bench(
        tmp_path, lambda x: {"y": x}, cases=[{"x": np.zeros(4, np.uint8)}], sample_latency=2
    )
    with pytest.raises(AssertionError) as caught:
        bench.check()
    cycle, value = re.search(r"on y in cycle (\d+), beat 0: (\w+),", str(caught.value)).groups()
    assert int(cycle) == int(value, 16)


NOTEBOOK = f"""
import bittrue
bench = bittrue.Bench({str(GAIN)!r}, lambda src, factor, n: {{"dst": [0.0]}},
                      cases=[dict(src=[1.0], factor=1.0, n=1)], settle_cycles=9)
bench.check()
"""


@pytest.mark.parametrize("how", ["-c", "script"])
def test_the_repeat_command_of_a_notebook_or_a_script_runs_anywhere(tmp_path, how):
    (tmp_path / "script.py").write_text(NOTEBOOK)
    words = ["-c", NOTEBOOK] if how == "-c" else ["script.py"]
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    command = shlex.split(re.search(r"Repeat: bittrue (.*)", done.stderr)[1])
    (tmp_path / "elsewhere").mkdir()
    assert "expected 0.0, got 1.0" in cli(*command, cwd=tmp_path / "elsewhere", status=1)
    assert "settle_cycles=9" in Path(command[-1]).read_text()


@pytest.mark.parametrize(
    ("got", "wanted", "cause"),
    [(72, 73, None), (72, 72.5, "rounding"), (127, 300, "saturation"), (44, 300, "wrap"),
     (127, 100, None), (45, 300, None)],
)  # fmt: skip
def test_arithmetic_is_named_only_where_it_fits(got, wanted, cause):
    (found,) = patterns(Element("int8_t", 8, signed=True), [got], [wanted])
    assert (found and found.split()[2].rstrip(":")) == cause

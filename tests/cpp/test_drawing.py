"""Calls drawn from the signature of the C++, which decides what is legal."""

import json

import numpy as np
import pytest
from cpp_support import HANDSHAKES, RELAY, gain_project, project, relay_verilog
from float_support import SAXPY
from hypothesis import strategies as st
from support import GAIN, cli

import bittrue
from bittrue.vectors import files


def run(command, path, tmp_path, *options, status=0):
    output = cli(command, path, "--json", "r.json", *options, cwd=tmp_path, status=status)
    report = json.loads((tmp_path / "r.json").read_text())
    return output, report, report["benches"][0]


def test_the_draws_learn_to_stay_within_the_arrays(tmp_path):
    path = project(tmp_path / "p", "handshakes", HANDSHAKES)
    _, report, bench = run("fuzz", path, tmp_path, "--examples", 100)
    assert report["examples"] == 100
    # Only 17 of the 256 values of `n` are legal.
    assert bench["drawn_calls"]["discarded"] < bench["drawn_calls"]["legal"] / 5


def test_a_bug_that_the_test_bench_misses_is_found(tmp_path):
    path = gain_project(tmp_path, ("gain.v", "n[1:0] != 0 ?", "n[1:0] != 0 && n > 4 ?"))
    cli("cosim", path, cwd=tmp_path)
    _, _, bench = run("fuzz", path, tmp_path, "--examples", 200, status=1)
    (call,) = files.load(tmp_path / bench["cases"][-1]["failure"]["case_file"]).calls
    assert 0 < call.arguments["n"] < 4


def test_a_run_with_nearly_all_calls_discarded_fails(tmp_path):
    picky = "#include <cassert>" + HANDSHAKES.replace("word v =", "assert(step == 777); word v =")
    output, _, bench = run("fuzz", project(tmp_path / "p", "handshakes", picky), tmp_path, status=1)
    assert "too little was tested" in bench["problem"] and "`step == 777`" in output


def test_an_unset_result_is_a_finding_and_no_discard(tmp_path):
    careless = HANDSHAKES.replace("word v = 0,", "word v,")
    path = project(tmp_path / "p", "handshakes", careless)
    output, _, bench = run("fuzz", path, tmp_path, status=1)
    assert bench["cases"][-1]["failure"]["kind"] == "cpp"
    assert "makes `return` from a variable that was never set" in output


def test_a_test_bench_that_does_not_compile_leaves_the_draws(tmp_path):
    path = project(tmp_path / "p", "handshakes", HANDSHAKES, "#include <opencv2/lost.hpp>")
    assert "the test bench's calls were not used" in run("sim", path, tmp_path)[0]


def test_side_channels_are_drawn_and_compared(tmp_path):
    good, bad = (project(tmp_path / f"p{bug}", relay_verilog(bug), RELAY) for bug in (0, 1))
    bittrue.Bench(good).check()
    with pytest.raises(AssertionError, match="`b`: TDEST is wrong"):
        bittrue.Bench(bad).check()
    output = cli("export", good, "--out", "board", "--examples", 20, cwd=tmp_path)
    assert "an AXI DMA cannot drive `a`" in output and "runners" not in output
    cli("replay", "board", "--bench", good, cwd=tmp_path)


COUNTER = """module counter (input ap_clk, input ap_rst, input ap_start, output ap_done,
    output ap_idle, output ap_ready, input [31:0] x, output [31:0] ap_return);
  reg [31:0] sum = 0;
  assign {ap_done, ap_ready, ap_idle, ap_return} = {ap_start, ap_start, !ap_start, sum + x};
  always @(posedge ap_clk) if (ap_start && !ap_rst) sum <= sum + x;
endmodule"""


def test_static_state_starts_anew_with_each_power_up(tmp_path):
    source = "unsigned counter(unsigned x) { static unsigned sum; return sum += x; }"
    bench = bittrue.Bench(project(tmp_path / "p", {"counter.v": COUNTER}, source))
    bench.check()
    (tmp_path / "p/top.cpp").write_text(source.replace("static unsigned sum", "unsigned sum = 0"))
    with pytest.raises(AssertionError, match="an earlier call"):
        bench.check()


def test_a_bench_may_bring_its_own_strategy():
    calls = st.fixed_dictionaries(
        {"src": st.just([1.0, 31.0]), "factor": st.floats(-4, 4), "n": st.just(2)}
    )
    bittrue.Bench(GAIN, bittrue.cpp_model(GAIN.parent / "gain.cpp"), calls).check(examples=8)


FLOATS_IN_WORDS = """#include <hls_stream.h>
union word { unsigned bits; float value; };
void saxpy(float a, float b, hls::stream<unsigned>& x, hls::stream<unsigned>& y) {
    word each = {x.read()};
    each.value = a * each.value + b;
    y.write(each.bits + ERROR);
}"""


def test_floats_that_travel_in_integers(tmp_path):
    path = project(tmp_path / "p", SAXPY, FLOATS_IN_WORDS)

    def check(error, bits, **options):
        model = bittrue.cpp_model(flags=f"-DERROR={error}")
        call = {"a": 1.0, "b": 0.0, "x": np.array([bits], np.uint32)}
        bittrue.Bench(path, model, st.just(call), **options).check(examples=1)

    check(0, 0xFFFFFFFF)  # The C++ passes this NaN on, and the cores give their own.
    check(2, 0x3F800000, tolerance={"y": 2})
    for error, bits, ulps in ((2, 0x3F800000, 1), (0x80000000, 0, 0)):
        with pytest.raises(AssertionError, match="mismatch"):
            check(error, bits, tolerance={"y": ulps})

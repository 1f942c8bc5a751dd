"""Benches: nothing wrong passes, and a mismatch says what it depends on and what it looks like."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import strategies as st
from support import GAIN, GAIN_BENCH, HANDSHAKES, PIXELS, cli, edited, gain_call

import bittrue
from bittrue.golden import fixed

SAMPLE = fixed.Format.parse("ap_fixed<16,6,AP_RND,AP_SAT>")
WDATA = "  assign m_axi_gmem_WDATA = fifo[head[1:0]];"


def scale(src, factor, n, dst=None):
    return {"dst": SAMPLE(SAMPLE(src) * SAMPLE(factor))}


def failure(export, model=scale, cases=None, **options):
    bench = bittrue.Bench(
        export, model, cases=cases or [[gain_call(200), gain_call(40)]], **options
    )
    with pytest.raises(AssertionError) as caught:
        bench.check()
    return str(caught.value)


def test_the_example_runs_under_plain_pytest(tmp_path):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", GAIN_BENCH]
    printed = subprocess.run([*command, "-v"], capture_output=True, text=True).stdout
    assert "bench[gain_bench:drawn-10/zynq] PASSED" in printed
    assert "bench[gain_bench] PASSED" in printed and "failed" not in printed


@pytest.mark.parametrize(
    ("bug", "verdict"),
    [
        ("reg [63:0] never_set; assign m_axi_gmem_WDATA = fifo[head[1:0]] ^ never_set;",
         "The result depends on initial state.\nIt passes if all state starts at zero"),
        ("reg [63:0] stale = 0; always @(posedge ap_clk) if (ap_done) stale <= 1;"
         "assign m_axi_gmem_WDATA = fifo[head[1:0]] ^ stale;",
         "The result depends on an earlier call.\nIf the device is meant to keep state, make"),
        ("reg stalled = 0, waited = 0; always @(posedge ap_clk) begin"
         " waited <= m_axi_gmem_WVALID && !m_axi_gmem_WREADY;"
         " if (m_axi_gmem_WVALID && m_axi_gmem_WREADY) stalled <= waited; end "
         "assign m_axi_gmem_WDATA = fifo[head[1:0]] ^ {63'b0, stalled};",
         "The result depends on bus timing."),
        ("assign m_axi_gmem_WDATA = ~fifo[head[1:0]];", "the logic or the model is at fault"),
    ],
    ids=["initial", "earlier", "timing", "logic"],
)  # fmt: skip
def test_a_mismatch_says_what_it_depends_on(tmp_path, bug, verdict):
    assert verdict in failure(edited(tmp_path, GAIN, (WDATA, bug)))


@pytest.mark.parametrize(
    ("model", "call", "words"),
    [
        (lambda src, factor, n: {"dst": np.multiply(src, factor)},
         {"src": [1.0, 30.0], "factor": 2.0, "n": 2},
         "1 of 2 values are wrong; the first is [1]: expected 60.0, got 31.9990234375\n"
         "  1 look like saturation"),
        (lambda src, factor, n: {"dst": np.multiply(src, factor)},
         {"src": [3 / 1024], "factor": 0.5, "n": 1}, "1 look like rounding"),
        (lambda src, factor, n: {"dst": fixed.Format(16, 6)(np.multiply(src, factor))},
         {"src": [30.0], "factor": 2.0, "n": 1}, "1 look like saturation"),
    ],
)  # fmt: skip
def test_the_diff_names_saturation_and_rounding(model, call, words):
    assert words in failure(GAIN, model, [call])


def test_the_diff_names_wrap(tmp_path):
    wraps = ("rounded > 32767 ? 16'h7fff : rounded < -32768 ? 16'h8000 : ", "")
    export, cases = edited(tmp_path, GAIN, wraps), [{"src": [30.0], "factor": 2.0, "n": 1}]
    assert "1 look like wrap: the model is at its limit" in failure(export, scale, cases)
    exact = lambda src, factor, n: {"dst": np.multiply(src, factor)}  # noqa: E731
    assert "1 look like wrap: the device wrapped" in failure(export, exact, cases)


def test_an_output_that_is_never_written_cannot_pass():
    zeros = [{"src": np.zeros(8), "factor": 1, "n": 4}]
    assert "4 of 8 values are wrong; the first is [4]" in failure(GAIN, scale, zeros)


def test_a_model_that_fills_its_argument_in_place_does_not_fill_the_devices():
    def model(src, dst, factor, n):
        dst[:] = src
        return {"dst": dst}

    assert "196 of 200 values are wrong" in failure(GAIN, model, [gain_call(200) | {"n": 4}])


def test_a_buffer_that_the_model_omits_must_not_change():
    assert "`dst` changed, but the model did not return it" in failure(GAIN, lambda **_: {})


def test_a_run_that_compared_nothing_fails():
    assert "nothing was compared" in failure(GAIN, lambda **_: {"dst": None})
    with pytest.raises(AssertionError, match="nothing was compared"):
        bittrue.Bench(GAIN, scale).check()


def test_an_output_of_the_wrong_length_is_a_mismatch():
    assert "gave 200 values, the model 1" in failure(GAIN, lambda **_: {"dst": 0.0})


def test_a_model_with_state_is_made_anew_for_each_power_up(tmp_path):
    export = edited(
        tmp_path, HANDSHAKES, ("ap_done ? last : 16'hdead;", "calls; reg [15:0] calls = 0;"
                               "always @(posedge ap_clk) if (step_ap_ack) calls <= calls + 1;"),
    )  # fmt: skip

    class Counter:
        calls = 0

        def __call__(self, **_):
            self.calls += 1
            return {"return": self.calls}

    nothing = np.zeros(0, np.uint16)
    fixed_part = {"a": nothing, "table": nothing, "log": nothing, "n": 0, "offset": 0, "count": 0}
    calls = st.integers(0, 999).map(lambda step: fixed_part | {"step": step})
    bittrue.Bench(export, Counter, calls).check(examples=12)
    assert "expected 1, got 2" in failure(
        export, lambda **_: {"return": 1}, [[fixed_part | {"step": 0}] * 2]
    )


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (lambda **_: 1 / 0, r"the model failed: ZeroDivisionError: .*test_bench.py, line \d+"),
        (lambda **_: sys.exit(0), "the model failed: SystemExit"),
        (lambda src: {}, "unexpected keyword argument"),
        (lambda **_: [1], "must return a dict of outputs by argument name, not a list"),
        (lambda **_: {"out": 1}, "in what the model returned: gain has no argument `out`"),
        (lambda **_: {"n": 1}, "returned `n`, which is not an output"),
    ],
)
def test_a_broken_model_is_bad_input_not_a_device_failure(model, words):
    with pytest.raises(bittrue.InputError, match=words):
        bittrue.Bench(GAIN, model, cases=[gain_call(4)]).check()


def test_corner_differences_are_counted_and_drawn():
    expected = np.zeros((16, 16), np.uint8)
    expected[2, 3], expected[5, 5], expected[9, 9] = 10, 20, 30
    actual = expected.copy()
    actual[2, 3], actual[5, 5], actual[12, 1], actual[12, 8] = 0, 21, 7, 7
    explain = bittrue.explain_corners("image", "map")
    text, picture = explain({"image": np.zeros_like(expected)}, {"map": expected}, {"map": actual})
    assert "x=3, y=2, score 0 instead of 10" in text
    assert "1 missing (red), 2 extra (blue), 1 mis-scored (yellow), of 3 expected" in text
    centres = picture[16::32, 16::32].tolist()
    assert [centres[2][3], centres[12][1], centres[5][5], centres[9][9]] == [
        [255, 40, 40], [60, 140, 255], [255, 220, 0], [0, 0, 0],
    ]  # fmt: skip


def test_no_bench_in_a_file_is_passed_over(tmp_path):
    (tmp_path / "two.py").write_text(
        f"import bittrue\nTEST_SIZE = 1\ncases = [dict(src=[1], factor=1, n=1)]\n"
        f"bench = bittrue.Bench({str(GAIN)!r}, lambda **_: dict(dst=[1]), cases=cases)\n"
        f"other = bittrue.Bench({str(GAIN)!r}, lambda **_: dict(dst=[2]), cases=cases)\n"
    )
    assert "two-other: case-1/ideal" in cli("sim", "two.py", cwd=tmp_path, status=1)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "two.py"], capture_output=True, text=True
    )
    assert "3 failed, 3 passed" in done.stdout


def test_side_signals_that_nothing_checks_are_listed(tmp_path):
    export = edited(
        tmp_path, PIXELS, ("input out_r_TREADY", "input out_r_TREADY, output [3:0] out_r_TID")
    )
    (tmp_path / "b.py").write_text(
        f"import bittrue\nbench = bittrue.Bench({str(export)!r}, lambda in_: dict(out=[0xFFFFFE]), "
        "cases=[dict(in_=[1])])"
    )
    assert "Not compared: out_r_TID" in cli("sim", "b.py", cwd=tmp_path)


def test_a_type_guessed_from_the_model_is_named_in_a_mismatch(tmp_path):
    bare = edited(tmp_path, GAIN / "syn" / "verilog")
    cases = [{"src": np.ones(4, np.int16), "factor": 1024, "n": 4}]
    assert "was taken as int64" in failure(bare, lambda **_: {"dst": np.ones(4, int)}, cases)


def test_one_call_given_as_the_cases_is_explained():
    with pytest.raises(bittrue.InputError, match=r"A single call is written cases=\[\{"):
        bittrue.Bench(GAIN, scale, cases=gain_call())


def test_cases_that_a_function_gives_are_made_only_when_they_are_run():
    bench = bittrue.Bench(GAIN, dict, cases=lambda: 1 / 0)
    with pytest.raises(bittrue.InputError, match="its cases failed: ZeroDivisionError"):
        bench.check()


def test_the_diff_says_when_it_sorted_only_some_wrong_values():
    off_by_one = lambda src, **_: {"dst": np.add(src, 2**-10)}  # noqa: E731
    cases = [{"src": np.zeros(2100), "factor": 1.0, "n": 2100}]
    assert "Of the first 2000:\n  2000 look like rounding" in failure(GAIN, off_by_one, cases)

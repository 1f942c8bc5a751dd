"""`--simulator sparse`: what it models, what it refuses, and how Verilator vouches for it."""

import json

import numpy as np
import pytest
from chain_support import chain_bench
from export_support import write
from float_support import SAXPY, SAXPY_TYPES
from support import GAIN_BENCH, PIXELS, ROOT, cli, nightly

import bittrue
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.readers.reader import read_export
from bittrue.testbenches.sparse import builds, lockstep

DEVICE = """module step (input ap_clk, input ap_rst, input ap_start, output reg ap_done,
             output ap_idle, output ap_ready, input [7:0] a, output reg [31:0] ap_return);
  reg [31:0] never_set;
  assign {ap_idle, ap_ready} = {!ap_done, ap_done};
  always @(posedge ap_clk) ap_done <= !ap_rst && ap_start && !ap_done;
  %s
endmodule
"""
# It adds 1, but for three values.
STEP = """always @(posedge ap_clk) if (ap_start && !ap_rst) begin
    ap_return <= a == 200 ? never_set : a == 77 ? 0 : a + 1;
    assert (a != 13) else $error("a is unlucky");
    if (ap_done && a == 200) never_set <= never_set ^ 1;
  end"""
BENCH = """import bittrue
from hypothesis import strategies as st
strategy = st.fixed_dictionaries({"a": st.integers(%s)})
bench = bittrue.Bench("rtl", lambda a: {"return": a + 1}, strategy, cases={"one": {"a": %d}})
"""


def device(tmp_path, body=STEP):
    return write(tmp_path / "rtl", {"step.v": DEVICE % body})


def marker(folder):
    return builds.sparse_library(read_export(folder, Options())).with_name("trusted")


def report_of(tmp_path, *arguments, status=0, **environment):
    output = cli(*arguments, "--json", "r.json", cwd=tmp_path, status=status, **environment)
    return output, json.loads((tmp_path / "r.json").read_text())


@pytest.fixture
def short_trial(monkeypatch):
    monkeypatch.setattr(lockstep, "TRIAL_CYCLES", 100)


def trusted(tmp_path, body):
    """Return a device whose trial had no call with `a` above 0."""
    marker(folder := device(tmp_path, body)).unlink(missing_ok=True)
    with bittrue.simulate(folder, simulator="sparse") as dut:
        dut.call(a=0)
        assert not marker(folder).exists()
        dut.call_many([{"a": 0}] * 100)
    assert marker(folder).exists()
    return folder


def test_a_regression_takes_the_same_cycles_as_on_verilator(tmp_path):
    _, usual = report_of(tmp_path, "sim", GAIN_BENCH)
    output, sparse = report_of(tmp_path, "sim", GAIN_BENCH, "--simulator", "sparse")
    cycles = [[case["cycles"] for case in each["benches"][0]["cases"]] for each in (usual, sparse)]
    assert cycles[0] == cycles[1] and sparse["compared"] == usual["compared"] > 0
    assert ", yosys " in output


def test_roms_and_floating_point_stand_ins(tmp_path):
    image = np.arange(60, dtype=np.uint8).reshape(4, 5, 3)
    with bittrue.simulate(PIXELS, simulator="lockstep", timing="random") as dut:
        assert (dut.call(in_r=image, out_r=np.zeros_like(image))["out_r"] == ~image).all()
    x = np.random.default_rng(0).normal(size=200).astype(np.float32)
    saxpy = write(tmp_path / "saxpy", SAXPY)
    with bittrue.simulate(saxpy, types=SAXPY_TYPES, simulator="lockstep") as dut:
        y = dut.call(a=1.7, b=-0.3, x=x, y=np.zeros_like(x))["y"]
    assert (y == np.float32(1.7) * x + np.float32(-0.3)).all()


def test_the_initial_state_is_drawn_from_the_seed(tmp_path):
    def found(**options):
        with bittrue.simulate(tmp_path / "rtl", simulator="lockstep", **options) as dut:
            return dut.call(a=200)["return"]

    device(tmp_path)
    assert len({found(seed=seed) for seed in (1, 2, 3, 1)}) == 3
    assert found(seed=1, initial_state="zero") == 0


def test_a_failed_assertion_is_told_in_verilators_words(tmp_path, short_trial):
    with (
        bittrue.simulate(trusted(tmp_path, STEP), simulator="sparse") as dut,
        pytest.raises(bittrue.DeviceError, match="a is unlucky"),
    ):
        dut.call(a=13)


def test_fuzzing_finds_and_shrinks_a_failure_which_has_a_waveform(tmp_path):
    device(tmp_path)
    (tmp_path / "b.py").write_text(BENCH % ("70, 90", 1))
    how = "--simulator", "sparse", "--examples", 300
    output, report = report_of(tmp_path, "fuzz", "b.py", *how, status=1)
    assert "expected 78" in output and "--simulator sparse" in output
    failure = report["benches"][0]["cases"][-1]["failure"]
    assert (tmp_path / failure["waves"]).stat().st_size > 0


def test_a_failure_that_only_the_engine_has_is_not_blamed_on_the_device(tmp_path, short_trial):
    body = "always @(posedge ap_clk) ap_return <= a + 1 `ifdef BITTRUE_SPARSE + (a == 9) `endif ;"
    folder = trusted(tmp_path, body)
    (tmp_path / "b.py").write_text(BENCH % ("0, 1", 9))
    output = cli("sim", "b.py", "--simulator", "sparse", cwd=tmp_path, status=3)
    assert "the sparse engine differs from Verilator on step" in output
    assert "ap_return: sparse 0x0000000b, Verilator 0x0000000a" in output
    assert "FAIL" not in output and not marker(folder).exists()


def test_branches_that_cover_every_value_are_no_latch(tmp_path):
    body = "always @* if (1'b0 == a[0]) ap_return = a; else if (1'b1 == a[0]) ap_return = 5;"
    with bittrue.simulate(device(tmp_path, body), simulator="lockstep") as dut:
        assert [dut.call(a=a)["return"] for a in (8, 9)] == [8, 5]


REFUSED = {
    "a latch, at step.v:6": "always @* if (ap_start) ap_return = a;",
    "on the clock's falling edge": "always @(negedge ap_clk) ap_return <= a;",
    "that the top's clock does not drive directly": "always @(posedge a[0]) ap_return <= a;",
    "logic that reads the clock": "always @* ap_return = a + ap_clk;",
    "a loop through combinational logic": "always @* ap_return = ap_return * a + 1;",
    "a power whose base is not 2": "always @* ap_return = a ** a;",
    "what Yosys does not read": "real r; always @(posedge ap_clk) begin r = a; ap_return <= r; end",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_it_cannot_model_is_refused_by_name(tmp_path, cause):
    with pytest.raises(bittrue.InputError, match=f"cannot model step exactly: it has .*{cause}"):
        bittrue.simulate(device(tmp_path, REFUSED[cause]), simulator="sparse")


@pytest.mark.parametrize(
    ("option", "said"), [("--coverage", "Verilator"), ("--bus-models=cocotbext", "native bus")]
)
def test_options_that_need_verilator_are_refused(tmp_path, option, said):
    assert said in cli("sim", GAIN_BENCH, "--simulator", "sparse", option, cwd=tmp_path, status=2)


def on_both(tmp_path, *arguments, status=0):
    return [
        report_of(tmp_path, *arguments, "--simulator", name, status=status)[1]
        for name in ("verilator", "sparse")
    ]


def test_a_profile_is_the_same(tmp_path):
    usual, sparse = on_both(tmp_path, "profile", chain_bench(tmp_path), "--case", "slow-1")
    assert sparse["processes"] == usual["processes"]
    assert sparse["bottleneck_process"] == "scale_U0"


def test_fifo_depths_are_the_same(tmp_path):
    usual, sparse = on_both(tmp_path, "fifos", ROOT / "examples" / "forkjoin", status=1)
    assert sparse["fifos"] == usual["fifos"] and sparse["confirmed"]


def test_the_same_mutants_are_caught(tmp_path):
    device(tmp_path, "always @(posedge ap_clk) if (ap_start) ap_return <= a < 9 ? a + 1 : 1 + a;")
    (tmp_path / "b.py").write_text(BENCH % ("0, 255", 1))
    usual, sparse = (each["mutation"] for each in on_both(tmp_path, "mutate", "b.py"))
    for kind in ("caught", "survivors", "equivalents"):
        assert [m["description"] for m in sparse[kind]] == [m["description"] for m in usual[kind]]
    assert sparse["killed"] > 5


@nightly
def test_the_built_in_benches_agree_at_every_pin(tmp_path):
    assert "PASS" in cli("sim", "--simulator", "lockstep", cwd=tmp_path)

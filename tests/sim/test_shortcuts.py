"""What the native path skips to be quick must change nothing."""

import pytest
from same_support import spelled
from support import GAIN, edited, fault_of, gain_call

import bittrue
from bittrue.testbenches.toolchain.tools import verilator

SLOW_WRITES = bittrue.Timing(read_latency_cycles=(1, 40), write_latency_cycles=(1, 90))
# With these edits, reads wait for the device and writes stand idle.
DAWDLING = (
    ("  reg running;", "  reg running;\n  reg [5:0] beat = 0;\n  reg sends = 0;"),
    ("WVALID = head != tail;", "WVALID = head != tail && sends;"),
    (
        "    if (ap_done) running",
        "    beat <= rst ? 0 : beat + 1;\n"
        "    if (!m_axi_gmem_WVALID || m_axi_gmem_WREADY) sends <= beat < 5;\n"
        "    if (ap_done) running",
    ),
)


@pytest.mark.parametrize("timing", ["ideal", "random", "zynq", SLOW_WRITES], ids=str)
def test_ports_that_sleep_count_as_those_that_see_every_edge(tmp_path, timing):
    """On Icarus the same bus models are woken at each edge."""
    export = edited(tmp_path, GAIN, *DAWDLING)

    def traffic(simulator):
        with bittrue.simulate(export, timing=timing, simulator=simulator) as dut:
            results = [dut.call(**gain_call(n)) for n in (700, 3)]
        return [(result.cycles, dict(result.ports)) for result in results]

    native = traffic("verilator")
    assert native == traffic("icarus")
    assert native[0][1]["m_axi_gmem"].read.device_cycles > native[0][0] / 2


@pytest.mark.parametrize("dawdles", [False, True])
def test_ports_that_cruise_do_what_they_do_on_the_long_path(tmp_path, dawdles):
    """A cap on the bandwidth that is never reached turns cruising off, and nothing else."""
    export = edited(tmp_path, GAIN, *DAWDLING) if dawdles else GAIN
    calls = [gain_call(n) for n in (700, 3, 64, 131)]
    for settings, options in (
        ({}, {}),
        ({"read_latency_cycles": (1, 40), "write_latency_cycles": (1, 90), "scatter": True}, {}),
        ({"ready_waits_for_valid": True, "max_outstanding_bursts": 2}, {"address_first": True}),
        ({"max_outstanding_bursts": 1}, {}),
        ({"error_probability": 0.3}, {}),
    ):
        outcomes = []
        for cap in (None, 1e9):
            timing = bittrue.Timing(**settings, max_bytes_per_cycle=cap)
            with bittrue.simulate(export, timing=timing, **options) as dut:
                results = [*(dut.call(**call) for call in calls), *dut.call_many(calls)]
            outcomes.append(spelled(results, skip=("sim_seconds", "_aliases")))
        assert outcomes[0] == outcomes[1]


def test_a_loop_that_never_settles_is_a_crash(tmp_path):
    edit = (
        "  assign m_axi_gmem_BREADY = 1;",
        "  wire ring = running && !ring;\n  assign m_axi_gmem_BREADY = !ring;",
    )
    fault = fault_of(edited(tmp_path, GAIN, edit), gain_call())
    assert fault.kind == "crash"
    assert "DIDNOTCONVERGE" in str(fault)


def assert_fails_at_13_not_12(tmp_path, check):
    """`check` is Verilog for the gain example, with an assertion on `n`."""
    export = edited(tmp_path, GAIN, ("  gain_bursts reads", f"  {check}\n  gain_bursts reads"))
    with bittrue.simulate(export) as dut:
        assert dut.call(**gain_call(12))["dst"].any()
        with pytest.raises(bittrue.DeviceError, match="Assertion failed"):
            dut.call(**gain_call(13))


def test_an_assertion_on_past_values_still_fires(tmp_path):
    """It needs the regions of Verilator's schedule that plain RTL leaves empty."""
    if verilator().release < (5, 52):
        pytest.skip("this Verilator's own eval() is used")
    check = "assert property (@(posedge ap_clk) disable iff (rst) start |=> $past(n) != 13);"
    assert_fails_at_13_not_12(tmp_path, check)


def test_a_named_event_is_triggered_for_one_clock_only(tmp_path):
    check = """event twelve;
  always @(negedge ap_clk) if (start && !rst && n == 12) -> twelve;
  always @(posedge ap_clk) if (start && !rst && n == 13) assert (twelve.triggered);"""
    assert_fails_at_13_not_12(tmp_path, check)


def test_a_waveform_holds_the_data_of_every_cycle(tmp_path):
    """The file is compressed, but random data cannot be."""
    with bittrue.simulate(GAIN, timing="ideal", waves=tmp_path / "waves.fst") as dut:
        dut.call(**gain_call(4000))
    assert (tmp_path / "waves.fst").stat().st_size > 4000 * 2  # The bytes of `src` alone

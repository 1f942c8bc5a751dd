"""AXI-Stream: framing, free-running devices, and the ways in which a DMA never returns."""

import numpy as np
import pytest
from support import PIXELS, edited, fault_of

import bittrue

FRAME = np.random.default_rng(0).integers(0, 256, (6, 10, 3), np.uint8)
CALL = {"in_": FRAME, "out": np.zeros_like(FRAME)}
FLAT = {name: array.ravel() for name, array in CALL.items()}
SIDEBANDS = "{in_r_TKEEP, in_r_TSTRB, in_r_TLAST, in_r_TUSER};"
BARE = [
    ("    , input [2:0] in_r_TKEEP", "//"),
    ("    , output reg [2:0] out_r_TKEEP", "//"),
    ("      {out_r_TKEEP,", "//"),
]
# A stage that moves only when input arrives, and so keeps its last result.
STALLING = [
    *BARE,
    ("  assign in_r_TREADY", "  reg [23:0] held; reg full = 0;\n  assign in_r_TREADY"),
    (
        "out_r_TVALID <= in_r_TVALID;",
        "out_r_TVALID <= in_r_TVALID && full; full <= full || in_r_TVALID;",
    ),
    ("out_r_TDATA <= result;", "if (in_r_TVALID) {out_r_TDATA, held} <= {held, result};"),
]


@pytest.mark.parametrize("bus_models", ["native", "cocotbext"])
@pytest.mark.parametrize("timing", ["ideal", "random"])
def test_video_frames_packets_and_partial_beats(bus_models, timing):
    with bittrue.simulate(PIXELS, timing=timing, bus_models=bus_models) as dut:
        for data in (FRAME, FRAME.ravel(), FRAME.ravel()[:7], FRAME[:, :, 0], FRAME[:1]):
            result = dut.call(in_=data, out=np.zeros_like(data))
            np.testing.assert_array_equal(result["out"], ~data, strict=True)
            assert result.ports["in_r"].read.bytes == result.ports["out_r"].write.bytes == data.size
        words = dut.call(in_r=np.array([0, 0xFFFFF0], np.uint32), out_r=np.zeros(2, np.uint32))
        assert words["out_r"].tolist() == [0xFFFFFF, 0xF]


@pytest.mark.parametrize("bus_models", ["native", "cocotbext"])
def test_a_stream_with_no_sidebands(tmp_path, bus_models):
    data = FRAME.ravel()[:100]
    with bittrue.simulate(edited(tmp_path, PIXELS, *BARE), bus_models=bus_models) as dut:
        np.testing.assert_array_equal(dut.call(in_=data, out=data)["out"], ~data)


def test_streams_get_the_same_accounting_as_memory():
    with bittrue.simulate(PIXELS, timing="ideal") as dut:
        ideal = dut.call(**CALL)
    with bittrue.simulate(PIXELS, timing=bittrue.Timing(stall_probability=0.5)) as dut:
        stalled = dut.call(**CALL)
    assert (ideal.cycles, ideal.ports["in_r"].read.data_cycles) == (62, 60)
    assert ideal.bottleneck.startswith("the width of in_r read")
    source, sink = stalled.ports["in_r"].read, stalled.ports["out_r"].write
    assert source.cycles == sink.cycles == stalled.cycles > 62
    assert (
        min(source.memory_cycles, source.device_cycles, sink.memory_cycles, sink.device_cycles) > 0
    )


@pytest.mark.parametrize(
    ("sidebands", "call", "kind", "words"),
    [
        ("{in_r_TKEEP, in_r_TSTRB, 1'b0, in_r_TUSER};", FLAT, "hang",
         "out_r: 60 beats expected, 60 seen, but the last has no TLAST"),
        ("{6'b0, in_r_TLAST, in_r_TUSER};", FLAT, "hang",
         "out_r: 60 output beats expected, 60 seen; TKEEP marked only 0 of 180 bytes"),
        ("{in_r_TKEEP, in_r_TSTRB, 1'b1, in_r_TUSER};", CALL, "protocol",
         "out_r: TLAST is high on beat 1 (60 beats expected, 60 seen), which breaks video framing"),
        ("{in_r_TKEEP, in_r_TSTRB, in_r_TLAST, 1'b0};", CALL, "protocol", "TUSER is low on beat 1"),
        ("{3'b011, 3'b111, in_r_TLAST, in_r_TUSER};", CALL, "protocol",
         "TSTRB is high for a byte whose TKEEP is low"),
    ],
)  # fmt: skip
def test_wrong_sidebands_are_diagnosed(tmp_path, sidebands, call, kind, words):
    fault = fault_of(edited(tmp_path, PIXELS, (SIDEBANDS, sidebands)), call)
    assert fault.kind == kind
    assert words in str(fault)


@pytest.mark.parametrize(
    ("rule", "edit"),
    [
        ("valid-waits", ("!out_r_TVALID || out_r_TREADY;", "out_r_TREADY;")),
        ("valid-held", ("    if (!ap_rst_n) out", "    if (!ap_rst_n || !moves) out")),
        ("payload-held", ("    if (!ap_rst_n) out", "out_r_TDATA <= result; if (!ap_rst_n) out")),
        ("valid-in-reset", ("out_r_TVALID <= 0;", "out_r_TVALID <= 1;")),
    ],
)
def test_a_broken_stream_rule_is_named(tmp_path, rule, edit):
    fault = fault_of(edited(tmp_path, PIXELS, edit), CALL)
    assert fault.kind == "protocol"
    assert str(fault).startswith("out_r: T") and str(fault).endswith(f"[{rule}]")


def test_more_output_than_expected_is_out_of_bounds():
    fault = fault_of(PIXELS, {"in_": FRAME.ravel(), "out": np.zeros(30, np.uint8)})
    assert fault.kind == "out_of_bounds"
    assert "out_r: output beat 11 goes past the 30 bytes expected" in str(fault)


def test_a_result_stuck_in_the_pipeline_is_diagnosed_and_flush_frees_it(tmp_path):
    export = edited(tmp_path, PIXELS, *STALLING)
    fault = fault_of(export, FLAT)
    assert fault.kind == "hang"
    assert "out_r: 60 output beats expected, 59 seen; all input was taken" in str(fault)
    assert "flush=" in str(fault)
    with bittrue.simulate(export, flush=3) as dut:
        for data in (FRAME, FRAME[::-1], FRAME[:2]):
            np.testing.assert_array_equal(dut.call(in_=data, out=data)["out"], ~data)


def test_a_device_that_drops_its_first_frames_can_be_warmed_up(tmp_path):
    export = edited(
        tmp_path,
        PIXELS,
        ("  assign in_r_TREADY", "  reg [1:0] frames = 0;\n  assign in_r_TREADY"),
        ("out_r_TVALID <= in_r_TVALID;",
         "out_r_TVALID <= in_r_TVALID && frames + {1'b0, in_r_TUSER} > 32'd2;"
         "if (in_r_TVALID && in_r_TUSER && frames != 3) frames <= frames + 1;"),
    )  # fmt: skip
    assert "60 output beats expected, 0 seen" in str(fault_of(export, CALL, warmup=1))
    for warmup in (2, 4):
        with bittrue.simulate(export, warmup=warmup) as dut:
            np.testing.assert_array_equal(dut.call(**CALL)["out"], ~FRAME)


def test_a_deadlock_stops_promptly_and_names_the_blocked_channel(tmp_path):
    export = edited(
        tmp_path,
        PIXELS,
        ("  assign in_r_TREADY = moves;",
         "  reg [3:0] depth = 0; assign in_r_TREADY = depth != 8;"
         "  always @(posedge ap_clk) if (in_r_TVALID && in_r_TREADY) depth <= depth + 1;"),
        ("out_r_TVALID <= in_r_TVALID;", "out_r_TVALID <= 0;"),
    )  # fmt: skip
    fault = fault_of(export, CALL, timing="ideal")
    assert fault.kind == "hang"
    assert "no data moved for 100001 cycles" in str(fault)
    assert "in_r: 8 of 60 input beats taken; blocked, since the device takes no more" in str(fault)


def test_a_generator_is_paused_between_calls(tmp_path):
    export = edited(
        tmp_path,
        PIXELS,
        *BARE,
        ("    input [23:0] in_r_TDATA, input in_r_TVALID, output in_r_TREADY,\n", ""),
        (
            "  wire moves",
            "  wire [23:0] in_r_TDATA = 0; wire in_r_TVALID = 1, in_r_TREADY;\n  wire moves",
        ),
        ("out_r_TDATA <= result;", "out_r_TDATA <= out_r_TVALID ? out_r_TDATA + 1 : 0;"),
    )
    with bittrue.simulate(export) as dut:
        counts = [dut.call(out=np.zeros(5, np.uint32))["out"].tolist() for _ in range(2)]
    assert counts == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]


@pytest.mark.parametrize("bus_models", ["native", "cocotbext"])
def test_on_icarus_an_x_matters_only_in_a_kept_byte(tmp_path, bus_models):
    unkept_is_x = ("<= result;", "<= {in_r_TKEEP[2] ? result[23:16] : 8'bx, result[15:0]};")
    how = {"simulator": "icarus", "bus_models": bus_models}
    data = FRAME.ravel()[:8]
    with bittrue.simulate(edited(tmp_path, PIXELS, unkept_is_x), **how) as dut:
        np.testing.assert_array_equal(dut.call(in_=data, out=data)["out"], ~data)
    kept_is_x = ("<= result;", "<= {result[23:1], 1'bx};")
    fault = fault_of(edited(tmp_path, PIXELS, kept_is_x), FLAT, **how)
    assert fault.kind == "protocol"
    assert str(fault).startswith("out_r: TDATA is ") and str(fault).endswith("[known-values]")

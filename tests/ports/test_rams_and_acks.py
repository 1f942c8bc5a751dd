"""RAM latency, bram, ap_ack and ap_ovld."""

import numpy as np
import pytest
from export_support import read, write
from support import cli

import bittrue

# It reads `table_r[3]` from a RAM of latency 2, and `blocks[2]` from a block RAM, whose address
# counts bytes. It adds `x`, which it acknowledges, and writes the sum to `blocks[1]` and to `y`.
# `kept` is ap_ovld.
SLOW = """
module slow (
    input ap_clk, input ap_rst, input ap_start, output ap_done, output ap_idle, output ap_ready,
    output [1:0] table_r_address0, output table_r_ce0, input [31:0] table_r_q0,
    output [31:0] blocks_Addr_A, output blocks_EN_A, output [3:0] blocks_WEN_A,
    output [31:0] blocks_Din_A, input [31:0] blocks_Dout_A, output blocks_Clk_A, blocks_Rst_A,
    input [31:0] x, output x_ap_ack, output reg [31:0] y, input y_ap_ack,
    input [7:0] kept_i, output [7:0] kept_o, output kept_o_ap_vld
);
  reg [2:0] state;
  always @(posedge ap_clk) begin
    if (state == 2) y <= table_r_q0 + blocks_Dout_A + x;
    state <= ap_rst || ap_done ? 0 : state + (state == 0 ? ap_start : state == 4 ? 0 : 1);
  end
  assign {ap_idle, ap_done, ap_ready} = {state == 0, {2{state == 4 && y_ap_ack}}};
  assign {table_r_address0, table_r_ce0} = {state == 0 ? 2'd3 : 2'd0, ap_start && state < 2};
  assign {blocks_Addr_A, blocks_EN_A} = {state == 3 ? 32'd4 : 32'd8, state[0]};
  assign {blocks_WEN_A, blocks_Din_A} = {state == 3 ? 4'b0011 : 4'b0, y};
  assign {blocks_Clk_A, blocks_Rst_A, x_ap_ack} = {ap_clk, ap_rst, state == 2};
  assign {kept_o, kept_o_ap_vld} = {kept_i + 8'd1, state == 3 && kept_i != 0};
endmodule
"""
TABLE, BLOCKS = np.uint32([1, 2, 3, 40]), np.uint32([5, 0x70000, 600])
BENCH = """
import numpy as np
import bittrue

call = dict(table=np.uint32([1, 2, 3, 40]), blocks=np.uint32([0, 0, 2]), x=1, kept=0)
bench = bittrue.Bench("rtl", lambda **_: dict(y=43, blocks=[0, 43, 2], kept=0), cases=[call])
"""


@pytest.fixture
def slow(tmp_path):
    return write(tmp_path / "rtl", {"slow.v": SLOW})


@pytest.mark.parametrize("timing", ["ideal", "random"])
def test_each_port_is_served(slow, timing):
    calls = [{"table": TABLE, "blocks": BLOCKS, "x": 1000 * n, "kept": n} for n in range(6)]
    with bittrue.simulate(slow, timing=timing, ram_latency={"table": 2}) as dut:
        results = dut.call_many(calls)
    assert [result["y"] for result in results] == [640 + 1000 * n for n in range(6)]
    assert results[1]["blocks"].tolist() == [5, 0x70000 + 1640, 600]
    assert [result["kept"] for result in results] == [0, 2, 3, 4, 5, 6]


def test_a_failure_that_a_slower_ram_cures_says_so(slow, tmp_path):
    (tmp_path / "b.py").write_text(BENCH)
    output = cli("sim", "b.py", cwd=tmp_path, status=1)
    assert "It passes with ram_latency={'table_r': 2}" in output


def test_a_latency_is_only_for_a_ram(slow):
    with pytest.raises(bittrue.InputError, match="`x` is not an ap_memory or bram port"):
        read(slow, ram_latency={"x": 2})
    with pytest.raises(bittrue.InputError, match="needs an integer from 1 to 64, not 0"):
        read(slow, ram_latency={"table": 0})

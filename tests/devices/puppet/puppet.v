// Makes `count` AXI bursts of whatever shape its arguments say, legal or not.
// Reads leave on `seen`. Write beat k has k + 1 in every byte, and the strobes `strobes`, rotated
// by `rotation` lanes for each beat before it.
module puppet #(
    parameter DATA = 32,
    parameter ADDR = 64
) (
    input ap_clk, input ap_rst, input ap_start, output ap_done, output ap_ready,
    input [ADDR-1:0] mem, input [15:0] offset, input [15:0] stride, input [7:0] count,
    input write, input data_first, input [7:0] len, input [2:0] size, input [1:0] burst,
    input [1:0] lock, input [3:0] cache, input [DATA/8-1:0] strobes, input [7:0] rotation,
    output [DATA+7:0] seen, output seen_ap_vld,
    output m_axi_gmem_ARVALID, input m_axi_gmem_ARREADY, output [ADDR-1:0] m_axi_gmem_ARADDR,
    output [1:0] m_axi_gmem_ARID, output [7:0] m_axi_gmem_ARLEN, output [2:0] m_axi_gmem_ARSIZE,
    output [1:0] m_axi_gmem_ARBURST, output [1:0] m_axi_gmem_ARLOCK, output [3:0] m_axi_gmem_ARCACHE,
    input m_axi_gmem_RVALID, output m_axi_gmem_RREADY, input [DATA-1:0] m_axi_gmem_RDATA,
    input m_axi_gmem_RLAST, input [1:0] m_axi_gmem_RID, input [1:0] m_axi_gmem_RRESP,
    output m_axi_gmem_AWVALID, input m_axi_gmem_AWREADY, output [ADDR-1:0] m_axi_gmem_AWADDR,
    output [1:0] m_axi_gmem_AWID, output [7:0] m_axi_gmem_AWLEN, output [2:0] m_axi_gmem_AWSIZE,
    output [1:0] m_axi_gmem_AWBURST, output [1:0] m_axi_gmem_AWLOCK, output [3:0] m_axi_gmem_AWCACHE,
    output m_axi_gmem_WVALID, input m_axi_gmem_WREADY, output [DATA-1:0] m_axi_gmem_WDATA,
    output [DATA/8-1:0] m_axi_gmem_WSTRB, output m_axi_gmem_WLAST, output [1:0] m_axi_gmem_WID,
    input m_axi_gmem_BVALID, output m_axi_gmem_BREADY, input [1:0] m_axi_gmem_BID,
    input [1:0] m_axi_gmem_BRESP
);
  reg running;
  reg [7:0] asked, sent, answered, beat, age;
  reg [DATA/8-1:0] lanes;
  wire asking = running && asked != count && (!data_first || age > 40);
  wire [ADDR-1:0] address = mem + ADDR'(offset) + ADDR'(stride) * ADDR'(asked);
  wire [ADDR+20:0] request = {address, asked[1:0], len, size, burst, lock, cache};
  wire [7:0] filler = beat + 8'd1;

  assign m_axi_gmem_ARVALID = asking && !write;
  assign m_axi_gmem_AWVALID = asking && write;
  assign {m_axi_gmem_ARADDR, m_axi_gmem_ARID, m_axi_gmem_ARLEN, m_axi_gmem_ARSIZE,
          m_axi_gmem_ARBURST, m_axi_gmem_ARLOCK, m_axi_gmem_ARCACHE} = request;
  assign {m_axi_gmem_AWADDR, m_axi_gmem_AWID, m_axi_gmem_AWLEN, m_axi_gmem_AWSIZE,
          m_axi_gmem_AWBURST, m_axi_gmem_AWLOCK, m_axi_gmem_AWCACHE} = request;
  assign m_axi_gmem_WVALID = running && write && sent != count;
  assign {m_axi_gmem_WDATA, m_axi_gmem_WSTRB, m_axi_gmem_WID} = {{DATA / 8{filler}}, lanes, 2'b0};
  assign m_axi_gmem_WLAST = beat == len;
  assign {m_axi_gmem_RREADY, m_axi_gmem_BREADY} = 2'b11;
  assign seen_ap_vld = m_axi_gmem_RVALID || m_axi_gmem_BVALID;
  assign seen = write ? {4'b0, m_axi_gmem_BRESP, m_axi_gmem_BID, {DATA{1'b0}}}
                      : {4'b0, m_axi_gmem_RRESP, m_axi_gmem_RID, m_axi_gmem_RDATA};
  assign ap_done = running && answered == count;
  assign ap_ready = ap_done;

  always @(posedge ap_clk) begin
    if (age != 255) age <= age + 8'd1;
    if (asking && (write ? m_axi_gmem_AWREADY : m_axi_gmem_ARREADY)) asked <= asked + 8'd1;
    if (m_axi_gmem_WVALID && m_axi_gmem_WREADY) begin
      beat  <= m_axi_gmem_WLAST ? 0 : beat + 8'd1;
      sent  <= sent + {7'b0, m_axi_gmem_WLAST};
      lanes <= lanes << rotation | lanes >> (DATA / 8 - 32'(rotation));
    end
    if (m_axi_gmem_BVALID || m_axi_gmem_RVALID && m_axi_gmem_RLAST) answered <= answered + 8'd1;
    if (!running) {running, lanes, asked, sent, answered, beat, age} <= {ap_start, strobes, 40'b0};
    if (ap_done || ap_rst) running <= 0;
  end
endmodule

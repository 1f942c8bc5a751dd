// Written by hand, with the ports that Vitis HLS would give this function:
//
//   typedef ap_fixed<16, 6, AP_RND, AP_SAT> sample_t;
//   void gain(const sample_t *src, sample_t *dst, sample_t factor, unsigned n) {
//     for (unsigned i = 0; i < n; i++) dst[i] = src[i] * factor;
//   }
module gain (
    input  wire        ap_clk,
    input  wire        ap_rst_n,
    output wire        m_axi_gmem_AWVALID,
    input  wire        m_axi_gmem_AWREADY,
    output wire [63:0] m_axi_gmem_AWADDR,
    output wire [ 0:0] m_axi_gmem_AWID,
    output wire [ 7:0] m_axi_gmem_AWLEN,
    output wire [ 2:0] m_axi_gmem_AWSIZE,
    output wire [ 1:0] m_axi_gmem_AWBURST,
    output wire        m_axi_gmem_WVALID,
    input  wire        m_axi_gmem_WREADY,
    output wire [63:0] m_axi_gmem_WDATA,
    output wire [ 7:0] m_axi_gmem_WSTRB,
    output wire        m_axi_gmem_WLAST,
    input  wire        m_axi_gmem_BVALID,
    output wire        m_axi_gmem_BREADY,
    input  wire [ 0:0] m_axi_gmem_BID,
    output wire        m_axi_gmem_ARVALID,
    input  wire        m_axi_gmem_ARREADY,
    output wire [63:0] m_axi_gmem_ARADDR,
    output wire [ 0:0] m_axi_gmem_ARID,
    output wire [ 7:0] m_axi_gmem_ARLEN,
    output wire [ 2:0] m_axi_gmem_ARSIZE,
    output wire [ 1:0] m_axi_gmem_ARBURST,
    input  wire        m_axi_gmem_RVALID,
    output wire        m_axi_gmem_RREADY,
    input  wire [63:0] m_axi_gmem_RDATA,
    input  wire        m_axi_gmem_RLAST,
    input  wire [ 0:0] m_axi_gmem_RID,
    input  wire        s_axi_control_AWVALID,
    output wire        s_axi_control_AWREADY,
    input  wire [ 5:0] s_axi_control_AWADDR,
    input  wire        s_axi_control_WVALID,
    output wire        s_axi_control_WREADY,
    input  wire [31:0] s_axi_control_WDATA,
    output wire        s_axi_control_BVALID,
    input  wire        s_axi_control_BREADY,
    output wire [ 1:0] s_axi_control_BRESP,
    input  wire        s_axi_control_ARVALID,
    output wire        s_axi_control_ARREADY,
    input  wire [ 5:0] s_axi_control_ARADDR,
    output wire        s_axi_control_RVALID,
    input  wire        s_axi_control_RREADY,
    output wire [31:0] s_axi_control_RDATA,
    output wire [ 1:0] s_axi_control_RRESP
);
  wire rst = !ap_rst_n;
  wire ap_start;
  wire [63:0] src, dst;
  wire [15:0] factor;
  wire [31:0] n;

  reg running;
  reg [31:0] beats_left, unanswered;
  reg [3:0] position;  // Of the next write beat, within its 128 bytes
  reg [2:0] head, tail;
  reg [63:0] fifo[0:3];

  wire start = ap_start && !running;
  wire [31:0] beats = (n + 32'd3) >> 2;
  wire ap_done = running && beats_left == 0 && !m_axi_gmem_AWVALID && unanswered == 0;
  wire asked = m_axi_gmem_AWVALID && m_axi_gmem_AWREADY;

  function [15:0] scaled(input [15:0] sample);
    reg signed [31:0] rounded;
    begin
      rounded = ($signed(sample) * $signed(factor) + 32'sd512) >>> 10;
      scaled  = rounded > 32767 ? 16'h7fff : rounded < -32768 ? 16'h8000 : rounded[15:0];
    end
  endfunction

  assign {m_axi_gmem_ARID, m_axi_gmem_ARSIZE, m_axi_gmem_ARBURST} = {1'b0, 3'd3, 2'b01};
  assign {m_axi_gmem_AWID, m_axi_gmem_AWSIZE, m_axi_gmem_AWBURST} = {1'b0, 3'd3, 2'b01};
  assign {s_axi_control_BRESP, s_axi_control_RRESP} = 0;
  assign m_axi_gmem_RREADY = tail != (head ^ 3'd4);
  assign m_axi_gmem_WVALID = head != tail;
  assign m_axi_gmem_WDATA = fifo[head[1:0]];
  assign m_axi_gmem_WLAST = beats_left == 1 || position == 15;
  assign m_axi_gmem_WSTRB = beats_left == 1 && n[1:0] != 0 ? ~(8'hff << {n[1:0], 1'b0}) : 8'hff;
  assign m_axi_gmem_BREADY = 1;

  always @(posedge ap_clk) begin
    if (m_axi_gmem_RVALID && m_axi_gmem_RREADY) begin
      fifo[tail[1:0]] <= {
        scaled(m_axi_gmem_RDATA[63:48]), scaled(m_axi_gmem_RDATA[47:32]),
        scaled(m_axi_gmem_RDATA[31:16]), scaled(m_axi_gmem_RDATA[15:0])
      };
      tail <= tail + 3'd1;
    end
    if (m_axi_gmem_WVALID && m_axi_gmem_WREADY) begin
      head <= head + 3'd1;
      position <= position + 4'd1;
      beats_left <= beats_left - 1;
    end
    unanswered <= unanswered + {31'b0, asked} - {31'b0, m_axi_gmem_BVALID};
    if (start) {running, beats_left, position} <= {1'b1, beats, dst[6:3]};
    if (ap_done) running <= 0;
    if (rst) {running, head, tail, unanswered} <= 0;
  end

  gain_bursts reads (
      .clk(ap_clk), .rst(rst), .start(start), .base(src), .beats(beats),
      .valid(m_axi_gmem_ARVALID), .ready(m_axi_gmem_ARREADY),
      .address(m_axi_gmem_ARADDR), .len(m_axi_gmem_ARLEN)
  );

  gain_bursts writes (
      .clk(ap_clk), .rst(rst), .start(start), .base(dst), .beats(beats),
      .valid(m_axi_gmem_AWVALID), .ready(m_axi_gmem_AWREADY),
      .address(m_axi_gmem_AWADDR), .len(m_axi_gmem_AWLEN)
  );

  gain_control_s_axi control (
      .ACLK(ap_clk), .ARESET(rst),
      .AWVALID(s_axi_control_AWVALID), .AWREADY(s_axi_control_AWREADY), .AWADDR(s_axi_control_AWADDR),
      .WVALID(s_axi_control_WVALID), .WREADY(s_axi_control_WREADY), .WDATA(s_axi_control_WDATA),
      .BVALID(s_axi_control_BVALID), .BREADY(s_axi_control_BREADY),
      .ARVALID(s_axi_control_ARVALID), .ARREADY(s_axi_control_ARREADY), .ARADDR(s_axi_control_ARADDR),
      .RVALID(s_axi_control_RVALID), .RREADY(s_axi_control_RREADY), .RDATA(s_axi_control_RDATA),
      .ap_start(ap_start), .ap_done(ap_done), .src(src), .dst(dst), .factor(factor), .n(n)
  );
endmodule

// An m_axi kernel that is mostly state machine, with the registers of examples/gain. As in an
// export, each trip of the unrolled loop is a module, and each AXI channel goes through a FIFO.
//
//   for (unsigned i = 0; i < n; i++) {  // n is a power of two
//     uint32_t x = i;
//     for (int k = 0; k < 16; k++) x = src[x & (n - 1)] * (factor + k) + (x >> 3);
//     dst[i] = x;
//   }
module gather (
    input ap_clk, input ap_rst_n,
    output m_axi_gmem_AWVALID, input m_axi_gmem_AWREADY, output [63:0] m_axi_gmem_AWADDR,
    output m_axi_gmem_AWID, output [7:0] m_axi_gmem_AWLEN,
    output [2:0] m_axi_gmem_AWSIZE, output [1:0] m_axi_gmem_AWBURST,
    output m_axi_gmem_WVALID, input m_axi_gmem_WREADY, output [31:0] m_axi_gmem_WDATA,
    output [3:0] m_axi_gmem_WSTRB, output m_axi_gmem_WLAST,
    input m_axi_gmem_BVALID, output m_axi_gmem_BREADY, input m_axi_gmem_BID,
    output m_axi_gmem_ARVALID, input m_axi_gmem_ARREADY, output [63:0] m_axi_gmem_ARADDR,
    output m_axi_gmem_ARID, output [7:0] m_axi_gmem_ARLEN,
    output [2:0] m_axi_gmem_ARSIZE, output [1:0] m_axi_gmem_ARBURST,
    input m_axi_gmem_RVALID, output m_axi_gmem_RREADY, input [31:0] m_axi_gmem_RDATA,
    input m_axi_gmem_RLAST, input m_axi_gmem_RID,
    input s_axi_control_AWVALID, output s_axi_control_AWREADY, input [5:0] s_axi_control_AWADDR,
    input s_axi_control_WVALID, output s_axi_control_WREADY, input [31:0] s_axi_control_WDATA,
    output s_axi_control_BVALID, input s_axi_control_BREADY, output [1:0] s_axi_control_BRESP,
    input s_axi_control_ARVALID, output s_axi_control_ARREADY, input [5:0] s_axi_control_ARADDR,
    output s_axi_control_RVALID, input s_axi_control_RREADY, output [31:0] s_axi_control_RDATA,
    output [1:0] s_axi_control_RRESP
);
  localparam STEPS = 16;
  localparam [4:0] IDLE = 1, TEST = 2, RUN = 4, WRITE = 8, ANSWER = 16;

  wire rst = !ap_rst_n;
  wire ap_start, has_word, can_ask, can_address, can_write;
  wire [63:0] src, dst;
  wire [15:0] factor;
  wire [31:0] n, word;
  wire [STEPS:0] starts;
  wire [STEPS-1:0] asks;
  wire [31:0] x[0:STEPS];
  reg [4:0] state;
  reg [31:0] i, index;

  wire ap_done = state == TEST && i == n;
  wire writes = state == WRITE && can_address && can_write;

  assign {starts[0], x[0]} = {state == TEST && i != n, i};
  assign {m_axi_gmem_ARID, m_axi_gmem_ARLEN, m_axi_gmem_ARSIZE, m_axi_gmem_ARBURST} = {9'd0, 3'd2, 2'd1};
  assign {m_axi_gmem_AWID, m_axi_gmem_AWLEN, m_axi_gmem_AWSIZE, m_axi_gmem_AWBURST} = {9'd0, 3'd2, 2'd1};
  assign {m_axi_gmem_WSTRB, m_axi_gmem_WLAST, m_axi_gmem_BREADY} = '1;
  assign {s_axi_control_BRESP, s_axi_control_RRESP} = 0;

  always @* begin
    index = 0;
    for (int k = 0; k < STEPS; k++) if (asks[k]) index = x[k] & (n - 1);
  end

  always @(posedge ap_clk) begin
    case (state)
      IDLE: if (ap_start) {state, i} <= {TEST, 32'd0};
      TEST: state <= ap_done ? IDLE : RUN;
      RUN: if (starts[STEPS]) state <= WRITE;
      WRITE: if (writes) state <= ANSWER;
      default: if (m_axi_gmem_BVALID) {state, i} <= {TEST, i + 32'd1};
    endcase
    if (rst) state <= IDLE;
  end

  for (genvar k = 0; k < STEPS; k++) begin : steps
    gather_step step (
        .clk(ap_clk), .rst, .start(starts[k]), .done(starts[k+1]), .asks(asks[k]), .can_ask,
        .has_word, .word, .factor(32'(factor) + k), .x(x[k]), .y(x[k+1])
    );
  end

  shape_fifo #(64) read_addresses (
      .clk(ap_clk), .rst, .write(|asks), .full_n(can_ask), .din(src + 4 * 64'(index)),
      .read(m_axi_gmem_ARREADY), .empty_n(m_axi_gmem_ARVALID), .dout(m_axi_gmem_ARADDR)
  );
  shape_fifo #(32) read_words (
      .clk(ap_clk), .rst, .write(m_axi_gmem_RVALID), .full_n(m_axi_gmem_RREADY),
      .din(m_axi_gmem_RDATA), .read(1'b1), .empty_n(has_word), .dout(word)
  );
  shape_fifo #(64) write_addresses (
      .clk(ap_clk), .rst, .write(writes), .full_n(can_address), .din(dst + 4 * 64'(i)),
      .read(m_axi_gmem_AWREADY), .empty_n(m_axi_gmem_AWVALID), .dout(m_axi_gmem_AWADDR)
  );
  shape_fifo #(32) write_words (
      .clk(ap_clk), .rst, .write(writes), .full_n(can_write), .din(x[STEPS]),
      .read(m_axi_gmem_WREADY), .empty_n(m_axi_gmem_WVALID), .dout(m_axi_gmem_WDATA)
  );

  gain_control_s_axi control (
      .ACLK(ap_clk), .ARESET(rst),
      .AWVALID(s_axi_control_AWVALID), .AWREADY(s_axi_control_AWREADY), .AWADDR(s_axi_control_AWADDR),
      .WVALID(s_axi_control_WVALID), .WREADY(s_axi_control_WREADY), .WDATA(s_axi_control_WDATA),
      .BVALID(s_axi_control_BVALID), .BREADY(s_axi_control_BREADY),
      .ARVALID(s_axi_control_ARVALID), .ARREADY(s_axi_control_ARREADY), .ARADDR(s_axi_control_ARADDR),
      .RVALID(s_axi_control_RVALID), .RREADY(s_axi_control_RREADY), .RDATA(s_axi_control_RDATA),
      .ap_start, .ap_done, .src, .dst, .factor, .n
  );
endmodule

// One read, and a multiplication that takes four states.
module gather_step (
    input clk, input rst, input start, output done, output asks, input can_ask,
    input has_word, input [31:0] word, input [31:0] factor, input [31:0] x, output reg [31:0] y
);
  reg [7:0] ap_CS_fsm;
  reg [31:0] operand, product[0:2];
  wire waits = ap_CS_fsm[0] && !start || asks && !can_ask || ap_CS_fsm[2] && !has_word;

  assign {asks, done} = {ap_CS_fsm[1], ap_CS_fsm[7]};

  always @(posedge clk) begin
    if (!waits) ap_CS_fsm <= {ap_CS_fsm[6:0], ap_CS_fsm[7]};
    if (ap_CS_fsm[2]) operand <= word;
    {product[0], product[1], product[2]} <= {operand * factor, product[0], product[1]};
    if (ap_CS_fsm[6]) y <= product[2] + (x >> 3);
    if (rst) ap_CS_fsm <= 1;
  end
endmodule

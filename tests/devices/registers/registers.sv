// Two AXI-Lite bundles under ap_ctrl_chain:
//
//   int registers(uint8_t in[6], int16_t out[6], float gain, float *echo, long long *total, int bias)
//
// out[i] = in[i] - bias; *echo = -gain; *total += the sum of `in`; returns the sum of `out`.
`define LITE(p) \
    input p``AWVALID, output p``AWREADY, input [6:0] p``AWADDR, input p``WVALID, output p``WREADY, \
    input [31:0] p``WDATA, output p``BVALID, input p``BREADY, input p``ARVALID, output p``ARREADY, \
    input [6:0] p``ARADDR, output p``RVALID, input p``RREADY, output [31:0] p``RDATA
`define WIRES(p) \
    p``AWVALID, p``AWREADY, p``AWADDR, p``WVALID, p``WREADY, p``WDATA, p``BVALID, p``BREADY, \
    p``ARVALID, p``ARREADY, p``ARADDR, p``RVALID, p``RREADY, p``RDATA

// Takes a write's address and data together. Reads answer with `word`.
module lite (input clk, input rst, `LITE(s_), output write, input [31:0] word);
  reg bvalid, rvalid;
  reg [31:0] rdata;
  assign write = s_AWVALID && s_WVALID && !bvalid;
  assign {s_AWREADY, s_WREADY, s_ARREADY} = {write, write, !rvalid};
  assign {s_BVALID, s_RVALID, s_RDATA} = {bvalid, rvalid, rdata};
  always @(posedge clk) begin
    bvalid <= !rst && (write || bvalid && !s_BREADY);
    rvalid <= !rst && (rvalid ? !s_RREADY : s_ARVALID);
    if (!rvalid) rdata <= word;
  end
endmodule

module registers_control_s_axi (
    input clk, input rst, `LITE(s_), output reg start, output reg [31:0] bias, input [31:0] result
);
// 0x00 : Control signals
//        bit 0  - ap_start (Read/Write/COH)
//        bit 1  - ap_done (Read)
//        bit 4  - ap_continue (Read/Write/SC)
// 0x10 : Data signal of ap_return
//        bit 31~0 - ap_return[31:0] (Read)
// 0x18 : Data signal of bias
//        bit 31~0 - bias[31:0] (Read/Write)
  wire write;
  reg done;
  lite port (clk, rst, `WIRES(s_), write, s_ARADDR == 'h10 ? result : {30'b0, done, start});
  always @(posedge clk) begin
    // Without ap_continue a second call never starts, and done would still be the first one's.
    start <= !rst && write && s_AWADDR == 0 && s_WDATA[0] && !done;
    done  <= !rst && (start || done && !(write && s_AWADDR == 0 && s_WDATA[4]));
    if (write && s_AWADDR == 'h18) bias <= s_WDATA;
  end
endmodule

module registers_control_r_s_axi (
    input clk, input rst, `LITE(s_), input start, input [31:0] bias, output reg [31:0] result
);
// 0x00 : reserved
// 0x10 : Data signal of gain
//        bit 31~0 - gain[31:0] (Read/Write)
// 0x18 : Data signal of echo
//        bit 31~0 - echo[31:0] (Read)
// 0x1c : Control signal of echo
//        bit 0  - echo_ap_vld (Read/COR)
// 0x20 : Data signal of total_i
//        bit 31~0 - total_i[31:0] (Read/Write)
// 0x24 : Data signal of total_i
//        bit 31~0 - total_i[63:32] (Read/Write)
// 0x2c : Data signal of total_o
//        bit 31~0 - total_o[31:0] (Read)
// 0x30 : Data signal of total_o
//        bit 31~0 - total_o[63:32] (Read)
// 0x38 ~
// 0x3f : Memory 'in_r' (6 * 8b)
//        Word n : bit [ 7: 0] - in_r[4n]
// 0x40 ~
// 0x4f : Memory 'out_r' (6 * 16b)
//        Word n : bit [15: 0] - out_r[2n]
  wire write;
  reg [1023:0] bits;
  reg [31:0] sum;
  lite port (clk, rst, `WIRES(s_), write, bits[8*s_ARADDR+:32]);
  always @* begin
    sum = 0;
    for (int i = 0; i < 6; i++) sum += 32'(bits[8*('h38+i)+:8]);
  end
  always @(posedge clk) begin
    if (write) bits[8*s_AWADDR+:32] <= s_WDATA;
    if (start) begin
      for (int i = 0; i < 6; i++) bits[8*'h40+16*i+:16] <= 16'(bits[8*('h38+i)+:8]) - bias[15:0];
      // A gain of zero leaves `echo` unwritten.
      bits[8*'h18+:64] <= {31'b0, bits[8*'h10+:32] != 0, bits[8*'h10+:32] ^ 32'h80000000};
      bits[8*'h2c+:64] <= bits[8*'h20+:64] + 64'(sum);
      result <= sum - 6 * bias;
    end
  end
endmodule

module registers (input ap_clk, input ap_rst_n, `LITE(s_axi_control_), `LITE(s_axi_control_r_));
  wire start;
  wire [31:0] bias, result;
  registers_control_s_axi a (ap_clk, !ap_rst_n, `WIRES(s_axi_control_), start, bias, result);
  registers_control_r_s_axi b (ap_clk, !ap_rst_n, `WIRES(s_axi_control_r_), start, bias, result);
endmodule

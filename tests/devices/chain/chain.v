// Three dataflow processes in a row, with the state machines and the wait nets of an export.
// Each adds 1 to 16 words. An inner loop takes 2 trips a word, or 9 in the process that `slow` names.
module chain (
    input ap_clk, input ap_rst, input ap_start, output ap_done, output ap_idle, output ap_ready,
    input [1:0] slow,
    input [7:0] x_dout, input x_empty_n, output x_read,
    output [7:0] y_din, input y_full_n, output y_write
);
  wire [7:0] a_din, a_dout, b_din, b_dout;
  wire a_write, a_full_n, a_read, a_empty_n, b_write, b_full_n, b_read, b_empty_n;
  reg running;
  wire go = ap_start && !running;

  assign {ap_idle, ap_ready} = {!running && !ap_start, ap_done};
  always @(posedge ap_clk) running <= !ap_rst && (go || running && !ap_done);

  chain_step load_U0 (
      .ap_clk(ap_clk), .ap_rst(ap_rst), .ap_start(go), .ap_done(), .ap_idle(), .ap_ready(),
      .trips(slow == 0 ? 4'd9 : 4'd2), .src_dout(x_dout), .src_empty_n(x_empty_n), .src_read(x_read),
      .dst_din(a_din), .dst_full_n(a_full_n), .dst_write(a_write)
  );
  chain_step scale_U0 (
      .ap_clk(ap_clk), .ap_rst(ap_rst), .ap_start(go), .ap_done(), .ap_idle(), .ap_ready(),
      .trips(slow == 1 ? 4'd9 : 4'd2), .src_dout(a_dout), .src_empty_n(a_empty_n), .src_read(a_read),
      .dst_din(b_din), .dst_full_n(b_full_n), .dst_write(b_write)
  );
  chain_step store_U0 (
      .ap_clk(ap_clk), .ap_rst(ap_rst), .ap_start(go), .ap_done(ap_done), .ap_idle(), .ap_ready(),
      .trips(slow == 2 ? 4'd9 : 4'd2), .src_dout(b_dout), .src_empty_n(b_empty_n), .src_read(b_read),
      .dst_din(y_din), .dst_full_n(y_full_n), .dst_write(y_write)
  );
  chain_fifo a_U (
      .clk(ap_clk), .reset(ap_rst), .if_read_ce(1'b1), .if_write_ce(1'b1), .if_din(a_din),
      .if_write(a_write), .if_full_n(a_full_n), .if_dout(a_dout), .if_read(a_read), .if_empty_n(a_empty_n)
  );
  chain_fifo b_U (
      .clk(ap_clk), .reset(ap_rst), .if_read_ce(1'b1), .if_write_ce(1'b1), .if_din(b_din),
      .if_write(b_write), .if_full_n(b_full_n), .if_dout(b_dout), .if_read(b_read), .if_empty_n(b_empty_n)
  );
endmodule

module chain_step (
    input ap_clk, input ap_rst, input ap_start, output ap_done, output ap_idle, output ap_ready,
    input [3:0] trips,
    input [7:0] src_dout, input src_empty_n, output src_read,
    output [7:0] dst_din, input dst_full_n, output dst_write
);
  parameter ap_ST_fsm_state1 = 4'd1;
  parameter ap_ST_fsm_state2 = 4'd2;
  parameter ap_ST_fsm_pp0_stage0 = 4'd4;
  parameter ap_ST_fsm_state4 = 4'd8;

  reg [3:0] ap_CS_fsm, ap_NS_fsm, j;
  reg [4:0] i;
  reg [7:0] word;
  wire icmp_ln5_fu_10_p2 = i == 16, icmp_ln7_fu_20_p2 = j == trips;
  wire ap_enable_reg_pp0_iter0 = ap_CS_fsm[2], ap_block_pp0_stage0_subdone = 1'b0;
  wire ap_condition_pp0_exit_iter0_state3 = icmp_ln7_fu_20_p2;
  wire reads = ap_CS_fsm[1] && !icmp_ln5_fu_10_p2;
  wire src_blk_n = !reads || src_empty_n, dst_blk_n = !ap_CS_fsm[3] || dst_full_n;

  assign {src_read, dst_write} = {reads && src_empty_n, ap_CS_fsm[3] && dst_full_n};
  assign dst_din = word + 8'd1;
  assign {ap_done, ap_ready} = {2{ap_CS_fsm[1] && icmp_ln5_fu_10_p2}};
  assign ap_idle = ap_CS_fsm[0] && !ap_start;

  always @(*) begin
    case (ap_CS_fsm)
      ap_ST_fsm_state1 : begin
        if (ap_start) ap_NS_fsm = ap_ST_fsm_state2;
        else ap_NS_fsm = ap_ST_fsm_state1;
      end
      ap_ST_fsm_state2 : begin
        if (icmp_ln5_fu_10_p2) ap_NS_fsm = ap_ST_fsm_state1;
        else if (src_empty_n) ap_NS_fsm = ap_ST_fsm_pp0_stage0;
        else ap_NS_fsm = ap_ST_fsm_state2;
      end
      ap_ST_fsm_pp0_stage0 : begin
        if (icmp_ln7_fu_20_p2) ap_NS_fsm = ap_ST_fsm_state4;
        else ap_NS_fsm = ap_ST_fsm_pp0_stage0;
      end
      ap_ST_fsm_state4 : begin
        if (dst_full_n) ap_NS_fsm = ap_ST_fsm_state2;
        else ap_NS_fsm = ap_ST_fsm_state4;
      end
      default : ap_NS_fsm = 4'bx;
    endcase
  end

  always @(posedge ap_clk) begin
    ap_CS_fsm <= ap_rst ? ap_ST_fsm_state1 : ap_NS_fsm;
    i <= ap_CS_fsm[0] ? 5'd0 : i + 5'(dst_write);
    j <= ap_CS_fsm[2] ? j + 4'd1 : 4'd0;
    if (src_read) word <= src_dout;
  end
endmodule

module chain_fifo #(parameter DEPTH = 2) (
    input clk, input reset, input if_read_ce, input if_write_ce,
    input [7:0] if_din, input if_write, output if_full_n,
    output [7:0] if_dout, input if_read, output if_empty_n
);
  reg [7:0] words[0:DEPTH-1];
  reg [31:0] head, tail;

  assign {if_full_n, if_empty_n, if_dout} = {tail - head != DEPTH, tail != head, words[head % DEPTH]};
  always @(posedge clk) begin
    if (if_write && if_full_n) words[tail % DEPTH] <= if_din;
    tail <= reset ? 0 : tail + 32'(if_write && if_full_n);
    head <= reset ? 0 : head + 32'(if_read && if_empty_n);
  end
endmodule

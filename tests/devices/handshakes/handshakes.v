// Every interface that is not AXI, under ap_ctrl_chain by pins. For each i < n:
//
//   v = a.read() + table_r[i] + step + offset;  b.write(v);  log_r[i] = v;  latest = v;
//
// `step` is ap_hs and `offset` is ap_vld. Then `sum` (ap_hs) gets the sum of all v, `count` goes
// up by n, and the function returns the last v, which is valid only with ap_done.
module handshakes (
    input ap_clk, input ap_rst, input ap_start, output ap_done, output ap_idle, output ap_ready,
    input ap_continue, output [15:0] ap_return,
    input [7:0] n,
    input [15:0] a_dout, input a_empty_n, output a_read,
    output [15:0] b_din, input b_full_n, output b_write,
    input [15:0] step, input step_ap_vld, output step_ap_ack,
    input [15:0] offset, input offset_ap_vld,
    output reg [15:0] sum, output sum_ap_vld, input sum_ap_ack,
    output [15:0] latest, output latest_ap_vld,
    input [15:0] count_i, output [15:0] count_o, output count_o_ap_vld,
    output [3:0] table_r_address0, output table_r_ce0, input [15:0] table_r_q0,
    output [3:0] log_r_address0, output log_r_ce0, input [15:0] log_r_q0,
    output [3:0] log_r_address1, output log_r_ce1, output log_r_we1, output [15:0] log_r_d1
);
  localparam IDLE = 0, FETCH = 1, MOVE = 2, REPORT = 3, DONE = 4;
  reg [2:0] state;
  reg [7:0] i;
  reg [15:0] added, last;
  wire [15:0] v = a_dout + table_r_q0 + added;
  wire moves = state == MOVE && a_empty_n && b_full_n;

  assign {ap_idle, ap_done, ap_ready} = {state == IDLE, state == DONE, sum_ap_vld && sum_ap_ack};
  assign ap_return = ap_done ? last : 16'hdead;
  assign step_ap_ack = state == IDLE && ap_start && step_ap_vld && offset_ap_vld;
  assign {a_read, b_write, latest_ap_vld, log_r_ce1, log_r_we1} = {5{moves}};
  assign {b_din, latest, log_r_d1} = {3{v}};
  assign {table_r_address0, table_r_ce0, log_r_address1} = {i[3:0], state == FETCH, i[3:0]};
  assign {log_r_address0, log_r_ce0} = 0;
  assign sum_ap_vld = state == REPORT;
  assign {count_o, count_o_ap_vld} = {count_i + {8'b0, n}, ap_ready && n != 0};

  always @(posedge ap_clk) begin
    case (state)
      IDLE: if (step_ap_ack) {state, i, sum, last, added} <= {3'(FETCH), 40'b0, step + offset};
      FETCH: state <= i == n ? REPORT : MOVE;
      MOVE: if (moves) {state, i, sum, last} <= {3'(FETCH), i + 8'd1, sum + v, v};
      REPORT: if (sum_ap_ack) state <= DONE;
      default: if (ap_continue) state <= IDLE;
    endcase
    if (ap_rst) state <= IDLE;
  end
endmodule

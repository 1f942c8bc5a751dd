// A register slice: one word a clock, with no combinational path through it in either direction.
module bt_skid #(
    parameter int WIDTH = 8  // Bits in a word
) (
    input  logic             clk_i,
    input  logic             rst_i,        // Synchronous
    input  logic             in_valid_i,   // Words in
    output logic             in_ready_o,
    input  logic [WIDTH-1:0] in_data_i,
    output logic             out_valid_o,  // Words out, a clock later
    input  logic             out_ready_i,
    output logic [WIDTH-1:0] out_data_o
);
  // The word that arrived as the output stalled. It is there while in_ready_o is low.
  logic [WIDTH-1:0] spare_q;

  always_ff @(posedge clk_i) begin
    if (in_ready_o) spare_q <= in_data_i;
    if (!out_valid_o || out_ready_i) begin
      out_data_o  <= in_ready_o ? in_data_i : spare_q;
      out_valid_o <= in_valid_i || !in_ready_o;
      in_ready_o  <= 1'b1;
    end else if (in_valid_i) in_ready_o <= 1'b0;
    if (rst_i) {out_valid_o, in_ready_o} <= 2'b01;
  end
endmodule

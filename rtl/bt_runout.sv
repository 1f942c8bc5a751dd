// Catches the output of a pipeline that cannot stall, and stops its input early enough.
//
// A ready signal that runs back through every stage to every register would set the clock rate.
module bt_runout #(
    parameter int WIDTH  = 8,  // Bits in a word
    parameter int STAGES = 8   // Most words that arrive once room_o is low
) (
    input  logic             clk_i,
    input  logic             rst_i,        // Synchronous
    output logic             room_o,       // A step may enter the pipeline
    input  logic             in_valid_i,   // Words in; never refused
    input  logic [WIDTH-1:0] in_data_i,
    output logic             out_valid_o,  // Words out
    input  logic             out_ready_i,
    output logic [WIDTH-1:0] out_data_o
);
  // Above the three words that are inside while both sides move, so that those never wait.
  localparam int LIMIT = 8;
  // room_o falls a clock after the count reaches LIMIT.
  localparam int DEPTH = 1 << $clog2(LIMIT + 1 + STAGES);

  logic [$clog2(DEPTH):0] count_q;
  logic [WIDTH-1:0] data_q;  // Keeps the way to the FIFO out of the last stage
  logic valid_q, unused_ready;

  bt_fifo #(
      .WIDTH(WIDTH),
      .DEPTH(DEPTH)
  ) fifo (
      .clk_i,
      .rst_i,
      .in_valid_i(valid_q),
      .in_ready_o(unused_ready),
      .in_data_i (data_q),
      .out_valid_o,
      .out_ready_i,
      .out_data_o
  );

  always_ff @(posedge clk_i) begin
    if (in_valid_i && !(out_valid_o && out_ready_i)) count_q <= count_q + 1'b1;
    if (!in_valid_i && out_valid_o && out_ready_i) count_q <= count_q - 1'b1;
    room_o <= count_q < $bits(count_q)'(LIMIT);
    {valid_q, data_q} <= {in_valid_i, in_data_i};
    if (rst_i) {count_q, valid_q} <= '0;
  end
endmodule

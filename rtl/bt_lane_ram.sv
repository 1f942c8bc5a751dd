// A RAM of wide words, each of which is written in pieces of up to 16 bytes from its low end.
// Lanes past the last piece keep what they happen to hold. The read response is held until taken.
module bt_lane_ram #(
    parameter int LANES = 64,  // Bytes in a word; a power of two, at least 16
    parameter int DEPTH = 2    // Words
) (
    input  logic                     clk_i,
    input  logic                     rst_i,            // Synchronous; the contents stay
    input  logic                     write_i,          // It takes effect a clock later
    input  logic [$clog2(DEPTH)-1:0] write_address_i,
    input  logic [$clog2(LANES)-1:0] write_lane_i,     // Where the piece starts
    input  logic [            127:0] write_data_i,
    input  logic                     address_valid_i,  // Read request
    output logic                     address_ready_o,
    input  logic [$clog2(DEPTH)-1:0] address_i,
    output logic                     data_valid_o,     // Read response, one clock later
    input  logic                     data_ready_i,
    output logic [      8*LANES-1:0] data_o
);
  /* verilator lint_off UNUSEDSIGNAL */  // Where the last piece overhangs
  logic [8*LANES+127:0] word_q;
  /* verilator lint_on UNUSEDSIGNAL */
  logic [$clog2(DEPTH)-1:0] address_q;
  logic write_q;

  always_ff @(posedge clk_i) begin
    write_q <= write_i;
    if (write_i) begin
      word_q[8*write_lane_i+:128] <= write_data_i;
      address_q <= write_address_i;
    end
  end

  bt_ram #(
      .WIDTH(8 * LANES),
      .DEPTH(DEPTH)
  ) ram (
      .write_i(write_q),
      .write_address_i(address_q),
      .write_data_i(word_q[8*LANES-1:0]),
      .*
  );
endmodule

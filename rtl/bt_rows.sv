// Walks over rows one word at a time, and tells how many bytes of each word belong to the row.
module bt_rows #(
    parameter int WORD_BYTES = 8  // Bytes in a full word
) (
    input  logic        clk_i,
    input  logic        rst_i,        // Synchronous
    input  logic        start_i,      // Takes the next two inputs
    input  logic [15:0] row_bytes_i,
    input  logic [15:0] rows_i,       // At least 1
    input  logic        step_i,       // Moves to the next word
    output logic        active_o,     // Words remain
    output logic [ 7:0] bytes_o       // Bytes in the current word
);
  localparam int BITS = $clog2(WORD_BYTES + 1);

  logic [15:0] row_bytes_q, bytes_left_q, bytes_left_d, rows_left_q;
  logic [BITS-1:0] bytes_q;
  logic row_ends_q, row_ends_d;

  // Both outputs feed handshakes, so they are worked out a step ahead.
  always_comb begin
    if (start_i) {bytes_left_d, row_ends_d} = {row_bytes_i, row_bytes_i <= 16'(WORD_BYTES)};
    else if (row_ends_q) {bytes_left_d, row_ends_d} = {row_bytes_q, row_bytes_q <= 16'(WORD_BYTES)};
    else begin
      bytes_left_d = bytes_left_q - 16'(WORD_BYTES);
      row_ends_d   = bytes_left_q <= 16'(2 * WORD_BYTES);
    end
  end

  assign bytes_o = 8'(bytes_q);

  always_ff @(posedge clk_i) begin
    if (start_i || step_i) begin
      bytes_left_q <= bytes_left_d;
      row_ends_q <= row_ends_d;
      bytes_q <= row_ends_d ? BITS'(bytes_left_d) : BITS'(WORD_BYTES);
    end
    if (start_i) begin
      row_bytes_q <= row_bytes_i;
      rows_left_q <= rows_i;
      active_o <= 1'b1;
    end else if (step_i && row_ends_q) begin
      rows_left_q <= rows_left_q - 1'b1;
      active_o <= rows_left_q != 1;
    end
    if (rst_i) active_o <= 1'b0;
  end
endmodule

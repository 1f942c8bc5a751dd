// Walks over rows one word at a time, and tells how many bytes of each word belong to the row.
module bt_rows #(
    parameter int WORD_BYTES = 8  // Bytes in a full word
) (
    input  logic        clk_i,
    input  logic        rst_i,        // Synchronous
    input  logic        start_i,      // Takes the next two inputs
    input  logic [15:0] row_bytes_i,
    input  logic [15:0] rows_i,
    input  logic        step_i,       // Moves to the next word
    output logic        active_o,     // Words remain
    output logic [ 7:0] bytes_o       // Bytes in the current word
);
  logic [15:0] row_bytes_q, bytes_left_q, rows_left_q;
  logic row_ends;

  assign row_ends = bytes_left_q <= 16'(WORD_BYTES);
  assign bytes_o  = row_ends ? bytes_left_q[7:0] : 8'(WORD_BYTES);
  assign active_o = rows_left_q != 0;

  always_ff @(posedge clk_i) begin
    if (start_i) begin
      row_bytes_q  <= row_bytes_i;
      bytes_left_q <= row_bytes_i;
      rows_left_q  <= rows_i;
    end else if (step_i) begin
      bytes_left_q <= row_ends ? row_bytes_q : bytes_left_q - 16'(WORD_BYTES);
      rows_left_q  <= rows_left_q - 16'(row_ends);
    end
    if (rst_i) rows_left_q <= '0;
  end
endmodule

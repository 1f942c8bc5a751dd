// Walks over a frame in raster order, a word at a time, and some way past its right and lower edge.
// A row takes two steps at least.
module bt_scan #(
    parameter int LANES         = 1,  // Columns in a word
    parameter int EXTRA_COLUMNS = 0,
    parameter int EXTRA_ROWS    = 0
) (
    input  logic               clk_i,
    input  logic               rst_i,           // Synchronous
    input  logic               start_i,         // Takes the next two inputs
    input  logic signed [13:0] columns_i,       // Stable until the scan ends
    input  logic signed [13:0] rows_i,
    input  logic               step_i,          // Moves to the next word
    output logic               active_o,        // Words remain
    output logic signed [13:0] word_o,          // Its number in its row
    output logic signed [13:0] row_o,
    output logic signed [13:0] columns_left_o,  // From its first column to the frame's edge
    output logic signed [13:0] rows_left_o      // Likewise; both go negative past the edge
);
  logic row_ends_q;

  always_ff @(posedge clk_i) begin
    if (start_i || step_i && row_ends_q) begin
      {word_o, columns_left_o, row_ends_q} <= {14'd0, columns_i, 1'b0};
      row_o <= start_i ? '0 : row_o + 14'sd1;
      rows_left_o <= start_i ? rows_i : rows_left_o - 14'sd1;
      active_o <= start_i || rows_left_o != 14'(1 - EXTRA_ROWS);
    end else if (step_i) begin
      word_o <= word_o + 14'sd1;
      columns_left_o <= columns_left_o - 14'(LANES);
      row_ends_q <= columns_left_o <= 14'(2 * LANES - EXTRA_COLUMNS);
    end
    if (rst_i) active_o <= 1'b0;
  end
endmodule

// Packs rows that each start on a new word, so that they lie in memory without gaps.
module bt_packer #(
    parameter int WORD_BYTES = 8,  // Bytes in a word from the kernel
    parameter int BUS_BYTES  = 8   // Bytes in a word to memory; a power of two, at most 64
) (
    input  logic                    clk_i,
    input  logic                    rst_i,        // Synchronous
    input  logic                    start_i,      // Takes the next two inputs
    input  logic [            15:0] row_bytes_i,
    input  logic [            15:0] rows_i,
    input  logic                    in_valid_i,   // Aligned words in
    output logic                    in_ready_o,
    input  logic [8*WORD_BYTES-1:0] in_data_i,
    output logic                    out_valid_o,  // Packed words out; the last may be partial
    input  logic                    out_ready_i,
    output logic [ 8*BUS_BYTES-1:0] out_data_o
);
  localparam int BUS_BITS = 8 * BUS_BYTES;

  if (WORD_BYTES > BUS_BYTES || BUS_BYTES > 64) begin : g_illegal
    $fatal(1, "bt_packer: need WORD_BYTES <= BUS_BYTES <= 64");
  end

  logic [BUS_BITS-1:0] held_q, held_mask;
  logic [2*BUS_BITS-1:0] shifted;
  logic [$clog2(BUS_BYTES)-1:0] filled_q;
  logic [7:0] bytes, total;
  logic active, take, completes;

  assign total = 8'(filled_q) + bytes;
  assign completes = total >= 8'(BUS_BYTES);
  assign held_mask = ~({BUS_BITS{1'b1}} << 8 * filled_q);
  assign shifted = (2 * BUS_BITS)'(in_data_i) << 8 * filled_q;
  assign in_ready_o = active && out_ready_i;
  assign take = in_valid_i && in_ready_o;
  assign out_valid_o = active ? in_valid_i && completes : filled_q != 0;
  assign out_data_o = held_q & held_mask | shifted[BUS_BITS-1:0];

  bt_rows #(
      .WORD_BYTES(WORD_BYTES)
  ) rows (
      .clk_i,
      .rst_i,
      .start_i,
      .row_bytes_i,
      .rows_i,
      .step_i  (take),
      .active_o(active),
      .bytes_o (bytes)
  );

  always_ff @(posedge clk_i) begin
    if (take) begin
      held_q   <= completes ? shifted[BUS_BITS+:BUS_BITS] : out_data_o;
      filled_q <= $bits(filled_q)'(total);
    end
    if (rst_i || !active && out_ready_i) filled_q <= '0;
  end
endmodule

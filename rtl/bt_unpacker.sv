// Realigns rows that are packed in memory, so that each starts on a new word.
// The bytes of a word that lie past the end of its row are undefined.
module bt_unpacker #(
    parameter int BUS_BYTES  = 8,  // Bytes in a word from memory; a power of two, at most 32
    parameter int WORD_BYTES = 8   // Bytes in a word to the kernel; likewise, or any below BUS_BYTES
) (
    input  logic                    clk_i,
    input  logic                    rst_i,        // Synchronous
    input  logic                    start_i,      // Takes the next two inputs
    input  logic [            15:0] row_bytes_i,
    input  logic [            15:0] rows_i,
    input  logic                    in_valid_i,   // Packed words in
    output logic                    in_ready_o,
    input  logic [ 8*BUS_BYTES-1:0] in_data_i,
    output logic                    out_valid_o,  // Aligned words out
    input  logic                    out_ready_i,
    output logic [8*WORD_BYTES-1:0] out_data_o
);
  // Three words keep both sides moving at any alignment; four make the pointers wrap for free.
  localparam int RING_BYTES = 4 * (BUS_BYTES > WORD_BYTES ? BUS_BYTES : WORD_BYTES);
  localparam int SLOTS = RING_BYTES / BUS_BYTES;

  if (RING_BYTES > 128) begin : g_illegal
    $fatal(1, "bt_unpacker: a word is at most 32 bytes");
  end

  logic [SLOTS-1:0][8*BUS_BYTES-1:0] ring_q;
  logic [8*(RING_BYTES+WORD_BYTES)-1:0] unrolled;
  logic [$clog2(SLOTS)-1:0] tail_q;
  logic [$clog2(RING_BYTES)-1:0] head_q;
  logic [7:0] filled_q, bytes;
  logic active, push, pop;

  assign in_ready_o = filled_q <= 8'(RING_BYTES - BUS_BYTES);
  assign out_valid_o = active && filled_q >= bytes;
  assign push = in_valid_i && in_ready_o;
  assign pop = out_valid_o && out_ready_i;
  assign unrolled = {(8 * WORD_BYTES)'(ring_q), ring_q};
  assign out_data_o = unrolled[8*head_q+:8*WORD_BYTES];

  bt_rows #(
      .WORD_BYTES(WORD_BYTES)
  ) rows (
      .clk_i,
      .rst_i,
      .start_i,
      .row_bytes_i,
      .rows_i,
      .step_i  (pop),
      .active_o(active),
      .bytes_o (bytes)
  );

  always_ff @(posedge clk_i) begin
    if (push) begin
      ring_q[tail_q] <= in_data_i;
      tail_q <= tail_q + 1'b1;
    end
    if (pop) head_q <= head_q + $bits(head_q)'(bytes);
    filled_q <= filled_q + (push ? 8'(BUS_BYTES) : '0) - (pop ? bytes : '0);
    // The last word of the previous transfer may have left bytes behind.
    if (rst_i || start_i) begin
      head_q   <= '0;
      tail_q   <= '0;
      filled_q <= '0;
    end
  end
endmodule

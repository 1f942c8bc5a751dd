// Fills a RAM from a stream of 32-bit pieces, anew in each call. Each word starts on a new piece,
// least significant first.
module bt_loader #(
    parameter int WIDTH = 8,  // Bits in a word
    parameter int DEPTH = 2   // Words; at least 2
) (
    input  logic                     clk_i,
    input  logic                     rst_i,      // Synchronous
    input  logic                     start_i,    // Asks for all words again
    output logic                     hungry_o,   // Words are missing
    input  logic                     piece_i,    // A piece is here; ignored unless hungry_o
    input  logic [             31:0] data_i,
    output logic                     write_o,    // The RAM's write port
    output logic [$clog2(DEPTH)-1:0] address_o,
    output logic [        WIDTH-1:0] word_o
);
  localparam int PIECES = (WIDTH + 31) / 32;

  logic [32*PIECES-1:0] word, word_q;
  int pieces_q;

  assign word = (32 * PIECES)'({data_i, word_q} >> 32);
  assign word_o = word[WIDTH-1:0];
  assign write_o = piece_i && hungry_o && pieces_q == PIECES - 1;

  always_ff @(posedge clk_i) begin
    if (piece_i && hungry_o) begin
      word_q   <= word;
      pieces_q <= write_o ? 0 : pieces_q + 1;
    end
    if (write_o) begin
      address_o <= address_o + 1'b1;
      hungry_o  <= int'(address_o) != DEPTH - 1;
    end
    if (start_i) {hungry_o, address_o, pieces_q} <= {1'b1, $bits(address_o)'(0), 32'd0};
    if (rst_i) hungry_o <= 1'b0;
  end
endmodule

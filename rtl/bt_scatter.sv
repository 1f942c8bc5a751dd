// Strided write DMA on a 128-bit bus: runs of pieces, at any alignment, become bursts.
// `Piece` in hls/dma.x names the fields.
//
// A burst is announced only when all of its data is in the FIFO, so a slow kernel never blocks the
// interconnect.
module bt_scatter #(
    parameter int PIECE_BYTES = 4  // At most 16
) (
    input  logic                      clk_i,
    input  logic                      rst_i,       // Synchronous
    input  logic                      start_i,     // Pieces will come, up to one that is the last
    output logic                      idle_o,      // That one has had its response
    output logic                      error_o,     // A response was not OKAY
    input  logic                      clear_i,     // Clears error_o
    input  logic [              63:0] base_i,      // What offsets count from; aligned to the bus
    input  logic                      in_valid_i,  // Pieces in
    output logic                      in_ready_o,
    input  logic [8*PIECE_BYTES+38:0] in_i,
    output logic                      aw_valid_o,  // AXI4 write address channel
    input  logic                      aw_ready_i,
    output logic [              63:0] aw_addr_o,
    output logic [               7:0] aw_len_o,
    output logic                      w_valid_o,   // AXI4 write data channel
    input  logic                      w_ready_i,
    output logic [             127:0] w_data_o,
    output logic [              15:0] w_strb_o,
    output logic                      w_last_o,
    input  logic                      b_valid_i,   // AXI4 write response channel; always ready
    input  logic [               1:0] b_resp_i
);
  localparam int OUTSTANDING = 32;

  // ---- From pieces to words ----

  logic [8*PIECE_BYTES+38:0] piece;
  logic [8*PIECE_BYTES-1:0] data;
  logic [31:0] offset;
  logic [4:0] count;
  logic is_last, ends_run, has_piece, takes, has_room, word_room, burst_room;

  // This cuts the core's ready path, and lets it run on while a word spills.
  bt_fifo #(
      .WIDTH(8 * PIECE_BYTES + 39),
      .DEPTH(8)
  ) pieces (
      .clk_i,
      .rst_i,
      .in_valid_i,
      .in_ready_o,
      .in_data_i  (in_i),
      .out_valid_o(has_piece),
      .out_ready_i(takes),
      .out_data_o (piece)
  );

  // A piece may reach into the next word. If it also ends its run, that word spills a clock later.
  logic [127:0] word_q;
  logic [31:0] strobes;
  logic [15:0] strobes_q;
  logic [27:0] index_q;
  logic [3:0] beats_q;
  logic spills_q, whole_q, whole, closes, closes_q, expecting_q;

  assign {is_last, ends_run, offset, count, data} = piece;
  assign has_room = word_room && burst_room;
  assign takes = has_piece && has_room && !spills_q;
  assign strobes = ~(32'hffffffff << count) << offset[3:0];
  assign whole = strobes[15] || ends_run;

  // The word that is being filled, and the one after it.
  logic [127:0] next_q;
  logic [15:0] next_strobes_q;

  always_ff @(posedge clk_i) begin
    logic [255:0] window;
    logic [15:0] kept;
    if (has_room) begin
      whole_q <= 1'b0;
      if (whole_q) {word_q, strobes_q, index_q} <= {next_q, next_strobes_q, index_q + 1'b1};
      if (whole_q) next_strobes_q <= '0;
      if (spills_q) {spills_q, whole_q, closes_q} <= 3'b011;
    end
    if (takes) begin
      window = {128'b0, whole_q ? next_q : word_q};
      kept = whole_q ? next_strobes_q : strobes_q;
      window[8*offset[3:0]+:8*PIECE_BYTES] = data;
      {next_q, word_q} <= window;
      {next_strobes_q, strobes_q} <= strobes | 32'(kept);
      index_q <= offset[31:4];
      whole_q <= whole;
      spills_q <= ends_run && strobes[16];
      closes_q <= ends_run && !strobes[16];
      if (is_last) expecting_q <= 1'b0;
    end
    if (start_i) expecting_q <= 1'b1;
    if (rst_i) {whole_q, spills_q, expecting_q, strobes_q, next_strobes_q, word_q, next_q} <= '0;
  end

  // ---- From words to bursts, which end on multiples of 256 bytes ----

  logic [63:0] address, first_address;
  logic [7:0] unsent_q, unannounced_q, in_flight_q;
  logic [3:0] beats;
  logic pushes, has_word, has_burst, announces;

  assign address = base_i + 64'({index_q, 4'b0});
  assign first_address = {address[63:8], address[7:4] - beats_q, 4'b0};
  assign closes = closes_q || &address[7:4];
  assign pushes = whole_q && has_room;

  bt_fifo #(
      .WIDTH(145),
      .DEPTH(64)
  ) words (
      .clk_i,
      .rst_i,
      .in_valid_i (pushes),
      .in_ready_o (word_room),
      .in_data_i  ({closes, strobes_q, word_q}),
      .out_valid_o(has_word),
      .out_ready_i(w_ready_i && unsent_q != 0),
      .out_data_o ({w_last_o, w_strb_o, w_data_o})
  );

  bt_fifo #(
      .WIDTH(68),
      .DEPTH(16)
  ) bursts (
      .clk_i,
      .rst_i,
      .in_valid_i (pushes && closes),
      .in_ready_o (burst_room),
      .in_data_i  ({first_address, beats_q}),
      .out_valid_o(has_burst),
      .out_ready_i(announces),
      .out_data_o ({aw_addr_o, beats})
  );

  assign aw_len_o = 8'(beats);
  assign aw_valid_o = has_burst && in_flight_q < 8'(OUTSTANDING);
  assign announces = aw_valid_o && aw_ready_i;
  assign w_valid_o = has_word && unsent_q != 0;
  assign idle_o = !expecting_q && !whole_q && unannounced_q == 0 && in_flight_q == 0;

  always_ff @(posedge clk_i) begin
    if (pushes) beats_q <= closes ? '0 : beats_q + 1'b1;
    unsent_q <= unsent_q + 8'(pushes && closes) - 8'(w_valid_o && w_ready_i && w_last_o);
    unannounced_q <= unannounced_q + 8'(pushes && closes) - 8'(announces);
    in_flight_q <= in_flight_q + 8'(announces) - 8'(b_valid_i);
    error_o <= !clear_i && (error_o || b_valid_i && b_resp_i != 2'b00);
    if (rst_i) {beats_q, unsent_q, unannounced_q, in_flight_q, error_o} <= '0;
  end

  wire unused_low_bits = &address[3:0];
endmodule

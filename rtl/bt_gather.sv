// Strided read DMA on a 128-bit bus: each box of memory becomes a stream of pieces.
// `Box` and `Fetched` in hls/dma.x name the fields.
module bt_gather (
    input  logic         clk_i,
    input  logic         rst_i,        // Synchronous
    input  logic         start_i,      // Clears error_o
    output logic         error_o,      // A response since start was not OKAY
    input  logic         box_valid_i,  // Boxes in; four can wait
    output logic         box_ready_o,
    input  logic [161:0] box_i,
    input  logic [ 63:0] base_i,       // What that box's offset counts from
    output logic         ar_valid_o,   // AXI4 read address channel
    input  logic         ar_ready_i,
    output logic [ 63:0] ar_addr_o,
    output logic [  7:0] ar_len_o,
    input  logic         r_valid_i,    // AXI4 read data channel
    output logic         r_ready_o,
    input  logic [127:0] r_data_i,
    input  logic         r_last_i,
    input  logic [  1:0] r_resp_i,
    output logic         out_valid_o,  // Pieces out
    input  logic         out_ready_i,
    output logic [136:0] out_o
);
  localparam int OUTSTANDING = 32;

  // ---- From boxes to runs ----

  logic [193:0] box;
  logic [63:0] origin, address;
  logic [31:0] bytes, row_step, plane_step, plane_offset_q, offset_q;
  logic [15:0] rows, planes, row_q, plane_q;
  logic [1:0] tag;
  logic has_box, has_room, pending, begins, ends_plane, ends_box, failed;

  assign {tag, origin, bytes, rows, row_step, planes, plane_step} = box;
  assign address = origin + 64'(offset_q);
  assign begins = has_box && has_room && !pending;
  assign ends_plane = row_q + 1'b1 == rows;
  assign ends_box = ends_plane && plane_q + 1'b1 == planes;

  bt_fifo #(
      .WIDTH(194),
      .DEPTH(4)
  ) boxes (
      .clk_i,
      .rst_i,
      .in_valid_i(box_valid_i),
      .in_ready_o(box_ready_o),
      .in_data_i({box_i[161:160], base_i + 64'(box_i[159:128]), box_i[127:0]}),
      .out_valid_o(has_box),
      .out_ready_i(begins && ends_box),
      .out_data_o(box)
  );

  always_ff @(posedge clk_i) begin
    if (rst_i || begins && ends_box) begin
      {row_q, plane_q, plane_offset_q, offset_q} <= '0;
    end else if (begins && ends_plane) begin
      row_q <= '0;
      plane_q <= plane_q + 1'b1;
      plane_offset_q <= plane_offset_q + plane_step;
      offset_q <= plane_offset_q + plane_step;
    end else if (begins) begin
      row_q <= row_q + 1'b1;
      offset_q <= offset_q + row_step;
    end
    error_o <= !rst_i && !start_i && (error_o || failed);
  end

  logic [127:0] word;
  logic has_word, takes;

  bt_axi_reader #(
      .BUS_BYTES(16),
      .BURST_BEATS(16),
      .MAX_OUTSTANDING(OUTSTANDING)
  ) reader (
      .clk_i,
      .rst_i,
      .start_i(begins),
      .address_i({address[63:4], 4'b0}),
      .bytes_i(bytes + 32'(address[3:0])),
      .outstanding_i(8'(OUTSTANDING)),
      .pending_o(pending),
      .error_o(failed),
      .ar_valid_o,
      .ar_ready_i,
      .ar_addr_o,
      .ar_len_o,
      .r_valid_i,
      .r_ready_o,
      .r_data_i,
      .r_last_i,
      .r_resp_i,
      .out_valid_o(has_word),
      .out_ready_i(takes),
      .out_data_o(word)
  );

  // ---- From words to pieces ----

  logic [39:0] run;
  logic [31:0] run_bytes, taken_q, left;
  logic [4:0] count, room;
  logic [3:0] run_first, first;
  logic [1:0] run_tag, run_ends;
  logic has_run, ends_run;

  assign {run_tag, run_ends, run_first, run_bytes} = run;
  assign first = taken_q == 0 ? run_first : '0;
  assign room = 5'd16 - 5'(first);
  assign left = run_bytes - taken_q;
  assign ends_run = left <= 32'(room);
  assign count = ends_run ? left[4:0] : room;
  assign out_valid_o = has_word && has_run;
  assign out_o = {run_tag, ends_run ? run_ends : 2'b00, count, word >> 8 * first};
  assign takes = out_valid_o && out_ready_i;

  bt_fifo #(
      .WIDTH(40),
      .DEPTH(2 * OUTSTANDING)
  ) runs (
      .clk_i,
      .rst_i,
      .in_valid_i(begins),
      .in_ready_o(has_room),
      .in_data_i({tag, ends_box, ends_plane, address[3:0], bytes}),
      .out_valid_o(has_run),
      .out_ready_i(takes && ends_run),
      .out_data_o(run)
  );

  always_ff @(posedge clk_i) begin
    if (rst_i || takes && ends_run) taken_q <= '0;
    else if (takes) taken_q <= taken_q + 32'(count);
  end
endmodule

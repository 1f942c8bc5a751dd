// FAST corners: the exported core between the shared DMA, RAMs and registers.
//
// Reads width × height bytes from src, and writes one score for each to dst. Both are packed, and
// aligned to their bus. Returns 0; or 1 after a bus error; or 2, having done nothing, if a size is
// outside 7 to 4096 or a pointer is misaligned.
//
//------------------------Address Info-------------------
// 0x00 : Control signals
//        bit 0  - ap_start (Read/Write/COH)
//        bit 1  - ap_done (Read/COR)
//        bit 2  - ap_idle (Read)
//        bit 3  - ap_ready (Read/COR)
//        bit 7  - auto_restart (Read/Write)
// 0x04 : Global Interrupt Enable Register
// 0x08 : IP Interrupt Enable Register (Read/Write)
// 0x0c : IP Interrupt Status Register (Read/TOW)
// 0x10 : Data signal of ap_return
//        bit 1~0 - ap_return[1:0] (Read)
// 0x18 : Data signal of src
//        bit 31~0 - src[31:0] (Read/Write)
// 0x1c : Data signal of src
//        bit 31~0 - src[63:32] (Read/Write)
// 0x24 : Data signal of dst
//        bit 31~0 - dst[31:0] (Read/Write)
// 0x28 : Data signal of dst
//        bit 31~0 - dst[63:32] (Read/Write)
// 0x30 : Data signal of width
//        bit 15~0 - width[15:0] (Read/Write)
// 0x38 : Data signal of height
//        bit 15~0 - height[15:0] (Read/Write)
// 0x40 : Data signal of threshold
//        bit 7~0 - threshold[7:0] (Read/Write)
// 0x48 : Data signal of nms
//        bit 0  - nms[0] (Read/Write)
// 0x50 : Data signal of outstanding
//        bit 7~0 - outstanding[7:0] (Read/Write)

`include "bt_ports.svh"

module fast #(
    parameter int LANES = 8,  // Pixels a clock; as in the core
    parameter int SCORE_BITS = 8,  // 8, or 12 for the profile sad; as in the core
    parameter int READ_BITS = 64,  // Width of the read bus
    localparam int SCORE_BYTES = (SCORE_BITS + 7) / 8,
    localparam int WRITE_BITS = LANES * SCORE_BYTES < 4 ? 32 : 8 * LANES * SCORE_BYTES
) (
    input  logic ap_clk,
    input  logic ap_rst_n,  // Synchronous
    output logic interrupt,
    `BT_S_AXI_PORTS(s_axi_control, 8),
    `BT_M_AXI_PORTS(m_axi_gmem0, READ_BITS),  // src
    `BT_M_AXI_PORTS(m_axi_gmem1, WRITE_BITS)  // dst
);
  localparam int MAX_SIZE = 4096;
  localparam int MAX_STAGES = 20;  // Of the core; see hls/fast.py
  localparam int ROW_WORDS = MAX_SIZE / LANES;
  localparam int ADDRESS_BITS = $clog2(ROW_WORDS);
  localparam int LINES_BITS = 6 * 8 * LANES;
  localparam int HISTORY_BITS = 2 * SCORE_BITS * LANES;

  wire clk_i = ap_clk;
  wire rst_i = !ap_rst_n;

  assign {s_axi_control_BRESP, s_axi_control_RRESP} = '0;
  `BT_M_AXI_CONSTANTS(m_axi_gmem0, READ_BITS)
  `BT_M_AXI_NO_WRITES(m_axi_gmem0)
  `BT_M_AXI_CONSTANTS(m_axi_gmem1, WRITE_BITS)
  `BT_M_AXI_NO_READS(m_axi_gmem1)

  // ---- Control ----

  /* verilator lint_off UNUSEDSIGNAL */  // The reserved words
  logic [15*32-1:0] arguments;
  /* verilator lint_on UNUSEDSIGNAL */
  wire [63:0] src = arguments[8*('h18-'h18)+:64];
  wire [63:0] dst = arguments[8*('h24-'h18)+:64];
  wire [15:0] width = arguments[8*('h30-'h18)+:16];
  wire [15:0] height = arguments[8*('h38-'h18)+:16];
  wire [7:0] threshold = arguments[8*('h40-'h18)+:8];
  wire nms = arguments[8*('h48-'h18)];
  wire [7:0] outstanding = arguments[8*('h50-'h18)+:8];

  logic [25:0] pixels_q;
  logic requested, legal_q, refused_q, written, read_error, write_error;
  wire start_i = requested && legal_q;

  always_ff @(posedge clk_i) begin
    pixels_q <= 26'(width[12:0]) * 26'(height[12:0]);
    legal_q <= width >= 7 && width <= 16'(MAX_SIZE) && height >= 7 && height <= 16'(MAX_SIZE) &&
        src[$clog2(READ_BITS/8)-1:0] == 0 && dst[$clog2(WRITE_BITS/8)-1:0] == 0;
    if (requested) refused_q <= !legal_q;
  end

  bt_control #(
      .WORDS(15),
      .IMPLEMENTED({32'hff, 64'h1, 64'hff, 64'hffff, 64'hffff, {2{32'h0, {64{1'b1}}}}})
  ) control (
      .clk_i,
      .rst_i,
      `BT_S_AXI_CONNECT(s_axi_control),
      .other_i('0),
      .interrupt_o(interrupt),
      .arguments_o(arguments),
      .start_o(requested),
      .idle_i(written),
      .return_i(refused_q ? 32'd2 : 32'(read_error || write_error))
  );

  // ---- Pixels in ----

  logic fetched_valid, fetched_ready, aligned_valid, aligned_ready, pixels_valid, pixels_ready;
  logic unused_pending;
  logic [READ_BITS-1:0] fetched;
  logic [8*LANES-1:0] aligned, pixels;

  bt_axi_reader #(
      .BUS_BYTES(READ_BITS / 8),
      .PIPELINED(1)
  ) reader (
      .clk_i,
      .rst_i,
      .start_i,
      .address_i(src),
      .bytes_i(32'(pixels_q)),
      .outstanding_i(outstanding),
      .pending_o(unused_pending),
      .error_o(read_error),
      `BT_M_AXI_CONNECT_READS(m_axi_gmem0),
      .out_valid_o(fetched_valid),
      .out_ready_i(fetched_ready),
      .out_data_o(fetched)
  );

  bt_unpacker #(
      .BUS_BYTES (READ_BITS / 8),
      .WORD_BYTES(LANES)
  ) unpacker (
      .clk_i,
      .rst_i,
      .start_i,
      .row_bytes_i(width),
      .rows_i(height),
      .in_valid_i(fetched_valid),
      .in_ready_o(fetched_ready),
      .in_data_i(fetched),
      .out_valid_o(aligned_valid),
      .out_ready_i(aligned_ready),
      .out_data_o(aligned)
  );

  bt_skid #(
      .WIDTH(8 * LANES)
  ) pixels_slice (
      .clk_i,
      .rst_i,
      .in_valid_i (aligned_valid),
      .in_ready_o (aligned_ready),
      .in_data_i  (aligned),
      .out_valid_o(pixels_valid),
      .out_ready_i(pixels_ready),
      .out_data_o (pixels)
  );

  // ---- The core and its RAMs ----

  // A step waits for `room` at the line buffer's address. From there on nothing stalls it: each RAM
  // answers in one clock, and the run-out takes every score.
  logic unused_frame_ready;  // The core waits for a frame whenever the writer is idle.
  logic room, scores_valid;
  logic [8*SCORE_BYTES*LANES-1:0] scores;
  logic [ADDRESS_BITS-1:0] lines_address, lines_target, history_address, history_target;
  logic [LINES_BITS-1:0] lines_old, lines_new;
  logic [HISTORY_BITS-1:0] history_old, history_new;
  logic lines_ask, lines_write, history_ask, history_write;
  logic [2:0] unused_lines, unused_history;

  fast_core core (
      .clk(clk_i),
      .rst(rst_i),
      .fast__frame_in_data({width[12:0], height[12:0], threshold, nms}),
      .fast__frame_in_valid(start_i),
      .fast__frame_in_ready(unused_frame_ready),
      .fast__pixels_in_data(pixels),
      .fast__pixels_in_valid(pixels_valid),
      .fast__pixels_in_ready(pixels_ready),
      .fast__scores_out_data(scores),
      .fast__scores_out_valid(scores_valid),
      .fast__scores_out_ready(1'b1),
      .fast__lines_address_data(lines_address),
      .fast__lines_address_valid(lines_ask),
      .fast__lines_address_ready(room),
      .fast__lines_read_data(lines_old),
      .fast__lines_read_valid(1'b1),
      .fast__lines_read_ready(unused_lines[0]),
      .fast__lines_write_data({lines_target, lines_new}),
      .fast__lines_write_valid(lines_write),
      .fast__lines_write_ready(1'b1),
      .fast__history_address_data(history_address),
      .fast__history_address_valid(history_ask),
      .fast__history_address_ready(1'b1),
      .fast__history_read_data(history_old),
      .fast__history_read_valid(1'b1),
      .fast__history_read_ready(unused_history[0]),
      .fast__history_write_data({history_target, history_new}),
      .fast__history_write_valid(history_write),
      .fast__history_write_ready(1'b1)
  );

  bt_ram #(
      .WIDTH(LINES_BITS),
      .DEPTH(ROW_WORDS)
  ) lines (
      .clk_i,
      .rst_i,
      .write_i(lines_write),
      .write_address_i(lines_target),
      .write_data_i(lines_new),
      .address_valid_i(lines_ask),
      .address_ready_o(unused_lines[1]),
      .address_i(lines_address),
      .data_valid_o(unused_lines[2]),
      .data_ready_i(1'b1),
      .data_o(lines_old)
  );

  bt_ram #(
      .WIDTH(HISTORY_BITS),
      .DEPTH(ROW_WORDS)
  ) history (
      .clk_i,
      .rst_i,
      .write_i(history_write),
      .write_address_i(history_target),
      .write_data_i(history_new),
      .address_valid_i(history_ask),
      .address_ready_o(unused_history[1]),
      .address_i(history_address),
      .data_valid_o(unused_history[2]),
      .data_ready_i(1'b1),
      .data_o(history_old)
  );

  // ---- Scores out ----

  logic caught_valid, caught_ready, packed_valid, packed_ready, stored_valid, stored_ready;
  logic [8*SCORE_BYTES*LANES-1:0] caught;
  logic [WRITE_BITS-1:0] packed_scores, stored;

  bt_runout #(
      .WIDTH (8 * SCORE_BYTES * LANES),
      .STAGES(MAX_STAGES)
  ) runout (
      .clk_i,
      .rst_i,
      .room_o(room),
      .in_valid_i(scores_valid),
      .in_data_i(scores),
      .out_valid_o(caught_valid),
      .out_ready_i(caught_ready),
      .out_data_o(caught)
  );

  bt_packer #(
      .WORD_BYTES(SCORE_BYTES * LANES),
      .BUS_BYTES (WRITE_BITS / 8)
  ) packer (
      .clk_i,
      .rst_i,
      .start_i,
      .row_bytes_i(16'(SCORE_BYTES) * width),
      .rows_i(height),
      .in_valid_i(caught_valid),
      .in_ready_o(caught_ready),
      .in_data_i(caught),
      .out_valid_o(packed_valid),
      .out_ready_i(packed_ready),
      .out_data_o(packed_scores)
  );

  bt_skid #(
      .WIDTH(WRITE_BITS)
  ) scores_slice (
      .clk_i,
      .rst_i,
      .in_valid_i (packed_valid),
      .in_ready_o (packed_ready),
      .in_data_i  (packed_scores),
      .out_valid_o(stored_valid),
      .out_ready_i(stored_ready),
      .out_data_o (stored)
  );

  bt_axi_writer #(
      .BUS_BYTES(WRITE_BITS / 8)
  ) writer (
      .clk_i,
      .rst_i,
      .start_i,
      .address_i(dst),
      .bytes_i(32'(SCORE_BYTES) * 32'(pixels_q)),
      .idle_o(written),
      .error_o(write_error),
      .in_valid_i(stored_valid),
      .in_ready_o(stored_ready),
      .in_data_i(stored),
      `BT_M_AXI_CONNECT_WRITES(m_axi_gmem1)
  );
endmodule

// Tiled 1×1 convolution: the exported core between the shared DMA, RAM and registers.
//
// `tiled` is in_channels × height × width of int8, and `streamed` is out_channels × in_channels.
// `scalings` has 16 bytes for each output channel, or with `spread` for each pixel. dst gets
// out_channels × height × width. Returns 0; or 1 after a bus error; or 2, having done nothing, if a
// size is out of range or a pointer is not aligned to 16 bytes.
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
// 0x18 : Data signal of tiled
//        bit 31~0 - tiled[31:0] (Read/Write)
// 0x1c : Data signal of tiled
//        bit 31~0 - tiled[63:32] (Read/Write)
// 0x20 : Data signal of streamed
//        bit 31~0 - streamed[31:0] (Read/Write)
// 0x24 : Data signal of streamed
//        bit 31~0 - streamed[63:32] (Read/Write)
// 0x28 : Data signal of scalings
//        bit 31~0 - scalings[31:0] (Read/Write)
// 0x2c : Data signal of scalings
//        bit 31~0 - scalings[63:32] (Read/Write)
// 0x30 : Data signal of dst
//        bit 31~0 - dst[31:0] (Read/Write)
// 0x34 : Data signal of dst
//        bit 31~0 - dst[63:32] (Read/Write)
// 0x38 : Data signal of height
//        bit 15~0 - height[15:0] (Read/Write)
// 0x3c : Data signal of width
//        bit 23~0 - width[23:0] (Read/Write)
// 0x40 : Data signal of in_channels
//        bit 15~0 - in_channels[15:0] (Read/Write)
// 0x44 : Data signal of out_channels
//        bit 15~0 - out_channels[15:0] (Read/Write)
// 0x48 : Data signal of tile_height
//        bit 7~0 - tile_height[7:0] (Read/Write)
// 0x4c : Data signal of tile_width
//        bit 7~0 - tile_width[7:0] (Read/Write)
// 0x50 : Data signal of spread
//        bit 0  - spread[0] (Read/Write)

`include "bt_ports.svh"

module pointwise (
    input  logic ap_clk,
    input  logic ap_rst_n,  // Synchronous
    output logic interrupt,
    `BT_S_AXI_PORTS(s_axi_control, 8),
    `BT_M_AXI_PORTS(m_axi_gmem0, 128),  // tiled and dst
    `BT_M_AXI_PORTS(m_axi_gmem1, 128),  // streamed
    `BT_M_AXI_PORTS(m_axi_gmem2, 128)  // scalings
);
  localparam int MAX_CHANNELS = 1280;

  wire clk_i = ap_clk;
  wire rst_i = !ap_rst_n;

  assign {s_axi_control_BRESP, s_axi_control_RRESP} = '0;
  `BT_M_AXI_CONSTANTS(m_axi_gmem0, 128)
  `BT_M_AXI_CONSTANTS(m_axi_gmem1, 128)
  `BT_M_AXI_NO_WRITES(m_axi_gmem1)
  `BT_M_AXI_CONSTANTS(m_axi_gmem2, 128)
  `BT_M_AXI_NO_WRITES(m_axi_gmem2)

  // ---- Control ----

  /* verilator lint_off UNUSEDSIGNAL */  // The reserved bits
  logic [15*32-1:0] arguments;
  /* verilator lint_on UNUSEDSIGNAL */
  wire [63:0] tiled = arguments[8*('h18-'h18)+:64];
  wire [63:0] streamed = arguments[8*('h20-'h18)+:64];
  wire [63:0] scalings = arguments[8*('h28-'h18)+:64];
  wire [63:0] dst = arguments[8*('h30-'h18)+:64];
  wire [15:0] height = arguments[8*('h38-'h18)+:16];
  wire [23:0] width = arguments[8*('h3c-'h18)+:24];
  wire [15:0] in_channels = arguments[8*('h40-'h18)+:16];
  wire [15:0] out_channels = arguments[8*('h44-'h18)+:16];
  wire [7:0] tile_height = arguments[8*('h48-'h18)+:8];
  wire [7:0] tile_width = arguments[8*('h4c-'h18)+:8];
  wire spread = arguments[8*('h50-'h18)];

  logic [39:0] plane_q;
  logic [31:0] band_q, stream_bytes_q;
  logic [15:0] tile_q;
  logic [3:0] errors;
  logic requested, requested_q, checked_q, legal_q, refused_q, written;
  wire start_i = checked_q && legal_q;

  // The products take a clock, and their check another.
  always_ff @(posedge clk_i) begin
    {requested_q, checked_q} <= rst_i ? 2'b00 : {requested, requested_q};
    if (requested) begin
      plane_q <= 40'(height) * 40'(width);
      band_q <= 32'(tile_height) * 32'(width);
      stream_bytes_q <= 32'(in_channels) * 32'(out_channels);
      tile_q <= 16'(tile_height) * 16'(tile_width);
    end
    if (requested_q) begin
      legal_q <= plane_q != 0 && plane_q < 1 << 24 && stream_bytes_q != 0 &&
          in_channels <= 16'(MAX_CHANNELS) && tile_q != 0 && tile_q <= 64 &&
          40'(plane_q[23:0]) * 40'(in_channels > out_channels ? in_channels : out_channels) < 1 << 31 &&
          (!spread || height == 1 && out_channels == 1) &&
          (tiled[3:0] | streamed[3:0] | scalings[3:0] | dst[3:0]) == 0;
    end
    if (checked_q) refused_q <= !legal_q;
  end

  bt_control #(
      .WORDS(15),
      .IMPLEMENTED({32'h1, {2{32'hff}}, {2{32'hffff}}, 32'hffffff, 32'hffff, {256{1'b1}}})
  ) control (
      .clk_i,
      .rst_i,
      `BT_S_AXI_CONNECT(s_axi_control),
      .other_i('0),
      .interrupt_o(interrupt),
      .arguments_o(arguments),
      .start_o(requested),
      .idle_i(written && !requested_q && !checked_q),
      .return_i(refused_q ? 32'd2 : 32'(|errors))
  );

  // ---- Three streams in ----

  logic [161:0] pixels_box, weights_box, scalings_box;
  logic pixels_ask, pixels_valid, pixels_ready;
  logic weights_ask, weights_valid, weights_ready;
  logic scalings_ask, scalings_valid, scalings_ready;
  logic [2:0] unused_room;  // The core has four tiles asked at most, and each reader queues five.
  logic [136:0] pixels;
  /* verilator lint_off UNUSEDSIGNAL */  // These come as whole words, which the core counts.
  logic [136:0] weights, record;
  /* verilator lint_on UNUSEDSIGNAL */

  bt_gather pixel_reader (
      .clk_i,
      .rst_i,
      .start_i,
      .error_o(errors[0]),
      .box_valid_i(pixels_ask),
      .box_ready_o(unused_room[0]),
      .box_i(pixels_box),
      .base_i(tiled),
      `BT_M_AXI_CONNECT_READS(m_axi_gmem0),
      .out_valid_o(pixels_valid),
      .out_ready_i(pixels_ready),
      .out_o(pixels)
  );

  bt_gather weight_reader (
      .clk_i,
      .rst_i,
      .start_i,
      .error_o(errors[1]),
      .box_valid_i(weights_ask),
      .box_ready_o(unused_room[1]),
      .box_i(weights_box),
      .base_i(streamed),
      `BT_M_AXI_CONNECT_READS(m_axi_gmem1),
      .out_valid_o(weights_valid),
      .out_ready_i(weights_ready),
      .out_o(weights)
  );

  bt_gather scaling_reader (
      .clk_i,
      .rst_i,
      .start_i,
      .error_o(errors[2]),
      .box_valid_i(scalings_ask),
      .box_ready_o(unused_room[2]),
      .box_i(scalings_box),
      .base_i(scalings),
      `BT_M_AXI_CONNECT_READS(m_axi_gmem2),
      .out_valid_o(scalings_valid),
      .out_ready_i(scalings_ready),
      .out_o(record)
  );

  // ---- The core and its RAM ----

  logic unused_layer_ready;  // The core waits for a layer whenever the writer is idle.
  logic [11:0] tiles_address, tiles_target;
  logic [5:0] tiles_lane;
  logic [127:0] tiles_new;
  logic [511:0] tiles_data;
  logic tiles_write, tiles_ask, tiles_asked, tiles_valid, tiles_ready;
  logic [70:0] piece;
  logic piece_valid, piece_ready;

  pointwise_core core (
      .clk(clk_i),
      .rst(rst_i),
      .pointwise__layer_in_data({
        height,
        width,
        in_channels[10:0],
        out_channels,
        tile_height[6:0],
        tile_width[6:0],
        spread,
        plane_q[31:0],
        band_q,
        stream_bytes_q
      }),
      .pointwise__layer_in_valid(start_i),
      .pointwise__layer_in_ready(unused_layer_ready),
      .pointwise__pixels_ask_data(pixels_box),
      .pointwise__pixels_ask_valid(pixels_ask),
      .pointwise__pixels_ask_ready(1'b1),
      .pointwise__weights_ask_data(weights_box),
      .pointwise__weights_ask_valid(weights_ask),
      .pointwise__weights_ask_ready(1'b1),
      .pointwise__scalings_ask_data(scalings_box),
      .pointwise__scalings_ask_valid(scalings_ask),
      .pointwise__scalings_ask_ready(1'b1),
      .pointwise__pixels_in_data(pixels),
      .pointwise__pixels_in_valid(pixels_valid),
      .pointwise__pixels_in_ready(pixels_ready),
      .pointwise__weights_in_data(weights[127:0]),
      .pointwise__weights_in_valid(weights_valid),
      .pointwise__weights_in_ready(weights_ready),
      .pointwise__scalings_in_data(record[127:0]),
      .pointwise__scalings_in_valid(scalings_valid),
      .pointwise__scalings_in_ready(scalings_ready),
      .pointwise__tiles_write_data({tiles_target, tiles_lane, tiles_new}),
      .pointwise__tiles_write_valid(tiles_write),
      .pointwise__tiles_write_ready(1'b1),
      .pointwise__tiles_address_data(tiles_address),
      .pointwise__tiles_address_valid(tiles_ask),
      .pointwise__tiles_address_ready(tiles_asked),
      .pointwise__tiles_read_data(tiles_data),
      .pointwise__tiles_read_valid(tiles_valid),
      .pointwise__tiles_read_ready(tiles_ready),
      .pointwise__pieces_out_data(piece),
      .pointwise__pieces_out_valid(piece_valid),
      .pointwise__pieces_out_ready(piece_ready)
  );

  bt_lane_ram #(
      .LANES(64),
      .DEPTH(2 * MAX_CHANNELS)
  ) tiles (
      .clk_i,
      .rst_i,
      .write_i(tiles_write),
      .write_address_i(tiles_target),
      .write_lane_i(tiles_lane),
      .write_data_i(tiles_new),
      .address_valid_i(tiles_ask),
      .address_ready_o(tiles_asked),
      .address_i(tiles_address),
      .data_valid_o(tiles_valid),
      .data_ready_i(tiles_ready),
      .data_o(tiles_data)
  );

  // ---- Results out ----

  bt_scatter #(
      .PIECE_BYTES(4)
  ) writer (
      .clk_i,
      .rst_i,
      .start_i,
      .idle_o(written),
      .error_o(errors[3]),
      .clear_i(start_i),
      .base_i(dst),
      .in_valid_i(piece_valid),
      .in_ready_o(piece_ready),
      .in_i(piece),
      `BT_M_AXI_CONNECT_WRITES(m_axi_gmem0)
  );
endmodule

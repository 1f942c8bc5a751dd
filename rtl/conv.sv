// General convolution: two exported cores between the shared DMA, RAMs and registers.
//
// Runs `commands` commands from `program`. Each convolves or pools a slice of `memory` into another,
// with weights from `parameters`. Returns 0; or 1 after a bus error; or 2 if a command was refused
// and skipped, or, having done nothing, if a pointer is not aligned to 16 bytes.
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
// 0x18 : Data signal of program
//        bit 31~0 - program[31:0] (Read/Write)
// 0x1c : Data signal of program
//        bit 31~0 - program[63:32] (Read/Write)
// 0x20 : Data signal of parameters
//        bit 31~0 - parameters[31:0] (Read/Write)
// 0x24 : Data signal of parameters
//        bit 31~0 - parameters[63:32] (Read/Write)
// 0x28 : Data signal of memory
//        bit 31~0 - memory[31:0] (Read/Write)
// 0x2c : Data signal of memory
//        bit 31~0 - memory[63:32] (Read/Write)
// 0x30 : Data signal of commands
//        bit 31~0 - commands[31:0] (Read/Write)

`include "bt_ports.svh"

module conv #(
    parameter int LANES = 64  // MACs a clock; as in the cores
) (
    input  logic ap_clk,
    input  logic ap_rst_n,  // Synchronous
    output logic interrupt,
    `BT_S_AXI_PORTS(s_axi_control, 8),
    `BT_M_AXI_PORTS(m_axi_gmem, 128)
);
  localparam int ACCUMULATORS = LANES / 4;
  localparam int DRAIN_LANES = LANES < 32 ? 1 : LANES / 32;
  localparam int RING_BITS = 17;
  localparam int WEIGHT_WORDS = (1 << 18) / LANES;
  localparam int SCALING_WORDS = 1024 / DRAIN_LANES;
  localparam int PARTIAL_WORDS = (1 << 15) / DRAIN_LANES;
  localparam logic [1:0] COMMAND = 2'd0, PIXELS = 2'd3;  // Tags of reads

  wire clk_i = ap_clk;
  wire rst_i = !ap_rst_n;

  assign {s_axi_control_BRESP, s_axi_control_RRESP} = '0;
  `BT_M_AXI_CONSTANTS(m_axi_gmem, 128)

  // ---- Control ----

  logic [63:0] program_base, parameters, memory;
  logic [31:0] commands;
  logic requested, running_q, refused_q, has_status, is_over, is_refused, read_error, write_error;
  wire aligned = (program_base[3:0] | parameters[3:0] | memory[3:0]) == 0;
  wire start_i = requested && aligned && commands != 0;

  always_ff @(posedge clk_i) begin
    if (has_status) {running_q, refused_q} <= {!is_over, refused_q || is_refused};
    if (requested) {running_q, refused_q} <= {start_i, !aligned};
    if (rst_i) running_q <= 1'b0;
  end

  bt_control #(
      .WORDS(7)
  ) control (
      .clk_i,
      .rst_i,
      `BT_S_AXI_CONNECT(s_axi_control),
      .other_i('0),
      .interrupt_o(interrupt),
      .arguments_o({commands, memory, parameters, program_base}),
      .start_o(requested),
      .idle_i(!running_q),
      .return_i(refused_q ? 32'd2 : 32'(read_error || write_error))
  );

  // ---- Commands, and all reads ----

  logic [344:0] job;
  logic [161:0] box;
  logic [136:0] fetched;
  logic box_valid, box_ready, fetched_valid, word_ready, data_ready, job_valid, job_ready;
  logic summed_valid, summed_q, summed_ready, written;
  logic unused_count_ready, unused_written_ready, unused_done;
  wire [1:0] box_tag = box[161:160];
  wire is_command = fetched[136:135] == COMMAND;
  wire job_keeps = job[344];

  // Without a register between them, each core's ready would wait on the other's.
  always_ff @(posedge clk_i) summed_q <= !rst_i && (summed_valid || summed_q && !summed_ready);

  conv_sequencer_core sequencer (
      .clk(clk_i),
      .rst(rst_i),
      .conv_sequencer__count_in_data(commands),
      .conv_sequencer__count_in_valid(start_i),
      .conv_sequencer__count_in_ready(unused_count_ready),
      .conv_sequencer__words_in_data(fetched[127:0]),
      .conv_sequencer__words_in_valid(fetched_valid && is_command),
      .conv_sequencer__words_in_ready(word_ready),
      .conv_sequencer__summed_in_data(1'b1),
      .conv_sequencer__summed_in_valid(summed_q),
      .conv_sequencer__summed_in_ready(summed_ready),
      .conv_sequencer__written_in_data(1'b1),
      .conv_sequencer__written_in_valid(written),
      .conv_sequencer__written_in_ready(unused_written_ready),
      .conv_sequencer__boxes_out_data(box),
      .conv_sequencer__boxes_out_valid(box_valid),
      .conv_sequencer__boxes_out_ready(box_ready),
      .conv_sequencer__jobs_out_data(job),
      .conv_sequencer__jobs_out_valid(job_valid),
      .conv_sequencer__jobs_out_ready(job_ready),
      .conv_sequencer__status_out_data({is_over, is_refused}),
      .conv_sequencer__status_out_valid(has_status),
      .conv_sequencer__status_out_ready(1'b1)
  );

  bt_gather reader (
      .clk_i,
      .rst_i,
      .start_i(requested),
      .error_o(read_error),
      .box_valid_i(box_valid),
      .box_ready_o(box_ready),
      .box_i(box),
      .base_i(box_tag == COMMAND ? program_base : box_tag == PIXELS ? memory : parameters),
      `BT_M_AXI_CONNECT_READS(m_axi_gmem),
      .out_valid_o(fetched_valid),
      .out_ready_i(is_command ? word_ready : data_ready),
      .out_o(fetched)
  );

  // ---- The engine and its RAMs ----

  logic [RING_BITS-1:0] ring_target, ring_address;
  logic [$clog2(WEIGHT_WORDS)-1:0] weights_target, weights_address;
  logic [$clog2(SCALING_WORDS)-1:0] scalings_target, scalings_address;
  logic [$clog2(PARTIAL_WORDS)-1:0] partials_target, partials_address;
  logic [$clog2(LANES)-1:0] weights_lane;
  logic [$clog2(16*DRAIN_LANES)-1:0] scalings_lane;
  logic [127:0] ring_new, weights_new, scalings_new;
  logic [8*ACCUMULATORS-1:0] ring_data;
  logic [8*LANES-1:0] weights_data;
  logic [128*DRAIN_LANES-1:0] scalings_data;
  logic [32*DRAIN_LANES-1:0] partials_new, partials_data;
  logic ring_write, ring_ask, ring_asked, ring_valid, ring_ready;
  logic weights_write, weights_ask, weights_asked, weights_valid, weights_ready;
  logic scalings_write, scalings_ask, scalings_asked, scalings_valid, scalings_ready;
  logic partials_write, partials_ask, partials_asked, partials_valid, partials_ready;
  logic [8*DRAIN_LANES+38:0] piece;
  logic piece_valid, piece_ready;

  conv_core core (
      .clk(clk_i),
      .rst(rst_i),
      .conv__job_in_data(job),
      .conv__job_in_valid(job_valid),
      .conv__job_in_ready(job_ready),
      .conv__fetched_in_data(fetched),
      .conv__fetched_in_valid(fetched_valid && !is_command),
      .conv__fetched_in_ready(data_ready),
      .conv__pieces_out_data(piece),
      .conv__pieces_out_valid(piece_valid),
      .conv__pieces_out_ready(piece_ready),
      .conv__done_out_data(unused_done),
      .conv__done_out_valid(summed_valid),
      .conv__done_out_ready(1'b1),
      .conv__ring_write_data({ring_target, ring_new}),
      .conv__ring_write_valid(ring_write),
      .conv__ring_write_ready(1'b1),
      .conv__ring_address_data(ring_address),
      .conv__ring_address_valid(ring_ask),
      .conv__ring_address_ready(ring_asked),
      .conv__ring_read_data(ring_data),
      .conv__ring_read_valid(ring_valid),
      .conv__ring_read_ready(ring_ready),
      .conv__weights_write_data({weights_target, weights_lane, weights_new}),
      .conv__weights_write_valid(weights_write),
      .conv__weights_write_ready(1'b1),
      .conv__weights_address_data(weights_address),
      .conv__weights_address_valid(weights_ask),
      .conv__weights_address_ready(weights_asked),
      .conv__weights_read_data(weights_data),
      .conv__weights_read_valid(weights_valid),
      .conv__weights_read_ready(weights_ready),
      .conv__scalings_write_data({scalings_target, scalings_lane, scalings_new}),
      .conv__scalings_write_valid(scalings_write),
      .conv__scalings_write_ready(1'b1),
      .conv__scalings_address_data(scalings_address),
      .conv__scalings_address_valid(scalings_ask),
      .conv__scalings_address_ready(scalings_asked),
      .conv__scalings_read_data(scalings_data),
      .conv__scalings_read_valid(scalings_valid),
      .conv__scalings_read_ready(scalings_ready),
      .conv__partials_write_data({partials_target, partials_new}),
      .conv__partials_write_valid(partials_write),
      .conv__partials_write_ready(1'b1),
      .conv__partials_address_data(partials_address),
      .conv__partials_address_valid(partials_ask),
      .conv__partials_address_ready(partials_asked),
      .conv__partials_read_data(partials_data),
      .conv__partials_read_valid(partials_valid),
      .conv__partials_read_ready(partials_ready)
  );

  bt_byte_ram #(
      .WRITE_BYTES (16),
      .READ_BYTES  (ACCUMULATORS),
      .ADDRESS_BITS(RING_BITS)
  ) ring (
      .clk_i,
      .rst_i,
      .write_i(ring_write),
      .write_address_i(ring_target),
      .write_data_i(ring_new),
      .address_valid_i(ring_ask),
      .address_ready_o(ring_asked),
      .address_i(ring_address),
      .data_valid_o(ring_valid),
      .data_ready_i(ring_ready),
      .data_o(ring_data)
  );

  bt_lane_ram #(
      .LANES(LANES),
      .DEPTH(WEIGHT_WORDS)
  ) weights (
      .clk_i,
      .rst_i,
      .write_i(weights_write),
      .write_address_i(weights_target),
      .write_lane_i(weights_lane),
      .write_data_i(weights_new),
      .address_valid_i(weights_ask),
      .address_ready_o(weights_asked),
      .address_i(weights_address),
      .data_valid_o(weights_valid),
      .data_ready_i(weights_ready),
      .data_o(weights_data)
  );

  bt_lane_ram #(
      .LANES(16 * DRAIN_LANES),
      .DEPTH(SCALING_WORDS)
  ) scalings (
      .clk_i,
      .rst_i,
      .write_i(scalings_write),
      .write_address_i(scalings_target),
      .write_lane_i(scalings_lane),
      .write_data_i(scalings_new),
      .address_valid_i(scalings_ask),
      .address_ready_o(scalings_asked),
      .address_i(scalings_address),
      .data_valid_o(scalings_valid),
      .data_ready_i(scalings_ready),
      .data_o(scalings_data)
  );

  bt_ram #(
      .WIDTH(32 * DRAIN_LANES),
      .DEPTH(PARTIAL_WORDS)
  ) partials (
      .clk_i,
      .rst_i,
      .write_i(partials_write),
      .write_address_i(partials_target),
      .write_data_i(partials_new),
      .address_valid_i(partials_ask),
      .address_ready_o(partials_asked),
      .address_i(partials_address),
      .data_valid_o(partials_valid),
      .data_ready_i(partials_ready),
      .data_o(partials_data)
  );

  // ---- Results out ----

  bt_scatter #(
      .PIECE_BYTES(DRAIN_LANES)
  ) writer (
      .clk_i,
      .rst_i,
      .start_i(job_valid && job_ready && !job_keeps),
      .idle_o(written),
      .error_o(write_error),
      .clear_i(requested),
      .base_i(memory),
      .in_valid_i(piece_valid),
      .in_ready_o(piece_ready),
      .in_i(piece),
      `BT_M_AXI_CONNECT_WRITES(m_axi_gmem)
  );
endmodule

// Takes rows as whole words from a pipeline that cannot stall, and writes them packed to memory.
module bt_row_writer #(
    parameter int WORD_BYTES = 8,  // Bytes in a word from the kernel
    parameter int BUS_BYTES  = 8,  // Bytes in a beat; a power of two, and no fewer
    parameter int STAGES     = 8   // Most words that arrive once room_o is low
) (
    input  logic                    clk_i,
    input  logic                    rst_i,        // Synchronous
    input  logic                    start_i,      // Takes the next four inputs
    input  logic [            63:0] address_i,    // Aligned to the bus
    input  logic [            31:0] bytes_i,      // The product of the next two
    input  logic [            15:0] row_bytes_i,
    input  logic [            15:0] rows_i,
    output logic                    room_o,       // A step may enter the pipeline
    output logic                    idle_o,       // Every burst has had its response
    output logic                    error_o,      // A response since start was not OKAY
    input  logic                    in_valid_i,   // Words in; never refused
    input  logic [8*WORD_BYTES-1:0] in_data_i,
    output logic                    aw_valid_o,   // AXI4 write address channel
    input  logic                    aw_ready_i,
    output logic [            63:0] aw_addr_o,
    output logic [             7:0] aw_len_o,
    output logic                    w_valid_o,    // AXI4 write data channel
    input  logic                    w_ready_i,
    output logic [ 8*BUS_BYTES-1:0] w_data_o,
    output logic [   BUS_BYTES-1:0] w_strb_o,
    output logic                    w_last_o,
    input  logic                    b_valid_i,    // AXI4 write response channel; always ready
    input  logic [             1:0] b_resp_i
);
  logic caught_valid, caught_ready, packed_valid, packed_ready, stored_valid, stored_ready;
  logic [8*WORD_BYTES-1:0] caught;
  logic [8*BUS_BYTES-1:0] packed_word, stored;

  bt_runout #(
      .WIDTH (8 * WORD_BYTES),
      .STAGES(STAGES)
  ) runout (
      .*,
      .out_valid_o(caught_valid),
      .out_ready_i(caught_ready),
      .out_data_o (caught)
  );

  bt_packer #(
      .WORD_BYTES(WORD_BYTES),
      .BUS_BYTES (BUS_BYTES)
  ) packer (
      .*,
      .in_valid_i (caught_valid),
      .in_ready_o (caught_ready),
      .in_data_i  (caught),
      .out_valid_o(packed_valid),
      .out_ready_i(packed_ready),
      .out_data_o (packed_word)
  );

  bt_skid #(
      .WIDTH(8 * BUS_BYTES)
  ) slice (
      .*,
      .in_valid_i (packed_valid),
      .in_ready_o (packed_ready),
      .in_data_i  (packed_word),
      .out_valid_o(stored_valid),
      .out_ready_i(stored_ready),
      .out_data_o (stored)
  );

  bt_axi_writer #(
      .BUS_BYTES(BUS_BYTES)
  ) writer (
      .*,
      .in_valid_i(stored_valid),
      .in_ready_o(stored_ready),
      .in_data_i (stored)
  );
endmodule

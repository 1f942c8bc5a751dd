// Reads packed rows from memory, and gives each row as whole words.
module bt_row_reader #(
    parameter int BUS_BYTES  = 8,  // Bytes in a beat; a power of two
    parameter int WORD_BYTES = 8   // Bytes in a word to the kernel
) (
    input  logic                    clk_i,
    input  logic                    rst_i,        // Synchronous
    input  logic                    start_i,      // Takes the next four inputs
    input  logic [            63:0] address_i,    // Aligned to the bus
    input  logic [            31:0] bytes_i,      // The product of the next two
    input  logic [            15:0] row_bytes_i,
    input  logic [            15:0] rows_i,
    output logic                    error_o,      // A response since start was not OKAY
    output logic                    ar_valid_o,   // AXI4 read address channel
    input  logic                    ar_ready_i,
    output logic [            63:0] ar_addr_o,
    output logic [             7:0] ar_len_o,
    input  logic                    r_valid_i,    // AXI4 read data channel
    output logic                    r_ready_o,
    input  logic [ 8*BUS_BYTES-1:0] r_data_i,
    input  logic                    r_last_i,
    input  logic [             1:0] r_resp_i,
    output logic                    out_valid_o,  // Words out
    input  logic                    out_ready_i,
    output logic [8*WORD_BYTES-1:0] out_data_o
);
  logic fetched_valid, fetched_ready, aligned_valid, aligned_ready, unused_pending;
  logic [ 8*BUS_BYTES-1:0] fetched;
  logic [8*WORD_BYTES-1:0] aligned;

  bt_axi_reader #(
      .BUS_BYTES(BUS_BYTES),
      .MAX_OUTSTANDING(8),
      .PIPELINED(1)
  ) reader (
      .*,
      .outstanding_i('0),
      .pending_o(unused_pending),
      .out_valid_o(fetched_valid),
      .out_ready_i(fetched_ready),
      .out_data_o(fetched)
  );

  bt_unpacker #(
      .BUS_BYTES (BUS_BYTES),
      .WORD_BYTES(WORD_BYTES)
  ) unpacker (
      .*,
      .in_valid_i (fetched_valid),
      .in_ready_o (fetched_ready),
      .in_data_i  (fetched),
      .out_valid_o(aligned_valid),
      .out_ready_i(aligned_ready),
      .out_data_o (aligned)
  );

  bt_skid #(
      .WIDTH(8 * WORD_BYTES)
  ) slice (
      .*,
      .in_valid_i(aligned_valid),
      .in_ready_o(aligned_ready),
      .in_data_i (aligned)
  );
endmodule

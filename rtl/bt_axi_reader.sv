// Read DMA: one range of memory becomes a stream of bus words.
//
// A burst is requested only when the FIFO has room for it, so a stalled kernel never blocks the
// interconnect.
module bt_axi_reader #(
    parameter int BUS_BYTES       = 8,   // Bytes in a beat; a power of two
    parameter int BURST_BEATS     = 64,  // The longest burst; a power of two
    parameter int MAX_OUTSTANDING = 16,  // Bursts that the FIFO holds; a power of two
    parameter bit PIPELINED       = 0    // As in bt_bursts
) (
    input  logic                   clk_i,
    input  logic                   rst_i,          // Synchronous
    input  logic                   start_i,        // Takes the address and the size
    input  logic [           63:0] address_i,      // Aligned to the bus
    input  logic [           31:0] bytes_i,
    input  logic [            7:0] outstanding_i,  // Most bursts in flight; 0 sets no limit
    output logic                   pending_o,      // Bursts remain to be asked for
    output logic                   error_o,        // A response since start was not OKAY
    output logic                   ar_valid_o,     // AXI4 read address channel
    input  logic                   ar_ready_i,
    output logic [           63:0] ar_addr_o,
    output logic [            7:0] ar_len_o,
    input  logic                   r_valid_i,      // AXI4 read data channel
    output logic                   r_ready_o,
    input  logic [8*BUS_BYTES-1:0] r_data_i,
    input  logic                   r_last_i,
    input  logic [            1:0] r_resp_i,
    output logic                   out_valid_o,    // Words out
    input  logic                   out_ready_i,
    output logic [8*BUS_BYTES-1:0] out_data_o
);
  localparam int DEPTH = BURST_BEATS * MAX_OUTSTANDING;

  logic [15:0] free_q;
  logic [ 7:0] in_flight_q;
  logic [8:0] claimed, unused_beats;
  logic issue, beat;

  assign beat = r_valid_i && r_ready_o;

  bt_bursts #(
      .BUS_BYTES  (BUS_BYTES),
      .BURST_BEATS(BURST_BEATS),
      .PIPELINED  (PIPELINED)
  ) bursts (
      .clk_i,
      .rst_i,
      .start_i,
      .address_i,
      .bytes_i,
      .pending_o,
      .beats_o(unused_beats),
      .allow_i(free_q >= 16'(BURST_BEATS) && (outstanding_i == 0 || in_flight_q < outstanding_i)),
      .issue_o(issue),
      .claimed_o(claimed),
      .ax_valid_o(ar_valid_o),
      .ax_ready_i(ar_ready_i),
      .ax_addr_o(ar_addr_o),
      .ax_len_o(ar_len_o)
  );

  bt_fifo #(
      .WIDTH(8 * BUS_BYTES),
      .DEPTH(DEPTH)
  ) fifo (
      .clk_i,
      .rst_i,
      .in_valid_i(r_valid_i),
      .in_ready_o(r_ready_o),
      .in_data_i (r_data_i),
      .out_valid_o,
      .out_ready_i,
      .out_data_o
  );

  always_ff @(posedge clk_i) begin
    free_q <= free_q + 16'(out_valid_o && out_ready_i) - 16'(claimed);
    in_flight_q <= in_flight_q + 8'(issue) - 8'(beat && r_last_i);
    if (start_i) error_o <= 1'b0;
    if (beat && r_resp_i != 2'b00) error_o <= 1'b1;
    if (rst_i) begin
      free_q <= 16'(DEPTH);
      in_flight_q <= '0;
      error_o <= 1'b0;
    end
  end
endmodule

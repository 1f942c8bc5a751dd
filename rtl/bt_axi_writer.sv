// Write DMA: a stream of bus words becomes one range of memory.
//
// A burst is announced only when all of its data is in the FIFO, so a slow kernel never blocks the
// interconnect.
module bt_axi_writer #(
    parameter int BUS_BYTES       = 8,   // Bytes in a beat; a power of two
    parameter int BURST_BEATS     = 16,  // The longest burst; a power of two
    parameter int MAX_OUTSTANDING = 16   // Most bursts that await a response
) (
    input  logic                   clk_i,
    input  logic                   rst_i,       // Synchronous
    input  logic                   start_i,     // Takes the address and the size
    input  logic [           63:0] address_i,   // Aligned to the bus
    input  logic [           31:0] bytes_i,     // The last word may be partial
    output logic                   idle_o,      // Every burst has had its response
    output logic                   error_o,     // A response since start was not OKAY
    input  logic                   in_valid_i,  // Words in
    output logic                   in_ready_o,
    input  logic [8*BUS_BYTES-1:0] in_data_i,
    output logic                   aw_valid_o,  // AXI4 write address channel
    input  logic                   aw_ready_i,
    output logic [           63:0] aw_addr_o,
    output logic [            7:0] aw_len_o,
    output logic                   w_valid_o,   // AXI4 write data channel
    input  logic                   w_ready_i,
    output logic [8*BUS_BYTES-1:0] w_data_o,
    output logic [  BUS_BYTES-1:0] w_strb_o,
    output logic                   w_last_o,
    input  logic                   b_valid_i,   // AXI4 write response channel; always ready
    input  logic [            1:0] b_resp_i
);
  localparam int BYTE_BITS = $clog2(BUS_BYTES);
  localparam int BEAT_BITS = $clog2(BURST_BEATS);

  logic [11:0] unclaimed_q;  // Words in the FIFO that no burst has been issued for
  logic [11:0] owed_q;  // Words of issued bursts that have not been sent
  logic [7:0] in_flight_q;
  logic [31:0] bytes_left_q;
  logic [BEAT_BITS-1:0] position_q;
  logic [8:0] beats, claimed;
  logic pending, issue, buffered, beat, final_beat;

  assign beat = w_valid_o && w_ready_i;
  assign final_beat = bytes_left_q <= 32'(BUS_BYTES);
  assign w_valid_o = buffered && owed_q != 0;
  assign w_last_o = final_beat || &position_q;
  assign w_strb_o = final_beat ? ~({BUS_BYTES{1'b1}} << bytes_left_q[BYTE_BITS:0]) : '1;
  assign idle_o = !pending && in_flight_q == 0;

  bt_bursts #(
      .BUS_BYTES  (BUS_BYTES),
      .BURST_BEATS(BURST_BEATS),
      .PIPELINED  (1)
  ) bursts (
      .clk_i,
      .rst_i,
      .start_i,
      .address_i,
      .bytes_i,
      .pending_o(pending),
      .beats_o(beats),
      .allow_i(unclaimed_q >= 12'(beats) && in_flight_q < 8'(MAX_OUTSTANDING)),
      .issue_o(issue),
      .claimed_o(claimed),
      .ax_valid_o(aw_valid_o),
      .ax_ready_i(aw_ready_i),
      .ax_addr_o(aw_addr_o),
      .ax_len_o(aw_len_o)
  );

  bt_fifo #(
      .WIDTH(8 * BUS_BYTES),
      .DEPTH(4 * BURST_BEATS)
  ) fifo (
      .clk_i,
      .rst_i,
      .in_valid_i,
      .in_ready_o,
      .in_data_i,
      .out_valid_o(buffered),
      .out_ready_i(w_ready_i && owed_q != 0),
      .out_data_o (w_data_o)
  );

  always_ff @(posedge clk_i) begin
    unclaimed_q <= unclaimed_q + 12'(in_valid_i && in_ready_o) - 12'(claimed);
    owed_q <= owed_q + 12'(claimed) - 12'(beat);
    in_flight_q <= in_flight_q + 8'(issue) - 8'(b_valid_i);
    if (b_valid_i && b_resp_i != 2'b00) error_o <= 1'b1;
    if (beat) begin
      bytes_left_q <= bytes_left_q - 32'(BUS_BYTES);
      position_q   <= position_q + 1'b1;
    end
    if (start_i) begin
      bytes_left_q <= bytes_i;
      position_q <= address_i[BYTE_BITS+:BEAT_BITS];
      error_o <= 1'b0;
    end
    if (rst_i) begin
      unclaimed_q <= '0;
      owed_q <= '0;
      in_flight_q <= '0;
      error_o <= 1'b0;
    end
  end
endmodule

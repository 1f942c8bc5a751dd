// Cuts a transfer into INCR bursts and drives an AXI4 address channel with them.
//
// Bursts end on multiples of their full size, which divides 4 KB, so none crosses a 4 KB boundary.
module bt_bursts #(
    parameter int BUS_BYTES   = 4,  // Bytes in a beat; a power of two
    parameter int BURST_BEATS = 16, // The longest burst; a power of two
    parameter bit PIPELINED   = 0   // Spends a clock on each length, for a higher clock rate
) (
    input  logic        clk_i,
    input  logic        rst_i,      // Synchronous
    input  logic        start_i,    // Takes the next two inputs
    input  logic [63:0] address_i,  // Aligned to the bus
    input  logic [31:0] bytes_i,
    output logic        pending_o,  // Bursts remain
    output logic [ 8:0] beats_o,    // Length of the next one
    input  logic        allow_i,    // The next burst may go
    output logic        issue_o,    // It goes on this clock
    output logic [ 8:0] claimed_o,  // Its length then, or 0; a clock later if PIPELINED
    output logic        ax_valid_o, // AR or AW channel
    input  logic        ax_ready_i,
    output logic [63:0] ax_addr_o,
    output logic [ 7:0] ax_len_o
);
  localparam int BYTE_BITS = $clog2(BUS_BYTES);
  localparam int BEAT_BITS = $clog2(BURST_BEATS);

  if (BURST_BEATS > 256 || BUS_BYTES * BURST_BEATS > 4096) begin : g_illegal
    $fatal(1, "bt_bursts: a burst is at most 256 beats and 4 KB");
  end

  logic [63:0] address_q;
  logic [31:0] beats_left_q;
  logic [8:0] room, beats;
  logic measured;

  assign room = 9'(BURST_BEATS) - 9'(address_q[BYTE_BITS+:BEAT_BITS]);
  assign beats = beats_left_q < 32'(room) ? beats_left_q[8:0] : room;
  assign pending_o = beats_left_q != 0;
  assign issue_o = measured && allow_i && (!ax_valid_o || ax_ready_i);

  if (PIPELINED) begin : g_pipelined
    always_ff @(posedge clk_i) begin
      beats_o   <= beats;
      measured  <= pending_o && !start_i && !issue_o;
      claimed_o <= issue_o ? beats_o : '0;
      if (rst_i) {measured, claimed_o} <= '0;
    end
  end else begin : g_direct
    assign beats_o   = beats;
    assign measured  = pending_o;
    assign claimed_o = issue_o ? beats_o : '0;
  end

  always_ff @(posedge clk_i) begin
    if (ax_ready_i) ax_valid_o <= 1'b0;
    if (start_i) begin
      address_q <= address_i;
      beats_left_q <= (bytes_i + 32'(BUS_BYTES - 1)) >> BYTE_BITS;
    end else if (issue_o) begin
      ax_valid_o <= 1'b1;
      ax_addr_o <= address_q;
      ax_len_o <= 8'(beats_o - 1'b1);
      address_q <= (address_q | 64'(BUS_BYTES * BURST_BEATS - 1)) + 1'b1;
      beats_left_q <= beats_left_q - 32'(beats_o);
    end
    if (rst_i) begin
      ax_valid_o   <= 1'b0;
      beats_left_q <= '0;
    end
  end
endmodule

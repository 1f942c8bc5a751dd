// AXI-Lite registers and interrupt, laid out as in a Vitis HLS export with ap_ctrl_hs.
//
// 0x00 control, 0x04 to 0x0c interrupt, 0x10 return value, and argument words from 0x18.
module bt_control #(
    parameter int ADDRESS_BITS = 8,
    parameter int WORDS = 1,  // Argument words, reserved ones included
    parameter logic [32*WORDS-1:0] IMPLEMENTED = '1  // Argument bits that exist; others read as 0
) (
    input  logic                    clk_i,
    input  logic                    rst_i,        // Synchronous
    input  logic                    aw_valid_i,   // AXI-Lite write address channel
    output logic                    aw_ready_o,
    input  logic [ADDRESS_BITS-1:0] aw_addr_i,
    input  logic                    w_valid_i,    // AXI-Lite write data channel
    output logic                    w_ready_o,
    input  logic [            31:0] w_data_i,
    input  logic [             3:0] w_strb_i,
    output logic                    b_valid_o,    // AXI-Lite write response channel; always OKAY
    input  logic                    b_ready_i,
    input  logic                    ar_valid_i,   // AXI-Lite read address channel
    output logic                    ar_ready_o,
    input  logic [ADDRESS_BITS-1:0] ar_addr_i,
    output logic                    r_valid_o,    // AXI-Lite read data channel; always OKAY
    input  logic                    r_ready_i,
    output logic [            31:0] r_data_o,
    input  logic [            31:0] other_i,      // What ar_addr_i reads, if it is no register here
    output logic                    interrupt_o,  // A level
    output logic [    32*WORDS-1:0] arguments_o,  // Stable for a clock before start_o
    output logic                    start_o,      // A pulse that begins a call
    input  logic                    idle_i,       // Ends the call; ignored while start_o is high
    input  logic [            31:0] return_i      // Taken when the call ends
);
  localparam int CONTROL = 'h00, GLOBAL_ENABLE = 'h04, ENABLE = 'h08, STATUS = 'h0c;
  localparam int RETURN = 'h10, ARGUMENTS = 'h18;

  if (ARGUMENTS + 4 * WORDS > 1 << ADDRESS_BITS) begin : g_illegal
    $fatal(1, "bt_control: the arguments do not fit ADDRESS_BITS");
  end

  logic [31:0] write_address_q, read_address, return_q;
  logic [1:0] enable_q, status_q;
  logic pending_q, running_q, done_q, auto_restart_q, global_enable_q;
  logic write, write_low, read, finish;

  assign aw_ready_o = !w_ready_o && !b_valid_o;
  assign ar_ready_o = !r_valid_o;
  assign read_address = 32'(ar_addr_i) & ~32'h3;
  assign write = w_valid_i && w_ready_o;
  assign write_low = write && w_strb_i[0];
  assign read = ar_valid_i && ar_ready_o;
  assign start_o = pending_q && !running_q;
  assign finish = running_q && idle_i;
  assign interrupt_o = global_enable_q && status_q != 0;

  always_ff @(posedge clk_i) begin : handshakes
    if (aw_valid_i && aw_ready_o) begin
      write_address_q <= 32'(aw_addr_i) & ~32'h3;
      w_ready_o <= 1'b1;
    end
    if (b_ready_i) b_valid_o <= 1'b0;
    if (write) {w_ready_o, b_valid_o} <= 2'b01;
    if (r_ready_i) r_valid_o <= 1'b0;
    if (read) r_valid_o <= 1'b1;
    if (rst_i) {w_ready_o, b_valid_o, r_valid_o} <= '0;
  end

  always_ff @(posedge clk_i) begin : call
    if (read && read_address == CONTROL) done_q <= 1'b0;
    if (start_o) running_q <= 1'b1;
    if (finish) begin
      running_q <= 1'b0;
      pending_q <= auto_restart_q;
      done_q <= 1'b1;
      return_q <= return_i;
    end
    if (write_low && write_address_q == CONTROL) begin
      if (w_data_i[0]) pending_q <= 1'b1;
      auto_restart_q <= w_data_i[7];
    end
    if (rst_i) {pending_q, running_q, done_q, auto_restart_q, return_q} <= '0;
  end

  always_ff @(posedge clk_i) begin : interrupts
    if (write_low && write_address_q == GLOBAL_ENABLE) global_enable_q <= w_data_i[0];
    if (write_low && write_address_q == ENABLE) enable_q <= w_data_i[1:0];
    if (write_low && write_address_q == STATUS) status_q <= status_q ^ w_data_i[1:0];
    if (finish) status_q <= status_q | enable_q;
    if (rst_i) {global_enable_q, enable_q, status_q} <= '0;
  end

  always_ff @(posedge clk_i) begin : arguments
    if (write) begin
      for (int i = 0; i < 4 * WORDS; i++) begin
        if (write_address_q == ARGUMENTS + i / 4 * 4 && w_strb_i[i%4]) begin
          arguments_o[8*i+:8] <= w_data_i[8*(i%4)+:8] & IMPLEMENTED[8*i+:8];
        end
      end
    end
    if (rst_i) arguments_o <= '0;
  end

  always_ff @(posedge clk_i) begin : read_back
    if (read) begin
      case (read_address)
        // A call is ready for its successor when it is done, so bits 3 and 1 agree.
        CONTROL: r_data_o <= 32'({auto_restart_q, 3'b0, done_q, !pending_q, done_q, pending_q});
        GLOBAL_ENABLE: r_data_o <= 32'(global_enable_q);
        ENABLE: r_data_o <= 32'(enable_q);
        STATUS: r_data_o <= 32'(status_q);
        RETURN: r_data_o <= return_q;
        default: begin
          r_data_o <= other_i;
          for (int i = 0; i < WORDS; i++) begin
            if (read_address == ARGUMENTS + 4 * i) r_data_o <= arguments_o[32*i+:32];
          end
        end
      endcase
    end
  end
endmodule

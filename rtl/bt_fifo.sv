// A FIFO in RAM. A word can be taken two clocks after it was put in.
module bt_fifo #(
    parameter int WIDTH = 8,  // Bits in a word
    parameter int DEPTH = 2   // Words; a power of two
) (
    input  logic             clk_i,
    input  logic             rst_i,        // Synchronous
    input  logic             in_valid_i,   // Words in
    output logic             in_ready_o,
    input  logic [WIDTH-1:0] in_data_i,
    output logic             out_valid_o,  // Words out
    input  logic             out_ready_i,
    output logic [WIDTH-1:0] out_data_o
);
  localparam int BITS = $clog2(DEPTH);

  if (DEPTH != 1 << BITS) begin : g_illegal
    $fatal(1, "bt_fifo: DEPTH must be a power of two");
  end

  // The top bit counts laps, which tells full from empty.
  logic [BITS:0] head_q, tail_q;
  logic filled, fetch_ready;

  assign filled = head_q != tail_q;
  assign in_ready_o = head_q != {!tail_q[BITS], tail_q[BITS-1:0]};

  bt_ram #(
      .WIDTH(WIDTH),
      .DEPTH(DEPTH)
  ) ram (
      .clk_i,
      .rst_i,
      .write_i(in_valid_i && in_ready_o),
      .write_address_i(tail_q[BITS-1:0]),
      .write_data_i(in_data_i),
      .address_valid_i(filled),
      .address_ready_o(fetch_ready),
      .address_i(head_q[BITS-1:0]),
      .data_valid_o(out_valid_o),
      .data_ready_i(out_ready_i),
      .data_o(out_data_o)
  );

  always_ff @(posedge clk_i) begin
    if (rst_i) begin
      head_q <= '0;
      tail_q <= '0;
    end else begin
      if (in_valid_i && in_ready_o) tail_q <= tail_q + 1'b1;
      if (filled && fetch_ready) head_q <= head_q + 1'b1;
    end
  end
endmodule

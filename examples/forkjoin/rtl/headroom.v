// For each sample, how far it lies below the largest in its block of 24. It is written like a
// DATAFLOW export: a fork, a reduction and a join. The direct path must hold a whole block while
// the other finds its largest, and its FIFO is too shallow for that. `bittrue fifos` shows it.
module headroom (
    input ap_clk,
    input ap_rst_n,
    input [7:0] x_TDATA,
    input x_TLAST,
    input x_TVALID,
    output x_TREADY,
    output [7:0] y_TDATA,
    output y_TLAST,
    output y_TVALID,
    input y_TREADY
);
  wire reset = !ap_rst_n;
  wire [8:0] direct_din, direct_dout, result_din;
  wire [7:0] copy_dout, peak_din, peak_dout;
  wire direct_full_n, direct_empty_n, direct_read, fork_write;
  wire copy_full_n, copy_empty_n, copy_read;
  wire peak_full_n, peak_empty_n, peak_read, peak_write;
  wire result_full_n, result_write;

  headroom_fork fork_U0 (
      .x({x_TLAST, x_TDATA}), .x_valid(x_TVALID), .x_ready(x_TREADY),
      .room(direct_full_n && copy_full_n), .din(direct_din), .write(fork_write)
  );

  headroom_reduce reduce_U0 (
      .clk(ap_clk), .reset(reset), .dout(copy_dout), .empty_n(copy_empty_n), .read(copy_read),
      .din(peak_din), .full_n(peak_full_n), .write(peak_write)
  );

  headroom_join join_U0 (
      .clk(ap_clk), .reset(reset), .sample(direct_dout), .sample_read(direct_read),
      .peak(peak_dout), .peak_read(peak_read), .go(direct_empty_n && peak_empty_n && result_full_n),
      .din(result_din), .write(result_write)
  );

  headroom_fifo #(.DATA_WIDTH(9), .ADDR_WIDTH(3), .DEPTH(8)) direct_U (
      .clk(ap_clk), .reset(reset), .if_read_ce(1'b1), .if_write_ce(1'b1),
      .if_din(direct_din), .if_full_n(direct_full_n), .if_write(fork_write),
      .if_dout(direct_dout), .if_empty_n(direct_empty_n), .if_read(direct_read)
  );

  headroom_fifo #(.ADDR_WIDTH(4), .DEPTH(16)) copy_U (
      .clk(ap_clk), .reset(reset), .if_read_ce(1'b1), .if_write_ce(1'b1),
      .if_din(direct_din[7:0]), .if_full_n(copy_full_n), .if_write(fork_write),
      .if_dout(copy_dout), .if_empty_n(copy_empty_n), .if_read(copy_read)
  );

  headroom_fifo peak_U (
      .clk(ap_clk), .reset(reset), .if_read_ce(1'b1), .if_write_ce(1'b1),
      .if_din(peak_din), .if_full_n(peak_full_n), .if_write(peak_write),
      .if_dout(peak_dout), .if_empty_n(peak_empty_n), .if_read(peak_read)
  );

  headroom_fifo #(.DATA_WIDTH(9), .ADDR_WIDTH(6), .DEPTH(64)) result_U (
      .clk(ap_clk), .reset(reset), .if_read_ce(1'b1), .if_write_ce(1'b1),
      .if_din(result_din), .if_full_n(result_full_n), .if_write(result_write),
      .if_dout({y_TLAST, y_TDATA}), .if_empty_n(y_TVALID), .if_read(y_TREADY)
  );
endmodule

module headroom_fork (
    input [8:0] x, input x_valid, output x_ready, input room, output [8:0] din, output write
);
  assign {din, write, x_ready} = {x, x_valid && room, room};
endmodule

module headroom_reduce (
    input clk, input reset, input [7:0] dout, input empty_n, output read,
    output [7:0] din, input full_n, output write
);
  reg [4:0] count;
  reg [7:0] largest;
  wire ends = count == 23;

  assign din = count == 0 || dout > largest ? dout : largest;
  assign read = empty_n && (!ends || full_n);
  assign write = read && ends;

  always @(posedge clk) begin
    if (read) {count, largest} <= {ends ? 5'd0 : count + 5'd1, din};
    if (reset) count <= 0;
  end
endmodule

module headroom_join (
    input clk, input reset, input [8:0] sample, output sample_read, input [7:0] peak,
    output peak_read, input go, output [8:0] din, output write
);
  reg [4:0] count;

  assign din = {sample[8], peak - sample[7:0]};
  assign {sample_read, write, peak_read} = {go, go, go && count == 23};

  always @(posedge clk) begin
    if (go) count <= peak_read ? 5'd0 : count + 5'd1;
    if (reset) count <= 0;
  end
endmodule

// It has the ports and the timing of the vendor's shift-register FIFO.
module headroom_fifo #(
    parameter DATA_WIDTH = 8, parameter ADDR_WIDTH = 1, parameter DEPTH = 2
) (
    input clk, input reset,
    input if_write_ce, input if_write, input [DATA_WIDTH-1:0] if_din, output if_full_n,
    input if_read_ce, input if_read, output [DATA_WIDTH-1:0] if_dout, output if_empty_n
);
  reg [DATA_WIDTH-1:0] words[0:(1<<ADDR_WIDTH)-1];
  reg [ADDR_WIDTH:0] head, tail;
  wire [ADDR_WIDTH:0] held = tail - head;

  assign if_full_n = held != DEPTH[ADDR_WIDTH:0];
  assign if_empty_n = held != 0;
  assign if_dout = words[head[ADDR_WIDTH-1:0]];

  always @(posedge clk) begin
    if (if_write_ce && if_write && if_full_n) begin
      words[tail[ADDR_WIDTH-1:0]] <= if_din;
      tail <= tail + 1'b1;
    end
    if (if_read_ce && if_read && if_empty_n) head <= head + 1'b1;
    if (reset) {head, tail} <= 0;
  end
endmodule

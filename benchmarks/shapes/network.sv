// A wide dataflow network: 12 dense layers of 32 values, with a FIFO for each value between them.
// A layer takes 32 cycles, and mostly waits. Each value has 16 bits, and wraps.
// A weight is (7 * to + 3 * from + layer) % 15 - 7, and a result is its sum's high 12 bits.
module network (
    input ap_clk, input ap_rst_n,
    input [511:0] x_TDATA, input x_TVALID, output x_TREADY,
    output [511:0] y_TDATA, output y_TVALID, input y_TREADY
);
  localparam LAYERS = 12, LANES = 32;

  wire [LANES-1:0] full_n[0:LAYERS], empty_n[0:LAYERS];
  wire [15:0] din[0:LAYERS][0:LANES-1], dout[0:LAYERS][0:LANES-1];
  wire [LAYERS:0] writes, reads;

  assign {x_TREADY, y_TVALID} = {&full_n[0], &empty_n[LAYERS]};
  assign {writes[0], reads[LAYERS]} = {x_TVALID, y_TREADY};

  for (genvar lane = 0; lane < LANES; lane++) begin : pins
    assign {din[0][lane], y_TDATA[16*lane+:16]} = {x_TDATA[16*lane+:16], dout[LAYERS][lane]};
  end
  for (genvar layer = 0; layer <= LAYERS; layer++) begin : channels
    for (genvar lane = 0; lane < LANES; lane++) begin : lanes
      shape_fifo fifo (
          .clk(ap_clk), .rst(!ap_rst_n),
          .write(writes[layer]), .full_n(full_n[layer][lane]), .din(din[layer][lane]),
          .read(reads[layer]), .empty_n(empty_n[layer][lane]), .dout(dout[layer][lane])
      );
    end
  end
  for (genvar layer = 0; layer < LAYERS; layer++) begin : layers
    reg [5:0] from;
    wire adds = &empty_n[layer] && from != LANES;
    wire leaves = from == LANES && &full_n[layer+1];
    wire [15:0] value = dout[layer][from[4:0]];

    assign {reads[layer], writes[layer+1]} = {leaves, leaves};
    always @(posedge ap_clk) from <= !ap_rst_n || leaves ? 0 : from + 6'(adds);

    for (genvar to = 0; to < LANES; to++) begin : lanes
      reg [15:0] weights[0:LANES-1], sum;
      initial for (int i = 0; i < LANES; i++) weights[i] = 16'((7 * to + 3 * i + layer) % 15 - 7);
      always @(posedge ap_clk) if (adds) sum <= (from == 0 ? 0 : sum) + value * weights[from[4:0]];
      assign din[layer+1][to] = sum >> 4;
    end
  end
endmodule

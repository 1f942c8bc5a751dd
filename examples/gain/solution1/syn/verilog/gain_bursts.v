// Asks for `beats` 8-byte words, in bursts that end on multiples of 128 bytes.
module gain_bursts (
    input  wire        clk,
    input  wire        rst,
    input  wire        start,
    input  wire [63:0] base,
    input  wire [31:0] beats,
    output wire        valid,
    input  wire        ready,
    output reg  [63:0] address,
    output wire [ 7:0] len
);
  reg  [31:0] left;
  wire [31:0] room = 32'd16 - {28'b0, address[6:3]};
  wire [31:0] size = left < room ? left : room;

  assign valid = left != 0;
  assign len   = size[7:0] - 8'd1;

  always @(posedge clk) begin
    if (start) {address, left} <= {base, beats};
    else if (valid && ready) {address, left} <= {address + {29'b0, size, 3'b0}, left - size};
    if (rst) left <= 0;
  end
endmodule

// A FIFO in a shift register, as Vitis HLS makes the shallow ones.
module shape_fifo #(parameter BITS = 16) (
    input clk, input rst,
    input write, output full_n, input [BITS-1:0] din,
    input read, output empty_n, output [BITS-1:0] dout
);
  reg [BITS-1:0] words[0:3];
  reg [2:0] count;
  wire pushes = write && full_n, pops = read && empty_n;

  assign {full_n, empty_n, dout} = {count != 4, count != 0, words[count[1:0]-2'd1]};

  always @(posedge clk) begin
    if (pushes) begin
      words[0] <= din;
      for (int i = 1; i < 4; i++) words[i] <= words[i-1];
    end
    count <= rst ? 0 : count + 3'(pushes) - 3'(pops);
  end
endmodule

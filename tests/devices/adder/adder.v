// A function with no clock: ap_return = a + b, wrapping, on 100 bits.
module adder (
    input ap_start, output ap_done, output ap_idle, output ap_ready,
    input [99:0] a, input [99:0] b, output [99:0] ap_return
);
  assign {ap_done, ap_ready, ap_idle} = {ap_start, ap_start, 1'b1};
  assign ap_return = a + b;
endmodule

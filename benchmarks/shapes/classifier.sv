// A pipeline of tiny calls: a dense network of 16, 32 and 4 values, which takes a call in every
// cycle. Each value has 16 bits, and wraps. A weight is (7 * to + 3 * from) % 15 - 7.
(* CORE_GENERATION_INFO="classifier,hls_ip,{HLS_INPUT_ARCH=pipeline,HLS_SYN_LAT=3,HLS_SYN_TPT=1}" *)
module classifier (
    input ap_clk, input ap_rst, input ap_start, output ap_done, output ap_idle, output ap_ready,
    input [255:0] x, output reg [63:0] y, output y_ap_vld
);
  reg [2:0] valid;
  reg [255:0] taken;
  reg [511:0] hidden;

  assign {ap_ready, ap_done, y_ap_vld} = {ap_start, valid[2], valid[2]};
  assign ap_idle = valid == 0 && !ap_start;

  function automatic [15:0] dense(input [511:0] values, input int count, input int to);
    dense = 0;
    for (int from = 0; from < count; from++)
      dense += values[16*from+:16] * 16'((7 * to + 3 * from) % 15 - 7);
  endfunction

  always @(posedge ap_clk) begin
    valid <= ap_rst ? 0 : {valid[1:0], ap_start};
    if (ap_start) taken <= x;
  end
  for (genvar to = 0; to < 32; to++) begin : first
    wire [15:0] sum = dense(512'(taken), 16, to);
    always @(posedge ap_clk) if (valid[0]) hidden[16*to+:16] <= sum[15] ? 0 : sum;
  end
  for (genvar to = 0; to < 4; to++) begin : second
    wire [15:0] sum = dense(hidden, 32, to);
    always @(posedge ap_clk) if (valid[1]) y[16*to+:16] <= sum;
  end
endmodule

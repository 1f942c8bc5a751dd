// A free-running AXI-Stream stage. It looks each byte up in a ROM that holds its complement.
module pixels (
    input ap_clk, input ap_rst_n,
    input [23:0] in_r_TDATA, input in_r_TVALID, output in_r_TREADY,
    output reg [23:0] out_r_TDATA, output reg out_r_TVALID, input out_r_TREADY
    , input [2:0] in_r_TKEEP, input [2:0] in_r_TSTRB, input in_r_TLAST, input in_r_TUSER
    , output reg [2:0] out_r_TKEEP, output reg [2:0] out_r_TSTRB, output reg out_r_TLAST, output reg out_r_TUSER
);
  reg [3:0] rom[0:15];
  initial $readmemh("./pixels_rom.dat", rom);

  wire moves = !out_r_TVALID || out_r_TREADY;
  wire [23:0] result;
  genvar i;
  for (i = 0; i < 6; i = i + 1) assign result[4*i+:4] = rom[in_r_TDATA[4*i+:4]];

  assign in_r_TREADY = moves;

  always @(posedge ap_clk) begin
    if (moves) begin
      out_r_TVALID <= in_r_TVALID;
      out_r_TDATA <= result;
      {out_r_TKEEP, out_r_TSTRB, out_r_TLAST, out_r_TUSER} <= {in_r_TKEEP, in_r_TSTRB, in_r_TLAST, in_r_TUSER};
    end
    if (!ap_rst_n) out_r_TVALID <= 0;
  end
endmodule

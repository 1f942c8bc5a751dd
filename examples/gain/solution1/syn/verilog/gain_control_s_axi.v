// The registers of `gain`. Written by hand in the shape that Vitis HLS gives them.
module gain_control_s_axi (
    input  wire        ACLK,
    input  wire        ARESET,
    input  wire        AWVALID,
    output wire        AWREADY,
    input  wire [ 5:0] AWADDR,
    input  wire        WVALID,
    output reg         WREADY,
    input  wire [31:0] WDATA,
    output reg         BVALID,
    input  wire        BREADY,
    input  wire        ARVALID,
    output wire        ARREADY,
    input  wire [ 5:0] ARADDR,
    output reg         RVALID,
    input  wire        RREADY,
    output reg  [31:0] RDATA,
    output reg         ap_start,
    input  wire        ap_done,
    output reg  [63:0] src,
    output reg  [63:0] dst,
    output reg  [15:0] factor,
    output reg  [31:0] n
);
//------------------------Address Info-------------------
// 0x00 : Control signals
//        bit 0  - ap_start (Read/Write/COH)
//        bit 1  - ap_done (Read/COR)
//        bit 2  - ap_idle (Read)
// 0x10 : Data signal of src
//        bit 31~0 - src[31:0] (Write)
// 0x14 : Data signal of src
//        bit 31~0 - src[63:32] (Write)
// 0x1c : Data signal of dst
//        bit 31~0 - dst[31:0] (Write)
// 0x20 : Data signal of dst
//        bit 31~0 - dst[63:32] (Write)
// 0x28 : Data signal of factor
//        bit 15~0 - factor[15:0] (Write)
// 0x30 : Data signal of n
//        bit 31~0 - n[31:0] (Write)

  reg [5:0] address;
  reg done;

  assign AWREADY = !WREADY && !BVALID;
  assign ARREADY = !RVALID;

  always @(posedge ACLK) begin
    if (AWVALID && AWREADY) {address, WREADY} <= {AWADDR, 1'b1};
    if (BREADY) BVALID <= 0;
    if (RREADY) RVALID <= 0;
    if (ARVALID && ARREADY) begin
      RVALID <= 1;
      RDATA  <= ARADDR == 0 ? {29'b0, !ap_start, done, ap_start} : 0;
      if (ARADDR == 0) done <= 0;
    end
    if (ap_done) {ap_start, done} <= 2'b01;
    if (WVALID && WREADY) begin
      {WREADY, BVALID} <= 2'b01;
      case (address)
        6'h00:   if (WDATA[0]) ap_start <= 1;
        6'h10:   src[31:0] <= WDATA;
        6'h14:   src[63:32] <= WDATA;
        6'h1c:   dst[31:0] <= WDATA;
        6'h20:   dst[63:32] <= WDATA;
        6'h28:   factor <= WDATA[15:0];
        6'h30:   n <= WDATA;
        default: ;
      endcase
    end
    if (ARESET) {WREADY, BVALID, RVALID, ap_start, done} <= 0;
  end
endmodule

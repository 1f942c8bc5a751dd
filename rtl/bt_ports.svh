// The port lists of a Vitis HLS export, and the constant parts of their wiring.
`ifndef BT_PORTS_SVH
`define BT_PORTS_SVH

`define BT_S_AXI_PORTS(p, bits) \
    input  logic        p``_AWVALID, \
    output logic        p``_AWREADY, \
    input  logic [bits-1:0] p``_AWADDR, \
    input  logic        p``_WVALID, \
    output logic        p``_WREADY, \
    input  logic [31:0] p``_WDATA, \
    input  logic [ 3:0] p``_WSTRB, \
    output logic        p``_BVALID, \
    input  logic        p``_BREADY, \
    output logic [ 1:0] p``_BRESP, \
    input  logic        p``_ARVALID, \
    output logic        p``_ARREADY, \
    input  logic [bits-1:0] p``_ARADDR, \
    output logic        p``_RVALID, \
    input  logic        p``_RREADY, \
    output logic [31:0] p``_RDATA, \
    output logic [ 1:0] p``_RRESP

// Connects bt_control to the ports above.
`define BT_S_AXI_CONNECT(p) \
    .aw_valid_i(p``_AWVALID), .aw_ready_o(p``_AWREADY), .aw_addr_i(p``_AWADDR), \
    .w_valid_i(p``_WVALID), .w_ready_o(p``_WREADY), .w_data_i(p``_WDATA), .w_strb_i(p``_WSTRB), \
    .b_valid_o(p``_BVALID), .b_ready_i(p``_BREADY), \
    .ar_valid_i(p``_ARVALID), .ar_ready_o(p``_ARREADY), .ar_addr_i(p``_ARADDR), \
    .r_valid_o(p``_RVALID), .r_ready_i(p``_RREADY), .r_data_o(p``_RDATA)

// `along` is the direction of the data, and `against` that of TREADY.
`define BT_AXIS_PORTS(p, bits, along, against) \
    along   logic              p``_TVALID, \
    against logic              p``_TREADY, \
    along   logic [  bits-1:0] p``_TDATA, \
    along   logic [bits/8-1:0] p``_TKEEP, \
    along   logic              p``_TLAST

`define BT_ADDRESS_PORTS(c) \
    output logic        c``VALID, \
    input  logic        c``READY, \
    output logic [63:0] c``ADDR, \
    output logic [ 0:0] c``ID, \
    output logic [ 7:0] c``LEN, \
    output logic [ 2:0] c``SIZE, \
    output logic [ 1:0] c``BURST, \
    output logic [ 1:0] c``LOCK, \
    output logic [ 3:0] c``CACHE, \
    output logic [ 2:0] c``PROT, \
    output logic [ 3:0] c``QOS

`define BT_M_AXI_PORTS(p, bits) \
    `BT_ADDRESS_PORTS(p``_AW), \
    output logic              p``_WVALID, \
    input  logic              p``_WREADY, \
    output logic [  bits-1:0] p``_WDATA, \
    output logic [bits/8-1:0] p``_WSTRB, \
    output logic              p``_WLAST, \
    input  logic              p``_BVALID, \
    output logic              p``_BREADY, \
    input  logic [       1:0] p``_BRESP, \
    input  logic [       0:0] p``_BID, \
    `BT_ADDRESS_PORTS(p``_AR), \
    input  logic              p``_RVALID, \
    output logic              p``_RREADY, \
    input  logic [  bits-1:0] p``_RDATA, \
    input  logic              p``_RLAST, \
    input  logic [       1:0] p``_RRESP, \
    input  logic [       0:0] p``_RID

// Full-width INCR bursts with one ID, to normal, bufferable memory.
`define BT_ADDRESS_CONSTANTS(c, bits) \
    assign {c``ID, c``LOCK, c``PROT, c``QOS} = '0; \
    assign {c``SIZE, c``BURST, c``CACHE} = {3'($clog2(bits / 8)), 2'b01, 4'b0011};

`define BT_M_AXI_CONSTANTS(p, bits) \
    `BT_ADDRESS_CONSTANTS(p``_AW, bits) \
    `BT_ADDRESS_CONSTANTS(p``_AR, bits) \
    assign p``_BREADY = 1'b1; \
    wire p``_unused_ids = &{p``_BID, p``_RID};

`define BT_M_AXI_NO_READS(p) \
    assign {p``_ARVALID, p``_ARADDR, p``_ARLEN, p``_RREADY} = '0; \
    wire p``_unused_reads = &{p``_ARREADY, p``_RVALID, p``_RDATA, p``_RLAST, p``_RRESP};

`define BT_M_AXI_NO_WRITES(p) \
    assign {p``_AWVALID, p``_AWADDR, p``_AWLEN, p``_WVALID, p``_WDATA, p``_WSTRB, p``_WLAST} = '0; \
    wire p``_unused_writes = &{p``_AWREADY, p``_WREADY, p``_BVALID, p``_BRESP};

// Connects bt_axi_reader.
`define BT_M_AXI_CONNECT_READS(p) \
    .ar_valid_o(p``_ARVALID), .ar_ready_i(p``_ARREADY), .ar_addr_o(p``_ARADDR), \
    .ar_len_o(p``_ARLEN), .r_valid_i(p``_RVALID), .r_ready_o(p``_RREADY), .r_data_i(p``_RDATA), \
    .r_last_i(p``_RLAST), .r_resp_i(p``_RRESP)

// Connects bt_axi_writer.
`define BT_M_AXI_CONNECT_WRITES(p) \
    .aw_valid_o(p``_AWVALID), .aw_ready_i(p``_AWREADY), .aw_addr_o(p``_AWADDR), \
    .aw_len_o(p``_AWLEN), .w_valid_o(p``_WVALID), .w_ready_i(p``_WREADY), .w_data_o(p``_WDATA), \
    .w_strb_o(p``_WSTRB), .w_last_o(p``_WLAST), .b_valid_i(p``_BVALID), .b_resp_i(p``_BRESP)

`endif

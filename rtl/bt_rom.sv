// A ROM that is filled from a file. The read response is held until it is taken.
module bt_rom #(
    parameter int WIDTH = 8,  // Bits in a word
    parameter int DEPTH = 2,  // Words; at least 2
    parameter FILE = ""  // One word on each line, in hexadecimal
) (
    input  logic                     clk_i,
    input  logic                     rst_i,            // Synchronous
    input  logic                     address_valid_i,  // Read request
    output logic                     address_ready_o,
    input  logic [$clog2(DEPTH)-1:0] address_i,
    output logic                     data_valid_o,     // Read response, one clock later
    input  logic                     data_ready_i,
    output logic [        WIDTH-1:0] data_o
);
  logic [WIDTH-1:0] words[0:DEPTH-1];

  initial $readmemh(FILE, words);

  assign address_ready_o = !data_valid_o || data_ready_i;

  always_ff @(posedge clk_i) begin
    if (address_valid_i && address_ready_o) data_o <= words[address_i];
  end

  always_ff @(posedge clk_i) begin
    if (rst_i) data_valid_o <= 1'b0;
    else if (address_ready_o) data_valid_o <= address_valid_i;
  end
endmodule

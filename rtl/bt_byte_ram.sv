// A RAM of bytes that is written and read several at a time, from any address. Addresses wrap.
// The read response is held until it is taken.
module bt_byte_ram #(
    parameter int WRITE_BYTES  = 1,
    parameter int READ_BYTES   = 1,
    parameter int ADDRESS_BITS = 4,  // At least two words of the wider port, rounded up
    parameter int B            = 8   // Bits in a byte: fewer, for narrow values
) (
    input  logic                     clk_i,
    input  logic                     rst_i,            // Synchronous; the contents stay
    input  logic                     write_i,          // A write is never refused
    input  logic [ ADDRESS_BITS-1:0] write_address_i,
    input  logic [B*WRITE_BYTES-1:0] write_data_i,
    input  logic                     address_valid_i,  // Read request
    output logic                     address_ready_o,
    input  logic [ ADDRESS_BITS-1:0] address_i,
    output logic                     data_valid_o,     // Read response, one clock later
    input  logic                     data_ready_i,
    output logic [ B*READ_BYTES-1:0] data_o
);
  localparam int WIDEST = WRITE_BYTES > READ_BYTES ? WRITE_BYTES : READ_BYTES;
  localparam int BANK_BITS = WIDEST > 1 ? $clog2(WIDEST) : 1;
  localparam int BANKS = 1 << BANK_BITS;
  localparam int WORD_BITS = ADDRESS_BITS - BANK_BITS;

  if (WORD_BITS < 1) begin : g_illegal
    $fatal(1, "bt_byte_ram: ADDRESS_BITS is too small for these ports");
  end

  logic [BANK_BITS-1:0] write_first, read_first, read_first_q;
  logic [WORD_BITS-1:0] write_word, read_word;
  logic [B*BANKS-1:0] written, fetched;
  logic read;

  assign {write_word, write_first} = write_address_i;
  assign {read_word, read_first} = address_i;
  assign written = (B * BANKS)'(write_data_i);
  assign address_ready_o = !data_valid_o || data_ready_i;
  assign read = address_valid_i && address_ready_o;
  assign data_o = (B * READ_BYTES)'({fetched, fetched} >> B * read_first_q);

  // A bank below the first byte's holds a byte of the next word.
  for (genvar bank = 0; bank < BANKS; bank++) begin : g_bank
    logic [B-1:0] bytes_q[1<<WORD_BITS];
    logic [B-1:0] fetched_q;
    logic [BANK_BITS-1:0] lane;
    logic [WORD_BITS-1:0] target, source;

    assign lane = BANK_BITS'(bank) - write_first;
    assign target = write_word + WORD_BITS'(bank < int'(write_first));
    assign source = read_word + WORD_BITS'(bank < int'(read_first));
    assign fetched[B*bank+:B] = fetched_q;

    always_ff @(posedge clk_i) begin
      if (write_i && int'(lane) < WRITE_BYTES) bytes_q[target] <= written[B*lane+:B];
      if (read) fetched_q <= bytes_q[source];
    end
  end

  always_ff @(posedge clk_i) begin
    if (read) read_first_q <= read_first;
    if (rst_i) data_valid_o <= 1'b0;
    else if (address_ready_o) data_valid_o <= address_valid_i;
  end
endmodule

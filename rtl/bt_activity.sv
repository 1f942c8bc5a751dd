// Puts every cycle of a call into one of three bins for a process. The counts wrap at 32 bits.
module bt_activity (
    input  logic        clk_i,
    input  logic        start_i,    // Clears the counts
    input  logic        running_i,
    input  logic        fed_i,      // The process has the input for its next step
    input  logic        blocked_i,  // Its output is refused
    output logic [31:0] busy_o,
    output logic [31:0] starved_o,
    output logic [31:0] blocked_o
);
  always_ff @(posedge clk_i) begin
    if (start_i) {busy_o, starved_o, blocked_o} <= '0;
    else if (running_i && blocked_i) blocked_o <= blocked_o + 1'b1;
    else if (running_i && fed_i) busy_o <= busy_o + 1'b1;
    else if (running_i) starved_o <= starved_o + 1'b1;
  end
endmodule

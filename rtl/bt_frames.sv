// The two ends of a streaming call: admits the bytes of so many frames, and counts their results.
// Frames follow each other without gaps, so only the call's last beat can be partial.
module bt_frames #(
    parameter int FRAME_BYTES   = 1,  // Of one frame's input
    parameter int FRAME_RESULTS = 1,  // Beats of its output
    parameter bit ONE_AT_A_TIME = 0   // Admit a frame only when the one before it has left
) (
    input  logic        clk_i,
    input  logic        rst_i,     // Synchronous
    input  logic        start_i,   // Takes the next input
    input  logic [15:0] frames_i,
    output logic        admit_o,   // A 32-bit beat may enter
    output logic [ 2:0] bytes_o,   // So many of its bytes count
    input  logic        beat_i,    // One enters
    input  logic        result_i,  // A result leaves
    output logic        last_o,    // That is the call's last
    output logic        idle_o     // All have left
);
  localparam int BYTES_BITS = 17 + $clog2(FRAME_BYTES + 4);

  logic [BYTES_BITS-1:0] bytes_left_q;
  logic [15:0] frames_left_q;
  logic signed [31:0] results_q, credit_q;
  logic frame_ends, frame_leaves;

  assign bytes_o = bytes_left_q < 4 ? bytes_left_q[2:0] : 3'd4;
  assign admit_o = bytes_left_q != 0 && (!ONE_AT_A_TIME || credit_q > 0);
  assign frame_ends = results_q == FRAME_RESULTS - 1;
  assign frame_leaves = result_i && frame_ends;
  assign last_o = frame_ends && frames_left_q == 1;
  assign idle_o = frames_left_q == 0;

  always_ff @(posedge clk_i) begin
    if (beat_i) bytes_left_q <= bytes_left_q - BYTES_BITS'(bytes_o);
    if (result_i) results_q <= frame_ends ? 0 : results_q + 1;
    if (frame_leaves) frames_left_q <= frames_left_q - 1'b1;
    credit_q <= credit_q + (frame_leaves ? FRAME_BYTES : 0) - (beat_i ? 4 : 0);
    if (start_i) begin
      bytes_left_q <= BYTES_BITS'(frames_i) * BYTES_BITS'(FRAME_BYTES);
      frames_left_q <= frames_i;
      results_q <= 0;
      credit_q <= FRAME_BYTES;
    end
    if (rst_i) {bytes_left_q, frames_left_q} <= '0;
  end
endmodule

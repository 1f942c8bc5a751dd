"""Floating-point cores as the vendor's scripts describe them, and a small export that uses two."""

SIZES = {"half": (5, 11), "single": (8, 24), "double": (11, 53)}


def core_script(module, operation, latency, operand="single", result=None, **settings):
    given = {
        "operation_type": operation,
        "a_precision_type": operand.capitalize(),
        "result_precision_type": (result or operand).capitalize(),
        "add_sub_value": "Both",
        "c_compare_operation": "Programmable",
        "c_latency": latency,
        "flow_control": "NonBlocking",
        "has_aclken": "true" if latency else "false",
        "has_a_tuser": "false",
        "maximum_latency": "false",
    } | settings
    pairs = " \\\n    ".join(f"CONFIG.{name} {value}" for name, value in given.items())
    return (
        f"create_ip -name floating_point -version 7.1 -library ip -module_name {module}\n"
        f"set_property -dict [list {pairs}] [get_ips {module}]\n"
    )


# The cores' names give other latencies than their parameters do, as the vendor's names may.
MULTIPLIER, ADDER = "saxpy_fmul_32ns_32ns_32_4_ip", "saxpy_fadd_32ns_32ns_32_7_ip"
SAXPY_VERILOG = f"""
// y = a * x + b on each beat, in a pipeline that stops while its output waits.
module saxpy (
    input ap_clk, input ap_rst, input [31:0] a, input [31:0] b,
    input [31:0] x_TDATA, input x_TVALID, output x_TREADY,
    output [31:0] y_TDATA, output y_TVALID, input y_TREADY
);
  reg [5:1] full;
  wire [31:0] product;
  wire moves = !full[5] || y_TREADY;
  assign {{x_TREADY, y_TVALID}} = {{moves && !ap_rst, full[5]}};
  always @(posedge ap_clk) full <= ap_rst ? 5'd0 : moves ? {{full[4:1], x_TVALID}} : full;
  {MULTIPLIER} times (
      .aclk(ap_clk), .aclken(moves), .s_axis_a_tvalid(1'b1), .s_axis_a_tdata(a),
      .s_axis_b_tvalid(1'b1), .s_axis_b_tdata(x_TDATA), .m_axis_result_tvalid(),
      .m_axis_result_tdata(product));
  {ADDER} plus (
      .aclk(ap_clk), .aclken(moves), .s_axis_a_tvalid(1'b1), .s_axis_a_tdata(product),
      .s_axis_b_tvalid(1'b1), .s_axis_b_tdata(b), .m_axis_result_tvalid(),
      .m_axis_result_tdata(y_TDATA));
endmodule
"""
SAXPY = {
    "saxpy.v": SAXPY_VERILOG,
    f"{MULTIPLIER}.tcl": core_script(MULTIPLIER, "Multiply", 2),
    f"{ADDER}.tcl": core_script(ADDER, "Add_Subtract", 3, add_sub_value="Add"),
}
SAXPY_TYPES = dict.fromkeys("abxy", "float")

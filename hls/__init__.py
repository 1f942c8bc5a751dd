"""DSLX sources of the reference accelerators, and the flow that exports them to Verilog."""

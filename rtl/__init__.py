"""The hand-written shells, and in `exported/` the Verilog that XLS generated."""

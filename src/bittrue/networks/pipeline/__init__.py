"""A ternary network as layer-pipelined hardware: its parallelism, timing, memories and sources."""

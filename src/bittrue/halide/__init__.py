"""The Halide compiler: from a serialised pipeline to DSLX, and a top for the shared shell.

| Module | Step |
|---|---|
| source, serialized, checks | Read the pipeline |
| values, semantics, elaborate | Make each stage one expression over exact integers, with ranges |
| geometry, choices | For each axis, find sizes, rates, lags, and what each lane reads |
| design | Put the two axes together |
| functions, core, top | Write the DSLX and the Verilog |
"""

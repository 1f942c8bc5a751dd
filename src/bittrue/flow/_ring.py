"""The sizes of the ring: all that the model and the analysis share, besides the graph."""

#: Each two-operand node has a DMQ of its own. GQ and DQ serve all nodes.
SIZES = {"DMQ": 16, "GQ": 16, "DQ": 32}
#: With this many tokens, DQ goes before GQ.
DQ_PRIORITY = 8
#: From the processing unit round to the queues.
LATENCY_CYCLES = 3

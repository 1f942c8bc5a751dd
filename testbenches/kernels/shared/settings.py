"""The checks and the bus timing that the built-in benches have in common."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bittrue.vectors.timing import RANDOM

#: These check the shared control block against the AXI-Lite registers of a Vitis export.
CHECKS: Mapping[str, Any] = {"check_registers": True, "check_interrupt": True}
#: Under `random` the writer's FIFOs absorb nearly every stall. Here they fill, so the core stalls.
SLOW_WRITES = replace(RANDOM, name="slow-writes", write_latency_cycles=(200, 1200))

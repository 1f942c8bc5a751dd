"""Tells whether a long run is mostly idle, so that the sparse engine would be much faster.

Verilator's time for a cycle goes by the size of the design, and the sparse engine's by how much of
it changes. So the first is compared with the bytes of Verilator's state that a cycle changes.
"""

import statistics

import numpy as np
from numpy.typing import NDArray

#: A prime, so that the samples do not keep step with a loop.
SPACING_CYCLES = 211
_LONG_SECONDS = 10
_SAMPLES = 256
# An estimate. An hls4ml dataflow network is above it, and the FAST kernel below.
_IDLE_SECONDS_PER_BYTE = 10e-9
# What a cycle costs the sparse engine and the bus models when nothing changes.
_FIXED_BYTES = 30


class Activity:
    """It lasts through all the power-ups of one process, and samples only once."""

    def __init__(self) -> None:
        self._seconds, self._cycles = 0.0, 0
        self._changed_bytes: list[int] = []

    def add_run(self, seconds: float, cycles: int) -> None:
        self._seconds += seconds
        self._cycles += cycles

    @property
    def wants_sample(self) -> bool:
        return self._seconds >= _LONG_SECONDS and len(self._changed_bytes) < _SAMPLES

    def add_sample(self, before: NDArray[np.uint8], after: NDArray[np.uint8]) -> None:
        self._changed_bytes.append(int(np.count_nonzero(before != after)))

    @property
    def is_mostly_idle(self) -> bool:
        if len(self._changed_bytes) < _SAMPLES:
            return False
        work = statistics.fmean(self._changed_bytes) + _FIXED_BYTES
        return self._seconds / self._cycles > work * _IDLE_SECONDS_PER_BYTE

"""The cycles and the counters of calls, as `bt_records` of sim/native/api.cpp packs them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bittrue.testbenches.calls.results import PortTraffic, Traffic, fitted
from bittrue.testbenches.ports.transfers import Stamps

_ROW_WORDS, _FIXED_WORDS = 5, 15


class Counters(NamedTuple):
    """Those of one call, which stay packed until they are asked for."""

    #: The name and the direction of each counter in turn, between spaces.
    ports: str
    words: bytes

    def traffic(self, cycles: int) -> dict[str, PortTraffic]:
        """The two halves of an m_axi port are counted apart, under one name."""
        words, names, start = memoryview(self.words).cast("Q").tolist(), self.ports.split(), 0
        ports: dict[str, dict[str, Traffic]] = {}
        idle = Traffic(idle_cycles=cycles)
        for name, direction in zip(names[::2], names[1::2], strict=True):
            both = ports.setdefault(name, {"read": idle, "write": idle})
            both[direction], start = _traffic(words, start)
        return fitted({name: PortTraffic(**both) for name, both in ports.items()}, cycles)


class Measured(NamedTuple):
    """One batch."""

    ports: str
    calls: int
    words: bytes

    def cycles(self) -> NDArray[np.int64]:
        """Return a row for each field of `Stamps`, with -1 for None."""
        return np.ndarray((self.calls, _ROW_WORDS), np.int64, self.words).T[:4]

    def stamps(self) -> list[Stamps]:
        rows = self._rows()
        return [
            Stamps(rows[at], None if rows[at + 1] < 0 else rows[at + 1], rows[at + 2], rows[at + 3])
            for at in range(0, len(rows), _ROW_WORDS)
        ]

    def counters(self) -> list[Counters]:
        ends = self._rows()[4::_ROW_WORDS]
        spans = zip([8 * _ROW_WORDS * self.calls, *ends], ends, strict=False)
        return [Counters(self.ports, self.words[start:end]) for start, end in spans]

    def _rows(self) -> list[int]:
        return memoryview(self.words).cast("q")[: _ROW_WORDS * self.calls].tolist()


def _traffic(words: list[int], start: int) -> tuple[Traffic, int]:
    """Return one counter, and where the next starts."""
    (
        data, memory, device, idle, throttled, size_bytes, errors,
        answers, latency_sum, latency_min, latency_max, outstanding_sum, outstanding_max,
        burst_words, timeline_words,
    ) = words[start : (bursts := start + _FIXED_WORDS)]  # fmt: skip
    timeline = bursts + burst_words
    end = timeline + timeline_words
    return Traffic(
        data_cycles=data,
        memory_cycles=memory,
        device_cycles=device,
        idle_cycles=idle,
        throttled_cycles=throttled,
        bytes=size_bytes,
        bursts=dict(zip(words[bursts:timeline:2], words[bursts + 1 : timeline : 2], strict=True)),
        errors=errors,
        latency_min_cycles=latency_min,
        latency_mean_cycles=latency_sum / max(answers, 1),
        latency_max_cycles=latency_max,
        outstanding_mean=outstanding_sum / max(data + memory + device + idle, 1),
        outstanding_max=outstanding_max,
        packed_timeline="%d " * timeline_words % tuple(words[timeline:end]),
    ), end

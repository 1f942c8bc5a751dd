"""Passive recorders of pins and watched nets, and what each returns. They change no cycle."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bittrue.testbenches.design.elements import Bytes
from bittrue.testbenches.design.export import Pin

RECORDS = 4
DIGEST_CYCLES = 256
_MAX_CHANGES = 1 << 20
_FOREVER = 2**63

#: What one observer has recorded.
Records = Sequence[Bytes]
#: The first cycle and the last, counted from power-up.
Window = tuple[int, int]


@dataclass(frozen=True)
class Observer:
    #: Its name in observers.h.
    model: str
    #: By role. What it records has the roles "0", "1" and so on.
    pins: Mapping[str, Pin]
    window: Window = (0, _FOREVER)


def transfer_log(
    payload: Sequence[Pin], handshake: Mapping[str, Pin], window: Window | None = None
) -> Observer:
    """Record the payload in each cycle in which `VALID` and `READY` are high, if they are given."""
    return Observer("transfer_log", {**_numbered(payload), **handshake}, window or (0, _FOREVER))


def digest(pins: Sequence[Pin]) -> Observer:
    """Record a hash of all that the pins have been, after every DIGEST_CYCLES."""
    return Observer("digest", _numbered(pins))


def value_counts(pin: Pin) -> Observer:
    """Count the cycles in which a pin has each value, while a call runs."""
    return Observer("value_counts", _numbered([pin]))


@dataclass(frozen=True)
class Log:
    cycles: NDArray[np.int64]
    #: For each entry, the cycle of the last reset before it.
    resets: NDArray[np.int64]
    #: For each pin, a row of little-endian bytes for each entry.
    payload: list[Bytes]

    @classmethod
    def of(cls, records: Records, payload: Sequence[Pin]) -> "Log":
        ends = np.cumsum([16, *(pin.bytes for pin in payload)])
        stamps, *columns, _ = np.hsplit(records[0].reshape(-1, ends[-1]), ends)
        cycles, resets = np.ascontiguousarray(stamps).view(np.int64).T
        return cls(cycles, resets, columns)


@dataclass(frozen=True)
class Counts:
    """A value is known by its index in `values`."""

    values: list[int]
    cycles: NDArray[np.int64]
    #: Rows of a value, the one that followed it, and how often.
    steps: NDArray[np.int64]
    #: Rows of a cycle and the value from then on, with the calls end to end.
    changes: NDArray[np.int64]

    @classmethod
    def of(cls, records: Records, pin: Pin) -> "Counts":
        values = [as_integer(row) for row in records[0].reshape(-1, pin.bytes)]
        cycles, steps, changes = (record.view(np.int64) for record in records[1:])
        return cls(values, cycles, steps.reshape(-1, 3), changes.reshape(-1, 2))

    @property
    def known_cycles(self) -> int:
        """How far `changes` reaches. A long run has more than are kept."""
        is_cut = len(self.changes) >= _MAX_CHANGES
        return int(self.changes[-1, 0] if is_cut else self.cycles.sum())


def as_integer(row: Bytes) -> int:
    return int.from_bytes(row.tobytes(), "little")


def _numbered(pins: Sequence[Pin]) -> dict[str, Pin]:
    return {str(number): pin for number, pin in enumerate(pins)}

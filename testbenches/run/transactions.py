"""Every transfer on a device's ports, with the address of each data beat."""

import contextlib
import csv
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bittrue._files import replacing
from bittrue.testbenches.design.elements import Bytes
from bittrue.testbenches.design.export import Interface
from bittrue.testbenches.ports.kind import Channel
from bittrue.testbenches.ports.observers import Log, Observer, Records, as_integer, transfer_log
from bittrue.testbenches.ports.registry import Ports

#: The roles that are logged, and their columns in the CSV file.
FIELDS = {
    "DATA": "data", "STRB": "strobe", "KEEP": "keep", "WE": "write_enable", "LAST": "last",
    "LEN": "len", "SIZE": "size", "BURST": "burst", "ID": "id", "DEST": "dest", "USER": "user",
    "RESP": "response",
}  # fmt: skip
_FIXED, _WRAP = 0, 2

Numbers = NDArray[np.uint64]


@dataclass(frozen=True)
class Transfers:
    """Those of one channel, in the order of time."""

    port: Interface
    channel: str
    cycles: NDArray[np.int64]
    #: The cycle of the last reset before each.
    resets: NDArray[np.int64]
    #: By role, a row of little-endian bytes for each.
    payload: Mapping[str, Bytes]
    addresses: Numbers | None = None
    #: A data beat has no address if its burst was never announced.
    has_address: NDArray[np.bool_] | None = None

    def numbers(self, role: str, default: int = 0) -> Numbers:
        if role not in self.payload:
            return np.full(len(self.cycles), default, np.uint64)
        rows = self.payload[role][:, :8]
        return np.ascontiguousarray(np.pad(rows, ((0, 0), (0, 8 - rows.shape[1])))).view("<u8")[
            :, 0
        ]

    def address(self, index: int) -> int | None:
        if self.addresses is None or (self.has_address is not None and not self.has_address[index]):
            return None
        return int(self.addresses[index])

    def values(self, index: int) -> dict[str, int]:
        """Return one transfer's payload, without the data that a RAM's read leaves at its pins."""
        values = {r: as_integer(self.payload[r][index]) for r in FIELDS if r in self.payload}
        return values if values.get("WE", True) else {}


#: Takes the name of a bench, that of a case, and the case's transfers.
CsvLog = Callable[[str, str, Sequence[Transfers]], None]


class Recorder:
    def __init__(self, ports: Ports) -> None:
        self._channels = [
            (port, _logged(channel))
            for port in ports.export.interfaces.values()
            for channel in ports.serving(port).channels(port)
        ]

    @property
    def observers(self) -> list[Observer]:
        return [transfer_log([*c.payload.values()], c.handshake) for _, c in self._channels]

    def transfers(self, observed: Sequence[Records]) -> list[Transfers]:
        """`observed` is empty if the simulator died."""
        found: dict[tuple[str, str], Transfers] = {}
        for (port, channel), records in zip(self._channels, observed, strict=False):
            log = Log.of(records, [*channel.payload.values()])
            payload = dict(zip(channel.payload, log.payload, strict=True))
            each = Transfers(port, channel.name, log.cycles, log.resets, payload)
            addresses = each.numbers("ADDR") if "ADDR" in payload else None
            found[port.name, channel.name] = replace(each, addresses=addresses)
        for (name, data), beats in found.items():
            if bursts := found.get((name, f"A{data}")):
                found[name, data] = _addressed(beats, bursts)
        return list(found.values())


def _logged(channel: Channel) -> Channel:
    roles = channel.payload.keys() & {"ADDR", *FIELDS}
    return replace(channel, payload={role: channel.payload[role] for role in sorted(roles)})


def _addressed(beats: Transfers, bursts: Transfers) -> Transfers:
    """Write data comes in the order of its bursts, and read data does so within one ID."""
    addresses, known = np.zeros(len(beats.cycles), np.uint64), np.zeros(len(beats.cycles), bool)
    role = "ID" if beats.channel == "R" and "ID" in beats.payload.keys() & bursts.payload else ""
    beat_ids, burst_ids = beats.numbers(role), bursts.numbers(role)
    for reset, stream in {*zip(bursts.resets.tolist(), burst_ids.tolist(), strict=True)}:
        own = np.flatnonzero((beats.resets == reset) & (beat_ids == stream))
        due = _beat_addresses(bursts, (bursts.resets == reset) & (burst_ids == stream))[: len(own)]
        addresses[own[: len(due)]], known[own[: len(due)]] = due, True
    return replace(beats, addresses=addresses, has_address=known)


def _beat_addresses(bursts: Transfers, chosen: NDArray[np.bool_]) -> Numbers:
    whole_bus = bursts.port.data.bytes.bit_length() - 1
    counts = bursts.numbers("LEN")[chosen] + np.uint64(1)
    start, size, kind, length, earlier = (
        np.repeat(column, counts.astype(np.intp))
        for column in (
            bursts.numbers("ADDR")[chosen],
            np.uint64(1) << bursts.numbers("SIZE", whole_bus)[chosen],
            bursts.numbers("BURST", 1)[chosen],
            counts,
            np.cumsum(counts) - counts,
        )
    )
    beat = np.arange(len(start), dtype=np.uint64) - earlier
    rising = np.maximum(start - start % size + beat * size, start)
    wrapped = start - start % (size * length) + rising % (size * length)
    return np.select([kind == _FIXED, kind == _WRAP], [start, wrapped], rising)


@contextlib.contextmanager
def csv_log(path: Path | None) -> Iterator[CsvLog | None]:
    if path is None:
        yield None
        return
    with (
        replacing(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["bench", "case", "cycle", "port", "channel", "address", *FIELDS.values()])

        def add(bench: str, case: str, channels: Sequence[Transfers]) -> None:
            names = spreadsheet_text(bench), spreadsheet_text(case)
            writer.writerows((*names, *row) for row in _rows(channels))

        yield add


def spreadsheet_text(text: str) -> str:
    """Return a CSV cell that a spreadsheet will not take for a formula."""
    return f"'{text}" if text.startswith(tuple("=+-@\t\r")) else text


def _rows(channels: Sequence[Transfers]) -> Iterator[list[object]]:
    order = sorted(
        (cycle, number, index)
        for number, each in enumerate(channels)
        for index, cycle in enumerate(each.cycles.tolist())
    )
    for cycle, number, index in order:
        each = channels[number]
        values = each.values(index)
        cells = (each.address(index), *map(values.get, FIELDS))
        yield [cycle, each.port.name, each.channel, *("" if c is None else hex(c) for c in cells)]

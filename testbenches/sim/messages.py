"""The messages between a `Device` and its simulator process, and their bytes."""

import io
import struct
from dataclasses import dataclass
from typing import Any

from bittrue.errors import DeviceError
from bittrue.testbenches.calls.compare import Comparison, WrongValues
from bittrue.testbenches.calls.results import PortTraffic, Result, Traffic
from bittrue.testbenches.calls.tables import CallTable, ResultTable
from bittrue.testbenches.design.export import RECORDS, Export
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.ports.observers import Observer, Records, Window
from bittrue.testbenches.sim import wire
from bittrue.vectors.case import Call
from bittrue.vectors.stream import Stream
from bittrue.vectors.timing import Timing


@dataclass(frozen=True)
class Setup:
    export: Export
    options: Options
    bus_models: str
    harness_library: str
    #: None if the device is the simulator's own top level.
    device_library: str | None


@dataclass(frozen=True)
class PowerUp:
    state_seed: int
    waves: str | None
    observers: tuple[Observer, ...] = ()
    #: The cycles that the waveform is to have; all if None.
    window: Window | None = None


@dataclass(frozen=True)
class PowerDown:
    pass


@dataclass(frozen=True)
class Collect:
    """Asks for what the observers have recorded."""


@dataclass(frozen=True)
class CallRequest:
    calls: tuple[Call, ...] | CallTable
    timing: Timing
    seed: int
    #: The number of the first call in its case.
    index: int
    #: A power-up to make first. Sending it along saves a round trip.
    power_up: PowerUp | None = None


@dataclass(frozen=True)
class Progress:
    cycle: int
    is_mostly_idle: bool = False


@dataclass(frozen=True)
class Verdict:
    result: Result
    #: None if nothing was expected.
    comparison: Comparison | None


@dataclass(frozen=True)
class Failed:
    #: A `DeviceError.kind`, or `input`.
    kind: str
    message: str
    #: Which call of the request it was.
    call: int = 0

    def as_error(self, remark: str = "") -> DeviceError:
        return DeviceError(self.kind, self.message + remark)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Answer:
    #: For the calls of a request, up to the one that failed.
    verdicts: tuple[Verdict, ...] = ()
    failure: Failed | None = None
    observed: tuple[Records, ...] = ()
    #: In place of the verdicts, for a `CallTable` that ran as one.
    table: ResultTable | None = None


_CLASSES = {
    kind.__name__: kind
    for kind in (
        *(Setup, PowerUp, PowerDown, Collect, CallRequest, Progress, Verdict, Failed, Answer),
        *(*RECORDS, Options, Observer, Call, CallTable, Stream),
        *(ResultTable, PortTraffic, Traffic, Comparison, WrongValues),
    )
}
# The bytes of the JSON, and of the arrays that follow it.
_SIZES = struct.Struct("<QQ")


def parts_of(message: object, elsewhere: wire.Elsewhere | None = None) -> tuple[list[Any], int]:
    """Return a message as buffers to send in turn, and the size of the arrays in them."""
    writer = wire.Writer(elsewhere)
    text = writer.json_of(message)
    return [_SIZES.pack(len(text), writer.size_bytes), text, *writer.parts], writer.size_bytes


def read(reader: io.BufferedIOBase, elsewhere: wire.Elsewhere | None = None) -> Any:
    text_bytes, array_bytes = _SIZES.unpack(exactly(reader, _SIZES.size))
    text, content = exactly(reader, text_bytes), bytearray(array_bytes)
    if array_bytes and reader.readinto(content) < array_bytes:
        raise EOFError
    return wire.Reader(content, _CLASSES, elsewhere).message(text)


def exactly(reader: io.BufferedIOBase, size_bytes: int) -> bytes:
    if len(content := reader.read(size_bytes)) < size_bytes:
        raise EOFError
    return content


def to_bytes(message: object) -> bytes:
    return b"".join(parts_of(message)[0])


def from_bytes(content: bytes) -> Any:
    return read(io.BytesIO(content))

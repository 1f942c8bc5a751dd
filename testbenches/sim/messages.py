"""The messages between a `Device` and its simulator process, and the socket that carries them."""

import io
import json
import socket
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import DeviceError
from bittrue.testbenches.calls.compare import Comparison, WrongValues
from bittrue.testbenches.calls.results import PortTraffic, Result, Traffic
from bittrue.testbenches.design.export import RECORDS, Export
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.ports.observers import Observer, Records, Window
from bittrue.vectors import codec
from bittrue.vectors.case import Call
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
    calls: tuple[Call, ...]
    timing: Timing
    seed: int
    #: The number of the first call in its case.
    index: int
    #: A power-up to make first. Sending it along saves a round trip.
    power_up: PowerUp | None = None


@dataclass(frozen=True)
class Progress:
    cycle: int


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


_CLASSES = (
    *(Setup, PowerUp, PowerDown, CallRequest, Progress, Verdict, Failed, Answer),
    *(*RECORDS, Options, Timing, Call, Observer, Collect, WrongValues),
    *(Result, PortTraffic, Traffic, Comparison),
)
_LENGTH = struct.Struct("<Q")
_JOINED_BYTES = 1 << 18


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 << 20)
        self._connection = connection
        self._reader = connection.makefile("rb")

    def send(self, message: object) -> None:
        parts = _parts(message)
        # Joining costs a copy, and sending apart may cost a wake-up for each part.
        for part in parts if sum(map(len, parts)) > _JOINED_BYTES else [b"".join(parts)]:
            self._connection.sendall(part)

    def receive(self) -> Any:
        """Return the next message. Raises EOFError once the other side has gone."""
        return _read(self._reader)

    def close(self) -> None:
        self._reader.close()
        self._connection.close()


def to_bytes(message: object) -> bytes:
    return b"".join(_parts(message))


def _parts(message: object) -> list[bytes | memoryview]:
    arrays: list[NDArray[Any]] = []
    tree = codec.encode(message, arrays)
    layouts = [(np.lib.format.dtype_to_descr(array.dtype), array.shape) for array in arrays]
    header = json.dumps([layouts, tree]).encode()
    return [_LENGTH.pack(len(header)) + header, *map(_raw, arrays)]


def from_bytes(content: bytes) -> Any:
    return _read(io.BytesIO(content))


def _read(reader: io.BufferedIOBase) -> Any:
    def filled(buffer: Any) -> Any:
        if reader.readinto(buffer) < len(buffer):
            raise EOFError
        return buffer

    (size,) = _LENGTH.unpack(filled(bytearray(_LENGTH.size)))
    layouts, tree = json.loads(filled(bytearray(size)))
    arrays = [np.empty(shape, np.lib.format.descr_to_dtype(descr)) for descr, shape in layouts]
    for array in arrays:
        filled(_raw(array))
    return codec.decode(tree, arrays, _CLASSES)


def _raw(array: NDArray[Any]) -> memoryview:
    return array.reshape(-1).view(np.uint8).data

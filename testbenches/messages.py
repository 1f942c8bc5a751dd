"""The messages between a `Device` and its simulator process, and the socket that carries them."""

import io
import json
import socket
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.testbenches.compare import Comparison
from bittrue.testbenches.exports.model import Argument, Binding, Export, Interface, Pin
from bittrue.testbenches.options import Options
from bittrue.testbenches.results import PortTraffic, Result, Traffic
from bittrue.vectors import codec
from bittrue.vectors.case import Call
from bittrue.vectors.timing import Timing

#: The child finds its end of the socket, and a pipe that closes when the parent dies, in these.
SOCKET_VARIABLE = "BITTRUE_SOCKET"
LIFELINE_VARIABLE = "BITTRUE_LIFELINE"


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


@dataclass(frozen=True)
class PowerDown:
    pass


@dataclass(frozen=True)
class CallRequest:
    call: Call
    timing: Timing
    seed: int
    index: int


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


_CLASSES = (
    *(Setup, PowerUp, PowerDown, CallRequest, Progress, Verdict, Failed),
    *(Export, Pin, Interface, Binding, Argument, Options, Timing, Call),
    *(Result, PortTraffic, Traffic, Comparison),
)
_LENGTH = struct.Struct("<Q")


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 << 20)
        self._connection = connection
        self._reader = connection.makefile("rb")

    def send(self, message: object) -> None:
        arrays: list[NDArray[Any]] = []
        tree = codec.encode(message, arrays)
        body = io.BytesIO()
        body.write(json.dumps([len(arrays), tree]).encode() + b"\n")
        for array in arrays:
            np.lib.format.write_array(body, array, allow_pickle=False)
        self._connection.sendall(_LENGTH.pack(body.tell()))
        self._connection.sendall(body.getbuffer())

    def receive(self) -> Any:
        """Return the next message. Raises EOFError once the other side has gone."""
        body = io.BytesIO(self._read(_LENGTH.unpack(self._read(_LENGTH.size))[0]))
        count, tree = json.loads(body.readline())
        arrays = [np.lib.format.read_array(body, allow_pickle=False) for _ in range(count)]
        return codec.decode(tree, arrays, _CLASSES)

    def close(self) -> None:
        self._reader.close()
        self._connection.close()

    def _read(self, size: int) -> bytes:
        data = self._reader.read(size)
        if len(data) < size:
            raise EOFError
        return data

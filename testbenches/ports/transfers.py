"""What crosses the ports in one call, as bytes and addresses."""

import enum
import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bittrue.testbenches.design.elements import Bytes, Data, Element
from bittrue.testbenches.design.export import Argument, Binding
from bittrue.testbenches.design.wholes import Whole
from bittrue.testbenches.ports.framing import Frame
from bittrue.vectors.case import Call
from bittrue.vectors.stream import Stream

MAX_ARGUMENT_BYTES = 1 << 30
#: The first so many words nearly always tell whether an array has changed.
GLANCE_WORDS = 256
# Noise is slow to make, so it repeats. The period is a prime, which no row or tile shares.
_NOISE_BYTES = 65_521
_NO_CALL = Call({})


@dataclass
class Buffer:
    """A pointer argument's bytes in the device's address space."""

    name: str
    content: Bytes
    #: The port that reaches it; every port if None.
    port: str | None
    bus_bytes: int
    address_bits: int
    #: Set beforehand, it is kept.
    address: int | None = None
    #: The memory that it is a part of, if other pointers reach that too.
    inside: "Buffer | None" = None
    #: If `content` is the only copy, this gets another before the device first writes to it. One
    #: more byte, at the end, is then 1.
    backup: Bytes | None = None

    @property
    def start(self) -> int:
        assert self.address is not None
        return self.address

    @property
    def end(self) -> int:
        return self.start + self.content.size


@dataclass(frozen=True)
class Input:
    argument: Argument
    way: Binding
    #: One row of little-endian bytes for each value.
    rows: Bytes
    #: The shape in which the words were passed.
    shape: tuple[int, ...] = ()
    #: Its side channels, if it was passed with them.
    stream: Stream | None = None

    def scalar(self) -> int:
        """Return the only value, cut to the bits of its register or pin."""
        return int.from_bytes(self.rows.tobytes(), "little") & (1 << self.way.bits) - 1


@dataclass(frozen=True)
class Output:
    """Where one result is found, and how its bytes are read."""

    argument: Argument
    #: None for a buffer in memory.
    way: Binding | None
    element: Element
    size_bytes: int
    #: What the caller passed for it, which gives the shape.
    like: Data | None
    #: What it held before the call, if the device may leave it alone.
    before: Bytes | None = None
    #: It is an array in a memory, so it keeps `before` wherever the device writes nothing.
    is_stored: bool = False
    #: The bytes of it, as start and end, that another pointer reaches too, by that one's name.
    shared_bytes: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    #: What a memory held before the call, if a host cannot write `before` into it.
    found: Bytes | None = None
    framing: str = "none"
    frame: Frame | None = None
    #: Side signals of its stream that nothing checks.
    ignored: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    #: Of its stream. If a `Stream` is expected of it or was passed for it, `stream` is that.
    bus_bytes: int = 0
    stream: Stream | None = None
    is_verbatim: bool = False
    #: Whether the model gave a value for it. None if there is no model.
    is_expected: bool | None = None
    #: The C argument that it is a part of, if the call is in those terms.
    whole: Whole | None = None
    #: Of that whole as the call gave it, unless it is a struct.
    whole_shape: tuple[int, ...] | None = None
    #: Of a buffer in memory.
    address: int | None = None
    #: It was not passed, so `before` is bittrue's own noise.
    starts_as_noise: bool = False
    tolerance_ulps: int = 0
    #: It is an integer that may carry a float's bits, since the device has floating-point cores.
    may_hold_floats: bool = False
    #: What may explain a wrong value of it.
    hints: tuple[str, ...] = ()
    #: Set if `before` is only a glance at a large buffer's noise. It returns all of that.
    remake_before: Callable[[], Bytes] | None = None

    @property
    def label(self) -> str:
        return self.whole.name if self.whole else self.argument.name

    def all_before(self) -> Bytes:
        assert self.before is not None
        return self.remake_before() if self.remake_before else self.before

    def spans_under(self, names: Container[str]) -> list[tuple[int, int]]:
        """Return its bytes that lie under the pointers with these names, in whole values."""
        size, total = self.size_bytes, 0 if self.before is None else self.before.size
        spans = (span for name, span in self.shared_bytes.items() if name in names)
        clipped = ((max(start, 0), min(end, total)) for start, end in spans)
        return [(start - start % size, end + -end % size) for start, end in clipped if start < end]

    @property
    def word_shape(self) -> tuple[int, ...] | None:
        return None if self.like is None else self.element.word_shape(self.like.shape)

    def decode(self, payload: Bytes, may_alias: bool = False) -> Any:
        """With `may_alias`, the value may be a view of `payload`."""
        missing = -payload.size % self.size_bytes
        whole = np.pad(payload.ravel(), (0, missing)) if missing else payload
        decode = self.element.view if may_alias else self.element.decode
        values = decode(whole.reshape(-1, self.size_bytes), self.like)
        if self.like is not None and values.size == self.like.size:
            return values.reshape(self.like.shape)[()]
        shape = self.argument.shape
        is_whole = shape and self.element.lanes > 1 and values.size == math.prod(shape)
        return values.reshape(shape) if is_whole and len(values) > 1 else values

    def decode_scalar(self, payload: Bytes) -> Any:
        """A scalar that the device never wrote keeps its value, or else is an empty array."""
        if not payload.size and self.before is not None:
            payload = self.before
        value = self.decode(payload)
        if self.like is not None or value.size != self.element.lanes:
            return value
        shape = self.argument.shape
        return value.reshape(shape) if shape and math.prod(shape) == value.size else value[0]


@dataclass
class Plan:
    """All that a host must do to make one call. The device works on these very arrays."""

    buffers: list[Buffer] = field(default_factory=list)
    #: By port kind, then by interface or pin. Each kind decides what it keeps here.
    inputs: defaultdict[type, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))
    #: By argument name.
    outputs: dict[str, Output] = field(default_factory=dict)
    size_bytes: int = 0
    #: For a device that takes one sample a clock, how many this call has. Otherwise 0.
    samples: int = 0
    #: Its buffers may lie where those of an earlier call did.
    reuses_addresses: bool = False
    #: Of its longest input stream.
    input_beats: int = 1
    #: What a host may do in any order is done in a random one.
    is_shuffled: bool = False
    noise_seed: bytes = b""
    #: The call, with each whole split into its parts. Only `make_plan` sets it, for the board.
    call: Call = _NO_CALL
    #: The wholes to put together from the outputs, with the value that gives each one's shape.
    wholes: Mapping[Whole, Data | None] = field(default_factory=dict)
    #: What about the arguments may explain a hang, a stray access or a wrong value.
    hints: list[str] = field(default_factory=list)

    def noise(self, name: str, size_bytes: int, into: Bytes | None = None) -> Bytes:
        """Return the same random bytes whenever this call of this case is planned."""
        return noise(self.noise_seed + name.encode(), size_bytes, into)


def noise(seed: bytes, size_bytes: int, into: Bytes | None = None) -> Bytes:
    period = np.frombuffer(hashlib.shake_128(seed).digest(min(size_bytes, _NOISE_BYTES)), np.uint8)
    into = np.empty(size_bytes, np.uint8) if into is None else into
    rest = size_bytes % _NOISE_BYTES
    if size_bytes >= _NOISE_BYTES:
        into[: size_bytes - rest].reshape(-1, _NOISE_BYTES)[:] = period
    into[size_bytes - rest :] = period[:rest]
    return into


class Needs(enum.Flag):
    """What must happen between two calls, because of something that they share."""

    NOTHING = 0
    #: The earlier call has released its inputs.
    READY = enum.auto()
    #: The earlier call is done.
    DONE = enum.auto()
    #: The host reads or writes registers.
    HOST = enum.auto()
    #: The device has fallen silent.
    QUIET = enum.auto()


class Stamps(NamedTuple):
    """The cycles of one call, counted from power-up."""

    #: The start command.
    began: int
    #: The first cycle of ap_start; None if the device does not show it.
    started: int | None
    #: The first cycle of ap_done, or else the cycle in which the host saw it.
    done: int
    #: Both ap_done and the last stream beat have come.
    ended: int

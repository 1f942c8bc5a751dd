"""What a kind of port must provide. docs/architecture.md shows how to add one."""

import abc
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.testbenches.design.elements import Bytes
from bittrue.testbenches.design.export import Argument, Binding, Export, Interface, Pin
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.ports.free_pins import FreePins
from bittrue.testbenches.ports.transfers import Buffer, Input, Needs, Output, Plan, Stamps
from bittrue.vectors.manifest import Kind
from bittrue.vectors.stream import Stream

#: What a port saw of each output of one call, by argument name. `PortKind.decode` reads it.
Captured = dict[str, Any]


class Bus(Protocol):
    """The native models of a running device. `call` is an index into the current batch."""

    def load(
        self, port: str, call: int, data: NDArray[Any] | None, count: int, *settings: int
    ) -> None:
        """Call `Port::load` of native/port.h."""

    def load_each(self, port: str, rows: Bytes | None, count: int, *settings: int) -> None:
        """Load every call of the batch in turn, each with its own row."""

    def collect(self, port: str, record: int = 0) -> Bytes:
        """Call `Port::collect`."""

    def map(self, call: int, buffer: Buffer) -> None: ...

    async def access(self, bundle: str, accesses: NDArray[np.void]) -> None:
        """Make AXI-Lite accesses in turn, and fill in their results."""

    async def pause(self, cycles: int) -> None:
        """Let the device run."""


@dataclass(frozen=True)
class NativePort:
    #: The name under which a header gives it to `BT_PORT_MODEL`.
    model: str
    name: str
    #: By role.
    pins: Mapping[str, Pin]
    #: cocotbext-axi may drive it instead, while the native model only watches.
    is_axi: bool = False


@dataclass(frozen=True)
class Channel:
    """Pins that make one transfer in each cycle in which `VALID` and any `READY` are high."""

    name: str
    handshake: Mapping[str, Pin]
    #: By AXI's names without the channel's, such as `ADDR` and `DATA`.
    payload: Mapping[str, Pin]


@dataclass(frozen=True)
class Extent:
    """What a port tells of an array's length, for the bench that `init` writes."""

    length: int
    is_exact: bool = False
    #: An argument that looks like a size is the better guess.
    follows_size: bool = False


@dataclass(frozen=True)
class BoardInput:
    port: str
    kind: Kind
    content: Bytes
    word_bytes: int


class PortKind(abc.ABC):
    """All the ports of one kind on one device. In a simulation it lives for one power-up."""

    #: The `Interface.protocol`s that it serves.
    protocols: ClassVar[tuple[str, ...]] = ()
    #: The `Binding.kind`s that it serves, and what a vector set calls an output of each.
    bindings: ClassVar[Mapping[str, Kind]] = {}
    #: Kinds with a lower number claim their pins first.
    order: ClassVar[int] = 50
    #: Whether its native models count their traffic.
    counts_traffic: ClassVar[bool] = False

    def __init__(self, export: Export, options: Options) -> None:
        self.export, self.options = export, options

    # ---- Reading an export ----

    @classmethod
    @abc.abstractmethod
    def claim(cls, pins: FreePins) -> None:
        """Take the pins that form this kind's interfaces, and add their bindings."""

    def describe(self, interface: Interface) -> str:
        """Return the details of an interface for `inspect`."""
        addresses = [pin for role, pin in interface.pins.items() if "addr" in role.lower()]
        parts = [f"{interface.data.bits}-bit data"]
        return ", ".join(parts + [f"{pin.bits}-bit address" for pin in addresses[:1]])

    def route(self, way: Binding) -> str:
        """Return what carries an argument, for `inspect`."""
        return f"{self.export.interfaces[way.where].protocol} {way.where}, {way.bits} bits"

    def is_read(self, way: Binding) -> bool:
        """Whether the device can read an argument that has this way in."""
        return True

    def is_written(self, way: Binding) -> bool:
        return True

    def extent(self, way: Binding) -> Extent | None:
        """None for a scalar."""
        return None

    # ---- Planning a call ----

    def packs(self, way: Binding) -> bool:
        """Whether narrow values are packed into its words, as a DMA would."""
        return False

    def slot_bytes(self, way: Binding) -> int:
        """Return the room that one word takes."""
        return (way.bits + 7) // 8

    def add_input(self, plan: Plan, given: Input) -> None:
        raise InputError(f"a {given.way.kind} takes no input")

    def add_output(self, plan: Plan, output: Output) -> None:
        """Called once all the inputs have been added.

        What it makes serves later calls too, so only types and shapes may decide it, not values.
        """
        plan.outputs[output.argument.name] = output

    def needs(self, earlier: Plan, later: Plan) -> Needs:
        """Return what keeps the later of two calls from starting while the earlier one runs."""
        return Needs.NOTHING

    def settings(self, plan: Plan) -> object:
        """Return the inputs that a free-running device sees all the time, to compare calls by."""
        return None

    def board_inputs(self, plan: Plan) -> Iterable[BoardInput]:
        return ()

    # ---- Running a batch of calls, in this order ----

    def native_ports(self, interface: Interface) -> Iterable[NativePort]:
        return ()

    def other_native_ports(self) -> Iterable[NativePort]:
        """Return the models of pins that are in no interface."""
        return ()

    async def watch(self, bus: Bus, plan: Plan) -> None:
        """Look at a free-running device before its inputs change."""
        return

    def load(self, bus: Bus, plans: Sequence[Plan]) -> None:
        """Hand over what must be in place before a call's registers are written."""
        return

    async def write(self, bus: Bus, plan: Plan) -> None:
        """Do what a host does before it starts a call."""
        return

    def open(self, bus: Bus, plans: Sequence[Plan]) -> None:
        """Start to send and to receive."""
        return

    async def read_back(self, bus: Bus, plan: Plan) -> Captured:
        """Do what a host does once a call is done."""
        return {}

    def collect(
        self, bus: Bus, plans: Sequence[Plan], stamps: Sequence[Stamps]
    ) -> Sequence[Captured]:
        """Return what each call gave, once the device has fallen silent."""
        return ()

    def decode(self, output: Output, captured: Any) -> Any:
        """Return an output's value. Raises DeviceError if it breaks a rule of the port."""
        return output.decode(captured)

    def stream(self, output: Output, captured: Any) -> Stream | None:
        """Return an output's beats with their side channels, for `Result.streams`."""
        return None

    def after_reset(self) -> None:
        return

    # ---- Optionally, running many calls of one word an argument with no Python for each ----

    def takes_table(self, plan: Plan) -> bool:
        """Whether the methods below serve calls that differ from this one only in their values."""
        return False

    def as_column(self, given: Input) -> Input:
        """Return the rows to send, one for each call. A stable input waits if its row changes."""
        return given

    def load_table(self, bus: Bus, columns: Sequence[Input]) -> None:
        """As `load`. The columns are those of every kind."""
        return

    def open_table(self, bus: Bus, columns: Sequence[Input], plan: Plan) -> None:
        return

    def collect_table(
        self, bus: Bus, plan: Plan, began: NDArray[np.int64], ended: NDArray[np.int64]
    ) -> dict[str, Bytes] | None:
        """Return each output's row for each call. With None, `collect` is left to tell."""
        return {}

    # ---- Logging transfers ----

    def channels(self, interface: Interface) -> Iterator[Channel]:
        """By default, each `xVALID` makes a channel of the roles that start with `x`."""
        pins = interface.pins
        for prefix in (role.removesuffix("VALID") for role in pins if role.endswith("VALID")):
            own = {
                role.removeprefix(prefix): pins[role] for role in pins if role.startswith(prefix)
            }
            handshake = {role: own.pop(role) for role in list(own) if role in ("VALID", "READY")}
            yield Channel(prefix, handshake, own)

    # ---- For subclasses ----

    def inputs(self, plan: Plan) -> dict[str, Any]:
        return plan.inputs[type(self)]

    def outputs(self, plan: Plan) -> Iterator[tuple[str, Output, Binding]]:
        """Yield the outputs that leave through this kind."""
        for name, output in plan.outputs.items():
            if output.way and output.way.kind in self.bindings:
                yield name, output, output.way

    def is_stable(self, argument: Argument) -> bool:
        """Whether an input must keep its value until the call is done."""
        return argument.is_stable or not self.options.overlap


def refuse_array(given: Input, advice: str = "") -> None:
    if len(given.rows) != 1:
        raise InputError(f"it is a scalar, but {len(given.rows)} values were given{advice}")

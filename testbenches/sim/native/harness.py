"""The Python side of api.cpp."""

import contextlib
import ctypes
import enum
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import DeviceError, InputError
from bittrue.testbenches.calls.counters import Measured
from bittrue.testbenches.design.export import Export, Pin
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.ports.kind import NativePort
from bittrue.testbenches.ports.observers import RECORDS, Observer, Records, Window
from bittrue.testbenches.ports.registry import Ports
from bittrue.testbenches.ports.transfers import Buffer
from bittrue.vectors.timing import Timing, latency_range


class Goal(enum.IntEnum):
    ANSWERS = 0  # The register accesses are done.
    CALLS = 1  # Every call of the batch has ended.
    QUIET = 2  # Nothing has moved for some cycles.
    CYCLES = 3
    FOREVER = 4


class Status(enum.IntEnum):
    RUNNING = 0
    REACHED = 1
    FAULTED = 2


class _Timing(ctypes.Structure):
    _fields_ = (("integers", ctypes.c_uint64 * 9), ("reals", ctypes.c_double * 3))


# The result, then the arguments: p is a pointer, s a string, u a 64-bit integer and v nothing.
_SIGNATURES = {
    "open": "pu", "close": "vp", "add_port": "ppssusp", "add_reset": "vppu", "reset": "vpuu",
    "set_timing": "vppuuu", "suspend_stalls": "vp", "resume_stalls": "vp", "open_batch": "vpu",
    "schedule": "vpuuu", "map": "vpussupup", "load": "vpupuuuuu", "present": "vp",
    "load_each": "vpppuuuuuu", "counted_ports": "sp",
    "start_measuring": "vp", "begin": "vp", "accept": "vp", "finish": "vp", "run_freely": "vp",
    "release_inputs": "vp", "capture_outputs": "vp", "collect": "ppup", "records": "ppp",
    "calls_begun": "up", "calls_ended": "up", "aim": "upuu", "tick": "up", "run": "upppu",
    "cycle": "up", "violate": "vpsss", "fault_kind": "sp", "fault": "sp",
}  # fmt: skip
_TYPES = {"p": ctypes.c_void_p, "s": ctypes.c_char_p, "u": ctypes.c_uint64, "v": None}


@functools.cache
def _functions(library: str) -> dict[str, Any]:
    loaded = ctypes.CDLL(library)
    functions = {name: getattr(loaded, f"bt_{name}") for name in _SIGNATURES}
    for name, letters in _SIGNATURES.items():
        functions[name].restype = _TYPES[letters[0]]
        functions[name].argtypes = [_TYPES[letter] for letter in letters[1:]]
    return functions


@functools.cache
def _device_library(path: str) -> ctypes.CDLL:
    library = ctypes.CDLL(path)
    library.bt_device_open.restype = ctypes.c_void_p
    return library


class DeviceModel:
    """One power-up of a Verilated device. A `state_seed` of 0 starts it all zero."""

    def __init__(self, path: str, export: Export, state_seed: int, waves: str | None) -> None:
        self.library = _device_library(path)
        pins = export.signals
        addresses = (ctypes.c_void_p * len(pins))()
        self.handle = self.library.bt_device_open(state_seed, waves and waves.encode(), addresses)
        #: Where each pin's value is.
        self.storage = dict(zip((pin.name for pin in pins), addresses, strict=True))

    def dump_only(self, window: Window) -> None:
        self.library.bt_device_window(ctypes.c_void_p(self.handle), *map(ctypes.c_uint64, window))

    @property
    def has_state(self) -> bool:
        """Only Verilator's plain build shows its variables."""
        return hasattr(self.library, "bt_device_state")

    def state(self) -> NDArray[np.uint8]:
        """Return a copy of all the design's variables."""
        self.library.bt_device_state.restype, size = ctypes.c_void_p, ctypes.c_uint64()
        address = self.library.bt_device_state(ctypes.c_void_p(self.handle), ctypes.byref(size))
        return np.frombuffer(ctypes.string_at(address, size.value), np.uint8)

    def close(self) -> None:
        self.library.bt_device_close(ctypes.c_void_p(self.handle))


class Harness:
    """The native models of one device, from power-up to power-down.

    They work on the memory that `storage` gives for each pin, and on arrays that stay referenced
    here. With `drives_axi` off they only watch the AXI ports, which other models then drive.
    """

    def __init__(
        self, library: str, export: Export, storage: Mapping[str, int], drives_axi: bool
    ) -> None:
        self._c = _functions(library)
        self._handle = self._c["open"](export.runs_freely)
        self._storage = storage
        self._bus_bytes = sum(2 * port.data.bytes for port in export.interfaces.values())
        self._observers: list[str] = []
        self._ports: dict[str, int] = {}
        self._batch_arrays: list[NDArray[Any]] = []
        self._size = (ctypes.c_uint64 * 1)()
        self._accesses: dict[str, NDArray[np.void]] = {}
        self.tick: Callable[[], int] = functools.partial(self._c["tick"], self._handle)
        for name, active_high in export.resets.items():
            self._call("add_reset", storage[name], active_high)
        pins = export.signals
        addresses = (ctypes.c_void_p * len(pins))(*(storage.get(pin.name) for pin in pins))
        for port, layout in _native_ports(export):
            if all(pin.name in storage for pin in port.pins.values()):
                how = port.name.encode(), drives_axi or not port.is_axi, layout, addresses
                self._ports[port.name] = self._call("add_port", port.model.encode(), *how)
                if not self._ports[port.name]:
                    raise InputError(f"{port.name} is an unknown kind of port: {port.model!r}")
        self._counted_ports: str = self._call("counted_ports").decode()
        self.open_batch(1)

    def observe(self, observer: Observer) -> None:
        pins, name = observer.pins, f"observer {len(self._observers)}"
        addresses = (ctypes.c_void_p * len(pins))(*(self._storage[p.name] for p in pins.values()))
        layout = " ".join(f"{role} {n} {pins[role].bits}" for n, role in enumerate(pins))
        how = observer.model.encode(), name.encode(), False, layout.encode(), addresses
        self._ports[name] = self._call("add_port", *how)
        self._observers.append(name)
        self.load(name, 0, None, 0, *observer.window)

    def observed(self) -> tuple[Records, ...]:
        return tuple([self.collect(name, n) for n in range(RECORDS)] for name in self._observers)

    def has_port(self, name: str) -> bool:
        return name in self._ports

    def close(self) -> None:
        self._call("close")
        self._handle = None

    def _call(self, function: str, *arguments: Any) -> Any:
        return self._c[function](self._handle, *arguments)

    def _lend(self, array: NDArray[Any]) -> int:
        self._batch_arrays.append(array)
        return _address(array)

    # ---- Pins ----

    def poke(self, pin: Pin, value: int) -> None:
        ctypes.memmove(self._storage[pin.name], value.to_bytes(pin.bytes, "little"), pin.bytes)

    def peek(self, pin: Pin) -> NDArray[np.uint8]:
        return np.frombuffer(ctypes.string_at(self._storage[pin.name], pin.bytes), np.uint8)

    def reset(self, cycles: int, grace_edges: int) -> None:
        self._call("reset", cycles, grace_edges)

    # ---- Setting up a batch ----

    def set_timing(
        self,
        timing: Timing,
        seed: int,
        watchdog_cycles: int,
        max_cycles: int,
        address_first: bool = False,
    ) -> None:
        native, our_own_delays = _native_timing(timing, address_first, self._bus_bytes)
        self._call("set_timing", native, seed, watchdog_cycles + our_own_delays, max_cycles)

    @contextlib.contextmanager
    def without_stalls(self) -> Iterator[None]:
        """What happens inside leaves the later stalls of a seed as they would have been."""
        self._call("suspend_stalls")
        yield
        self._call("resume_stalls")

    def open_batch(self, calls: int) -> None:
        """Forget the previous batch's calls, buffers and inputs."""
        self._call("open_batch", calls)
        self._calls, self._batch_arrays = calls, []

    def schedule(self, call: int, waits_for_done: bool, gap_cycles: int) -> None:
        self._call("schedule", call, waits_for_done, gap_cycles)

    def map(self, call: int, buffer: Buffer) -> None:
        names = buffer.name.encode(), (buffer.port or "").encode()
        content = self._lend(buffer.content), buffer.content.size
        backup = None if buffer.backup is None else self._lend(buffer.backup)
        self._call("map", call, *names, buffer.start, *content, backup)

    def load(
        self, port: str, call: int, data: NDArray[Any] | None, count: int, *settings: int
    ) -> None:
        address = None if data is None else self._lend(data)
        self._c["load"](self._ports[port], call, address, count, *(*settings, 0, 0, 0, 0)[:4])

    def load_each(self, port: str, rows: NDArray[Any] | None, count: int, *settings: int) -> None:
        data = (None, 0) if rows is None else (self._lend(rows), rows[0].nbytes)
        self._call("load_each", self._ports[port], *data, count, *(*settings, 0, 0, 0, 0)[:4])

    def submit(self, bundle: str, accesses: NDArray[np.void]) -> None:
        self._accesses[bundle] = accesses
        self._c["load"](self._ports[bundle], 0, _address(accesses), len(accesses), 0, 0, 0, 0)

    # ---- The steps of a call, which ports/native/batch.h describes ----

    def present(self) -> None:
        self._call("present")

    def start_measuring(self) -> None:
        self._call("start_measuring")

    def begin(self) -> None:
        self._call("begin")

    def accept(self) -> None:
        self._call("accept")

    def finish(self) -> None:
        self._call("finish")

    def run_freely(self) -> None:
        self._call("run_freely")

    def release_inputs(self) -> None:
        self._call("release_inputs")

    def capture_outputs(self) -> None:
        self._call("capture_outputs")

    # ---- Results ----

    @property
    def calls_begun(self) -> int:
        return self._call("calls_begun")

    @property
    def calls_ended(self) -> int:
        return self._call("calls_ended")

    def collect(self, port: str, record: int = 0) -> NDArray[np.uint8]:
        address = self._c["collect"](self._ports[port], record, self._size)
        return np.frombuffer(ctypes.string_at(address, self._size[0]), np.uint8)

    def records(self) -> Measured:
        """Return each call's cycles, and each port's traffic while it served that call."""
        address = self._call("records", self._size)
        return Measured(self._counted_ports, self._calls, ctypes.string_at(address, self._size[0]))

    # ---- Time ----

    def aim(self, goal: Goal, cycles: int = 0) -> int:
        return self._c["aim"](self._handle, goal, cycles)

    def run(self, device: DeviceModel, cycles: int) -> int:
        return self._c["run"](self._handle, device.library.bt_device_clock, device.handle, cycles)

    @property
    def cycle(self) -> int:
        return self._c["cycle"](self._handle)

    def violate(self, rule: str, port: str, what: str) -> None:
        self._call("violate", rule.encode(), port.encode(), what.encode())

    def fault(self) -> DeviceError:
        return DeviceError(self._call("fault_kind").decode(), self._call("fault").decode())


@functools.lru_cache(maxsize=8)
def _native_ports(export: Export) -> list[tuple[NativePort, bytes]]:
    """Return each native port with the layout of its pins. Every power-up needs them."""
    indices = {pin.name: index for index, pin in enumerate(export.signals)}
    ports = []
    for port in Ports(export, Options()).native_ports():
        roles = (f"{role} {indices[pin.name]} {pin.bits}" for role, pin in port.pins.items())
        ports.append((port, " ".join(roles).encode()))
    return ports


@functools.lru_cache(maxsize=256)
def _native_timing(timing: Timing, address_first: bool, bus_bytes: int) -> tuple[Any, int]:
    """Return a reference to the C++ form, and the longest that it holds a device up."""
    reads, writes = map(latency_range, (timing.read_latency_cycles, timing.write_latency_cycles))
    flags = (timing.longest_stall_cycles, timing.ready_waits_for_valid, timing.reorder)
    cycles_per_byte = 1 / timing.max_bytes_per_cycle if timing.max_bytes_per_cycle else 0
    native = _Timing(
        (*reads, *writes, *flags, address_first, timing.max_outstanding_bursts or 1 << 16),
        (timing.stall_probability, timing.error_probability, cycles_per_byte),
    )
    delay_cycles = max(reads[1], writes[1]) + timing.longest_stall_cycles
    return ctypes.byref(native), delay_cycles + int(cycles_per_byte * bus_bytes)


def _address(array: NDArray[Any]) -> int:
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    except (TypeError, ValueError):  # It is empty or read-only. This way takes four times as long.
        assert array.flags.c_contiguous
        return array.ctypes.data

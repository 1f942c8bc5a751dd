"""A netlist as registers, memories and the logic between them, on one clock."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from bittrue.testbenches.design.export import Export
from bittrue.testbenches.sparse import cells
from bittrue.testbenches.sparse.cells import Operation, UnsupportedError
from bittrue.testbenches.sparse.logic import (
    ONE,
    UNKNOWN,
    UNUSED,
    ZERO,
    Bit,
    Logic,
    Signal,
    Value,
    constant,
    number_of,
    resized,
)
from bittrue.testbenches.sparse.netlist import REGISTERS, Cell, Net, Netlist

#: The attribute that netlist.ys.j2 puts on each variable that registers drive.
IS_REGISTER = "bittrue_register"
#: bittrue's own RTL has these in place of `$readmemh` and of `$fdisplay` in a `final` block.
#: A variable is loaded from a line of a file, and a vector of 64-bit numbers is written as a line.
LOADS, LINE, REPORTS = "bittrue_loads", "bittrue_line", "bittrue_reports"
MAX_MEMORY_BITS = 1 << 32
_KNOWN = (*REGISTERS, "$memrd_v2", "$memwr_v2", "$dlatch", *cells.KINDS)


@dataclass(frozen=True)
class Start:
    """What a register or a memory holds at power-up."""

    variable: str
    #: Its place in that variable.
    first_bit: int
    #: A `0`, `1` or `x` for each bit, lowest first. None if no bit of the variable has a value.
    pattern: str | None


@dataclass(frozen=True)
class FileLine:
    file: str
    line: int


@dataclass(frozen=True)
class Register:
    value: Value
    enable: Bit
    data: Signal
    start: Start | None = None


@dataclass(frozen=True)
class WritePort:
    enable: Bit
    address: Signal
    data: Signal
    #: The bits that it writes; empty if all.
    mask: Signal


@dataclass
class Memory:
    #: A one-bit token for the contents. Reads depend on it, so that a write marks them dirty.
    value: Value
    bits: int
    words: int
    first_address: int
    start: Start
    #: Of two that write one bit, the later wins.
    ports: list[WritePort] = field(default_factory=list)
    #: Each write moves all the words up by one. That takes one step in a ring buffer.
    is_shift_register: bool = False


class Circuit:
    """The netlist is that of the wrapper in toolchain/templates/device.sv.j2."""

    def __init__(self, netlist: Netlist, export: Export) -> None:
        self.logic = logic = Logic()
        self.registers: list[Register] = []
        self.memories: dict[Value, Memory] = {}
        #: Stored values that come from a file.
        self.loaded: dict[Value, FileLine] = {}
        #: Whether an assertion has failed, or the RTL has ended the simulation.
        self.stopped = logic.stored(1)
        #: What the outputs depend on. groups.py finds that out.
        self.live: set[Value] = set()
        self._netlist, self._clock = netlist, netlist.pins["tick"][0]
        self._bits: dict[Net, Bit] = {"0": ZERO, "1": ONE}
        self._memory_names: dict[str, Memory] = {}
        self._contents = _contents(netlist)
        pins = [(pin, netlist.pins[f"p{index}"]) for index, pin in enumerate(export.signals)]
        self.inputs = {pin.name: self._source(nets) for pin, nets in pins if pin.is_input}
        reported = self._read_attributes()
        # Between cycles the clock is low.
        outputs = {
            pin.name: ["0" if net == self._clock else net for net in nets]
            for pin, nets in pins
            if not pin.is_input
        }
        checks = [cell for cell in netlist.cells if cell.kind == "$check"]
        needed = [*outputs.values(), *(nets for _, nets in reported)]
        needed += [list(cell.inputs[port]) for cell in checks for port in ("A", "EN", "TRG")]
        self._convert(netlist.in_order(itertools.chain(*needed)), checks)
        self.outputs = {name: self._signal(nets) for name, nets in outputs.items()}
        self.reports = [(file, self._signal(nets)) for file, nets in reported]

    def _convert(self, order: Sequence[Cell], checks: Sequence[Cell]) -> None:
        stored: dict[Cell, Signal] = {}
        parts: dict[Cell, list[tuple[Value, Start]]] = {}
        starts = _starts(self._netlist)
        for cell in order:
            if cell.kind not in _KNOWN:
                raise cell.refusal(f"a cell of Yosys's type {cell.kind}")
            if cell.kind in REGISTERS:
                parts[cell] = [(self.logic.stored(bits), s) for bits, s in _runs(cell, starts)]
                stored[cell] = tuple(bit for value, _ in parts[cell] for bit in value.signal)
                result = self._after_reset(cell, stored[cell])
            else:
                result = () if cell.kind == "$memwr_v2" else self._result(cell)
            self._bits.update(zip(cell.result, result, strict=True))
        for cell, values in parts.items():
            self._check_clock(cell, "CLK", "a register")
            following = iter(self._after_reset(cell, self._input(cell, "D")))
            for value, start in values:
                own = tuple(itertools.islice(following, value.bits))
                enable, data = self.logic.enabled(own, value.signal)
                self.registers.append(Register(value, enable, data if enable else own, start))
        writes = (cell for cell in order if cell.kind == "$memwr_v2")
        for cell in sorted(writes, key=lambda cell: cell.number("PORTID")):
            self._add_write_port(cell)
        for memory in self.memories.values():
            self._find_shift_register(memory)
        self.registers.append(Register(self.stopped, self._failure(checks), (ONE,)))

    def _source(self, nets: Sequence[Net]) -> Value:
        value = self.logic.stored(len(nets))
        self._bits.update(zip(nets, value.signal, strict=True))
        return value

    def _read_attributes(self) -> list[tuple[str, list[Net]]]:
        reported = []
        for wire in self._netlist.wires.values():
            stated = wire["attributes"]
            if LOADS in stated:
                value = self._source(self._netlist.nets(wire["bits"]))
                self.loaded[value] = FileLine(stated[LOADS], int(stated[LINE], 2))
            if REPORTS in stated:
                reported.append((stated[REPORTS], self._netlist.nets(wire["bits"])))
        return reported

    def _signal(self, nets: Sequence[Net]) -> Signal:
        return tuple(map(self._bits.get, nets, itertools.repeat(UNKNOWN)))

    def _input(self, cell: Cell, port: str) -> Signal:
        nets = cell.inputs[port]
        if self._clock in nets:
            raise cell.refusal("logic that reads the clock")
        signal = self._signal(nets)
        # Yosys fills the arms that a process never reaches with x. The RTL's own are nets.
        if cell.name.startswith("$procmux") and port != "S" and "x" in nets:
            return tuple(UNUSED if n == "x" else bit for n, bit in zip(nets, signal, strict=True))
        return signal

    def _result(self, cell: Cell) -> Signal:
        if cell.kind == "$memrd_v2":
            memory = self._memory(cell)
            return self._read(memory, self._address(memory, cell))
        ports = {port: self._input(cell, port) for port in cell.inputs}
        if cell.kind == "$dlatch":
            # Exports write `if (ce == 0) ... else if (ce == 1) ...`, which never holds a value.
            if ports["EN"] != constant(cell.number("EN_POLARITY"), 1):
                raise cell.refusal("a latch")
            return ports["D"]
        signed = "".join(port for port in "AB" if cell.number(f"{port}_SIGNED"))
        try:
            return cells.result(cell.kind, Operation(self.logic, ports, signed, len(cell.result)))
        except UnsupportedError as error:
            raise cell.refusal(str(error)) from None

    def _after_reset(self, cell: Cell, signal: Signal) -> Signal:
        """An asynchronous reset changes only with the clock, so it is a multiplexer on D and Q."""
        if cell.kind != "$aldff":
            return signal
        is_reset = self._input(cell, "ALOAD")[0] ^ cell.number("ALOAD_POLARITY") ^ 1
        return self.logic.choose(is_reset, self._input(cell, "AD"), signal)

    def _check_clock(self, cell: Cell, port: str, what: str) -> None:
        if list(cell.inputs[port]) != [self._clock]:
            raise cell.refusal(f"{what} that the top's clock does not drive directly")
        if not cell.number(f"{port}_POLARITY"):
            raise cell.refusal(f"{what} on the clock's falling edge")

    def _failure(self, checks: Sequence[Cell]) -> Bit:
        failures = []
        for cell in (check for check in checks if check.parameters["FLAVOR"] != "cover"):
            (holds,), (is_enabled,) = self._input(cell, "A"), self._input(cell, "EN")
            if failure := self.logic.every((is_enabled, holds ^ 1)):
                self._check_clock(cell, "TRG", "an assertion or a $finish")
                failures.append(failure)
        return self.logic.some(failures)

    # ---- Memories ----

    def _memory(self, cell: Cell) -> Memory:
        if (name := cell.memory) not in self._memory_names:
            shape = self._netlist.memories[name]
            if shape["width"] * shape["size"] > MAX_MEMORY_BITS:
                raise cell.refusal(f"a memory of over {MAX_MEMORY_BITS >> 23} MiB")
            start = Start(name, 0, self._contents.get(name))
            value = self.logic.stored(1)
            memory = Memory(value, shape["width"], shape["size"], shape["start_offset"], start)
            self.memories[value] = self._memory_names[name] = memory
        return self._memory_names[name]

    def _address(self, memory: Memory, cell: Cell) -> Signal:
        """As in Verilator, the bits beyond those that the last word needs do not count."""
        bits = max(memory.words - 1, 1).bit_length()
        address = resized(self._input(cell, "ADDR"), bits)
        if (number := number_of(address)) is not None:
            return constant(number - memory.first_address, bits)
        return self.logic.arithmetic("-", address, constant(memory.first_address, bits))

    def _read(self, memory: Memory, address: Signal) -> Signal:
        return self.logic.apply("read", memory.bits, address, memory.value.signal)

    def _add_write_port(self, cell: Cell) -> None:
        self._check_clock(cell, "CLK", "a memory")
        memory, mask = self._memory(cell), self._input(cell, "EN")
        address, data = self._address(memory, cell), self._input(cell, "DATA")
        if enable := self.logic.some(mask):
            is_partial = len(set(mask)) > 1
            memory.ports.append(WritePort(enable, address, data, mask if is_partial else ()))

    def _find_shift_register(self, memory: Memory) -> None:
        ports = {number_of(port.address): port for port in memory.ports}
        if len(memory.ports) != memory.words or set(ports) != set(range(memory.words)):
            return
        chain = [ports[word] for word in range(memory.words)]
        if memory.words > 1 and all(
            (later.enable, later.data) == (earlier.enable, self._read(memory, earlier.address))
            and not (earlier.mask or later.mask)
            for earlier, later in itertools.pairwise(chain)
        ):
            memory.ports, memory.is_shift_register = chain[:1], True


def _starts(netlist: Netlist) -> dict[Net, Start]:
    """Return the start of each bit of a register."""
    values: dict[Net, str] = {}
    for wire in netlist.wires.values():
        if initial := wire["attributes"].get("init"):
            known = zip(netlist.nets(wire["bits"]), initial[::-1], strict=True)
            values |= {net: value for net, value in known if value in "01"}
    starts = {}
    for name, wire in netlist.wires.items():
        if IS_REGISTER in wire["attributes"]:
            drivers = [netlist.drivers.get(net) for net in wire["bits"]]
            is_whole = all(cell and cell.kind in REGISTERS for cell in drivers)
            is_free = is_whole and values.keys().isdisjoint(wire["bits"])
            for place, net in enumerate(wire["bits"]):
                starts[net] = Start(name, place, None if is_free else values.get(net, "x"))
    return starts


def _runs(cell: Cell, starts: Mapping[Net, Start]) -> Iterator[tuple[int, Start]]:
    """Yield the bits and the start of each part of a register that is a slice of one variable."""
    bits = [starts[net] for net in cell.result]
    for _, run in itertools.groupby(
        range(len(bits)), lambda place: (bits[place].variable, bits[place].first_bit - place)
    ):
        first, *rest = (bits[place] for place in run)
        pattern = first.pattern and "".join(start.pattern or "x" for start in (first, *rest))
        yield 1 + len(rest), Start(first.variable, first.first_bit, pattern)


def _contents(netlist: Netlist) -> dict[str, str]:
    """Return the pattern of each memory that `initial` blocks fill."""
    fills = defaultdict(list)
    for cell in netlist.cells:
        if cell.kind in ("$meminit", "$meminit_v2"):
            fills[cell.memory].append(cell)
    contents = {}
    for name, found in fills.items():
        shape = netlist.memories[name]
        width = shape["width"]
        pattern = ["x"] * (width * shape["size"])
        for cell in sorted(found, key=lambda cell: cell.number("PRIORITY")):
            address = int("".join(map(str, cell.inputs["ADDR"]))[::-1], 2)
            first, mask = (address - shape["start_offset"]) * width, cell.inputs.get("EN")
            for place, value in enumerate(cell.inputs["DATA"], first):
                if 0 <= place < len(pattern) and (not mask or mask[place % width] == "1"):
                    pattern[place] = value if value in ("0", "1") else "x"
        contents[name] = "".join(pattern)
    return contents

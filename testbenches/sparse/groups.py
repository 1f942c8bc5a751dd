"""Divides a circuit into groups. A group is evaluated whole, in a cycle in which an input changed.

Small groups skip more logic, but each costs a test, and a comparison of each of its results.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from bittrue.testbenches.sparse.circuit import Circuit, Memory, Register
from bittrue.testbenches.sparse.logic import ONE, Bit, Signal, Value

# Neighbours are merged up to this size, in operations and registers.
_MERGED_SIZE = 40
# A group takes in logic that it alone reads up to this size, which keeps the C++ functions small.
_MOST_SIZE = 1500
# Two groups are neighbours if they share this much of their inputs.
_LEAST_SHARED = 0.2
# An input with more readers, such as a reset, says nothing about which of them work together.
_MOST_READERS = 32
_ROUNDS = 3


@dataclass(eq=False)
class Group:
    """A clocked group writes registers or a memory. The others are combinational."""

    nodes: list[Value] = field(default_factory=list)
    #: Nothing is written while this is low.
    enable: Bit = ONE
    registers: list[Register] = field(default_factory=list)
    memory: Memory | None = None
    #: The output pins that it writes.
    pins: dict[str, Signal] = field(default_factory=dict)
    #: A mask of the bits that it reads of each value from outside.
    inputs: dict[Value, int] = field(default_factory=dict)
    #: The group that copies its shadow registers, later in each cycle in which it is enabled.
    wakes: "Group | None" = None

    @property
    def written(self) -> list[Value]:
        return [self.memory.value] if self.memory else [each.value for each in self.registers]

    @property
    def is_clocked(self) -> bool:
        return bool(self.registers or self.memory)

    @property
    def size(self) -> int:
        return len(self.nodes) + len(self.registers) + len(self.pins)

    def operands(self) -> Iterator[Signal]:
        """Yield what it writes, and where."""
        yield from (register.data for register in self.registers)
        for port in self.memory.ports if self.memory else ():
            yield from ((port.enable,), port.address, port.data, port.mask)
        yield from self.pins.values()

    def take(self, other: "Group") -> None:
        self.nodes += other.nodes
        self.registers += other.registers
        self.pins |= other.pins
        for value, mask in other.inputs.items():
            self.inputs[value] = self.inputs.get(value, 0) | mask
        for node in self.nodes:
            self.inputs.pop(node, None)


def grouped(circuit: Circuit) -> tuple[list[Group], list[Group]]:
    """Return the clocked groups, and the combinational ones in an order of evaluation.

    Whatever no output depends on is left out.
    """
    ends, nodes = _live(circuit)
    clocked = [group for group in ends if group.is_clocked]
    logic = [Group([node], inputs=dict(node.inputs)) for node in nodes]
    logic += [group for group in ends if not group.is_clocked]
    pins = set(circuit.inputs.values())
    # Nothing marks the readers of an input pin dirty, so they are one group that always runs.
    sampling = [group for group in clocked if not pins.isdisjoint(group.inputs)]
    for other in sampling[1:]:
        sampling[0].take(other)
    clocked = _by_enable([group for group in clocked if pins.isdisjoint(group.inputs)])
    for _ in range(_ROUNDS):
        logic = _absorbed(logic, clocked)
        clocked = _with_neighbours(clocked, [group.memory and id(group) for group in clocked])
        logic = _with_children(_absorbed(logic, clocked))
        levels = _levels(logic)
        logic = sorted(_with_neighbours(logic, [levels[g] for g in logic]), key=levels.__getitem__)
    logic = _absorbed(logic, clocked)
    for group in (*clocked, *logic):
        group.nodes.sort(key=lambda node: node.number)
    return clocked + sampling[:1], logic


def _live(circuit: Circuit) -> tuple[list[Group], list[Value]]:
    """Return a group for each output, register and memory that matters, and the logic."""
    logic = circuit.logic
    writers = {each.value: Group([], each.enable, [each]) for each in circuit.registers}
    for value, memory in circuit.memories.items():
        writers[value] = Group([], logic.some(port.enable for port in memory.ports), memory=memory)
    ends = [Group(pins={name: signal}) for name, signal in circuit.outputs.items()]
    pending = [circuit.stopped, *logic.inputs(signal for _, signal in circuit.reports)]
    for group in ends:
        group.inputs = logic.inputs(group.operands())
        pending += group.inputs
    while pending:
        if (value := pending.pop()) not in circuit.live:
            circuit.live.add(value)
            if (writer := writers.get(value)) and writer.enable:
                writer.inputs = logic.inputs([(writer.enable,), *writer.operands()])
                ends.append(writer)
                pending += writer.inputs
            pending += value.inputs
    return ends, [value for value in logic.values if value.op and value in circuit.live]


def _by_enable(clocked: Sequence[Group]) -> list[Group]:
    """Merge the registers of one instance that have one enable."""
    merged, open_groups = [], dict[tuple[Bit, str], Group]()
    for group in clocked:
        start = group.registers[0].start if group.registers and group.enable != ONE else None
        key = group.enable, start.variable.rpartition(".")[0] if start else ""
        if start and key in open_groups and open_groups[key].size < _MERGED_SIZE:
            open_groups[key].take(group)
        else:
            merged.append(group)
            if start:
                open_groups[key] = group
    return merged


def _absorbed(logic: Sequence[Group], clocked: Sequence[Group]) -> list[Group]:
    """Move each combinational group that only one other reads into that one."""
    readers: dict[Value, set[Group]] = defaultdict(set)
    for group in clocked:
        for value in group.inputs:
            readers[value].add(group)
    kept = []
    for group in reversed(logic):
        host, others = group, {reader for node in group.nodes for reader in readers[node]}
        if len(others) == 1 and not group.pins and (only := others.pop()).size < _MOST_SIZE:
            host = only
            host.nodes += group.nodes
            for value, mask in group.inputs.items():
                host.inputs[value] = host.inputs.get(value, 0) | mask
            for node in group.nodes:
                host.inputs.pop(node, None)
        else:
            kept.append(group)
        for value in group.inputs:
            readers[value].add(host)
    return kept[::-1]


def _with_children(logic: Sequence[Group]) -> list[Group]:
    """Move a group that reads nothing but one other's results and inputs into that one."""
    kept, makers = [], dict[Value, Group]()
    for group in logic:
        host, parents = group, {makers[value] for value in group.inputs if value in makers}
        parent = parents.pop() if len(parents) == 1 else None
        if parent and parent.size + group.size <= _MERGED_SIZE:
            rest = [(value, mask) for value, mask in group.inputs.items() if value not in makers]
            host = group if any(m & ~parent.inputs.get(v, 0) for v, m in rest) else parent
        makers |= dict.fromkeys(group.nodes, host)
        if host is group:
            kept.append(group)
        else:
            host.take(group)
    return kept


def _levels(logic: Sequence[Group]) -> dict[Group, int]:
    """Groups of one level do not read each other, so merging them makes no loop."""
    levels, made_at = {}, dict[Value, int]()
    for group in logic:
        levels[group] = 1 + max((made_at.get(value, 0) for value in group.inputs), default=0)
        made_at |= dict.fromkeys(group.nodes, levels[group])
    return levels


def _with_neighbours(groups: Sequence[Group], kinds: Sequence[object]) -> list[Group]:
    """Merge groups of one kind and one enable that read much the same."""
    fanout = Counter(read for group in groups for read in group.inputs.items())
    kept, hosts = [], defaultdict[object, list[Group]](list)
    for group, kind in zip(groups, kinds, strict=True):
        selective = [read for read in group.inputs.items() if fanout[read] <= _MOST_READERS]
        keys = [(kind, group.enable, read) for read in selective]
        shared = Counter(host for key in keys for host in hosts[key])
        likeness = {
            host: count / (len(host.inputs) + len(group.inputs) - count)
            for host, count in shared.items()
            if host.size + group.size <= _MERGED_SIZE
        }
        host = max(likeness, key=likeness.__getitem__, default=group)
        if likeness.get(host, 0) >= _LEAST_SHARED:
            host.take(group)
        else:
            kept.append(host := group)
        for key in keys:
            if host not in hosts[key]:
                hosts[key].append(host)
    return kept

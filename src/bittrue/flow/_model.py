"""The ring, token by token. It knows nothing of the analysis, which it serves to check.

In each cycle the tokens that are due join their queues, and then the processing unit, if it is
free, takes one step. A step's results leave one a cycle, and keep the unit busy meanwhile.
"""

import random
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from bittrue.errors import InputError
from bittrue.flow._graph import Graph
from bittrue.flow._nodes import BINARY, SINKS, UNARY, Node, wrap
from bittrue.flow._ring import DQ_PRIORITY, LATENCY_CYCLES, SIZES

MAX_RUN_WORK = 1 << 25


@dataclass(frozen=True)
class Run:
    """What a run gave. `peaks` is by queue, and `arc_peaks` follows `Graph.arcs`."""

    outputs: Mapping[str, list[int]]
    cycles: int
    work: int
    peaks: Mapping[str, int]
    arc_peaks: tuple[int, ...]


class RingError(Exception):
    """A queue overflowed, or the program stopped early. `run` holds the figures up to then."""

    def __init__(self, kind: Literal["overflow", "deadlock"], message: str, run: Run) -> None:
        super().__init__(kind, message, run)
        self.kind, self.run = kind, run

    def __str__(self) -> str:
        return str(self.args[1])


def run(
    graph: Graph,
    data: Mapping[str, ArrayLike] | None = None,
    *,
    seed: int = 0,
    unbounded: bool = False,
) -> Run:
    """Run a graph, or raise `RingError`.

    `data` fills each memory, and can replace an input's values. `seed` decides when the inputs'
    tokens arrive. With `unbounded`, queues grow past their sizes.
    """
    if graph.work > MAX_RUN_WORK:
        raise InputError(f"the run takes {graph.work:,} tokens, and the limit is {MAX_RUN_WORK:,}")
    contents = _contents(graph, data or {})
    return _Ring(graph, contents, unbounded).run(_arrivals(graph, contents, seed))


def _contents(graph: Graph, data: Mapping[str, ArrayLike]) -> dict[str, Sequence[int]]:
    holders = {n.name: n for n in graph.nodes.values() if n.op in ("input", "memory")}
    contents: dict[str, Sequence[int]] = {
        name: node.numbers for name, node in holders.items() if node.op == "input"
    }
    for name, values in data.items():
        if not (node := holders.get(name.lower())):
            raise InputError(f"{name} is no input or memory; those are {', '.join(holders):.200}")
        try:
            array = np.atleast_1d(values)
        except ValueError:
            node.refuse("its data is not a rectangular array")
        shape = node.numbers if node.op == "memory" else (len(node.numbers),)
        if array.shape not in (shape, (np.prod(shape),)):
            node.refuse(f"its data must have the shape {shape}, not {array.shape}")
        if array.dtype.kind not in "iub" or any(
            wrap(int(extreme)) != int(extreme) for extreme in (array.min(), array.max())
        ):
            node.refuse("its data must be whole numbers that fit in 32 bits with a sign")
        contents[node.name] = array.astype(np.int32).ravel().data
    for name in holders:
        if name not in contents:
            holders[name].refuse(f"this memory needs data, as in --data {name}=FILE")
    return contents


def _arrivals(
    graph: Graph, contents: Mapping[str, Sequence[int]], seed: int
) -> list[tuple[int, str, int]]:
    """Return (cycle, input, value). Each input is a burst, a trickle or bursts with pauses."""
    arrivals = []
    for name in (node.name for node in graph.nodes.values() if node.op == "input"):
        # Seeding by name gives a graph and its repair the same timing.
        rng = random.Random(f"{seed} {name}")
        pauses, longest = rng.choice((0, 0, 0.2, 1)), rng.choice((4, 30, 300))
        cycle = rng.choice((0, rng.randrange(longest)))
        for value in contents[name]:
            arrivals.append((cycle, name, value))
            cycle += 1 + (rng.randrange(longest) if rng.random() < pauses else 0)
    return sorted(arrivals)


class _Station:
    """A node's state. Arcs are known by their places in `Graph.arcs`."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.waiting = [deque(source.initial) for source in node.sources]
        self.arcs_in: list[int] = []
        self.arcs_out: list[tuple[int, int]] = []
        self.counter = 0


class _Ring:
    def __init__(
        self, graph: Graph, contents: Mapping[str, Sequence[int]], unbounded: bool
    ) -> None:
        self.contents, self.unbounded = contents, unbounded
        self.stations = {name: _Station(node) for name, node in graph.nodes.items()}
        self.ends = [(self.stations[arc.target], arc.side) for arc in graph.arcs]
        for index, arc in enumerate(graph.arcs):
            self.stations[arc.target].arcs_in.append(index)
            self.stations[arc.source].arcs_out.append((index, arc.port))
        self.on_arc = [len(arc.initial) for arc in graph.arcs]
        self.arc_peaks = list(self.on_arc)
        self.peaks = dict.fromkeys(SIZES, 0)
        self.outputs: dict[str, list[int]] = {
            name: [] for name, node in graph.nodes.items() if node.op == "output"
        }
        self.gq: deque[tuple[_Station, int]] = deque()
        self.dq: deque[tuple[_Station, tuple[int, ...]]] = deque()
        self.travelling: deque[tuple[int, int, int]] = deque()
        self.cycle = self.free_at = self.work = 0

    def run(self, arrivals: Sequence[tuple[int, str, int]]) -> Run:
        for station in self.stations.values():
            self._watch("DMQ", sum(map(len, station.waiting)), station)
        outside = deque(arrivals)
        while outside or self.travelling or self.gq or self.dq:
            if not (self.travelling or self.gq or self.dq):
                self.cycle = outside[0][0]
            while self.travelling and self.travelling[0][0] == self.cycle:
                self._arrive(*self.travelling.popleft()[1:])
            while outside and outside[0][0] == self.cycle:
                _, name, value = outside.popleft()
                ((arc, _),) = self.stations[name].arcs_out
                self._enter(arc)
                self._arrive(arc, value)
            if self.cycle >= self.free_at:
                if self.gq and len(self.dq) < DQ_PRIORITY:
                    self._generate()
                elif self.dq:
                    self._execute(*self.dq.popleft())
            self.cycle += 1
        self._check_finished()
        return self._figures()

    def _enter(self, arc: int) -> None:
        self.work += 1
        self.on_arc[arc] += 1
        self.arc_peaks[arc] = max(self.arc_peaks[arc], self.on_arc[arc])

    def _arrive(self, arc: int, value: int) -> None:
        station, side = self.ends[arc]
        if station.node.op == "generate":
            self.gq.append((station, value))
            self._watch("GQ", len(self.gq), station)
            return
        operands: tuple[int, ...] = (value,)
        if len(station.waiting) == 2:
            if not station.waiting[1 - side]:
                station.waiting[side].append(value)
                self._watch("DMQ", len(station.waiting[side]), station)
                return
            partner = station.waiting[1 - side].popleft()
            operands = (partner, value) if side else (value, partner)
        self.dq.append((station, operands))
        self._watch("DQ", len(self.dq), station)

    def _generate(self) -> None:
        """The token at the head of GQ stays there until its last result has left."""
        station, value = self.gq[0]
        result = wrap(value + station.counter * station.node.step)
        station.counter = (station.counter + 1) % station.node.count
        if station.counter == 0:
            self.gq.popleft()
            self.on_arc[station.arcs_in[0]] -= 1
        self._send(station, result, None if station.counter else value)

    def _execute(self, station: _Station, operands: tuple[int, ...]) -> None:
        node, first = station.node, operands[0]
        for arc in station.arcs_in:
            self.on_arc[arc] -= 1
        if node.op in BINARY or node.op in UNARY:
            tokens = iter(operands)
            values = (each if isinstance(each, int) else next(tokens) for each in node.operands)
            self._send(station, wrap((BINARY.get(node.op) or UNARY[node.op])(*values)))
        elif node.op == "load":
            memory = self.contents[str(node.operands[0])]
            if not 0 <= first < len(memory):
                node.refuse(f"address {first:,} is outside {node.operands[0]}")
            self._send(station, memory[first])
        elif node.op in SINKS:
            if node.op == "output":
                self.outputs[node.name].append(first)
            station.counter = (station.counter + 1) % node.count
            if station.counter == 0:
                self._send(station, first)
        else:
            self._send(station, first, operands[1] if node.op == "sync" else None)

    def _send(self, station: _Station, first: int, second: int | None = None) -> None:
        self.free_at = self.cycle
        for arc, port in station.arcs_out:
            value = first if port == 1 else second
            if value is not None:
                self._enter(arc)
                self.travelling.append((self.free_at + LATENCY_CYCLES, arc, value))
                self.free_at += 1

    def _watch(self, queue: str, tokens: int, station: _Station) -> None:
        if tokens > self.peaks[queue]:
            self.peaks[queue] = tokens
            if tokens > SIZES[queue] and not self.unbounded:
                raise RingError(
                    "overflow",
                    f"{queue} overflows in cycle {self.cycle:,}: it holds {SIZES[queue]} tokens, "
                    f"and one more comes for node {station.node.name}",
                    self._figures(),
                )

    def _check_finished(self) -> None:
        """A whole run leaves in each DMQ as many tokens as it began with."""
        starved = []
        for station in self.stations.values():
            if len(station.waiting) == 2:
                a, b = station.node.sources
                lead = len(station.waiting[0]) - len(station.waiting[1])
                if surplus := lead - len(a.initial) + len(b.initial):
                    starved.append(f"{station.node.name} lacks {(b if surplus > 0 else a).node}")
        if starved:
            message = f"deadlock in cycle {self.cycle:,}: {', '.join(starved):.300}"
            raise RingError("deadlock", message, self._figures())

    def _figures(self) -> Run:
        return Run(self.outputs, self.cycle, self.work, self.peaks, tuple(self.arc_peaks))

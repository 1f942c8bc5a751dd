"""A flow graph: nodes that fit together, and the tokens that each arc carries in a run."""

import graphlib
from collections.abc import Iterable
from dataclasses import dataclass

from bittrue.errors import InputError
from bittrue.flow._nodes import SINKS, Node, Source

MAX_NODES = 4096
MAX_WORK = 1 << 40


class TooLargeError(InputError):
    """A graph has too many nodes."""


@dataclass(frozen=True)
class Arc:
    source: str
    port: int
    target: str
    side: int
    initial: tuple[int, ...]

    def __str__(self) -> str:
        return f"{Source(self.source, self.port)} -> {self.target}"


class Graph:
    """A checked, unchanging flow graph. Nodes can come in any order.

    `order` holds the instructions, each after the sources that it has no initial tokens from.
    `work` is the number of tokens that cross an arc in a whole run.
    """

    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes: dict[str, Node] = {}
        for node in nodes:
            if not isinstance(node, Node):
                raise InputError(f"a graph is made of Node objects, not {type(node).__name__}")
            if node.name in self.nodes:
                node.refuse("another node has this name")
            if len(self.nodes) == MAX_NODES:
                raise TooLargeError(f"node {node.name}: a graph has at most {MAX_NODES:,} nodes")
            self.nodes[node.name] = node
        self.into: dict[str, list[Arc]] = {name: [] for name in self.nodes}
        self.out_of: dict[str, list[Arc]] = {name: [] for name in self.nodes}
        for node in self.nodes.values():
            self._connect(node)
        self.arcs = tuple(arc for arcs in self.into.values() for arc in arcs)
        self.order = self._sorted()
        self.steps: dict[str, int] = {}
        for node in self.order:
            self._count_steps(node)
        for node in self.order:
            self._check_balance(node)
        if not any(node.op == "output" for node in self.order):
            raise InputError("the graph has no output node")
        self.work = sum(map(self.traffic, self.arcs))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and self.nodes == other.nodes

    def __hash__(self) -> int:
        return hash(frozenset(self.nodes.values()))

    def traffic(self, arc: Arc) -> int:
        """Return the number of tokens that enter an arc in a whole run."""
        source = self.nodes[arc.source]
        is_divided = source.op in SINKS or (source.op == "generate" and arc.port == 2)
        return self.steps[arc.source] // (source.count if is_divided else 1)

    def _connect(self, node: Node) -> None:
        if node.op == "load":
            memory = self.nodes.get(str(node.operands[0]))
            if not memory or memory.op != "memory":
                node.refuse(f"{node.operands[0]} is not a memory")
        for side, operand in enumerate(node.sources):
            source = self.nodes.get(operand.node)
            if not source:
                node.refuse(f"it reads {operand.node}, and no node has that name")
            if source.op == "memory":
                node.refuse(f"{source.name} is a memory, which only load can read")
            if operand.port == 2 and source.op not in ("generate", "sync"):
                node.refuse(f"it reads {operand}, but only generate and sync have a second result")
            if source.op != "copy":
                for other in self.out_of[source.name]:
                    if other.port == operand.port:
                        source.refuse(f"{other.target} and {node.name} both read it; add a copy")
            arc = Arc(source.name, operand.port, node.name, side, operand.initial)
            self.into[node.name].append(arc)
            self.out_of[source.name].append(arc)

    def _sorted(self) -> tuple[Node, ...]:
        needs = {
            name: [arc.source for arc in arcs if not arc.initial]
            for name, arcs in self.into.items()
            if self.nodes[name].op != "memory"
        }
        try:
            return tuple(self.nodes[n] for n in graphlib.TopologicalSorter(needs).static_order())
        except graphlib.CycleError as error:
            loop = error.args[1]
            self.nodes[loop[0]].refuse(
                f"the loop {' -> '.join(loop):.200} can never start. "
                "Give its feedback arc an initial token, as in NAME[0]"
            )

    def _count_steps(self, node: Node) -> None:
        """A step is one turn in the processing unit, or one token from an input."""
        if node.op == "input":
            steps = len(node.operands)
        else:
            steps = self.traffic(next(arc for arc in self.into[node.name] if not arc.initial))
        if node.op == "generate":
            steps *= node.count
        if node.op in SINKS and steps % node.count:
            node.refuse(f"it gets {steps:,} tokens, not a multiple of its count, {node.count:,}")
        if steps > MAX_WORK:
            node.refuse(f"it would make {steps:,} tokens, and the limit is {MAX_WORK:,}")
        self.steps[node.name] = steps

    def _check_balance(self, node: Node) -> None:
        arcs = self.into[node.name]
        if len(set(map(self.traffic, arcs))) > 1:
            counts = " and ".join(f"{self.traffic(arc):,} from {arc.source}" for arc in arcs)
            node.refuse(f"its operands must bring equally many tokens, but it gets {counts}")
        if node.op not in SINKS and all(arc.port != 1 for arc in self.out_of[node.name]):
            node.refuse("nothing reads it; end it in a consume or an output")

"""A graph while it is being edited."""

import itertools

from bittrue.flow._graph import Graph
from bittrue.flow._nodes import Node, Source


class Draft:
    def __init__(self, graph: Graph) -> None:
        self.nodes = dict(graph.nodes)
        self._readers = {name: {arc.target for arc in arcs} for name, arcs in graph.out_of.items()}

    def finish(self) -> Graph:
        return Graph(self.nodes.values())

    def put(self, node: Node) -> Source:
        self.nodes[node.name] = node
        for source in node.sources:
            self._readers.setdefault(source.node, set()).add(node.name)
        return Source(node.name)

    def fresh(self, base: str, role: str) -> str:
        names = (f"{base[:48]}_{role}{n if n > 1 else ''}" for n in itertools.count(1))
        return next(name for name in names if name not in self.nodes)

    def add(self, base: str, role: str, op: str, *operands: Source, **options: int) -> Source:
        return self.put(Node(self.fresh(base, role), op, *operands, **options))

    def readers(self, source: Source) -> list[tuple[str, int]]:
        """Return (node, side) for each operand that is this result."""
        return [
            (name, side)
            for name in sorted(self._readers.get(source.node, ()))
            for side, each in enumerate(self.nodes[name].sources)
            if (each.node, each.port) == (source.node, source.port)
        ]

    def feed(self, name: str, side: int, source: Source) -> None:
        """Give one operand another source. Its initial tokens stay."""
        node = self.nodes[name]
        operands = list(node.operands)
        places = [i for i, each in enumerate(operands) if isinstance(each, Source)]
        place = places[side - len(node.sources)]
        operands[place] = Source(source.node, source.port, node.sources[side].initial)
        self.put(node.reading(operands))

    def interpose(
        self, source: Source, role: str, op: str, *more: Source, count: int = 1
    ) -> Source:
        """Put a new node between a result and its readers."""
        readers = self.readers(source)
        new = self.add(source.node, role, op, source, *more, count=count)
        for name, side in readers:
            self.feed(name, side, new)
        return new

    def branch(self, source: Source) -> Source:
        """Return a result that one more node can read, with the same tokens."""
        if self.nodes[source.node].op == "copy" or not self.readers(source):
            return source
        return self.interpose(source, "copy", "copy")

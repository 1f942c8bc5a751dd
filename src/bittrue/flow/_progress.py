"""Every state that a graph can reach, as difference constraints.

A node's progress is the share of its steps that it has taken, in units of 1 / `whole`. An arc holds
its initial tokens, plus its traffic times the lead of its source over its target. No arc holds less
than nothing, which limits how far a target can lead. The states that obey all those limits include
every real one, so a maximum over them is a sound bound.
"""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction

import networkx as nx

from bittrue.flow._graph import Arc, Graph
from bittrue.flow._nodes import SINKS

# Neither can be a node's name.
_ORIGIN, _PAIRED = "#", "#paired "
_MAX_COUNTING_STEPS = 1 << 21


class Progress:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._whole = math.lcm(*graph.steps.values())
        # An edge u -> v says that v leads u by its weight at most.
        self._leads = nx.DiGraph()
        self._leads.add_nodes_from(graph.steps)
        for arc in graph.arcs:
            _limit(self._leads, arc.source, self._entrance(arc.target), self._head_start(arc))
            if len(graph.into[arc.target]) == 2:
                _limit(self._leads, self._entrance(arc.target), arc.target, 0)
        self._loop_of = _components(self._leads)
        self._maxflow: dict[Arc, int] = {}
        for reader, fork, lead in list(self._overtaking()):
            _limit(self._leads, reader, fork, lead)
        self._loop_of = _components(self._leads)

    def maxflow(self, arc: Arc) -> int:
        """Return the most tokens on an arc: all its traffic, or what its tightest loop allows."""
        if arc not in self._maxflow:
            lead = self._whole
            if self._loop_of[arc.source] == self._loop_of[arc.target]:
                lead = min(lead, nx.bidirectional_dijkstra(self._leads, arc.target, arc.source)[0])
            tokens, part = divmod(lead * self._graph.traffic(arc), self._whole)
            # A token that a generate has begun on is still there.
            is_begun = part > 0 and self._graph.nodes[arc.target].op == "generate"
            self._maxflow[arc] = len(arc.initial) + tokens + is_begun
        return self._maxflow[arc]

    def heaviest_cut(self, names: Iterable[str]) -> dict[str, Fraction]:
        """Return the tokens ready for each of these nodes, in a state where their sum is greatest.

        That is a linear programme, whose dual is a minimum-cost flow. Without feedback, only the
        inputs' edges cost anything, and it is the minimum flow that finds a maximum-weight cut.
        """
        terms = {}
        for name in names:
            arcs = self._graph.into[name]
            ahead = arcs[0].source if len(arcs) == 1 else self._entrance(name)
            terms[name] = (ahead, self._graph.traffic(arcs[0]))
        if not terms:
            return {}
        network = self._leads.copy()
        for node in self._graph.order:
            _limit(network, node.name, _ORIGIN, 0)
            if node.op == "input":
                _limit(network, _ORIGIN, node.name, self._whole)
        demands = dict.fromkeys(network, 0)
        for name, (ahead, traffic) in terms.items():
            demands[ahead] += traffic
            demands[name] -= traffic
        nx.set_node_attributes(network, demands, "demand")
        # More than any edge needs. An integer keeps the solver's arithmetic exact.
        nx.set_edge_attributes(network, sum(map(abs, demands.values())) + 1, "capacity")
        _, flows = nx.network_simplex(network)
        # In the heaviest state, each limit that carries flow is met exactly.
        for u, v, weight in list(network.edges(data="weight")):
            if flows[u][v]:
                _limit(network, v, u, -weight)
        state = nx.single_source_bellman_ford_path_length(network, _ORIGIN)
        return {
            name: Fraction(traffic * (state[ahead] - state[name]), self._whole)
            for name, (ahead, traffic) in terms.items()
            if state[ahead] != state[name]
        }

    def starved(self) -> tuple[str, ...]:
        """Return the nodes with initial tokens that are not proved to finish.

        A stopped loop has all its tokens absorbed in unfinished counts. If every loop starts with
        more than its counts can absorb, none stops. Failing that proof, tokens are counted through.
        """
        graph, spare = self._graph, nx.DiGraph()
        for arc in graph.arcs:
            source = graph.nodes[arc.source]
            absorbed = (source.count - 1) * (source.op in SINKS)
            margin = self._head_start(arc) - absorbed * self._whole // graph.steps[arc.source]
            # Scaled so that a loop with no margin at all is negative too.
            _limit(spare, arc.source, arc.target, margin * (len(graph.nodes) + 1) - 1)
        if not nx.negative_edge_cycle(spare):
            return ()
        steps = _count_through(graph)
        stuck = (arc.target for arc in graph.arcs if arc.initial)
        return tuple(name for name in stuck if steps[name] < graph.steps[name])

    def _overtaking(self) -> Iterator[tuple[str, str, int]]:
        """Yield how far a fork on a loop can lead each reader that takes its tokens as they come.

        The ring and DQ keep their order. If the loop lets the fork take m steps, step k + m needs
        a token made after step k, which reaches DQ behind all the results of step k.
        """
        graph, loop_of = self._graph, self._loop_of
        for fork in (node.name for node in graph.order if node.op in ("copy", "sync")):
            readers = [graph.nodes[arc.target] for arc in graph.out_of[fork]]
            readers = [node for node in readers if len(node.sources) == 1 and node.op != "generate"]
            laps = [
                nx.bidirectional_dijkstra(self._leads, fork, arc.source)[0] + self._head_start(arc)
                for arc in graph.into[fork]
                if readers and arc.source != fork and loop_of[arc.source] == loop_of[fork]
            ]
            if laps:
                step = self._whole // graph.steps[fork]
                yield from ((node.name, fork, min(laps) // step * step) for node in readers)

    def _entrance(self, name: str) -> str:
        """Two operands take one place in DQ, so their pairing has a progress of its own."""
        return _PAIRED + name if len(self._graph.into[name]) == 2 else name

    def _head_start(self, arc: Arc) -> int:
        return len(arc.initial) * self._whole // self._graph.traffic(arc)


def _limit(network: nx.DiGraph, u: str, v: str, weight: int) -> None:
    if not network.has_edge(u, v) or weight < network[u][v]["weight"]:
        network.add_edge(u, v, weight=weight)


def _components(network: nx.DiGraph) -> dict[str, int]:
    parts = nx.strongly_connected_components(network)
    return {name: index for index, part in enumerate(parts) for name in part}


def arcs_in_loops(arcs: Iterable[Arc]) -> set[Arc]:
    arcs = list(arcs)
    loop_of = _components(nx.DiGraph((arc.source, arc.target) for arc in arcs))
    return {arc for arc in arcs if loop_of[arc.source] == loop_of[arc.target]}


def _count_through(graph: Graph) -> dict[str, int]:
    """Return the steps that each node can take, as far as the limit on counting lets it tell."""
    steps = {node.name: len(node.operands) * (node.op == "input") for node in graph.order}
    feeds = {
        node.name: [
            (arc.source, graph.steps[arc.source] // graph.traffic(arc), len(arc.initial))
            for arc in graph.into[node.name]
        ]
        for node in graph.order
        if node.op != "input"
    }
    for _ in range(_MAX_COUNTING_STEPS // len(steps)):
        before = dict(steps)
        for name, arcs in feeds.items():
            node = graph.nodes[name]
            tokens = min(steps[source] // per_token + first for source, per_token, first in arcs)
            steps[name] = tokens * (node.count if node.op == "generate" else 1)
        if steps == before:
            break
    return steps

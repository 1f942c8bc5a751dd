"""Maxflow, GQ-p and DQ-p, from the graph alone."""

import graphlib
import itertools
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from bittrue.flow._graph import Arc, Graph
from bittrue.flow._ring import DQ_PRIORITY, LATENCY_CYCLES, SIZES


@dataclass(frozen=True)
class Bound:
    """The most tokens that a queue can hold.

    `cut` gives the tokens at each node in the worst state. It sums to more than `tokens` where the
    priority rule keeps the ring from that state.
    """

    indicator: str
    tokens: int
    size: int
    cut: Mapping[str, float]

    @property
    def fits(self) -> bool:
        return self.tokens <= self.size


@dataclass(frozen=True)
class Analysis:
    """`bounds` is by queue, `maxflow` follows `Graph.arcs`, and `starved` nodes may deadlock."""

    bounds: Mapping[str, Bound]
    maxflow: tuple[int, ...]
    starved: tuple[str, ...]

    @property
    def safe(self) -> bool:
        return not self.starved and all(bound.fits for bound in self.bounds.values())


def analyze(graph: Graph) -> Analysis:
    """Bound every queue, for all data and all input timings."""
    analyzer = Analyzer(graph)
    names = graph.steps
    bounds = {"DMQ": analyzer.dmq(names), "GQ": analyzer.gq(names), "DQ": analyzer.dq(names)}
    maxflow = tuple(analyzer.progress.maxflow(arc) for arc in graph.arcs)
    return Analysis(bounds, maxflow, analyzer.progress.starved())


class Analyzer:
    """Each bound counts the tokens at the nodes that are named."""

    def __init__(self, graph: Graph) -> None:
        # NetworkX takes a fifth of a second to import.
        from bittrue.flow._progress import Progress

        self._graph = graph
        self.progress = Progress(graph)

    def fits(self, names: Collection[str]) -> bool:
        """Tell whether all three bounds fit, solving for a cut only where that decides it."""
        maxflow, into = self.progress.maxflow, self._graph.into
        paired = (arcs for name, arcs in into.items() if len(arcs) == 2 and name in names)
        if any(maxflow(arc) > SIZES["DMQ"] for arcs in paired for arc in arcs):
            return False
        in_gq = sum(maxflow(into[name][0]) for name in self._served(names, by_gq=True))
        return (in_gq <= SIZES["GQ"] or self.gq(names).fits) and (
            self._throttled(names) <= SIZES["DQ"] or self.dq(names).fits
        )

    def dmq(self, names: Collection[str]) -> Bound:
        tokens = {
            name: max(self.progress.maxflow(arc) for arc in arcs)
            for name, arcs in self._graph.into.items()
            if name in names and len(arcs) == 2
        }
        most = max(tokens.values(), default=0)
        return Bound("Maxflow", most, SIZES["DMQ"], {k: n for k, n in tokens.items() if n == most})

    def gq(self, names: Collection[str]) -> Bound:
        cut = self.progress.heaviest_cut(self._served(names, by_gq=True))
        # Only the head of GQ can be partly used, so the sum is short by less than one token.
        tokens = math.ceil(sum(cut.values()))
        return Bound("GQ-p", tokens, SIZES["GQ"], {k: float(n) for k, n in cut.items()})

    def dq(self, names: Collection[str]) -> Bound:
        cut = self.progress.heaviest_cut(self._served(names, by_gq=False))
        tokens = min(math.floor(sum(cut.values())), self._throttled(names))
        return Bound("DQ-p", tokens, SIZES["DQ"], {k: float(n) for k, n in cut.items()})

    def _served(self, names: Collection[str], by_gq: bool) -> list[str]:
        nodes = (node for node in self._graph.order if node.name in names and node.sources)
        return [node.name for node in nodes if (node.op == "generate") == by_gq]

    def _throttled(self, names: Collection[str]) -> int:
        """Bound DQ by the priority rule.

        Weigh each token by its spread. Only a generate or an input adds to the total weight, and a
        generate steps only while DQ is short. So DQ never holds more than the weight of a short
        DQ, the ring, that step's results, all the inputs, and what loops can release from DMQs.
        """
        graph, maxflow = self._graph, self.progress.maxflow
        spread, looping = self._spreads
        present = DQ_PRIORITY - 1 + LATENCY_CYCLES - 1
        arcs, fixed, generated = [], 0, 0
        for node in (node for node in graph.order if node.name in names):
            made = sum(spread[arc] for arc in graph.out_of[node.name])
            if node.op == "input":
                fixed += made * len(node.operands)
            elif node.op == "generate":
                generated = max(generated, made)
            for arc in graph.into[node.name]:
                if node.name in looping:
                    fixed += spread[arc] * maxflow(arc)
                else:
                    arcs.append(arc)
        arcs.sort(key=spread.__getitem__, reverse=True)
        heaviest = (spread[arc] for arc in arcs for _ in range(maxflow(arc)))
        return sum(itertools.islice(heaviest, present)) + generated + fixed

    @cached_property
    def _spreads(self) -> tuple[dict[Arc, int], set[str]]:
        """Return the most places in DQ that a token on each arc can fill with no generate's step.

        Round a loop that would be endless. There the feedback token weighs nothing, and its
        partner keeps its weight while it waits. The nodes where they meet are returned too.
        """
        from bittrue.flow._progress import arcs_in_loops

        graph = self._graph
        arcs = [arc for arc in graph.arcs if graph.nodes[arc.target].op != "generate"]
        feedback = {arc for arc in arcs_in_loops(arcs) if arc.initial}
        weighed = set(arcs) - feedback
        readers = {
            name: [arc.target for arc in graph.out_of[name] if arc in weighed]
            for name in graph.steps
        }
        width: dict[str, int] = {}
        for name in graphlib.TopologicalSorter(readers).static_order():
            width[name] = max(1, sum(width[reader] for reader in readers[name]))
        spread = {arc: width[arc.target] * (arc in weighed) for arc in graph.arcs}
        return spread, {arc.target for arc in feedback}

"""The search for the cheapest combination of repairs that the analysis proves safe."""

import contextlib
import heapq
import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from bittrue.flow import _methods
from bittrue.flow._analysis import Analysis, Analyzer, analyze
from bittrue.flow._graph import Graph, TooLargeError
from bittrue.flow._methods import Candidate, Change
from bittrue.flow._ring import DQ_PRIORITY, LATENCY_CYCLES, SIZES

#: The search gives up when the candidates that it has built hold this many nodes.
MAX_SEARCHED_NODES = 100_000
# Of the candidates whose last hold is the same, only the cheapest few get further holds.
_WIDENINGS = 2


@dataclass(frozen=True)
class Repair:
    """A safe graph with the same outputs. `overhead` is the tokens that it adds to a run."""

    graph: Graph
    changes: tuple[Change, ...]
    overhead: int
    analysis: Analysis


class RepairError(Exception):
    """No repair was found. The message names the obstacle."""


def repair(graph: Graph) -> Repair:
    """Return the safe candidate with the least overhead, or raise `RepairError`."""
    before = analyze(graph)
    if before.safe:
        return Repair(graph, (), 0, before)
    if before.starved:
        raise RepairError(
            f"node {before.starved[0]} may deadlock, which no delay can cure. "
            "Give its feedback arc more initial tokens."
        )
    plain = [Candidate(graph), _methods.chain(Candidate(graph))]
    throttled = list({each.graph: each for each in _throttled(graph)}.values())
    search = _Search()
    fixed = search.cheapest(plain, alone=throttled)
    # Holds on top of inserted generates are many and dear, so they are the last resort.
    if not fixed and not search.is_spent:
        fixed = search.cheapest(throttled, alone=[])
    if not fixed:
        raise RepairError(_obstacle(graph, before, search.is_spent))
    return Repair(fixed.graph, fixed.changes, fixed.graph.work - graph.work, analyze(fixed.graph))


class _Search:
    """Best first. No change lowers the work, so the first safe candidate is the cheapest."""

    def __init__(self) -> None:
        self._heap: list[tuple[int, int, int, int, float, Candidate]] = []
        self._seen: set[Graph] = set()
        self._serial = itertools.count()
        self._nodes_built = 0

    @property
    def is_spent(self) -> bool:
        return self._nodes_built >= MAX_SEARCHED_NODES

    def cheapest(self, bases: list[Candidate], alone: list[Candidate]) -> Candidate | None:
        """Try each base with holds, from the finest processes outwards, and the rest `alone`."""
        for index, candidate in enumerate(bases):
            self._offer(candidate, index, math.inf)
        for candidate in alone:
            heapq.heappush(self._heap, (*_cost(candidate), next(self._serial), 0, 0, candidate))
        widened: Counter[tuple[int, float]] = Counter()
        while self._heap:
            *_, base, finest, candidate = heapq.heappop(self._heap)
            if finest and widened[base, finest] == _WIDENINGS:
                continue
            analyzer = Analyzer(candidate.graph)
            # Wider windows round these would not lower what is inside them.
            if not analyzer.fits(candidate.held) or analyzer.progress.starved():
                continue
            if analyzer.fits(candidate.graph.steps):
                return candidate
            widened[base, finest] += 1
            for processes in _methods.process_counts(candidate.graph):
                if processes < finest and not self.is_spent:
                    with contextlib.suppress(TooLargeError):
                        self._offer(_methods.hold(candidate, processes), base, processes)
        return None

    def _offer(self, candidate: Candidate, base: int, finest: float) -> None:
        self._nodes_built += len(candidate.graph.nodes)
        if candidate.graph not in self._seen:
            self._seen.add(candidate.graph)
            entry = (*_cost(candidate), next(self._serial), base, finest, candidate)
            heapq.heappush(self._heap, entry)


def _cost(candidate: Candidate) -> tuple[int, int]:
    return candidate.graph.work, len(candidate.changes)


def _throttled(graph: Graph) -> Iterator[Candidate]:
    # The priority rule proves DQ safe up to about this spread.
    widest = SIZES["DQ"] // (DQ_PRIORITY + LATENCY_CYCLES - 1)
    for width, inputs in itertools.product((None, *range(widest, 0, -1)), (False, True)):
        with contextlib.suppress(TooLargeError):
            throttled = _methods.throttle(graph, width, inputs)
            yield throttled
            yield _methods.chain(throttled)


def _obstacle(graph: Graph, analysis: Analysis, gave_up: bool) -> str:
    bound = next(bound for bound in analysis.bounds.values() if not bound.fits)
    worst = max(bound.cut, key=bound.cut.__getitem__)
    verdict = "the search reached its limit" if gave_up else "no combination of the methods fits"
    causes = [
        f"{bound.indicator} is {bound.tokens:,}, most of all at node {worst}, and {verdict}.",
        *itertools.islice(_hints(graph), 3),
    ]
    return " ".join(causes)


def _hints(graph: Graph) -> Iterator[str]:
    size = SIZES["DMQ"]
    for node in graph.order:
        if node.op == "input" and len(node.operands) > size:
            yield (
                f"The {len(node.operands):,} tokens of {node.name} can come at once, and nothing "
                "holds an input back: load them from a memory."
            )
        if any(len(source.initial) > size for source in node.sources):
            yield f"The initial tokens of {node.name} alone overflow its DMQ."
        rest = node.count
        for factor in range(2, size + 1):
            while rest % factor == 0:
                rest //= factor
        if node.op == "generate" and rest > 1:
            yield f"The count of {node.name}, {node.count:,}, has a prime factor above {size}."

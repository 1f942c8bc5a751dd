"""The three repairs. Each changes when tokens move, never their values or their order on an arc."""

import functools
import itertools
import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from bittrue.flow._draft import Draft
from bittrue.flow._graph import MAX_NODES, Arc, Graph
from bittrue.flow._nodes import MAX_COUNT, SINKS, Node, Source, wrap
from bittrue.flow._ring import SIZES


@dataclass(frozen=True)
class Change:
    """One use of method `a`, `b` or `c`."""

    method: str
    text: str


@dataclass(frozen=True)
class Candidate:
    """`held` names the nodes inside a feedback window, and `gates` those that open one."""

    graph: Graph
    changes: tuple[Change, ...] = ()
    held: frozenset[str] = frozenset()
    gates: frozenset[str] = frozenset()


def throttle(graph: Graph, widest: int | None, inputs: bool) -> Candidate:
    """(b) Insert generates of one token, which wait while DQ is busy.

    They go wherever a token could spread to more than `widest` in DQ, and after the `inputs`.
    """
    draft, changes, width = Draft(graph), [], dict[str, int]()
    for node in reversed(graph.order):
        arcs = [
            arc
            for arc in graph.out_of[node.name]
            if not arc.initial and graph.nodes[arc.target].op != "generate"
        ]
        arcs.sort(key=lambda arc: width[arc.target])
        limit = 0 if inputs and node.op == "input" else widest
        while limit is not None and sum(width[arc.target] for arc in arcs) > limit:
            arc = arcs.pop()
            brake = draft.add(arc.target, "brake", "generate", Source(arc.source, arc.port))
            draft.feed(arc.target, arc.side, brake)
            changes.append(Change("b", f"put the generate {brake} on {arc}"))
        width[node.name] = max(1, sum(width[arc.target] for arc in arcs))
    return Candidate(draft.finish(), tuple(changes))


def chain(candidate: Candidate) -> Candidate:
    """(c) Let the generates that one copy starts each start the next instead."""
    graph, draft, changes = candidate.graph, Draft(candidate.graph), list(candidate.changes)
    for node in (node for node in graph.order if node.op == "copy"):
        readers = (arc.target for arc in graph.out_of[node.name])
        heads = [name for name in readers if graph.nodes[name].op == "generate"]
        for first, second in itertools.pairwise(heads):
            last = Source(first, 2)
            while later := draft.readers(last):
                if draft.nodes[later[0][0]].op != "generate":
                    break
                last = Source(later[0][0], 2)
            else:
                draft.feed(second, 0, last)
                changes.append(Change("c", f"start {second} when {last.node} has finished"))
    return Candidate(draft.finish(), tuple(changes))


def process_counts(graph: Graph) -> list[int]:
    """Return each number of equal processes into which some stream can be cut."""
    counts = set[int]()
    for node in graph.order:
        if node.op == "input":
            counts.update(_divisors(len(node.operands)))
        elif node.op == "generate":
            starts = graph.steps[node.name] // node.count
            counts.update(starts * factor for factor in _divisors(node.count))
    return sorted(counts - {1})


def hold(candidate: Candidate, processes: int) -> Candidate:
    """(a) Cut each free stream into about this many processes. Each waits for the last to end."""
    graph, draft = candidate.graph, Draft(candidate.graph)
    held, gates, changes = set(candidate.held), set(candidate.gates), list(candidate.changes)
    for node in graph.order:
        streams = [arc for arc in graph.out_of[node.name] if arc.port == 1]
        if node.op not in ("input", "generate", *SINKS) or not streams or streams[0].initial:
            continue
        tokens = graph.traffic(streams[0])
        is_held = node.name in held if node.op == "generate" else streams[0].target in held | gates
        # A sink that ends another stream's processes no longer sends what `graph` says.
        if tokens < processes or is_held or draft.nodes[node.name].count != node.count:
            continue
        count = node.count if node.op == "generate" else 1
        factor = max(f for f in _divisors(count) if f == 1 or tokens // count * f <= processes)
        starts = tokens // count * factor
        # A gate in front of a generate holds its second result too.
        leaving = graph.out_of[node.name] if factor == 1 else streams
        inside, ends = _window(graph, leaving, starts, candidate.gates)
        if starts == 1 or not ends or max(graph.steps[end] for end in ends) > starts * MAX_COUNT:
            continue
        known = set(draft.nodes)
        done = _end_token(draft, ends[0], graph.steps[ends[0]] // starts)
        for end in ends[1:]:
            # The join comes first, so that a later tap sees this one's reader.
            done = draft.add(node.name, "join", "queue", done, done)
            draft.feed(done.node, 1, _end_token(draft, end, graph.steps[end] // starts))
        held |= inside | (draft.nodes.keys() - known)
        at_once = min(-(-starts // processes), SIZES["DMQ"])
        gate = _gate(draft, node.name, factor, Source(done.node, done.port, (0,) * at_once))
        gates.add(gate)
        if node.op == "generate" and (factor == 1 or factor < count):
            held.add(node.name)
        changes.append(
            Change(
                "a",
                f"run {node.name} as {starts:,} processes of {tokens // starts:,}, {at_once} at a "
                f"time: {gate} waits for {', '.join(ends)}",
            )
        )
    return Candidate(draft.finish(), tuple(changes), frozenset(held), frozenset(gates))


@functools.lru_cache(maxsize=MAX_NODES)
def _divisors(number: int) -> tuple[int, ...]:
    small = [n for n in range(1, math.isqrt(number) + 1) if number % n == 0]
    return (*small, *(number // n for n in small))


def _window(
    graph: Graph, leaving: Iterable[Arc], processes: int, gates: Collection[str]
) -> tuple[set[str], list[str]]:
    """Return the nodes that a process passes through, and the last of them that count tokens."""
    inside = set[str]()
    frontier = list(leaving)
    while frontier:
        arc = frontier.pop()
        is_release = arc.initial and graph.nodes[arc.target].op in ("queue", "sync")
        if arc.target not in inside and not is_release and graph.traffic(arc) % processes == 0:
            inside.add(arc.target)
            if arc.target not in gates:
                frontier += graph.out_of[arc.target]
    ends, leads_to_end = [], set[str]()
    for node in (node for node in reversed(graph.order) if node.name in inside):
        onward = (arc for arc in graph.out_of[node.name] if graph.traffic(arc) % processes == 0)
        if node.name not in gates and any(arc.target in leads_to_end for arc in onward):
            leads_to_end.add(node.name)
        elif node.op in SINKS or node.name in gates:
            leads_to_end.add(node.name)
            ends.append(node.name)
    return inside, ends[::-1]


def _end_token(draft: Draft, name: str, tokens: int) -> Source:
    """Return a free result with one token for every so many that a sink or a gate takes."""
    node = draft.nodes[name]
    if node.op in SINKS:
        source = Source(name)
        is_read = bool(draft.readers(source))
        shared = math.gcd(node.count, tokens) if is_read else tokens
        if is_read and shared < node.count:
            draft.interpose(source, "rest", "consume", count=node.count // shared)
        draft.put(Node(name, node.op, *node.operands, count=shared))
        tokens //= shared
    else:
        # A sync passes on the releases that a queue would drop.
        draft.put(Node(name, "sync", *node.operands))
        source = Source(name, 2)
    source = draft.branch(source)
    return source if tokens == 1 else draft.add(name, "count", "consume", source, count=tokens)


def _gate(draft: Draft, name: str, factor: int, release: Source) -> str:
    """Put a queue after the first `factor` of a node's count, and before the rest."""
    node = draft.nodes[name]
    if node.op != "generate" or 1 < factor == node.count:
        return draft.interpose(Source(name), "gate", "queue", release).node
    rest, (start,) = node.count // factor, node.sources
    if factor > 1:
        followers = draft.readers(Source(name, 2))
        start = draft.add(
            name, "outer", "generate", start, count=factor, step=wrap(node.step * rest)
        )
        for follower, side in followers:
            draft.feed(follower, side, Source(start.node, 2))
    gate = draft.add(name, "gate", "queue", start, release)
    draft.put(Node(name, "generate", gate, count=rest, step=node.step))
    return gate.node

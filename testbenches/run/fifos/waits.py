"""Who waits for whom: the cause of a deadlock, and the FIFOs that can never be part of one."""

from collections import Counter
from collections.abc import Mapping, Sequence

from bittrue.testbenches.run.fifos.find import Fifo
from bittrue.testbenches.run.fifos.probes import Usage

_LISTED = 12
#: Begins the last line of a hang's message.
SIZING_ADVICE = "To see whether other depths cure it:"


def cycle_of_waits(usage: Mapping[Fifo, Usage]) -> list[Fifo]:
    """Return the shortest cycle through a full FIFO, starting there; or nothing.

    A producer waits for its consumer across a full FIFO, and the reverse across an empty one.
    """
    import networkx

    graph = networkx.DiGraph()
    for fifo, state in usage.items():
        if fifo.producer and fifo.consumer and (state.is_full or state.is_empty):
            ends = (fifo.producer, fifo.consumer)[:: 1 if state.is_full else -1]
            graph.add_edges_from([(ends[0], fifo), (fifo, ends[1])])
    cycles = [
        [fifo, *networkx.shortest_path(graph, fifo.consumer, fifo.producer)[1::2]]
        for fifo, state in usage.items()
        if state.is_full
        and fifo in graph
        and networkx.has_path(graph, fifo.consumer, fifo.producer)
    ]
    return min(cycles, key=len, default=[])


def suspects(usage: Mapping[Fifo, Usage]) -> list[Fifo]:
    """Return the full FIFOs on the cycle of waits, or all full ones if none is known."""
    return [fifo for fifo in cycle_of_waits(usage) or usage if usage[fifo].is_full]


def describe_deadlock(usage: Mapping[Fifo, Usage]) -> str:
    full = [f"{fifo.name} (depth {fifo.depth})" for fifo, state in usage.items() if state.is_full]
    empty = [fifo.name for fifo, state in usage.items() if state.is_empty]
    lines = [f"Full FIFOs: {_listed(full)}", f"Empty FIFOs: {_listed(empty)}"]
    if cycle := cycle_of_waits(usage):
        lines.append("A cycle of waits:")
        lines += [
            f"  {fifo.producer} waits for room in {fifo.name}, which {fifo.consumer} reads"
            if usage[fifo].is_full
            else f"  {fifo.consumer} waits for data in {fifo.name}, which {fifo.producer} writes"
            for fifo in cycle
        ]
    return "\n".join(lines)


def never_deadlock(fifos: Sequence[Fifo]) -> set[Fifo]:
    """Return the FIFOs that are the only path between their two sides, whatever the direction.

    A cycle of waits would have to cross such a FIFO twice, so with it both full and empty. That
    holds at any depth, provided that processes wait only on these FIFOs. So nothing is claimed
    beside a ping-pong buffer, across nested regions, or if an end is unknown.
    """
    import networkx

    is_known = all(fifo.producer and fifo.consumer and fifo.is_plain for fifo in fifos)
    if not is_known or len({fifo.scope for fifo in fifos}) > 1:
        return set()
    ends = {fifo: frozenset((fifo.producer, fifo.consumer)) for fifo in fifos}
    graph = networkx.Graph((fifo.producer, fifo.consumer) for fifo in fifos)
    bridges, parallel = set(map(frozenset, networkx.bridges(graph))), Counter(ends.values())
    return {fifo for fifo, pair in ends.items() if pair in bridges and parallel[pair] == 1}


def _listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _LISTED} more" if names[_LISTED:] else ""
    return (", ".join(names[:_LISTED]) or "none") + rest

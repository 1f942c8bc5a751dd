"""A flow graph as SVG, in rows from the inputs down."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass

from bittrue._templating import render
from bittrue.flow import Analysis, Graph, Node
from bittrue.flow._graph import Arc

# In pixels.
_ROW, _HEIGHT, _LETTER, _GAP, _MARGIN, _TOP, _MIN_WIDTH = 78, 36, 7.3, 16, 24, 150, 600
_LABEL_LETTER = 6
_SWEEPS = 4
# An arc has a lane of its own in each row that it passes, unless that would take too many.
_MAX_LANES = 20_000

Point = tuple[float, float]


@dataclass(frozen=True)
class _Box:
    name: str
    detail: str
    x: float
    y: float
    width: float
    is_added: bool


@dataclass(frozen=True)
class _Line:
    points: Sequence[Point]
    label: str
    label_at: Point
    queue: str
    is_feedback: bool


def draw(title: str, graph: Graph, analysis: Analysis, added: Collection[str] = ()) -> str:
    """Label arcs with their Maxflow, colour the critical cuts, and shade the `added` nodes."""
    row_of, routes = _routes(graph)
    widths: dict[Hashable, float] = defaultdict(float)
    for node in graph.order:
        widths[node.name] = _LETTER * max(len(node.name), len(_detail(node)), 5) + _GAP
    x_of = _columns(row_of, list(routes.values()), widths)
    right = max(x + widths[item] / 2 for item, x in x_of.items()) + 2 * _MARGIN
    shift = max(0, _MIN_WIDTH - right) / 2
    centres = {item: (x + shift, _TOP + _ROW * row_of[item]) for item, x in x_of.items()}
    boxes = [
        _Box(n.name, _detail(n), *centres[n.name], widths[n.name], n.name in added)
        for n in graph.order
    ]
    lines = []
    for arc, maxflow in zip(graph.arcs, analysis.maxflow, strict=True):
        points = _points(graph, arc, [centres[item] for item in routes[arc]], widths)
        cuts = [queue for queue, bound in analysis.bounds.items() if arc.target in bound.cut]
        label = f"{maxflow:,}" + (f" [{len(arc.initial)}]" if arc.initial else "")
        x, y = points[-1]
        is_left = arc.side == 0 and len(graph.into[arc.target]) == 2
        at = (x - 6 - _LABEL_LETTER * len(label) if is_left else x + 6, y - 8)
        lines.append(_Line(points, label, at, cuts[0] if cuts else "none", bool(arc.initial)))
    return render(
        "reports/flow.svg.j2",
        # XML has no escape for most control characters.
        title="".join(c if c.isprintable() else "?" for c in title),
        analysis=analysis,
        boxes=boxes,
        lines=lines,
        box_height=_HEIGHT,
        label_letter=_LABEL_LETTER,
        width=round(max(right, _MIN_WIDTH)),
        height=_TOP + _ROW * max(row_of.values()) + _HEIGHT + _MARGIN,
    )


def _detail(node: Node) -> str:
    if node.op == "input":
        return f"input ×{len(node.operands)}"
    if node.op == "load":
        return f"load {node.operands[0]}"
    return " ".join([node.op, *map(str, node.numbers), *[f"×{node.count}"] * (node.count > 1)])


def _routes(graph: Graph) -> tuple[dict[Hashable, int], dict[Arc, list[Hashable]]]:
    """Return the row of each node and lane, and those that each arc goes through."""
    row_of: dict[Hashable, int] = {}
    for node in graph.order:
        above = (row_of[arc.source] + 1 for arc in graph.into[node.name] if not arc.initial)
        row_of[node.name] = max(above, default=0)
    spans = {arc: (row_of[arc.source], row_of[arc.target]) for arc in graph.arcs}
    has_lanes = sum(abs(first - last) for first, last in spans.values()) <= _MAX_LANES
    routes: dict[Arc, list[Hashable]] = {}
    for arc, (first, last) in spans.items():
        # An arc that climbs passes beside both its ends, to leave below and enter from above.
        rows = range(first + 1, last) if first < last else range(first, last - 1, -1)
        lanes = {(arc, row): row for row in rows if has_lanes or row in (first, last)}
        row_of.update(lanes.items())
        routes[arc] = [arc.source, *lanes, arc.target]
    return row_of, routes


def _columns(
    row_of: Mapping[Hashable, int],
    routes: Sequence[Sequence[Hashable]],
    widths: Mapping[Hashable, float],
) -> dict[Hashable, float]:
    """Sweep down and up, moving each item towards its neighbours in the row just placed."""
    rows, neighbours = defaultdict(list), defaultdict(list)
    for item, row in row_of.items():
        rows[row].append(item)
    for a, b in (pair for route in routes for pair in itertools.pairwise(route)):
        neighbours[a].append(b)
        neighbours[b].append(a)
    x_of = dict.fromkeys(row_of, 0.0)
    for direction in (1, *(-1, 1) * _SWEEPS):
        for row in sorted(rows)[::direction]:
            wanted = {}
            for item in rows[row]:
                placed = [x_of[n] for n in neighbours[item] if (row - row_of[n]) * direction > 0]
                beside = [x_of[n] for n in neighbours[item] if row_of[n] == row]
                wanted[item] = statistics.fmean(placed or beside or [x_of[item]])
            rows[row].sort(key=wanted.__getitem__)
            edge = -float("inf")
            for item in rows[row]:
                x_of[item] = max(wanted[item], edge + widths[item] / 2)
                edge = x_of[item] + widths[item] / 2 + _GAP
            drift = statistics.fmean(x_of[item] - wanted[item] for item in rows[row])
            for item in rows[row]:
                x_of[item] -= drift
    left = min(x - widths[item] / 2 for item, x in x_of.items())
    return {item: x - left + _MARGIN for item, x in x_of.items()}


def _points(
    graph: Graph, arc: Arc, centres: Sequence[Point], widths: Mapping[Hashable, float]
) -> list[Point]:
    (x0, y0), *lanes, (x1, y1) = centres
    if len(graph.into[arc.target]) == 2:
        x1 += (arc.side - 0.5) * widths[arc.target] / 2
    if arc.port == 2:
        x0 += widths[arc.source] / 4
    half = _HEIGHT / 2
    if y0 < y1:
        middle = [(x, y + side * half) for x, y in lanes for side in (-1, 1)]
    else:
        middle = [(x, y + side * half) for x, y in lanes for side in (1, -1)]
        below, above = y0 + half + 8, y1 - half - 22
        middle = [(x0, below), (lanes[0][0], below), *middle, (lanes[-1][0], above), (x1, above)]
    return [(x0, y0 + half), *middle, (x1, y1 - half)]

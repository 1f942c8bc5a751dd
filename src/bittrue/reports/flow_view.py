"""A flow graph's bounds, repairs and runs, for the terminal and as JSON."""

import dataclasses
from typing import Any

from rich.console import Console
from rich.text import Text

from bittrue.flow import Analysis, Bound, Graph, Repair, RingError, Run
from bittrue.flow._ring import SIZES
from bittrue.reports.terminal import table

_SHOWN = 8


def figures(graph: Graph, analysis: Analysis) -> dict[str, Any]:
    return {
        "safe": analysis.safe,
        "work": graph.work,
        "bounds": {queue: dataclasses.asdict(bound) for queue, bound in analysis.bounds.items()},
        "starved": analysis.starved,
        "arcs": [
            {"from": arc.source, "port": arc.port, "to": arc.target, "maxflow": maxflow}
            for arc, maxflow in zip(graph.arcs, analysis.maxflow, strict=True)
        ],
    }


def show_verdict(console: Console, is_good: bool, word: str, reason: str) -> None:
    console.print(Text.assemble((word, "bold green" if is_good else "bold red"), f": {reason}"))


def show_analysis(console: Console, title: str, graph: Graph, analysis: Analysis) -> None:
    console.print(f"{title}: {len(graph.nodes):,} nodes, {graph.work:,} tokens of work")
    rows = table("", "queue", "indicator", "bound", "size", left=2)
    rows.add_column("critical cut: tokens at each node", overflow="fold")
    for queue, bound in analysis.bounds.items():
        tokens = Text(f"{bound.tokens:,}", "green" if bound.fits else "red")
        rows.add_row(queue, bound.indicator, tokens, str(bound.size), Text(_cut(bound)))
    console.print(rows, soft_wrap=False)
    if (dq := analysis.bounds["DQ"]).tokens <= sum(dq.cut.values()) - 1:
        console.print("The priority rule holds DQ-p below the sum of its cut.")
    problems = [f"{q} may overflow" for q, bound in analysis.bounds.items() if not bound.fits]
    problems += [f"node {name} may deadlock" for name in analysis.starved[:_SHOWN]]
    reason = ", ".join(problems) or "no overflow and no deadlock, under any input timing"
    show_verdict(console, analysis.safe, "SAFE" if analysis.safe else "UNSAFE", reason)


def _cut(bound: Bound) -> str:
    heaviest = sorted(bound.cut.items(), key=lambda item: -item[1])
    cells = [f"{name} {tokens:,.2f}".removesuffix(".00") for name, tokens in heaviest[:_SHOWN]]
    more = f" and {len(heaviest) - _SHOWN} more" if heaviest[_SHOWN:] else ""
    return ", ".join(cells) + more


def show_changes(console: Console, original: Graph, repair: Repair) -> None:
    if not repair.changes:
        console.print("The graph is safe as it is.")
        return
    for change in repair.changes:
        console.print(f"({change.method}) {change.text}")
    share = repair.overhead / original.work
    console.print(f"Overhead: {repair.overhead:,} tokens on {original.work:,}, {share:.1%}\n")


def show_run(console: Console, run: Run, fault: RingError | None) -> None:
    rows = table("", "queue", "peak", "size")
    for queue, peak in run.peaks.items():
        rows.add_row(queue, f"{peak:,}", str(SIZES[queue]))
    console.print(rows, soft_wrap=False)
    if fault:
        show_verdict(console, False, "FAIL", str(fault))
        return
    for name, values in run.outputs.items():
        more = f" ... ({len(values):,} values)" if values[_SHOWN:] else ""
        console.print(f"{name}: {' '.join(map(str, values[:_SHOWN]))}{more}")
    show_verdict(console, True, "OK", f"{run.work:,} tokens of work in {run.cycles:,} cycles")

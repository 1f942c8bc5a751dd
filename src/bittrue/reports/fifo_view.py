"""How a design's FIFOs were used, and how deep they should be."""

import dataclasses
from typing import Any

from rich.console import Console

from bittrue.reports.terminal import table
from bittrue.testbenches.analysis.fifo_sizing import Advice, Study


def figures(study: Study) -> dict[str, Any]:
    """Return the keys that `fifos` adds to the JSON report."""
    advice, rows = study.advice, []
    for fifo, usage in study.usage.items():
        keys = ("name", "producer", "consumer", "width_bits", "depth")
        rows.append({key: getattr(fifo, key) for key in keys} | dataclasses.asdict(usage))
        rows[-1]["left_over"] = study.leftovers.words.get(fifo, 0)
        if advice:
            depths = {"suggested_depth": advice.depths[fifo], "least_depth": advice.least[fifo]}
            rows[-1] |= depths | {"proved": fifo in advice.proved}
    if advice is None:
        return {"fifos": rows}
    return {
        "fifos": rows,
        "best_cycles": advice.best_cycles,
        "suggested_cycles": advice.confirmation.cycles,
        "confirmed": advice.confirmation.passed,
    }


def show(console: Console, study: Study) -> None:
    advice = study.advice
    more = ("least", "suggested", "no deadlock") if advice else ()
    rows = table("", "FIFO", "bits", "depth", "peak", "full", "empty", *more)
    for fifo, usage in study.usage.items():
        counts = [fifo.width_bits, fifo.depth, usage.peak, usage.full_cycles, usage.empty_cycles]
        counts += [advice.least[fifo], advice.depths[fifo]] if advice else []
        basis = ["proved" if fifo in advice.proved else "observed"] if advice else []
        rows.add_row(fifo.name, *(f"{count:,}" for count in counts), *basis)
    console.print(rows, soft_wrap=False)
    for fifo in (fifo for fifo in study.leftovers.words if fifo not in study.leftovers.growing):
        console.print(f"{study.leftovers.describe(fifo)}, but no more after further calls.")
    if advice:
        _show_advice(console, study, advice)


def _show_advice(console: Console, study: Study, advice: Advice) -> None:
    for fifo, least in advice.least.items():
        if least > fifo.depth and not study.report.passed:
            less = [depth for depth in fifo.depths(least) if depth < least][-1]
            console.print(
                f"{fifo.name} is too shallow: depth {least:,} cures the deadlock, and {less:,} "
                "does not."
            )
    trial = advice.confirmation
    if failure := trial.last.failure:
        console.print(
            f"The suggested depths were NOT confirmed, so do not use them: {trial.last.case.name} "
            f"fails on the design's own FIFOs.\n{failure.describe()}",
            style="bold red",
        )
        return
    now, then = (
        sum(fifo.width_bits * depth for fifo, depth in depths.items())
        for depths in ({fifo: fifo.depth for fifo in advice.depths}, advice.depths)
    )
    as_is = f", and {study.cycles:,} as it is" if study.report.passed else ""
    stalling = sum(case.timing == "random" for case in trial.cases)
    console.print(
        f"The suggested depths hold {then:,} bits in place of {now:,}. They take {trial.cycles:,} "
        f"cycles, against {advice.best_cycles:,} at best{as_is}.\n"
        f"They passed {stalling} more cases under random timing, on the design's own FIFOs.\n"
        "proved: no cycle of waits can pass through it, if processes wait only on these FIFOs.\n"
        "observed: true of these cases alone, as every throughput is."
    )

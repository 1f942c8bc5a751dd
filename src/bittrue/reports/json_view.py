"""A report as JSON. docs/reports.md lists the keys."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any

from bittrue.testbenches.calls.results import PortTraffic, Traffic, bottleneck
from bittrue.testbenches.design.export import Estimate
from bittrue.testbenches.run.report import BenchReport, CaseReport, Report


def as_text(document: Mapping[str, Any]) -> str:
    return json.dumps(document, indent=1) + "\n"


def to_document(report: Report, **extra: Any) -> dict[str, Any]:
    benches = [
        {
            "name": bench.name,
            "passed": bench.passed,
            "problem": bench.problem,
            "unchecked": bench.unchecked,
            "notes": bench.notes,
            "drawn_calls": bench.drawn_calls
            and {"legal": bench.drawn_calls.legal, "discarded": bench.drawn_calls.discarded},
            "coverage": bench.coverage and bench.coverage.as_data(),
            **_totals(bench.cases),
            **_timing(bench),
            "hls_report": bench.estimate and _timing(bench.estimate),
            **_bandwidth(bench.ports, timeline=True),
            "cases": [_case(case) for case in bench.cases],
        }
        for bench in report.benches
    ]
    # Different benches may have ports of the same name, so these add up only within one.
    bandwidth = {k: benches[0][k] for k in ("ports", "bottleneck")} if len(benches) == 1 else {}
    return {
        "passed": report.passed,
        **_totals(report.cases),
        **bandwidth,
        **extra,
        "benches": benches,
    }


def _totals(cases: Sequence[CaseReport]) -> dict[str, Any]:
    keys = ("calls", "compared", "cycles", "sim_seconds")
    return {key: sum(getattr(case, key) for case in cases) for key in keys}


def _timing(of: BenchReport | CaseReport | Estimate) -> dict[str, Any]:
    spans = {"latency_cycles": of.latency_cycles, "interval_cycles": of.interval_cycles}
    return {key: span and {"min": span[0], "max": span[1]} for key, span in spans.items()}


def _case(case: CaseReport) -> dict[str, Any]:
    return {
        "name": case.name,
        "passed": case.passed,
        "timing": case.timing,
        "seed": case.seed,
        "overlap": case.overlap,
        **_totals([case]),
        **_timing(case),
        **_bandwidth(case.ports),
        "failure": case.failure and dataclasses.asdict(case.failure),
    }


def _bandwidth(ports: Mapping[str, PortTraffic], timeline: bool = False) -> dict[str, Any]:
    return {
        "ports": {
            name: {"read": _traffic(p.read, timeline), "write": _traffic(p.write, timeline)}
            for name, p in ports.items()
        },
        "bottleneck": bottleneck(ports),
    }


def _traffic(traffic: Traffic, timeline: bool) -> dict[str, Any]:
    figures = {"utilisation": traffic.utilisation, **vars(traffic)}
    del figures["packed_timeline"]
    if timeline:
        spans = traffic.timeline
        figures["timeline"] = {"cycles": [n for n, _ in spans], "beats": [n for _, n in spans]}
    return figures

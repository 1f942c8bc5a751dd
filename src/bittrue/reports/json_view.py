"""A report as JSON. docs/reports.md lists the keys."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any

from bittrue.testbenches.calls.results import Traffic, megabytes_per_second
from bittrue.testbenches.design.export import Estimate
from bittrue.testbenches.run.report import BenchReport, CaseReport, Evidence, Report, Span, Speed


def as_text(document: Mapping[str, Any]) -> str:
    return json.dumps(document, indent=1) + "\n"


def to_document(report: Report, **extra: Any) -> dict[str, Any]:
    benches = [
        {
            "name": bench.name,
            "passed": bench.passed,
            "problem": bench.problem,
            "export": bench.evidence and _export(bench.evidence),
            "clock_mhz": bench.clock_mhz,
            "unchecked": bench.unchecked,
            "notes": bench.notes,
            "drawn_calls": bench.drawn_calls
            and {"legal": bench.drawn_calls.legal, "discarded": bench.drawn_calls.discarded},
            "coverage": bench.coverage and bench.coverage.as_data(),
            **_totals(bench.cases),
            **_timing(bench),
            "hls_report": bench.estimate and _timing(bench.estimate),
            **_bandwidth(bench, bench.clock_mhz, timeline=True),
            "timings": [_speed(speed, bench.clock_mhz) for speed in bench.speeds],
            "cases": [_case(case, bench.clock_mhz) for case in bench.cases],
        }
        for bench in report.benches
    ]
    # Different benches may have ports of the same name, so these add up only within one.
    keys = ("export", "clock_mhz", "ports", "timings", "bottleneck")
    bandwidth = {key: benches[0][key] for key in keys} if len(benches) == 1 else {}
    return {
        "passed": report.passed,
        "verdict": report.verdict,
        "tools": dict(report.tools),
        "seed": report.seed,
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
    return {key: as_range(span) for key, span in spans.items()}


def as_range(span: Span | None) -> dict[str, int] | None:
    return {"min": span[0], "max": span[1]} if span else None


def _export(evidence: Evidence) -> dict[str, Any]:
    names = {"path": evidence.export, "top": evidence.top}
    return {**names, "hash": evidence.rtl_hash, "hls_tool": evidence.hls_tool}


def _speed(speed: Speed, clock_mhz: float | None) -> dict[str, Any]:
    figures = {"timing": speed.timing, "judged": speed.is_steady}
    figures |= {"calls": speed.calls, "cycles": speed.cycles}
    if clock_mhz:
        microseconds = speed.microseconds_per_call(clock_mhz)
        figures |= {"microseconds_per_call": microseconds, "calls_per_second": 1e6 / microseconds}
    return figures | _bandwidth(speed, clock_mhz, timeline=True)


def _case(case: CaseReport, clock_mhz: float | None) -> dict[str, Any]:
    return {
        "name": case.name,
        "passed": case.passed,
        "timing": case.timing,
        "seed": case.seed,
        "overlap": case.overlap,
        **_totals([case]),
        **_timing(case),
        **_bandwidth(case, clock_mhz),
        "failure": case.failure and dataclasses.asdict(case.failure),
    }


def _bandwidth(
    of: BenchReport | CaseReport | Speed, clock_mhz: float | None, timeline: bool = False
) -> dict[str, Any]:
    how = clock_mhz, timeline
    return {
        "ports": {
            name: {"read": _traffic(port.read, *how), "write": _traffic(port.write, *how)}
            for name, port in of.ports.items()
        },
        "bottleneck": of.bottleneck,
    }


def _traffic(traffic: Traffic, clock_mhz: float | None, timeline: bool) -> dict[str, Any]:
    figures = {"utilisation": traffic.utilisation, **vars(traffic)}
    del figures["packed_timeline"]
    if clock_mhz:
        figures["megabytes_per_second"] = megabytes_per_second(traffic, clock_mhz)
    if timeline:
        spans = traffic.timeline
        figures["timeline"] = {"cycles": [n for n, _ in spans], "beats": [n for _, n in spans]}
    return figures

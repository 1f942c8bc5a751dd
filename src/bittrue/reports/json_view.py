"""A report as JSON. docs/commands.md lists the keys."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any

from bittrue.testbenches.report import CaseReport, Report
from bittrue.testbenches.results import PortTraffic, Traffic, bottleneck


def to_json(report: Report, **extra: Any) -> str:
    benches = [
        {
            "name": bench.name,
            "passed": bench.passed,
            "problem": bench.problem,
            "unchecked": bench.unchecked,
            **_totals(bench.cases),
            **_bandwidth(bench.ports),
            "cases": [_case(case) for case in bench.cases],
        }
        for bench in report.benches
    ]
    # Different benches may have ports of the same name, so these add up only within one.
    bandwidth = _bandwidth(report.benches[0].ports) if len(benches) == 1 else {}
    document = {
        "passed": report.passed,
        **_totals(report.cases),
        **bandwidth,
        **extra,
        "benches": benches,
    }
    return json.dumps(document, indent=1) + "\n"


def _totals(cases: Sequence[CaseReport]) -> dict[str, Any]:
    keys = ("calls", "compared", "cycles", "sim_seconds")
    return {key: sum(getattr(case, key) for case in cases) for key in keys}


def _case(case: CaseReport) -> dict[str, Any]:
    return {
        "name": case.name,
        "passed": case.passed,
        "timing": case.timing,
        "seed": case.seed,
        **_totals([case]),
        **_bandwidth(case.ports),
        "failure": case.failure and dataclasses.asdict(case.failure),
    }


def _bandwidth(ports: Mapping[str, PortTraffic]) -> dict[str, Any]:
    return {
        "ports": {
            name: {"read": _traffic(p.read), "write": _traffic(p.write)}
            for name, p in ports.items()
        },
        "bottleneck": bottleneck(ports),
    }


def _traffic(traffic: Traffic) -> dict[str, Any]:
    return {"utilisation": traffic.utilisation, **dataclasses.asdict(traffic)}

"""Where a device's cycles went: for people, and for the JSON report."""

import dataclasses
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from bittrue.reports.json_view import as_range
from bittrue.reports.terminal import table
from bittrue.testbenches.analysis.profile import Profile
from bittrue.testbenches.readers.vitis.schedule import Span
from bittrue.testbenches.run.processes.account import Account, LoopAccount, is_gap
from bittrue.testbenches.run.processes.activity import Activity
from bittrue.testbenches.run.processes.find import Bin

# The loops get the rows that the processes leave.
_SHOWN_PROCESSES, _SHOWN_ROWS, _SHOWN_OTHERS = 6, 10, 3
_TIMELINE_SPANS = 120
_GAP_MARK = " !"


def activity_table(
    heading: str, rows: Sequence[tuple[Activity, Sequence[str]]], *more: str
) -> Table:
    """Each row has a cell for each of the `more` columns."""
    result = table("", heading, *(kind.name.lower() for kind in Bin), *more)
    for activity, cells in rows:
        shares = (f"{cycles / sum(activity.bins):.1%}" for cycles in activity.bins)
        result.add_row(Text(activity.name), *shares, *map(Text, cells))
    return result


def show(console: Console, profile: Profile, shows_all: bool) -> None:
    if not profile.bottleneck:
        console.print("The Verilog shows no process, so only the ports can be profiled.")
        return
    accounts, loops = list(profile.accounts), [p for p in profile.loops if p[1].cycles]
    if not shows_all:
        busiest = sorted(accounts, key=lambda a: (a is not profile.bottleneck, -a.own_cycles))
        accounts = [each for each in accounts if each in busiest[:_SHOWN_PROCESSES]]
        longest = sorted(loops, key=lambda pair: pair[1].waiting_cycles - pair[1].cycles)
        loops = [pair for pair in loops if pair in longest[: _SHOWN_ROWS - len(accounts)]]
    rows = [(each.activity, _process_cells(each)) for each in accounts]
    columns = ("busy a call", "HLS report", "waits most on")
    console.print(activity_table("process", rows, *columns), soft_wrap=False)
    if loops:
        console.print(_loop_table(loops, len(profile.accounts) > 1), soft_wrap=False)
    hidden = len(profile.accounts) + sum(1 for _, each in profile.loops if each.cycles)
    if hidden := hidden - len(accounts) - len(loops):
        console.print(f"These are the busiest; --all shows {hidden} more.", style="dim")
    if any(each.has_gap for each in accounts) or any(loop.has_gap for _, loop in loops):
        console.print(f"{_GAP_MARK.strip()} marks a gap to the HLS report.", style="dim")
    console.print(f"Bottleneck: {bottleneck(profile)}")
    for line in explanation(profile):
        console.print(line)


def _process_cells(account: Account) -> tuple[str, str, str]:
    measured = _number(account.busy_cycles_per_call)
    wait = account.waits[0][1] if account.waits else ""
    mark = _GAP_MARK if account.has_gap else ""
    return measured + mark, _span(account.process.reported_cycles), wait


def _loop_table(loops: Sequence[tuple[Account, LoopAccount]], names_process: bool) -> Table:
    columns = ("runs", "trips", "cycles a run", "HLS report", "interval", "HLS report")
    result, above = table("", "loop", "C line", *columns, left=2), None
    for account, each in loops:
        loop, reported = each.loop, each.loop.reported
        # The tool names a function that it has made of a loop after that loop.
        is_plain = not names_process or loop.name in account.name
        if not is_plain and account is not above:
            result.add_row(Text(account.name, "dim"))
        above = account
        result.add_row(
            Text("  " * (loop.depth + (not is_plain)) + loop.name),
            Text(str(loop.place or "").rpartition("/")[2]),
            f"{each.runs:,}",
            _number(each.trips / each.runs if each.runs else None),
            _number(each.cycles_per_run) + (_GAP_MARK if each.has_gap else ""),
            _span(reported.latency_cycles if reported else None),
            _number(each.interval_cycles, digits=2),
            _span(reported.interval_cycles if reported else None),
        )
    return result


def _number(value: float | None, digits: int = 1) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{round(value, digits):g}"


def _span(span: Span | None) -> str:
    if span is None:
        return ""
    return f"{span[0]:,}" if span[0] == span[1] else f"{span[0]:,}-{span[1]:,}"


def bottleneck(profile: Profile) -> str:
    account, loop = profile.bottleneck, profile.bottleneck_loop
    assert account is not None
    text = account.activity.as_bottleneck()
    if account.memory_cycles * 100 > profile.cycles:
        text += f" and waits for memory in {account.memory_cycles / profile.cycles:.1%}"
    if loop:
        text += f"; {loop.loop.label} runs in {loop.cycles / profile.cycles:.1%}"
    return text


def explanation(profile: Profile) -> list[str]:
    """Return where the cycles go in which the bottleneck does not work."""
    account, report = profile.bottleneck, profile.report
    calls = sum(case.calls for case in report.cases)
    if account is None or not calls or not report.passed:
        return []
    reported, lines = report.estimate and report.estimate.latency_cycles, []
    # A device without a handshake has no latency but the length of its calls.
    measured = report.latency_cycles or (round(profile.cycles / calls),) * 2
    if reported and is_gap(measured[1], (0, reported[1])):
        over = measured[1] - reported[1]
        lines.append(
            f"A call takes {'up to ' if measured[0] < measured[1] else ''}{over:,} cycles "
            f"({over / max(reported[1], 1):.0%}) more than the HLS report's {reported[1]:,}."
        )
    if not lines and not profile.is_dataflow:
        return []
    lines.append(f"In a call of {profile.cycles / calls:,.0f} cycles, {account.name} is:")
    parts = ((round(cycles / calls), what) for cycles, what in _parts(profile, account))
    lines += [f"  {cycles:>10,} {what}" for cycles, what in parts if cycles]
    if profile.is_dataflow and (others := profile.busy_meanwhile()[:_SHOWN_OTHERS]):
        lines.append("While it is not busy, these are the busiest:")
        scale = profile.cycles / account.known_cycles / calls
        lines += [f"  {cycles * scale:>10,.0f} {other.name}" for other, cycles in others]
    return lines


def _parts(profile: Profile, account: Account) -> Iterator[tuple[int, str]]:
    activity, reported = account.activity, _span(account.process.reported_cycles)
    is_once = account.calls == sum(case.calls for case in profile.report.cases)
    yield (
        activity.busy_cycles,
        "busy" + (f" (HLS report: {reported})" if reported and is_once else ""),
    )
    for kind, port, cycles in account.waits[:_SHOWN_OTHERS]:
        yield cycles, f"{kind.name.lower()} on {port}"
    if rest := sum(cycles for _, _, cycles in account.waits[_SHOWN_OTHERS:]):
        yield rest, "waiting on other ports"
    yield activity.idle_cycles, "idle, before it is started or after it is done"


def notes(profile: Profile) -> list[str]:
    found = [
        f"only the first calls of {name} were profiled. --case {shlex.quote(name)} takes all"
        for name in profile.shortened_cases
    ]
    if inferred := [each.name for each in profile.accounts if each.process.is_inferred]:
        more = f" and {len(inferred) - 1} more" if inferred[1:] else ""
        found.append(
            f"the Verilog of {inferred[0]}{more} does not say when it waits, so that is inferred "
            "from the flags of its FIFOs and streams"
        )
    if (known := min((a.known_cycles for a in profile.accounts), default=0)) < profile.cycles:
        found.append(f"some timelines end after {known:,} cycles. The counts cover the whole run")
    return found


def figures(profile: Profile) -> dict[str, Any]:
    """Return the keys that `profile` adds to the JSON report."""
    account, loop = profile.bottleneck, profile.bottleneck_loop
    found: dict[str, Any] = {
        "processes": [_process(each) for each in profile.accounts],
        "loops": [_loop(each, loop) for each, loop in profile.loops],
        "bottleneck_process": account and account.name,
        "bottleneck_loop": loop and loop.loop.name,
        "explanation": explanation(profile),
    }
    return found | {"bottleneck": bottleneck(profile)} if account else found


def _process(account: Account) -> dict[str, Any]:
    track = account.bin_track
    edges = track.spans(_TIMELINE_SPANS)
    return {
        **dataclasses.asdict(account.activity),
        "path": account.process.name,
        "calls": account.calls,
        "waits": [
            {"port": port, "kind": kind.name.lower(), "cycles": cycles}
            for kind, port, cycles in account.waits
        ],
        "inferred": account.process.is_inferred,
        "hls_report": as_range(account.process.reported_cycles),
        "gap": account.has_gap,
        "timeline": {kind.name.lower(): track.cycles_between(edges, kind).tolist() for kind in Bin},
    }


def _loop(account: Account, each: LoopAccount) -> dict[str, Any]:
    place, reported = each.loop.place, each.loop.reported
    keys = ("trips", "latency_cycles", "interval_cycles")
    return {
        "name": each.loop.name,
        "process": account.name,
        "file": place and place.file,
        "line": place and place.line,
        "pipelined": each.loop.is_pipelined,
        "cycles": each.cycles,
        "waiting_cycles": each.waiting_cycles,
        "runs": each.runs,
        "trips": each.trips,
        "latency_cycles": each.cycles_per_run,
        "interval_cycles": each.interval_cycles,
        "hls_report": reported and {key: as_range(getattr(reported, key)) for key in keys},
        "gap": each.has_gap,
    }

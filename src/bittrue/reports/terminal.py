"""A report for people."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bittrue.testbenches.calls.results import Traffic, active_directions, megabytes_per_second
from bittrue.testbenches.run.report import BenchReport, Coverage, Report

_SHOWN_FAILURES, _SHOWN_HOLES, _SHOWN_NAMES = 3, 5, 4
_VERDICT_STYLES = {"PASS": "bold green", "FAIL": "bold red"}


def make_console(stderr: bool = False) -> Console:
    """Return a console on which users' text stays text, and commands can be copied whole."""
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = 200
    return console


def table(title: str, *columns: str, left: int = 1) -> Table:
    result = Table(
        title=Text(title, "bold") if title else None,
        title_justify="left",
        box=box.SIMPLE_HEAD,
        collapse_padding=True,
    )
    for index, column in enumerate(columns):
        result.add_column(column, justify="left" if index < left else "right", overflow="fold")
    return result


def show(console: Console, report: Report, cases: bool, bandwidth: bool, limit: str | None) -> None:
    """`limit` names a bottleneck inside the device, which its ports cannot show."""
    for bench in report.benches:
        if cases:
            console.print(_case_table(bench), soft_wrap=False)
        if bandwidth:
            show_bandwidth(console, bench, limit)
        for line in timing_lines(bench):
            console.print(line)
        if bench.coverage:
            show_coverage(console, bench.coverage)
        for remark in bench.remarks:
            console.print(remark, style="yellow")
    _show_failures(console, report)
    console.print()
    for line in report.record:
        console.print(line, style="dim")
    console.print(_verdict(report))


def show_briefly(console: Console, report: Report, bandwidth: bool) -> None:
    """Show a line for each bench, then the failures and the verdict."""
    for bench in report.benches:
        console.print(_summary(bench))
        if bandwidth:
            show_bandwidth(console, bench, None)
            console.print("\n".join(timing_lines(bench)))
        if bench.coverage and bench.coverage.line:
            show_coverage(console, bench.coverage)
        for note in bench.notes:
            console.print(f"  Note: {note}", style="yellow")
    _show_failures(console, report)
    if not report.passed:
        console.print()
    for line in report.record if len(report.benches) == 1 else ():
        console.print(line, style="dim")
    console.print(_verdict(report))


def _summary(bench: BenchReport) -> Text:
    passed = sum(case.passed for case in bench.cases)
    line = Text.assemble(
        (bench.name, "bold"),
        ": ",
        (f"{passed} of {len(bench.cases)} cases passed", "green" if bench.passed else "red"),
        f", {bench.compared:,} values compared",
    )
    if bench.latency_cycles:
        line.append(f", latency {_span(*bench.latency_cycles)} cycles")
    if names := bench.unchecked:
        more = f" and {len(names) - _SHOWN_NAMES} more" if names[_SHOWN_NAMES:] else ""
        line.append(f". Not compared: {', '.join(names[:_SHOWN_NAMES])}{more}", "yellow")
    return line


def _show_failures(console: Console, report: Report) -> None:
    for bench in report.benches:
        failed = [(case.name, case.failure) for case in bench.cases if case.failure]
        for name, failure in failed[:_SHOWN_FAILURES]:
            console.print(f"\n{bench.name}: {name}", style="bold red")
            console.print(failure.describe())
        if failed[_SHOWN_FAILURES:]:
            console.print(f"\n{bench.name}: and {len(failed) - _SHOWN_FAILURES} more failures")
        if bench.problem:
            console.print(f"\n{bench.name}: {bench.problem}", style="bold red")


def show_close_ups(console: Console, before: Report, after: Report) -> None:
    for old, new in zip(before.benches, after.benches, strict=True):
        for case in (case for case in new.cases if case.failure and case not in old.cases):
            assert case.failure is not None
            console.print(f"\n{new.name}: {case.name}", style="bold red")
            console.print("\n".join(case.failure.close_up))


def timing_lines(bench: BenchReport) -> list[str]:
    """Return the measured latency and interval, beside those of the HLS report."""
    estimate = bench.estimate
    figures = (
        ("Latency", bench.latency_cycles, estimate and estimate.latency_cycles),
        ("Interval", bench.interval_cycles, estimate and estimate.interval_cycles),
    )
    timings = {case.timing for case in bench.timed_cases}
    under = f"{timings.pop()} timing" if len(timings) == 1 else "mixed timing"
    lines = []
    for label, measured, reported in figures:
        if measured:
            unit = "cycle" if measured == (1, 1) else "cycles"
            said = _span(*reported) if reported else "unknown"
            beside = f"; HLS report: {said}" if estimate else ""
            lines.append(f"{label}: {_span(*measured)} {unit} under {under}{beside}")
    if clock_mhz := bench.clock_mhz:
        for speed in bench.speeds:
            microseconds = speed.microseconds_per_call(clock_mhz)
            lines.append(
                f"At {rounded(clock_mhz)} MHz under {speed.timing} timing: {rounded(microseconds)} "
                f"us a call, {rounded(1e6 / microseconds)} calls a second"
            )
    return lines


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def show_coverage(console: Console, coverage: Coverage) -> None:
    for kind, share in coverage.shares.items():
        if share is None:
            continue
        # Rounded down, so that 100% means all.
        percent = 1000 * share.hit // share.total / 10 if share.total else 100
        waived = sum(count for _, _, count in share.waived)
        console.print(
            f"{kind.capitalize()} coverage: {percent:g}% ({share.hit:,} of {share.total:,})"
            + f", and {waived:,} waived" * bool(waived)
        )
        if kind == "functional" and len(coverage.plan) == 1:
            console.print("  The bench has no plan, so only bus events count.", style="dim")
        for hole in share.holes[:_SHOWN_HOLES]:
            console.print(f"  hole: {hole}", style="yellow")
        if rest := share.holes[_SHOWN_HOLES:]:
            console.print(f"  and {len(rest):,} more; --json lists them", style="yellow")


def show_bandwidth(console: Console, bench: BenchReport, limit: str | None) -> None:
    if not (speeds := bench.speeds) or not active_directions(bench.ports):
        return
    # Two tables, so that each fits 80 columns.
    shares, judged = ("data", "memory wait", "device hold", "idle"), speeds[0]
    rate = ["MB/s"] if bench.clock_mhz else []
    bins = table("", "share of cycles", "timing", *shares, *rate, left=2)
    for speed in speeds:
        for name, traffic in active_directions(speed.ports).items():
            waits = (traffic.memory_cycles, traffic.device_cycles, traffic.idle_cycles)
            cells = [f"{n / traffic.cycles:.1%}" for n in (traffic.data_cycles, *waits)]
            if bench.clock_mhz:
                cells.append(rounded(megabytes_per_second(traffic, bench.clock_mhz)))
            bins.add_row(name, speed.timing, *cells)
    transfers = table("", f"transfers, {judged.timing}", "bytes", "bursts", "latency", "in flight")
    for name, traffic in active_directions(judged.ports).items():
        transfers.add_row(name, f"{traffic.bytes:,}", *_burst_cells(traffic))
    console.print(bins, transfers, soft_wrap=False)
    under = f" (under {judged.timing} timing)" if judged.is_steady and speeds[1:] else ""
    console.print(f"Bottleneck: {limit or judged.bottleneck}{under}")


def _burst_cells(traffic: Traffic) -> tuple[str, str, str]:
    if not traffic.bursts:
        return "", "", ""
    return (
        f"{sum(traffic.bursts.values()):,} of {_span(min(traffic.bursts), max(traffic.bursts))}",
        _span(traffic.latency_min_cycles, traffic.latency_max_cycles),
        f"{traffic.outstanding_mean:.1f}, max {traffic.outstanding_max}",
    )


def _span(low: int, high: int) -> str:
    return str(low) if low == high else f"{low}-{high}"


def _case_table(bench: BenchReport) -> Table:
    result = table(f"\n{bench.name}", "case", "result", "calls", "values", "cycles", left=2)
    for case in bench.cases:
        verdict = Text(case.failure.kind, "red") if case.failure else Text("pass", "green")
        result.add_row(
            Text(case.name), verdict, str(case.calls), f"{case.compared:,}", f"{case.cycles:,}"
        )
    return result


def _verdict(report: Report) -> Text:
    cases = report.cases
    cycles, seconds = sum(case.cycles for case in cases), sum(case.sim_seconds for case in cases)
    failed = sum(not case.passed for case in cases)
    return Text.assemble(
        (report.verdict, _VERDICT_STYLES.get(report.verdict, "bold yellow")),
        f": {len(cases) - failed} of {len(cases)} cases passed, "
        f"{sum(case.compared for case in cases):,} values compared",
        f", {cycles:,} cycles simulated in {seconds:.2f} s" if cycles else "",
    )

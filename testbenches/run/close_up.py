"""Reruns a failure with a waveform of the cycles around it, and says what was active then."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bittrue._files import write_atomically
from bittrue._templating import render
from bittrue.errors import InputError, ToolError
from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.ports.observers import Log, as_integer, transfer_log
from bittrue.testbenches.run.causes import calls_made
from bittrue.testbenches.run.processes.find import Bin, Process, State, find_processes, watched
from bittrue.testbenches.run.processes.loops import STATE
from bittrue.testbenches.run.report import BenchReport, Failure, Report
from bittrue.testbenches.run.runner import Runner, file_stem
from bittrue.testbenches.sim.backend import Backend
from bittrue.testbenches.sim.engine import CLOCK_PERIOD_NS
from bittrue.vectors.case import Case

_log = logging.getLogger(__name__)

_CYCLES_BEFORE, _CYCLES_AFTER = 200, 50
# Up to here, a build that is not optimised saves more time than its simulation loses.
_QUICK_CYCLES = 300_000
_MOST_LISTED = 8
# An FST file's header has the power of ten of its unit of time in this byte.
_TIMESCALE_AT = 73


class NotRepeatedError(ToolError):
    """The traced build did not fail in the same way."""


def with_close_ups(
    report: Report, benches: Sequence[BenchDefinition], out: Path, backend: Backend
) -> Report:
    """Add to the first failure of each of these benches. The verdict stands whatever happens."""
    by_name = {bench.name: bench for bench in benches}
    closer = (_closer(each, by_name.get(each.name), out, backend) for each in report.benches)
    return replace(report, benches=tuple(closer))


def _closer(
    report: BenchReport, bench: BenchDefinition | None, out: Path, backend: Backend
) -> BenchReport:
    first = next((each for each in report.cases if each.case), None)
    if not (bench and first and first.case and first.failure):
        return report
    _log.info("%s: tracing the cycles around the failure; Ctrl-C skips that", bench.name)
    stem = out / file_stem(bench.name, first.name)
    stem = Path(first.failure.case_file).with_suffix("") if first.failure.case_file else stem
    try:
        failure = close_up(bench, first.case, first.failure, stem, backend)
    except (InputError, ToolError) as error:
        _log.warning("there is no waveform: %s", error)
        return report
    except KeyboardInterrupt:
        return report
    cases = (replace(each, failure=failure) if each is first else each for each in report.cases)
    return replace(report, cases=tuple(cases))


def close_up(
    bench: BenchDefinition,
    case: Case,
    failure: Failure,
    stem: Path,
    backend: Backend,
    is_whole: bool = False,
) -> Failure:
    """With `is_whole`, the waveform has every cycle. One that the failure already has is kept."""
    assert failure.cycle is not None
    cycle, processes = failure.cycle, watched(find_processes(bench.design))
    export = replace(bench.design, watches=tuple(process.watch for process in processes))
    pins = [watch.pin for watch in export.watches]
    first = max(cycle - _CYCLES_BEFORE, 0)
    waves = None if failure.waves else stem.with_name(f"{stem.name}.fst")
    window = (first, cycle + _CYCLES_AFTER) if waves and not is_whole else None
    case = replace(case, calls=case.calls[: calls_made(case, failure)])
    is_quick = cycle < _QUICK_CYCLES
    with Runner(bench, backend, waves is not None, export, is_quick=is_quick) as runner:
        outcome = runner.run(case, waves, [transfer_log(pins, {}, (first, cycle))], window)
    if not outcome.failure or not failure.message.startswith(outcome.failure.message[:60]):
        # Another build gives the registers other random values at power-up.
        if waves:
            waves.unlink(missing_ok=True)
        raise NotRepeatedError("the failure came out differently in a build that can be traced")
    history: dict[Process, list[tuple[int, State]]] = {}
    for records in outcome.observed:
        log = Log.of(records, pins)
        for process, rows in zip(processes, log.payload, strict=True):
            states = (process.state(as_integer(row)) for row in rows)
            history[process] = list(zip(log.cycles.tolist(), states, strict=True))
    failure = replace(failure, waves=str(failure.waves or waves), active=_active(history))
    awake = [each for each, seen in history.items() if seen and seen[-1][1].bin != Bin.IDLE]
    return replace(failure, waves_view=str(_write_view(export, failure, awake[:_MOST_LISTED])))


def _active(history: Mapping[Process, Sequence[tuple[int, State]]]) -> tuple[str, ...]:
    now = {process: seen[-1][1] for process, seen in history.items() if seen}
    awake = [p for p, state in now.items() if state.bin != Bin.IDLE and not p.is_region]
    lines = [_doing(process, now[process]) for process in sorted(awake, key=lambda p: now[p].bin)]
    if rest := lines[_MOST_LISTED:]:
        lines[_MOST_LISTED:] = [f"and {len(rest)} more"]
    if not any(state.loops for state in now.values()):
        # A write reaches the port some cycles after its loop has made it.
        earlier = [(c, p, s) for p, seen in history.items() for c, s in seen if s.loops]
        if last := max(earlier, key=lambda each: each[0], default=None):
            cycle, process, state = last
            lines.append(f"{process.name} was in {state.loops[-1].label} until cycle {cycle}")
    return tuple(lines)


def _doing(process: Process, state: State) -> str:
    on = f" on {state.port}" if state.port else ""
    within = f" in {state.loops[-1].label}" if state.loops else ""
    return f"{process.name} is {state.bin.name.lower()}{on}{within}"


def _write_view(export: Export, failure: Failure, awake: Sequence[Process]) -> Path:
    assert failure.waves is not None and failure.cycle is not None
    waves = Path(failure.waves)
    with waves.open("rb") as file:
        exponent = int.from_bytes(file.read(_TIMESCALE_AT + 1)[-1:], signed=True)
    period = round(CLOCK_PERIOD_NS * 10.0 ** (-9 - exponent))
    path = waves.with_suffix(".gtkw")
    text = render(
        "testbenches.run/waves.gtkw.j2",
        waves=os.path.abspath(waves),  # noqa: PTH100
        view=os.path.abspath(path),  # noqa: PTH100
        period=period,
        cycle=failure.cycle,
        groups=dict(_groups(export, failure, awake)),
    )
    write_atomically(path, text)
    return path


def _groups(
    export: Export, failure: Failure, awake: Sequence[Process]
) -> Iterator[tuple[str, list[tuple[str, int]]]]:
    """Yield the signals to show, with their widths: first the port that is at fault."""
    at_fault = failure.first_wrong.port if failure.first_wrong else None
    controls = (*export.clocks, *export.resets, *(pin.name for pin in export.probes))
    yield "clock and control", [(name, 1) for name in controls]
    if lone := [(pin.name, pin.bits) for pin in export.pins if pin.name == at_fault]:
        yield "the wrong value", lone
    for port in sorted(export.interfaces.values(), key=lambda port: port.name != at_fault):
        is_bus = port.protocol in ("m_axi", "s_axilite")
        payload = ("ADDR", "LEN", "DATA", "STRB", "LAST", "RESP") if port.name == at_fault else ()
        roles = ("VALID", "READY", *payload)
        pins = (pin for role, pin in port.pins.items() if not is_bus or role.endswith(roles))
        yield port.name, [(pin.name, pin.bits) for pin in pins]
    for process in awake:
        wanted = (process.prefix + STATE, *(wait.flag for wait in process.waits))
        yield process.name, [(n, process.nets[n].bits) for n in wanted if n in process.nets]

"""Finds the first internal signal on which two exports of one design differ."""

import functools
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pyslang import ast

from bittrue.errors import InputError
from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.design.export import Export, Pin, Watch
from bittrue.testbenches.ports import observers
from bittrue.testbenches.ports.observers import DIGEST_CYCLES, Log, as_integer
from bittrue.testbenches.readers.reader import read_export
from bittrue.testbenches.readers.verilog import (
    instance_tree,
    names_in,
    nets_by_port,
    own_instances,
    signals_of,
)
from bittrue.testbenches.readers.vitis.schedule import Schedules
from bittrue.testbenches.run.runner import Runner
from bittrue.testbenches.sim.backend import Backend
from bittrue.vectors.case import Case

_log = logging.getLogger(__name__)

_NETS_A_WATCH, _MOST_LISTED = 64, 4
_QUICK_BITS = 200_000


@dataclass(frozen=True)
class Signal:
    #: Its path below the top.
    name: str
    #: In the bench's export and in the other, in hexadecimal.
    value: str
    other_value: str
    #: Where the bench's Verilog drives it.
    source: str | None
    #: The C that it comes from, if the schedule report tells.
    c_line: str | None


@dataclass(frozen=True)
class Parting:
    other: str
    signals_compared: int
    #: None if they never differ.
    cycle: int | None = None
    #: Those that differ then, although all that they are computed from is equal.
    signals: tuple[Signal, ...] = ()
    #: How many more differ in that cycle, as a result.
    followers: int = 0

    def describe(self) -> str:
        if self.cycle is None:
            return (
                f"With all state starting at zero, none of the {self.signals_compared:,} signals "
                f"that this export shares with {self.other} ever differs."
            )
        lines = [f"This export and {self.other} first differ in cycle {self.cycle}:"]
        for signal in self.signals[:_MOST_LISTED]:
            places = [signal.source, signal.c_line and f"from {signal.c_line}"]
            where = f" ({', '.join(filter(None, places))})" if any(places) else ""
            lines.append(
                f"  {signal.name} is {signal.value} here and {signal.other_value} there{where}"
            )
        if rest := self.signals[_MOST_LISTED:]:
            lines.append(f"  and {len(rest):,} more; --json lists them")
        if self.followers:
            lines.append(f"  {self.followers:,} more differ in that cycle as a result.")
        return "\n".join(lines)


def first_difference(bench: BenchDefinition, case: Case, path: Path) -> Parting:
    """Both start with all state at zero, since two builds never draw the same random state."""
    ours, read = bench.design, read_export(path, bench.options)
    if pins := set(ours.pins) ^ set(read.pins):
        name = min(pin.name for pin in pins)
        raise InputError(f"{path} is not an export of the same design: its pin `{name}` differs")
    rtl = {key: getattr(read, key) for key in ("origin", "folder", "sources", "roms", "top")}
    theirs = replace(ours, stand_ins=read.stand_ins, **rtl)
    wiring, other_wiring = _Wiring(ours), _Wiring(theirs)
    nets = [net for name, net in wiring.nets.items() if other_wiring.nets.get(name) == net]
    watches = tuple(
        Watch(str(start), tuple(nets[start : start + _NETS_A_WATCH]))
        for start in range(0, len(nets), _NETS_A_WATCH)
    )
    _log.info("%s: comparing %s signals of the two exports", bench.name, f"{len(nets):,}")
    case, is_quick = replace(case, random_state=False), sum(n.bits for n in nets) > _QUICK_BITS
    one, two = (replace(export, watches=watches) for export in (ours, theirs))
    with (
        Runner(bench, Backend(), export=one, verifies=False, is_quick=is_quick) as first,
        Runner(bench, Backend(), export=two, verifies=False, is_quick=is_quick) as second,
    ):
        found = _values_at_parting((first, second), case, watches)
    if found is None:
        return Parting(str(path), len(nets))
    cycle, here, there = found
    differing = [name for name in here if here[name] != there[name]]
    sources = {
        n: wiring.sources.get(n, set()) | other_wiring.sources.get(n, set()) for n in differing
    }
    roots = [name for name in differing if (sources[name] - {name}).isdisjoint(differing)]
    signals = tuple(
        Signal(
            name, hex(here[name]), hex(there[name]), wiring.places.get(name), wiring.c_line(name)
        )
        for name in roots or differing
    )
    return Parting(str(path), len(nets), cycle, signals, len(differing) - len(signals))


def _values_at_parting(
    runners: Sequence[Runner], case: Case, watches: Sequence[Watch]
) -> tuple[int, dict[str, int], dict[str, int]] | None:
    """Hashes find the span of cycles, and a second run records every value in it."""
    pins = [watch.pin for watch in watches]

    def observe(observer: observers.Observer) -> list[observers.Records]:
        outcomes = [runner.run(case, observers=[observer]) for runner in runners]
        if broken := next((each for each in outcomes if not each.observed), None):
            assert broken.failure is not None
            raise InputError(f"the two exports cannot be compared: {broken.failure.message}")
        return [outcome.observed[0] for outcome in outcomes]

    ours, theirs = (records[0].view(np.uint64) for records in observe(observers.digest(pins)))
    shared = min(len(ours), len(theirs))
    if not (spans := np.flatnonzero(ours[:shared] != theirs[:shared])).size:
        return None
    start = int(spans[0]) * DIGEST_CYCLES
    recorder = observers.transfer_log(pins, {}, (start, start + DIGEST_CYCLES))
    logs = [Log.of(records, pins) for records in observe(recorder)]
    for row in range(min(len(log.cycles) for log in logs)):
        here, there = ([column[row].tobytes() for column in log.payload] for log in logs)
        if here != there:
            values = (_named_values(watches, log, row) for log in logs)
            return int(logs[0].cycles[row]), next(values), next(values)
    return None  # One run only ended before the other, at its mismatch.


def _named_values(watches: Sequence[Watch], log: Log, row: int) -> dict[str, int]:
    pairs = zip(watches, log.payload, strict=True)
    return {n: v for watch, rows in pairs for n, v in watch.split(as_integer(rows[row])).items()}


class _Wiring:
    """A design's nets, and what each is computed from within a cycle. A register has no sources."""

    def __init__(self, export: Export) -> None:
        self.nets: dict[str, Pin] = {}
        self.sources: dict[str, set[str]] = {}
        self.places: dict[str, str] = {}
        self._schedules, self._modules = (
            functools.cache(Schedules(export.home).of),
            dict[str, str](),
        )
        with instance_tree(Path(export.folder), export.sources, export.top) as (top, manager):
            self._add(top, "", manager)

    def c_line(self, net: str) -> str | None:
        path, _, name = net.rpartition(".")
        place = self._schedules(self._modules[path]).place_of(name)
        return str(place) if place else None

    def _add(self, instance: Any, prefix: str, manager: Any) -> None:
        self._modules[prefix.removesuffix(".")] = instance.definition.name
        for name, bits in signals_of(instance).items():
            self.nets[prefix + name] = Pin(prefix + name, bits, False)
        for member in instance.body:
            for target, sources in _assignments(member):
                start = manager.getFullyExpandedLoc(member.syntax.sourceRange.start)
                file = Path(manager.getFileName(start)).name
                self.places.setdefault(prefix + target, f"{file}:{manager.getLineNumber(start)}")
                self.sources.setdefault(prefix + target, set()).update(prefix + s for s in sources)
        for child in own_instances(instance):
            inner = f"{prefix}{child.name}."
            self._add(child, inner, manager)
            self._connect(child, nets_by_port(child), prefix, inner)

    def _connect(
        self, child: Any, nets: Mapping[str, Sequence[str]], prefix: str, inner: str
    ) -> None:
        for port in (port for port in child.body.portList if isinstance(port, ast.PortSymbol)):
            outer = [prefix + net for net in nets.get(port.name, ())]
            if port.direction == ast.ArgumentDirection.In:
                self.sources.setdefault(inner + port.name, set()).update(outer)
                continue
            for net in outer:
                self.sources.setdefault(net, set()).add(inner + port.name)


def _assignments(member: Any) -> Iterator[tuple[str, Sequence[str]]]:
    if isinstance(member, ast.ContinuousAssignSymbol | ast.NetSymbol):
        targets, is_assigned, source = str(member.syntax or "").partition("=")
        yield from ((name, names_in(source)) for name in names_in(targets) if is_assigned)
    elif isinstance(member, ast.ProceduralBlockSymbol):
        text = str(member.syntax)
        if member.procedureKind == ast.ProceduralBlockKind.Initial:
            return
        sources = () if re.search(r"\b(pos|neg)edge\b", text) else names_in(text)
        driven = set(re.findall(r"\b(\w+)\s*(?:\[[^\]=]*\]\s*)?<?=(?!=)", text))
        yield from ((name, [s for s in sources if s not in driven]) for name in driven)

"""The geometry of the charts. The templates draw it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_BINS = ("data_cycles", "memory_cycles", "device_cycles", "idle_cycles")
# The roofline's plot, in the units of its SVG.
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 428, 14, 250


@dataclass(frozen=True)
class Channel:
    """One direction of a port that was used."""

    name: str
    traffic: Mapping[str, Any]
    bins: tuple[int, ...]
    #: The share of cycles with data over time, as a path in a box of 1000 by 100.
    outline: str
    #: The share at the top of that box.
    top: float


def channels(ports: Mapping[str, Any]) -> list[Channel]:
    return [
        Channel(f"{name} {direction}", traffic, bins, *_outline(**traffic["timeline"]))
        for name, port in ports.items()
        for direction, traffic in port.items()
        if any((bins := tuple(traffic[key] for key in _BINS))[:-1])
    ]


def _outline(cycles: Sequence[int], beats: Sequence[int]) -> tuple[str, float]:
    shares = [moved / length for moved, length in zip(beats, cycles, strict=True)]
    # On a full scale, a port that is seldom used would be a flat line.
    top = next((top for top in (0.01, 0.05, 0.2) if max(shares) <= top), 1.0)
    return _path(cycles, beats, top), top


def stacked(timeline: Mapping[str, Sequence[int]], bins: Sequence[str]) -> list[str]:
    """Return a path for each of these bins, last first, which those before it then cover."""
    cycles = [sum(counts) for counts in zip(*timeline.values(), strict=True)]
    lowest = (bins[:count] for count in range(len(bins), 0, -1))
    sums = (
        [sum(own) for own in zip(*(timeline[n] for n in names), strict=True)] for names in lowest
    )
    return [_path(cycles, counts, 1.0) for counts in sums]


def _path(cycles: Sequence[int], counts: Sequence[int], top: float) -> str:
    steps, elapsed, total = [], 0, sum(cycles)
    for count, length in zip(counts, cycles, strict=True):
        elapsed += length
        steps.append(f"V{100 - 100 * count / length / top:.3g}H{1000 * elapsed / total:.4g}")
    return f"M0 100{''.join(steps)}V100Z"


@dataclass(frozen=True)
class Point:
    name: str
    #: A layer's `limit`, or `whole` for the network.
    kind: str
    macs_per_byte: float
    macs_per_cycle: float
    x: float
    y: float


@dataclass(frozen=True)
class Roofline:
    #: The roof's left end, its ridge and its right end.
    roof: tuple[tuple[float, float], ...]
    points: tuple[Point, ...]
    #: Positions and labels.
    x_ticks: tuple[tuple[float, str], ...]
    y_ticks: tuple[tuple[float, str], ...]
    box: tuple[int, int, int, int] = (_LEFT, _RIGHT, _TOP, _BOTTOM)


class _LogAxis:
    def __init__(self, values: Sequence[float], start: float, end: float) -> None:
        self.low, self.high = min(values) / 2, max(values) * 2
        self._start, self._end = start, end

    def __call__(self, value: float) -> float:
        share = math.log(value / self.low) / math.log(self.high / self.low)
        return round(self._start + share * (self._end - self._start), 1)

    def ticks(self) -> tuple[tuple[float, str], ...]:
        decades = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)))
        steps = (1, 2, 5) if self.high / self.low < 300 else (1,)
        values = (step * 10.0**decade for decade in decades for step in steps)
        return tuple((self(v), f"{v:,g}") for v in values if self.low <= v <= self.high)


def roofline(run: Mapping[str, Any]) -> Roofline | None:
    """Return None if the run has no limits, or did no multiplication."""
    if not run.get("roofline"):
        return None
    peak, bandwidth = run["roofline"]["macs_per_cycle"], run["roofline"]["bytes_per_cycle"]
    work = [
        (it["name"], it["limit"], it["macs"], it["read_bytes"] + it["write_bytes"], it["cycles"])
        for it in run["layers"]
        if "read_bytes" in it  # The layers of a pipeline have no bus of their own.
    ]
    work.append(("the whole network", "whole", run["macs"], run["bus_bytes"], run["cycles"]))
    rates = [
        (name, kind, macs / size, macs / cycles)
        for name, kind, macs, size, cycles in work
        if macs and size and cycles
    ]
    if not (rates and peak and bandwidth):
        return None
    ridge = peak / bandwidth
    x = _LogAxis([ridge / 2, ridge, *(rate[2] for rate in rates)], _LEFT, _RIGHT)
    y = _LogAxis([peak, x.low * bandwidth * 2, *(rate[3] for rate in rates)], _BOTTOM, _TOP)
    corners = ((x.low, x.low * bandwidth), (ridge, peak), (x.high, peak))
    return Roofline(
        roof=tuple((x(across), y(up)) for across, up in corners),
        points=tuple(Point(*rate, x(rate[2]), y(rate[3])) for rate in rates),
        x_ticks=x.ticks(),
        y_ticks=y.ticks(),
    )

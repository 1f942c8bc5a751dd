"""What one call gave: outputs, cycles, and where each port's cycles went."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

from bittrue.testbenches.calls import display
from bittrue.vectors.stream import Stream

_TIMELINE_SPANS = 128
# Spans are merged only when this much has piled up, so that adding a call is cheap.
_TIMELINE_CHARACTERS = 8192


@dataclass(frozen=True)
class Traffic:
    """One direction of one port. `read` is towards the device, for streams too.

    Every cycle of the call is in exactly one of the four bins.
    """

    #: A data beat moved.
    data_cycles: int = 0
    #: The device was waiting on the memory, or on the far end of a stream.
    memory_cycles: int = 0
    #: The device held back a transfer that could have moved.
    device_cycles: int = 0
    #: Nothing was requested.
    idle_cycles: int = 0
    #: The part of `memory_cycles` that was stalls within transfers, not latency.
    throttled_cycles: int = 0
    bytes: int = 0
    #: The number of bursts, by length in beats.
    bursts: Mapping[int, int] = field(default_factory=dict)
    #: Bursts that were answered with an error.
    errors: int = 0
    #: From a read's request to its first beat, or from a write's last beat to its response.
    latency_min_cycles: int = 0
    latency_mean_cycles: float = 0.0
    latency_max_cycles: int = 0
    #: Bursts in flight.
    outstanding_mean: float = 0.0
    outstanding_max: int = 0
    #: `timeline` as numbers that each end in a space. Few calls are ever drawn, and one string
    #: costs the others next to nothing to send and to add up.
    packed_timeline: str = field(default="", repr=False)

    @property
    def timeline(self) -> list[tuple[int, int]]:
        """The cycles and the data beats of up to 128 spans, which follow each other in time."""
        return _spans(_packed(self))

    @property
    def cycles(self) -> int:
        return self.data_cycles + self.memory_cycles + self.device_cycles + self.idle_cycles

    @property
    def utilisation(self) -> float:
        """Data beats over the call's cycles."""
        return self.data_cycles / self.cycles if self.cycles else 0.0


@dataclass(frozen=True)
class PortTraffic:
    read: Traffic = Traffic()
    write: Traffic = Traffic()


class _Aliased(dict[str, Stream]):
    """It also answers to the other names of an argument."""

    def __init__(self, streams: Mapping[str, Stream], aliases: Mapping[str, str]) -> None:
        super().__init__(streams)
        self._aliases = aliases

    def __missing__(self, name: str) -> Stream:
        if self._aliases.get(name) in self:
            return self[self._aliases[name]]
        raise KeyError(f"no AXI-Stream output `{name}`; there are: {', '.join(self) or 'none'}")


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """`result[name]` is an output, or an array argument as the device left it."""

    outputs: Mapping[str, Any]
    #: From the start command to the moment that the host sees done.
    cycles: int
    ports: Mapping[str, PortTraffic]
    #: Wall time of the simulation alone.
    sim_seconds: float
    _aliases: Mapping[str, str] = field(default_factory=dict)
    #: From ap_start to ap_done, as the HLS tools count. None for a device without them.
    latency_cycles: int | None = None
    #: From this call's start to that of the next, if the two were made together.
    interval_cycles: int | None = None
    #: The beats of each AXI-Stream output, with their side channels.
    streams: Mapping[str, Stream] = field(default_factory=dict)
    #: Its start command and its ap_done, in cycles since power-up.
    _began_cycle: int = 0
    _done_cycle: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "streams", _Aliased(self.streams, self._aliases))

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """A short call costs less than these two, so `counted_result` leaves them for later."""
            fields = vars(self)
            if name == "ports" and "_counters" in fields:
                return fields.setdefault(name, fields["_counters"].traffic(self.cycles))
            if name == "streams" and "_counters" in fields:
                return fields.setdefault(name, _Aliased({}, self._aliases))
            raise AttributeError(f"'Result' object has no attribute {name!r}", name=name, obj=self)

    def __getitem__(self, name: str) -> Any:
        key = name if name in self.outputs else self._aliases.get(name)
        if key is None or key not in self.outputs:
            raise KeyError(f"no output `{name}`; the outputs are {', '.join(self.outputs)}")
        return self.outputs[key]

    def __contains__(self, name: str) -> bool:
        return name in self.outputs or self._aliases.get(name) in self.outputs

    def __repr__(self) -> str:
        outputs = [f"{name}={display.brief(value)}" for name, value in self.outputs.items()]
        return f"<Result of {self.cycles:,} cycles: {display.listed(outputs) or 'no outputs'}>"

    def _repr_html_(self) -> str:
        outputs = (
            (
                name,
                display.brief(value) if getattr(value, "shape", ()) else "scalar",
                display.first_values(value),
            )
            for name, value in self.outputs.items()
        )
        ports = (
            (name, f"{each.bytes:,}", f"{each.utilisation:.1%}")
            for name, each in active_directions(self.ports).items()
        )
        return display.html_table(
            f"{self.cycles:,} cycles",
            [("Output", "Type", "Values"), *outputs],
            [("Port", "Bytes", "Utilisation"), *ports],
        )

    @property
    def bottleneck(self) -> str:
        """One line that names what limited the call."""
        return bottleneck(self.ports)


class _Counters(Protocol):
    def traffic(self, cycles: int) -> dict[str, PortTraffic]: ...


def counted_result(
    fields: dict[str, Any], counters: _Counters, streams: Mapping[str, Stream] | None = None
) -> Result:
    """Return a result that adopts `fields`, which are all but its `ports` and its `streams`."""
    result = object.__new__(Result)
    fields["_counters"] = counters
    if streams:
        fields["streams"] = _Aliased(streams, fields["_aliases"])
    object.__setattr__(result, "__dict__", fields)
    return result


def stamps_of(result: Result) -> tuple[int, int, int]:
    """Return when a call began, was done and ended, in cycles since power-up."""
    began = result._began_cycle  # noqa: SLF001
    return began, result._done_cycle, began + result.cycles  # noqa: SLF001


def elapsed_cycles(results: Iterable[Result]) -> int:
    """Return the cycles in which any of these calls was running."""
    return sum(min(result.cycles, result.interval_cycles or result.cycles) for result in results)


def fitted(ports: Mapping[str, PortTraffic], cycles: int) -> dict[str, PortTraffic]:
    """Return the traffic with bins that add up to `cycles`.

    A port serves one call at a time, so where calls overlap it counts each for a shorter or a
    longer time than the call itself lasts. Idle cycles make up the difference, and then waits.
    """
    return {
        name: PortTraffic(_fitted(port.read, cycles), _fitted(port.write, cycles))
        for name, port in ports.items()
    }


def _fitted(traffic: Traffic, cycles: int) -> Traffic:
    if traffic.cycles == cycles:
        return traffic
    room = max(cycles - traffic.data_cycles, 0)
    memory = min(traffic.memory_cycles, room)
    device = min(traffic.device_cycles, room - memory)
    return replace(
        traffic,
        memory_cycles=memory,
        device_cycles=device,
        idle_cycles=room - memory - device,
        throttled_cycles=min(traffic.throttled_cycles, memory),
        outstanding_mean=min(
            traffic.outstanding_mean * traffic.cycles / max(cycles, 1), traffic.outstanding_max
        ),
        packed_timeline="",
    )


def megabytes_per_second(traffic: Traffic, clock_mhz: float) -> float:
    return traffic.bytes * clock_mhz / traffic.cycles if traffic.cycles else 0.0


def active_directions(ports: Mapping[str, PortTraffic]) -> dict[str, Traffic]:
    """Return the directions that were used, under names such as `m_axi_gmem read`."""
    return {
        f"{name} {direction}": traffic
        for name, port in ports.items()
        for direction, traffic in (("read", port.read), ("write", port.write))
        if traffic.idle_cycles < traffic.cycles
    }


def bottleneck(ports: Mapping[str, PortTraffic]) -> str:
    used = active_directions(ports)
    if not used:
        return "the device: no port carried data"
    busiest = max(used, key=lambda name: used[name].utilisation)
    if used[busiest].utilisation >= 0.85:
        return f"the width of {busiest}: data moves in {used[busiest].utilisation:.1%} of cycles"

    def share(name: str, waits: int) -> float:
        return (used[name].data_cycles + waits) / used[name].cycles

    name = max(used, key=lambda name: share(name, used[name].throttled_cycles))
    if share(name, used[name].throttled_cycles) >= 0.7 and used[name].throttled_cycles:
        stalled = used[name].throttled_cycles / used[name].cycles
        return f"stalls on {name}: the far side holds up a transfer in {stalled:.1%} of cycles"
    # A device that is nearly always at its deepest queue asks again as soon as it is answered.
    at_limit = [
        name for name in used if used[name].outstanding_max - used[name].outstanding_mean < 0.25
    ]
    for name in sorted(at_limit, key=lambda name: -used[name].utilisation):
        traffic = used[name]
        if traffic.outstanding_max and share(name, traffic.memory_cycles) >= 0.8:
            waiting = traffic.memory_cycles / traffic.cycles
            return (
                f"memory latency on {name}: it waits in {waiting:.1%} of cycles, "
                f"with at most {traffic.outstanding_max} in flight"
            )
    return (
        f"the device: its busiest port, {busiest}, moves data in only "
        f"{used[busiest].utilisation:.1%} of cycles"
    )


def total_traffic(calls: Iterable[Mapping[str, PortTraffic]]) -> dict[str, PortTraffic]:
    """Add up the traffic of several calls."""
    total: dict[str, PortTraffic] = {}
    for ports in calls:
        for name, port in ports.items():
            if so_far := total.get(name):
                port = PortTraffic(_add(so_far.read, port.read), _add(so_far.write, port.write))
            total[name] = port
    return total


def _add(a: Traffic, b: Traffic) -> Traffic:
    if b.idle_cycles == b.cycles and a.idle_cycles == a.cycles:
        return Traffic(idle_cycles=a.idle_cycles + b.idle_cycles)
    bursts_a, bursts_b = sum(a.bursts.values()), sum(b.bursts.values())
    latency_sum = a.latency_mean_cycles * bursts_a + b.latency_mean_cycles * bursts_b
    outstanding_sum = a.outstanding_mean * a.cycles + b.outstanding_mean * b.cycles
    timeline = _packed(a) + _packed(b)
    if len(timeline) > _TIMELINE_CHARACTERS:
        timeline = "".join(f"{cycles} {beats} " for cycles, beats in _spans(timeline))
    return Traffic(
        data_cycles=a.data_cycles + b.data_cycles,
        memory_cycles=a.memory_cycles + b.memory_cycles,
        device_cycles=a.device_cycles + b.device_cycles,
        idle_cycles=a.idle_cycles + b.idle_cycles,
        throttled_cycles=a.throttled_cycles + b.throttled_cycles,
        bytes=a.bytes + b.bytes,
        bursts={**a.bursts, **{k: n + a.bursts.get(k, 0) for k, n in b.bursts.items()}},
        errors=a.errors + b.errors,
        latency_min_cycles=min((t.latency_min_cycles for t in (a, b) if t.bursts), default=0),
        latency_mean_cycles=latency_sum / max(bursts_a + bursts_b, 1),
        latency_max_cycles=max(a.latency_max_cycles, b.latency_max_cycles),
        outstanding_mean=outstanding_sum / max(a.cycles + b.cycles, 1),
        outstanding_max=max(a.outstanding_max, b.outstanding_max),
        packed_timeline=timeline,
    )


def _packed(traffic: Traffic) -> str:
    return traffic.packed_timeline or f"{traffic.cycles} {traffic.data_cycles} "


def _spans(packed: str) -> list[tuple[int, int]]:
    """Neighbours are merged whole, so every count stays exact however often this is done."""
    numbers = list(map(int, packed.split()))
    spans = [span for span in zip(numbers[::2], numbers[1::2], strict=True) if span[0]]
    if len(spans) <= _TIMELINE_SPANS:
        return spans
    total, merged, elapsed, cycles, beats = sum(numbers[::2]), [], 0, 0, 0
    for more_cycles, more_beats in spans:
        slot = elapsed * _TIMELINE_SPANS // total
        elapsed, cycles, beats = elapsed + more_cycles, cycles + more_cycles, beats + more_beats
        if elapsed * _TIMELINE_SPANS // total > slot:
            merged.append((cycles, beats))
            cycles = beats = 0
    return merged

"""A pipeline, laid out as hardware."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bittrue.errors import InputError
from bittrue.golden._shapes import ceil_div
from bittrue.halide import interface, values
from bittrue.halide.elaborate import elaborate, flat_index
from bittrue.halide.geometry import Axis, Span
from bittrue.halide.interface import Extent, Image, Interface, Setting, Side
from bittrue.halide.names import TAKEN, Names
from bittrue.halide.source import Source, deep_recursion
from bittrue.halide.stages import MAX_SIDE, TAP, Stage, Stages, Stream
from bittrue.halide.syntax import Parameter, Pipeline, RefusalError, plain_name
from bittrue.halide.values import Value

_log = logging.getLogger(__name__)

LANES = (1, 2, 4, 8, 16)
#: Of bt_unpacker, and of bt_packer.
_MOST_BYTES_IN, _MOST_BYTES_OUT, _LEAST_BUS_BYTES = 32, 64, 4
_MOST_ROW_BYTES, _MOST_PORTS, _MOST_SETTINGS = 65_535, 16, 64
# The unit of delay is one carry chain, which is what an operation that is not listed takes.
_DELAYS = {"wrap": 0.0, "mul": 2.0, "div": 4.0, "mod": 4.0, "min": 1.5, "max": 1.5, "abs": 1.5}
_DELAYS |= dict.fromkeys(("and", "or", "xor", "select", "shr"), 0.3)
_STAGE_DELAY, _MOST_STAGES = 2.5, 32


@dataclass(frozen=True)
class Design:
    source: Source
    stages: Stages
    x: Axis
    y: Axis
    interface: Interface

    @property
    def streams(self) -> list[tuple[Stream, Image]]:
        streams = (*self.stages.inputs, *self.stages.outputs)
        return list(zip(streams, self.interface.images, strict=True))

    def address(self, stage: Stage) -> Value:
        """Return where in its table a stage reads."""
        table = self.stages.tables[str(stage.table)]
        return flat_index(stage.values, table.origin, table.extents)


def lay_out(source: Source, lanes: int | None = None) -> Design:
    """`lanes` replaces the schedule's."""
    if lanes is not None and lanes not in LANES:
        raise InputError(f"a pipeline has 1, 2, 4, 8 or 16 lanes, not {lanes}")
    pipeline = source.pipeline
    with deep_recursion():
        stages = elaborate(pipeline)
    _check_size(source, stages)
    measured = pipeline.measured()
    y = Axis(stages, 1, 1, measured)
    x = Axis(stages, 0, lanes or _scheduled_lanes(pipeline, stages), measured)
    while too_wide := next(_too_wide(stages, x), None):
        if lanes or x.lanes == 1:
            raise RefusalError(
                too_wide.name,
                f"{x.lanes} of its pixels are wider than a bus, which reads {_MOST_BYTES_IN} bytes "
                f"and writes {_MOST_BYTES_OUT}. Use fewer lanes",
            )
        _log.warning(
            "%d lanes of `%s` are wider than a bus, so they are halved", x.lanes, too_wide.name
        )
        x = Axis(stages, 0, x.lanes // 2, measured)
    for warning in stages.warnings:
        _log.warning("%s", warning)
    return Design(source, stages, x, y, _interface(source, stages, x, y))


def _check_size(source: Source, stages: Stages) -> None:
    ports = len(stages.inputs) + len(stages.outputs) + len(stages.tables)
    if ports > _MOST_PORTS or len(source.pipeline.parameters) > _MOST_SETTINGS:
        raise RefusalError(
            source.name, f"it has over {_MOST_PORTS} images, or over {_MOST_SETTINGS} parameters"
        )


def _scheduled_lanes(pipeline: Pipeline, stages: Stages) -> int:
    wanted = 1
    for stream in stages.outputs:
        func = pipeline.funcs[stream.name]
        x = func.variables[stream.dimensions[0]]
        wanted = max(wanted, *(each.lanes.get(x, 1) for each in func.definitions))
    if (lanes := max(each for each in LANES if each <= wanted)) != wanted:
        _log.warning("the schedule asks for %d lanes, and the hardware gets %d", wanted, lanes)
    return lanes


def _word_bytes(stream: Stream, x: Axis) -> int:
    pixels = len(x.positions(stream.channels[0]))
    return pixels * len(stream.channels) * np.dtype(stream.type.dtype).itemsize


def _too_wide(stages: Stages, x: Axis) -> Iterator[Stream]:
    yield from (each for each in stages.inputs if _word_bytes(each, x) > _MOST_BYTES_IN)
    yield from (each for each in stages.outputs if _word_bytes(each, x) > _MOST_BYTES_OUT)


def _bus_bytes(word_bytes: int) -> int:
    return max(1 << (word_bytes - 1).bit_length(), _LEAST_BUS_BYTES)


def _interface(source: Source, stages: Stages, x: Axis, y: Axis) -> Interface:
    names = Names(TAKEN)
    images = [_image(each, names, x, y) for each in (*stages.inputs, *stages.outputs)]
    tables = [
        interface.Table(
            argument=names.new(name),
            source=name,
            dtype=(dtype := table.parameter.type.dtype),
            shape=list(table.extents[::-1]),
            before=[-first for first in table.origin[::-1]],
            bus_bytes=_bus_bytes(np.dtype(dtype).itemsize),
        )
        for name, table in stages.tables.items()
    ]
    parameters = source.pipeline.parameters.values()
    settings = [
        _setting(p, names) for p in parameters if p.dimensions is None and p.type.is_integer
    ]
    widest = min(
        (_MOST_ROW_BYTES // each.pixel_bytes - each.columns.before - each.columns.after)
        * each.columns.shrink
        for each in images
    )
    width = _extent(x, min((MAX_SIDE - x.extra) // x.unit, widest))
    height = _extent(y, MAX_SIDE // y.unit)
    name = Names().new(source.name)
    return Interface(
        name, x.lanes, _pipeline_stages(stages), width, height, images, tables, settings
    )


def _extent(axis: Axis, most: int) -> Extent:
    least = ceil_div(axis.least_size, axis.unit)
    return Extent(least, least if axis.fixed_size else most, axis.unit, axis.extra)


def _image(stream: Stream, names: Names, x: Axis, y: Axis) -> Image:
    def side(axis: Axis, dimension: int) -> Side:
        span = axis.spans.get(stream, Span(0, 0))
        shrink = axis.step_of(stream) // axis.unit
        lag = 0 if stream in axis.spans else axis.lags[stream.channels[0]]
        return Side(dimension, shrink, -span.first, span.margin + span.first, lag)

    suffix = "" if stream.element is None else f"_{stream.element}"
    return Image(
        argument=names.new(plain_name(stream.name) + suffix),
        source=stream.name,
        dtype=stream.type.dtype,
        is_input=stream in x.spans,
        columns=side(x, stream.dimensions[0]),
        rows=side(y, stream.dimensions[1]),
        channels=len(stream.channels) if len(stream.dimensions) == 3 else None,
        bus_bytes=_bus_bytes(_word_bytes(stream, x)),
    )


def _setting(stated: Parameter, names: Names) -> Setting:
    low, high = stated.limits
    default = None if stated.default is None else str(min(max(stated.default, low), high))
    return Setting(
        names.new(stated.name), stated.name, stated.type.dtype, str(low), str(high), default
    )


def _pipeline_stages(stages: Stages) -> int:
    """Return enough registers for the longest path. A RAM takes one of its own."""
    delays: dict[Stage, float] = {}
    rams: dict[Stage, int] = {}
    for stage in stages.in_order:
        arrival: dict[Value, float] = {}
        for value in values.walk(stage.values):
            own = _DELAYS.get(value.op, 1.0)
            before = [arrival[each] + own for each in value.operands]
            arrival[value] = (
                delays[value.detail.stage] + 1 if value.op == TAP else max(before, default=0)
            )
        delays[stage] = max((arrival[each] for each in stage.values), default=0)
        rams[stage] = max((rams[tap.stage] for tap in stage.taps()), default=0)
        if stage.table:
            rams[stage] += 1
    for_logic = min(math.ceil(max(delays.values()) / _STAGE_DELAY), _MOST_STAGES)
    return 2 + for_logic + max(rams.values())

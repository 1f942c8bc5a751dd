"""Writes a design's DSLX: a function for each stage, and a proc that holds their windows."""

import math
import textwrap
from collections import defaultdict
from dataclasses import dataclass, field

from bittrue._templating import render
from bittrue.halide.choices import Choice
from bittrue.halide.design import Design
from bittrue.halide.elaborate import flat_index
from bittrue.halide.functions import Bits, Body, common
from bittrue.halide.geometry import Read
from bittrue.halide.names import Names
from bittrue.halide.stages import ENTRY, EXTENT, PARAM, TAP, Stage, Stream, Tap
from bittrue.halide.syntax import Type
from bittrue.halide.values import Value, constant
from bittrue.hls.flow import Core

KERNEL = "halide"
#: The type of the scan's counters in the struct `Step`.
_COUNT = Bits(14, is_signed=True)
#: How many characters of a stage's or an input's name go into the name of a parameter.
_MOST_STEM = 24


@dataclass(frozen=True)
class Function:
    name: str
    parameters: list[str]
    result: Bits
    body: Body


@dataclass(frozen=True)
class Ram:
    """A line buffer, or with `table` a copy of that table for one reader."""

    name: str
    word: str
    bits: int
    words: int
    table: str | None = None

    @property
    def address(self) -> Bits:
        return Bits(max((self.words - 1).bit_length(), 1))


@dataclass(frozen=True)
class Field:
    """Of the struct `Settings`. It holds a register, or the entry `index` of a table."""

    name: str
    type: Bits
    argument: str
    index: int | None = None


@dataclass(frozen=True)
class _Output:
    argument: str
    #: The type of one word, and the expression for each of its pixels.
    word: str
    pixels: list[str]


@dataclass(frozen=True)
class _Kept:
    """A field of the struct `State`: the pixels of a window's row that the next word needs."""

    type: str
    pixels: range


@dataclass
class _Line:
    """One row of a stage as some reader sees it, with the pixels kept from earlier words."""

    name: str
    behind: int = 0
    picks: dict[Choice, str] = field(default_factory=dict)


def stored(kind: Type) -> Bits:
    """A bool takes a byte in memory."""
    return Bits(max(kind.bits, 8), kind.code == "int")


class Proc:
    """Each lane has a typed `let`, since XLS can take exponential time over an array of calls."""

    def __init__(self, design: Design) -> None:
        self._design, self._x, self._y = design, design.x, design.y
        stages, names = design.stages.in_order, Names()
        self._names = {stage: names.new(stage.name) for stage in stages}
        self._lines = defaultdict[Stage, dict[Choice, _Line]](dict)
        self._roms: dict[tuple[int, ...], str] = {}
        self._fields: dict[Value, Field] = {}
        self._functions: list[Function] = []
        self._state: dict[str, _Kept] = {}
        self.rams: list[Ram] = []
        self._plan_windows()
        self._steps = [self._step(stage) for stage in stages]

    @property
    def settings(self) -> list[Field]:
        return [
            Field("width", Bits(13), "width"),
            Field("height", Bits(13), "height"),
            *self._fields.values(),
        ]

    def core(self) -> Core:
        design = self._design
        source = render(
            "halide/core.x.j2",
            name=design.interface.name,
            lanes=self._x.lanes,
            roms=[_rom_text(name, entries) for entries, name in self._roms.items()],
            divides=any(each.body.divides for each in self._functions),
            functions=self._functions,
            settings=self.settings,
            inputs=[(i.argument, self._word(s)) for s, i in design.streams if i.is_input],
            outputs=[
                _Output(i.argument, self._word(s), self._pixels(s))
                for s, i in design.streams
                if not i.is_input
            ],
            rams=self.rams,
            state=self._state,
            steps=self._steps,
        )
        buffers = (ram.name for ram in self.rams if not ram.table)
        return Core(
            kernel=KERNEL,
            variant=design.interface.name,
            source=source,
            proc="Pipeline",
            stages=design.interface.pipeline_stages,
            module="halide_core",
            clamps_indices=True,
            rams=tuple(ram.name for ram in self.rams),
            together=tuple((f"{name}_read:recv", f"{name}_write:send") for name in buffers),
        )

    def _type(self, stage: Stage) -> Bits:
        return Bits.of(stage.low, stage.high)

    def _count(self, stage: Stage) -> int:
        return len(self._x.positions(stage))

    def _word(self, stream: Stream) -> str:
        return f"{stored(stream.type)}[{len(stream.channels)}][{self._count(stream.channels[0])}]"

    def _pixels(self, stream: Stream) -> list[str]:
        kind, count = stored(stream.type), self._count(stream.channels[0])
        names = [self._names[each] for each in stream.channels]
        return [
            f"[{', '.join(f'{name}_now[{n}] as {kind}' for name in names)}]" for n in range(count)
        ]

    # ---- Windows ----

    def _plan_windows(self) -> None:
        for reader, tap in self._design.stages.taps():
            for position in self._x.positions(reader):
                line, choice = self._line(reader, tap), self._column(reader, tap, position)
                line.behind = max(
                    line.behind, *(-self._index(tap.stage, o) for o in choice.offsets)
                )
                line.picks.setdefault(choice, f"{line.name}_{len(line.picks)}")

    def _line(self, reader: Stage, tap: Tap) -> _Line:
        lines, row = self._lines[tap.stage], self._y.choice(Read(reader, tap.stage, tap.at[1]), 0)
        return lines.setdefault(row, _Line(f"{self._names[tap.stage]}_line{len(lines)}"))

    def _column(self, reader: Stage, tap: Tap, position: int) -> Choice:
        return self._x.choice(Read(reader, tap.stage, tap.at[0]), position)

    def _index(self, stage: Stage, offset: int) -> int:
        return offset // min(self._x.steps[stage], self._x.lanes)

    def _window(self, stage: Stage) -> list[str]:
        """Return the statements that keep a stage's rows and columns, and pick from them."""
        name, lines, kind = self._names[stage], self._lines[stage], self._type(stage)
        text, count = [], self._count(stage)
        if depth := max((-offset for row in lines for offset in row.offsets), default=0):
            interface, word = self._design.interface, f"{kind}[{count}][{depth}]"
            words = interface.row_words(interface.width.most)
            self.rams.append(ram := Ram(f"{name}_rows", word, kind.count * count * depth, words))
            text += render("halide/line_buffer.x.j2", name=name, ram=ram, depth=depth).splitlines()
        for row, line in lines.items():
            rows = {o: f"{name}_above[{-o - 1}]" if o else f"{name}_now" for o in row.offsets}
            word = _picked(row, rows, "step.row", "rows_left")
            if line.behind:
                kept = range(count, count + line.behind)
                self._state[line.name] = _Kept(f"{kind}[{line.behind}]", kept)
                word = f"state.{line.name} ++ {word}"
            text.append(f"let {line.name}: {kind}[{line.behind + count}] = {word};")
            for choice, pick in line.picks.items():
                places = {o: line.behind + self._index(stage, o) for o in choice.offsets}
                pixels = {offset: f"{line.name}[{place}]" for offset, place in places.items()}
                picked = _picked(choice, pixels, "step.word", "columns_left")
                if len(pixels) > 1:
                    text.append(f"let {pick}: {kind} = {picked};")
                else:
                    line.picks[choice] = picked
        return text

    # ---- Stages ----

    def _step(self, stage: Stage) -> list[str]:
        name, kind = self._names[stage], self._type(stage)
        columns, rows = self._x.lags[stage], self._y.lags[stage]
        text = [f"// {name}, {columns} columns and {rows} rows behind the scan"]
        if not stage.values:
            stream, image = next((s, i) for s, i in self._design.streams if stage in s.channels)
            channel = list(stream.channels).index(stage)
            lanes = [
                f"step.{image.argument}_word[{n}][{channel}] as {kind}"
                for n in range(self._count(stage))
            ]
        else:
            lanes = self._calls(stage)
        if stage.table:
            text += self._look_up(stage, lanes)
            lanes = [f"{name}_copy{n}_entry" for n in range(len(lanes))]
        named = {f"{name}_lane{n}": value for n, value in enumerate(lanes)}
        text += [f"let {lane}: {kind} = {value};" for lane, value in named.items()]
        text.append(f"let {name}_now: {kind}[{len(named)}] = [{', '.join(named)}];")
        return text + self._window(stage)

    def _look_up(self, stage: Stage, addresses: list[str]) -> list[str]:
        """Return the statements that read a table, of which each lane has a copy."""
        name, kind = self._names[stage], self._type(stage)
        words = max(math.prod(self._design.stages.tables[str(stage.table)].extents), 2)
        text = []
        for lane, address in enumerate(addresses):
            ram = Ram(f"{name}_copy{lane}", str(kind), kind.count, words, stage.table)
            self.rams.append(ram)
            text += render("halide/look_up.x.j2", ram=ram, address=address).splitlines()
        return text

    def _calls(self, stage: Stage) -> list[str]:
        """Add the stage's function, and return its call in each lane."""
        root = self._design.address(stage) if stage.table else stage.values[0]
        leaves, names = Stage(stage.name, 0, 0, (root,)).leaves(), Names()
        own = {leaf: names.new(self._wanted_name(stage, leaf)) for leaf in leaves}
        parameters = [f"{own[leaf]}: {common(leaf)}" for leaf in leaves]
        name = f"{self._names[stage]}_{'address' if stage.table else 'at'}"
        self._functions.append(Function(name, parameters, common(root), Body(root, own, self._rom)))
        return [
            f"{name}({', '.join(self._argument(stage, leaf, position) for leaf in leaves)})"
            for position in self._x.positions(stage)
        ]

    def _rom(self, value: Value) -> str:
        return self._roms.setdefault(value.detail, f"TABLE_{len(self._roms)}")

    def _wanted_name(self, stage: Stage, leaf: Value) -> str:
        if leaf.op == TAP:
            reads = zip((self._x, self._y), leaf.detail.at, strict=True)
            offsets = (axis.usual_offset(Read(stage, leaf.detail.stage, at)) for axis, at in reads)
            place = "_".join(f"{'m' if n < 0 else 'p'}{abs(n)}" for n in offsets)
            return f"{self._names[leaf.detail.stage][:_MOST_STEM]}_{place}"
        if leaf.op == EXTENT:
            name, dimension = leaf.detail
            return f"{name[:_MOST_STEM]}_extent{dimension}"
        return self._field(leaf).name if leaf.op in (PARAM, ENTRY) else f"{leaf.op}_now"

    def _field(self, leaf: Value) -> Field:
        if leaf not in self._fields:
            interface = self._design.interface
            if leaf.op == PARAM:
                (argument,) = (s.argument for s in interface.settings if s.source == leaf.detail)
                self._fields[leaf] = Field(f"{argument}_value", common(leaf), argument)
            else:
                name, indices = leaf.detail
                table = self._design.stages.tables[name]
                index = flat_index([constant(n) for n in indices], table.origin, table.extents).low
                (argument,) = (each.argument for each in interface.tables if each.source == name)
                self._fields[leaf] = Field(
                    f"{argument}_entry{len(self._fields)}", common(leaf), argument, index
                )
        return self._fields[leaf]

    def _argument(self, stage: Stage, leaf: Value, position: int) -> str:
        if leaf.op == TAP:
            return self._line(stage, leaf.detail).picks[self._column(stage, leaf.detail, position)]
        if leaf.op in (PARAM, ENTRY):
            return f"settings.{self._field(leaf).name}"
        if leaf.op == EXTENT:
            stream, (_, dimension) = self._x.stream_with(leaf), leaf.detail
            is_width = dimension == stream.dimensions[0]
            axis, size = (self._x, "width") if is_width else (self._y, "height")
            shrink = axis.step_of(stream) // axis.unit
            return f"(settings.{size} + u13:{shrink - 1}) / u13:{shrink}"
        axis, start = (self._x, "column") if leaf.op == "x" else (self._y, "step.row")
        own = position if leaf.op == "x" else 0
        place = f"{start} + {_COUNT.literal(own - axis.lags[stage])}"
        shift = axis.steps[stage].bit_length() - 1
        return f"({place}) >> {shift}" if shift else place


def _rom_text(name: str, entries: tuple[int, ...]) -> str:
    kind = f"{Bits.of(min(entries), max(entries))}[{len(entries)}]"
    numbers = textwrap.fill(
        ", ".join(map(str, entries)), 96, initial_indent="    ", subsequent_indent="    "
    )
    return f"const {name} = {kind}:[\n{numbers},\n];"


def _picked(choice: Choice, options: dict[int, str], word: str, left: str) -> str:
    """The index is found first, so that one small multiplexer serves all the bits."""
    if len(options) == 1:
        return options[choice.interior[0]]
    period, kind = len(choice.interior), Bits.of(0, len(options) - 1)
    phase = Bits.of(0, period - 1)

    def in_phase(number: int) -> list[str]:
        return [f"({word} as {phase}) == {phase.literal(number)}"] if period > 1 else []

    cases = [(f"{word} == {_COUNT.literal(n)}", offset) for n, offset in choice.near_start]
    for (positions, number), offset in choice.near_end:
        tests = [f"step.{left} == {_COUNT.literal(positions)}", *in_phase(number)]
        cases.append((" && ".join(tests), offset))
    cases += [(in_phase(n)[0], o) for n, o in enumerate(choice.interior) if o != choice.interior[0]]
    index = {offset: kind.literal(n) for n, offset in enumerate(options)}
    chain = "".join(f"if {condition} {{ {index[offset]} }} else " for condition, offset in cases)
    return f"[{', '.join(options.values())}][{chain}{{ {index[choice.interior[0]]} }}]"

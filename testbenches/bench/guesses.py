"""What `init` takes each argument to be: an input or an output, a size, and of what shape."""

import math
import re
from dataclasses import dataclass, replace

from bittrue.testbenches.design.c_types import CType
from bittrue.testbenches.design.elements import parse_element
from bittrue.testbenches.design.export import Argument, Binding, Export
from bittrue.testbenches.design.wholes import Whole
from bittrue.testbenches.ports.registry import Ports
from bittrue.testbenches.readers.vitis.loops import Loops
from bittrue.testbenches.readers.vitis.port_facts import integer_type

LONGEST = 16
_SIZE_NAME = re.compile(
    r"(.*_)?(n|num|\w*len|leng|length|size|count|dim|rows?|cols?|width|height|reps|iters?"
    r"|iterations|samples|words)(_.*)?",
    re.I,
)
_ROWS, _COLUMNS = re.compile(r"rows?|height", re.I), re.compile(r"cols?|columns|width", re.I)
_VIDEO = re.compile(r"video|AXIvideo|img|image|pixel|frame", re.I)


@dataclass(frozen=True)
class Guess:
    name: str
    #: Of one value, or of one word of several.
    c_type: CType
    remark: str
    is_input: bool
    is_output: bool
    #: Each extent is a number, or the name of a size.
    shape: tuple[int | str, ...] = ()
    #: It gives a length or a loop's bound.
    is_size: bool = False
    is_video: bool = False


def guesses(ports: Ports, loops: Loops, draws_outputs: bool = False) -> list[Guess]:
    export = ports.export
    guesser = _Guesser(ports, loops, draws_outputs)
    owners = {part.argument: whole for whole in export.wholes for part in whole.parts}
    found: dict[str, Guess] = {}
    for argument in export.arguments:
        whole = owners.get(argument.name)
        guess = whole and (found.get(whole.name) or guesser.of_whole(whole))
        guess = guess or guesser.of_argument(argument)
        found[guess.name] = guess
    return list(found.values())


def is_named_as_size(name: str) -> bool:
    return bool(_SIZE_NAME.fullmatch(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)))


def shown_name(export: Export, argument: Argument) -> str:
    """Return the C name of an argument, if it answers to that."""
    others = (a for a in export.arguments if a is not argument)
    name = argument.c_name or ""
    is_own = name in argument.aliases and not any(name in other.aliases for other in others)
    return name if is_own and not export.whole(name) else argument.name


class _Guesser:
    def __init__(self, ports: Ports, loops: Loops, draws_outputs: bool) -> None:
        self._draws_outputs = draws_outputs
        self._ports, self._export, self._loops = ports, ports.export, loops
        sizes = (a for a in self._export.arguments if self._is_size(a))
        self._sizes = [shown_name(self._export, size) for size in sizes]

    def of_whole(self, whole: Whole) -> Guess | None:
        """None if only its parts can be drawn."""
        parts = [self.of_argument(self._export.argument(part.argument)) for part in whole.parts]
        if not whole.has_extents or whole.c_type.is_opaque:
            return None
        entries = parts[0].shape[:1] if whole.repeats else ()
        remark = str(whole.c_type) + "; length guessed" * (
            entries != () and "guess" in parts[0].remark
        )
        return Guess(
            whole.name,
            replace(whole.c_type, shape=()),
            remark,
            any(part.is_input for part in parts),
            any(part.is_output for part in parts),
            (*entries, *whole.c_type.shape),
        )

    def of_argument(self, argument: Argument) -> Guess:
        way = argument.way_in or argument.way_out
        assert way is not None
        points, kind = self._may_point(argument), self._ports.carrying(way)
        bits = min(32, self._export.having("m_axi")[0].data.bits) if points else way.bits
        c_type = _drawn_type(argument, bits, points)
        remark = argument.c_type or f"type unknown; {bits} bits assumed"
        is_output = bool(argument.way_out and kind.is_written(way))
        is_output = "const" not in remark if points else is_output
        guess = Guess(
            shown_name(self._export, argument),
            replace(c_type, shape=()),
            remark,
            is_input=argument.way_in is not None,
            is_output=is_output and argument.direction != "in",
            shape=c_type.shape,
            is_size=self._is_size(argument),
        )
        extent = kind.extent(way)
        is_buffer = points or way.kind == "ram"
        if is_buffer and self._draws_outputs:
            guess = replace(guess, is_input=True)
        elif guess.is_output and is_buffer and argument.direction == "out":
            remark += "; if the device leaves part of it unwritten, draw it too"
            return replace(guess, is_input=False, remark=remark)
        if way.kind == "stream" and (rows := self._video_shape(argument, way)):
            return replace(guess, shape=(*rows, *c_type.shape), is_video=True)
        if argument.shape and (not points or math.prod(argument.shape) > 1):
            lanes = c_type.shape if argument.declared is None or argument.declared.is_opaque else ()
            return replace(guess, shape=(*argument.shape, *lanes))
        if not guess.is_input or not (points or extent):
            return guess
        if extent and extent.is_exact and not points:
            return replace(guess, shape=(extent.length, *c_type.shape))
        length, source = self._length(way, None if points or not extent else extent.length)
        return replace(guess, shape=(length, *c_type.shape), remark=f"{remark}; length {source}")

    def _length(self, way: Binding, port_length: int | None) -> tuple[int | str, str]:
        only_size = self._sizes[0] if len(self._sizes) == 1 else ""
        size = only_size if only_size.lower() != "dim" else ""
        if port_length is None:
            return size or max(LONGEST**2, min(self._loops.longest, 1 << 16)), "guessed"
        if way.kind != "stream":
            return port_length, "guessed"
        stream = self._export.interfaces[way.where]
        if stream.protocol != "ap_vld" and (nest := self._loops.on(stream.data.name, True)):
            return math.prod(nest), "from the report's trip count"
        if stream.protocol != "ap_vld" and self._sizes:
            return size or LONGEST, "guessed"
        return port_length, "guessed"

    def _video_shape(self, argument: Argument, way: Binding) -> tuple[int | str, ...] | None:
        stream = self._export.interfaces[way.where]
        user = stream.pins.get("TUSER")
        if not user or user.bits != 1 or "TLAST" not in stream.pins:
            return None
        rows, columns = ([s for s in self._sizes if name.search(s)] for name in (_ROWS, _COLUMNS))
        if rows and columns:
            return (rows[0], columns[0]) if stream.is_source else (rows[-1], columns[-1])
        nest = self._loops.on(stream.data.name, stream.is_source)
        if nest and len(nest) == 2:
            return nest
        names = " ".join([argument.name, *self._export.sources])
        return (4, LONGEST) if way.bits == 24 or _VIDEO.search(names) else None

    def _may_point(self, argument: Argument) -> bool:
        if (known := self._export.is_pointer(argument)) is not None:
            return known
        widths = {bits for port in self._export.having("m_axi") for bits in port.address_widths}
        way = argument.way_in
        return way is not None and way.bits in widths and not is_named_as_size(argument.name)

    def _is_size(self, argument: Argument) -> bool:
        way, element = argument.way_in, parse_element(argument.c_type or "")
        is_number = way is not None and way.kind in ("register", "pin") and way.bits > 1
        is_number = is_number and not (element and element.is_real) and not argument.shape
        return is_number and is_named_as_size(argument.name) and not self._may_point(argument)


def _drawn_type(argument: Argument, bits: int, points: bool) -> CType:
    declared = argument.declared
    if declared and not declared.is_opaque:
        return declared
    if declared and points:
        return CType("uint8_t", shape=(declared.size_bits // 8,))
    element = parse_element(argument.c_type or "")
    if element and (points or element.bits <= bits):
        return CType(element.name)
    return CType(integer_type(bits, is_signed=False))

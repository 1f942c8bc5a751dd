"""Gives each port the C type of its words, and gathers the ports that carry one C parameter."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from bittrue.testbenches.design.c_types import (
    CType,
    Field,
    complex_of,
    lay_out,
    packing_for,
    parse_c_type,
    side_fields,
    without_fields,
)
from bittrue.testbenches.design.elements import parse_element
from bittrue.testbenches.design.export import RETURN, Argument, Binding, Interface
from bittrue.testbenches.design.options import MAX_RAM_LATENCY
from bittrue.testbenches.design.packed import has_dtype
from bittrue.testbenches.design.wholes import Part, Whole
from bittrue.testbenches.readers.vitis.directives import Directive, cuts_of, latency_of
from bittrue.testbenches.readers.vitis.port_facts import PortFacts, Slice, integer_type
from bittrue.testbenches.readers.vitis.signature import Parameter

# What the tool adds to a name besides fields and indices.
_FILLERS = ("V", "r", "M", "value", "data", "elems")


@dataclass(frozen=True)
class Facts:
    """All that an export's files tell of the top's parameters."""

    interfaces: Mapping[str, Interface]
    parameters: Sequence[Parameter]
    ports: Sequence[PortFacts]
    #: The type of the values on a pin or an interface, by its lower-case name.
    pin_types: Mapping[str, str]
    directives: Sequence[Directive]


def with_c_types(
    arguments: Sequence[Argument], facts: Facts
) -> tuple[tuple[Argument, ...], tuple[Whole, ...]]:
    ports = [_Port(argument, facts) for argument in arguments]
    parameters = {parameter.name: parameter for parameter in facts.parameters}
    groups: dict[str, list[_Port]] = {}
    for port in ports:
        groups.setdefault(port.parameter_name(), []).append(port)
    wholes = []
    for name, group in groups.items():
        parameter = parameters.get(name) or parameters.get(name.removesuffix("_r"))
        parameter = parameter or Parameter(name, None, frozenset())
        for port in group:
            port.learn_from(parameter, name, facts.directives)
        if parameter.streams > 1:  # Each stream has its own length, so they make no array.
            for port in group:
                _from_names(port.argument.name, [port], parameter, ())
            continue
        is_pointer = bool(group[0].argument.memory_port)
        is_mapped = all(port.slices for port in group) and not is_pointer
        parameter = group[0].pointee(parameter) if is_pointer else parameter
        whole = _from_slices(name, group, parameter) if is_mapped else None
        whole = whole if is_mapped else _from_names(name, group, parameter, facts.directives)
        taken = {port.argument.name for port in ports if port not in group}
        if whole and name not in taken:
            wholes.append(whole)
        elif len(group) == 1 and name not in taken:
            group[0].update(other_names=(*group[0].argument.other_names, name))
    return tuple(port.argument for port in ports), tuple(wholes)


class _Port:
    """An argument of the RTL, while its C type is being worked out."""

    def __init__(self, argument: Argument, facts: Facts) -> None:
        self.argument, self._facts = argument, facts
        way = argument.way_in or argument.way_out
        assert way is not None
        self.way: Binding = way
        self.interface = facts.interfaces.get(way.where) if way.kind != "pin" else None
        self.protocol = self.interface.protocol if self.interface else "ap_none"
        self.facts = next((p for p in facts.ports if p.name == argument.rtl_name), PortFacts(""))
        slices: Sequence[Slice] = () if self.facts.is_memory else self.facts.slices
        if argument.memory_port:
            names = (argument.rtl_name, argument.name, *argument.other_names)
            pointers = (s for port in facts.ports if port.is_memory for s in port.slices)
            slices = [s for s in pointers if (s.address_name or s.parameter) in names]
        elif any(each.low_bit + each.bits > way.bits for each in slices):
            slices = ()  # They are left over from another design.
        # Vitis HLS lists slices too, but gives them all the one bit 0.
        self.slices = () if argument.c_type else tuple(slices)

    def update(self, **changes: object) -> None:
        self.argument = replace(self.argument, **changes)  # type: ignore[arg-type]

    @property
    def is_scalar(self) -> bool:
        return self.way.kind in ("pin", "register") or self.protocol in ("ap_vld", "ap_hs")

    @property
    def rounds_up(self) -> bool:
        return self.protocol in ("axis", "bram") or self.way.kind == "window"

    def parameter_name(self) -> str:
        argument = self.argument
        if argument.c_name or argument.name == RETURN:
            return argument.c_name or RETURN
        if self.slices:
            return self.slices[0].parameter
        known = {each.name for each in self._facts.parameters}
        known |= {each.variable for each in self._facts.directives if each.kind.startswith("array")}
        owners = [n for n in known if n in argument.aliases or argument.name.startswith(f"{n}_")]
        return max(owners, key=len, default=argument.name)

    def learn_from(self, parameter: Parameter, name: str, directives: Sequence[Directive]) -> None:
        told = (each.direction for each in self.slices)
        direction = next(filter(None, told), None) or parameter.direction
        if not self.argument.memory_port:
            direction = self.facts.direction or direction
        is_told = self.argument.c_name or name != self.argument.name
        self.update(c_name=name if is_told else None, direction=direction)
        if self.way.kind == "ram":
            latency = (
                self.facts.latency_cycles if self.facts.depth else latency_of(directives, name)
            )
            latency = min(latency or 1, MAX_RAM_LATENCY)
            self.way = replace(self.way, depth=self.facts.depth, latency_cycles=latency)
            self.update(way_in=self.way, way_out=self.way)

    def pointee(self, parameter: Parameter) -> Parameter:
        """Return a pointer's parameter, with the type and the depth that its map gives."""
        if len(self.slices) != 1 or self.slices[0].path:
            return parameter
        (only,) = self.slices
        depth = math.prod(up + 1 for _, up, _ in only.spans)
        declared = _leaf(self, only, parameter.declared)
        return replace(
            parameter, declared=declared, depth=(depth,) if depth > 1 else parameter.depth
        )

    def pin_type(self) -> CType | None:
        names = [self.argument.memory_port or self.way.where]
        if self.argument.memory_port is None and self.protocol == "s_axilite":
            names = [self.argument.rtl_name]
        elif self.argument.memory_port is None and self.interface:
            names += [self.interface.data.name, f"{self.way.where}_PORTA"]
        found = (self._facts.pin_types.get(name.lower()) for name in names)
        return next((CType(name) for name in found if name), None)

    def without_side_channels(self, c_type: CType) -> CType:
        """A struct's `last`, `keep` and so on may be pins of their own, and not in TDATA."""
        pins = self.interface.pins if self.interface and self.protocol == "axis" else {}
        return without_fields(c_type, side_fields(c_type, pins))

    def lanes_of(self, one: CType) -> int:
        """Return how many values of a type fill a word; 0 if no number does."""
        if self.argument.memory_port or packing_for(one, self.way.bits, self.rounds_up):
            return 1
        sizes = [] if one.is_opaque else [lay_out(one, p).size_bits for p in ("bits", "natural")]
        return next((self.way.bits // s for s in sizes if s and self.way.bits % s == 0), 0)

    def declare(self, word: CType, shape: tuple[int, ...] | None, spelling: str = "") -> bool:
        """Make `word` the type of the port's words, if it fits them."""
        argument, scalar = self.argument, None if word.shape else word.scalar
        if argument.memory_port or word.is_opaque:
            packing = "natural" if word.size_bits or packing_for(word, 0, False) is None else None
        else:
            packing = packing_for(word, self.way.bits, self.rounds_up)
        self.update(shape=shape)
        if scalar and not argument.memory_port and self.protocol != "axis":
            packing = packing if scalar.bits <= self.way.bits else None
        if packing is None or not has_dtype(word) or _has_opaque_field(word):
            return False
        if not (scalar and parse_element(argument.c_type or "")):
            self.update(declared=word, packing=packing)
        self.update(c_type=argument.c_type or spelling or str(word))
        return True


def _has_opaque_field(c_type: CType) -> bool:
    return any(c_type.at(path).is_opaque for path in c_type.paths() if path)


def _element_type(parameter: Parameter) -> CType | None:
    """Return the type of one entry of an array or a stream, or of a scalar."""
    reported = parse_c_type(parameter.c_type or "")
    if reported and re.search(r"\]\s*$", parameter.c_type or ""):
        reported = parse_c_type(re.sub(r"(\[\d*\]\s*)+$", "", parameter.c_type or ""))
    if reported or parameter.declared:
        return reported or parameter.declared
    if parameter.c_type and parameter.size_bits and not parameter.c_type.startswith(("void", "*")):
        name = re.sub(r"^(hls::)?stream<(.*), \d+>|\bconst\b|[*&]", r"\2", parameter.c_type)
        return CType(name.strip(), size_bits=parameter.size_bits)
    return None


# ---- From the names of the ports, and the directives ----


def _from_names(
    name: str, group: Sequence[_Port], parameter: Parameter, directives: Sequence[Directive]
) -> Whole | None:
    first, extents = group[0], parameter.extents
    cuts = cuts_of(directives, parameter.name)
    element = _element_type(parameter)
    if element is None or (element.is_opaque and not element.size_bits):
        element = first.pin_type() if len({str(p.pin_type()) for p in group}) == 1 else None
    if element is None:
        return _untyped(name, group, parameter, directives)
    element = first.without_side_channels(element)
    places = [_place(port.argument.name, name, element) for port in group]
    if len(group) == 1 and not cuts:
        places = [((), ())]
    if None in places or len(set(places)) < len(places):
        for port in group:
            if own := port.pin_type():
                port.declare(own, None)
        return None
    parts = []
    for port, (path, numbers) in zip(group, filter(None, places), strict=True):
        field = element.at(path)
        is_one_word = not numbers and (port.is_scalar or not path) and port.lanes_of(field) == 1
        one = field if is_one_word else replace(field, shape=())
        lanes = port.lanes_of(one)
        is_array = parameter.is_array or bool(path and field.shape)
        if lanes > 1 and (not is_array or port.protocol == "axis") and not cuts:
            lanes = 0  # An AXI-Stream packs narrow values by itself.
        if not lanes or not port.declare(one.array(lanes) if lanes > 1 else one, None):
            if own := None if port.argument.c_type else port.pin_type():
                port.declare(own, extents if len(group) == 1 else None)
            return None
        lanes *= one.count
        parts.append(
            Part(port.argument.name, path, (), numbers, lanes, port.way.depth, port.is_scalar)
        )
    (only, *others) = parts
    is_in_order = only.lanes == element.count or (only.is_scalar and len(cuts) <= 1)
    if not others and not only.numbers and not only.path and is_in_order:
        depth = first.way.depth if first.way.kind == "ram" else 0
        first.update(shape=extents or ((depth,) if depth else parameter.depth))
        return None
    repeats = not parameter.is_array and any(not port.is_scalar for port in group)
    repeats = repeats and all(port.way.kind == "stream" for port in group)
    if extents is None and not parameter.is_array:
        extents = ()
    extents = _implied_extents(parts, cuts) if extents is None else extents
    return Whole(
        name, element.array(*extents or ()), tuple(parts), cuts, extents is not None, repeats
    )


def _untyped(
    name: str, group: Sequence[_Port], parameter: Parameter, directives: Sequence[Directive]
) -> Whole | None:
    """A directive tells where each value of an array goes, even where nothing tells its type."""
    cuts = cuts_of(directives, parameter.name)
    places = [_place(port.argument.name, name, CType("int")) for port in group]
    if len(group) == 1 and group[0].way.depth and not cuts:
        group[0].update(shape=parameter.extents or (group[0].way.depth,))
    if len(group) == 1 or None in places or any(cut.is_reshape for cut in cuts):
        return None
    parts = tuple(
        Part(port.argument.name, (), (), place[1], 1, port.way.depth, port.is_scalar)
        for port, place in zip(group, filter(None, places), strict=True)
    )
    extents = parameter.extents or _implied_extents(parts, cuts)
    return Whole(name, CType("?", shape=extents or ()), parts, cuts, extents is not None)


def _implied_extents(parts: Sequence[Part], cuts: Sequence[object]) -> tuple[int, ...] | None:
    """The ports of an array that is split into single values tell its extents."""
    if not all(part.is_scalar and part.lanes == 1 and part.numbers for part in parts):
        return None
    if any(part.path for part in parts) or len({len(part.numbers) for part in parts}) > 1:
        return None
    return tuple(max(each) + 1 for each in zip(*(part.numbers for part in parts), strict=True))


def _place(port: str, name: str, element: CType) -> tuple[tuple[str, ...], tuple[int, ...]] | None:
    """Return the field and the indices in a port's name, such as `in_2_colour_red_V`."""
    if not port.startswith(f"{name}_") and port != name:
        return None
    words = [word for word in port[len(name) :].split("_") if word]
    for path in sorted(element.paths(), key=lambda path: -len("".join(path))):
        due = [word for field in path for word in field.split("_") if word]
        rest = []
        for word in words:
            if due and word == due[0]:
                due.pop(0)
            elif word not in _FILLERS:
                rest.append(word)
        if not due and all(word.isdigit() for word in rest):
            return path, tuple(map(int, rest))
    return None


# ---- From the map that Vivado HLS keeps of each port's bits ----


def _from_slices(name: str, group: Sequence[_Port], parameter: Parameter) -> Whole | None:
    source = parameter.declared and group[0].without_side_channels(parameter.declared)
    leaves: dict[tuple[str, ...], CType] = {}
    for port in group:
        for each in port.slices:
            seen = leaves.get(each.path)
            if seen and len(seen.shape) != len(each.spans):
                return None
            ends = [up + 1 for _, up, _ in each.spans]
            shape = tuple(map(max, ends, seen.shape)) if seen else tuple(ends)
            leaves[each.path] = replace(seen or _leaf(port, each, source), shape=shape)
    only = next(iter(leaves)) if len(leaves) == 1 else None
    whole_type = leaves[only] if only is not None else _struct(name, leaves)
    extents = parameter.extents
    if (
        extents
        and len(extents) == len(whole_type.shape)
        and min(map(int.__sub__, extents, whole_type.shape)) >= 0
    ):
        whole_type = replace(whole_type, shape=extents)  # Values that nothing uses have no port.
    parts = [part for port in group if (part := _part(port, leaves, only is not None, whole_type))]
    if len(parts) < len(group):
        return None
    if len(parts) == 1 and _is_in_order(parts[0], whole_type):
        port = group[0]
        spelling = (
            str(whole_type) if port.is_scalar or parameter.is_array or whole_type.shape else ""
        )
        port.update(shape=whole_type.shape or None, c_type=spelling or port.argument.c_type)
        return None
    is_entry = all(len(set(spans[:2])) == 1 for part in parts for s in part.spans for spans in s)
    repeats = is_entry and not parameter.is_array and all(p.way.kind == "stream" for p in group)
    repeats = repeats and any(each.path for port in group for each in port.slices)
    return Whole(name, whole_type, tuple(parts), repeats=repeats)


def _leaf(port: _Port, each: Slice, source: CType | None) -> CType:
    """The map has only the width of an ap_fixed. The source has its modes, the JSON its point."""
    candidates = [CType(each.c_type)] if each.c_type else []
    if len({other.path for other in port.slices}) == 1 and (own := port.pin_type()):
        is_better = not candidates or (own.scalar and own.scalar.is_real)
        candidates = [own, *candidates] if is_better else candidates
    if source:
        paths = [path for path in source.paths() if source.at(path).scalar]
        path = each.path if each.path in paths else paths[0] if len(paths) == 1 else None
        candidates = candidates if path is None else [source.at(path), *candidates]
    for candidate in candidates:
        scalar = candidate.scalar
        if scalar and (scalar.bits == each.bits or candidate.name == each.c_type):
            return CType(candidate.name)
    return CType(integer_type(each.bits, is_signed=False))


def _struct(name: str, leaves: Mapping[tuple[str, ...], CType]) -> CType:
    """The extents that all fields share are taken for those of an array of structs."""
    if list(leaves) == [()]:
        return leaves[()]
    shapes = [leaf.shape for leaf in leaves.values()]
    shared = next(
        shapes[0][:n]
        for n in range(len(shapes[0]), -1, -1)
        if all(s[:n] == shapes[0][:n] for s in shapes)
    )
    inner: dict[str, dict[tuple[str, ...], CType]] = {}
    for path, leaf in leaves.items():
        inner.setdefault(path[0] if path else "", {})[path[1:]] = replace(
            leaf, shape=leaf.shape[len(shared) :]
        )
    fields = tuple(Field(field, _struct(field, each)) for field, each in inner.items())
    if (
        set(inner) == {"real", "imag"}
        and fields[0].type == fields[1].type
        and fields[0].type.scalar
    ):
        return complex_of(fields[0].type).array(*shared)
    return CType(f"struct of {name}", fields, shared)


def _part(
    port: _Port, leaves: Mapping[tuple[str, ...], CType], is_plain: bool, whole: CType
) -> Part | None:
    slices = sorted(port.slices, key=lambda each: each.low_bit)
    paths = list(dict.fromkeys(each.path for each in slices))
    common = tuple(_common_start(paths))
    field = whole if is_plain else whole.at(common)
    if len(paths) == 1:
        word = CType(field.name).array(*[len(slices)] * (len(slices) > 1))
        spans = tuple(each.spans for each in slices)
    else:
        # DATA_PACK puts a whole struct in each word.
        word = replace(field, shape=())
        order = {path[len(common)]: n for n, path in enumerate(paths)}
        word = replace(word, fields=tuple(sorted(word.fields, key=lambda f: order.get(f.name, -1))))
        spans = (slices[0].spans[: len(field.shape)],)
    for packing in ("bits", "bytes", "natural"):
        members = lay_out(word, packing).members if word.count <= port.way.bits else ()
        if sorted(at for m in members for at in m.offsets_bits) == [s.low_bit for s in slices]:
            if not has_dtype(word):
                return None
            port.update(declared=word, packing=packing, c_type=str(word))
            path = () if is_plain else common
            return Part(
                port.argument.name,
                path,
                spans,
                (),
                len(spans),
                0,
                port.is_scalar or not field.shape,
            )
    return None


def _common_start(paths: Sequence[tuple[str, ...]]) -> Iterator[str]:
    for names in zip(*paths, strict=False):
        if len(set(names)) > 1:
            return
        yield names[0]


def _is_in_order(part: Part, whole: CType) -> bool:
    """Whether the words, lane by lane, simply hold the array from its first value to its last."""
    if part.path:
        return False
    if not whole.shape:
        return True
    starts = [
        sum(s[0] * math.prod(whole.shape[d + 1 :]) for d, s in enumerate(spans))
        for spans in part.spans
    ]
    counts = [
        math.prod(len(range(low, up + 1, step or 1)) for low, up, step in s) for s in part.spans
    ]
    if starts != list(range(part.lanes)) or set(counts) != {whole.count // part.lanes}:
        return False
    return whole.count % part.lanes == 0

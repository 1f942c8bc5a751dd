"""The C function's signature, from whichever report an export has."""

import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from bittrue._reading import MALFORMED, cause, parse_json, typed
from bittrue.testbenches.design.c_types import CType
from bittrue.testbenches.design.elements import parse_element

_log = logging.getLogger(__name__)

_DIRECTIONS = ("in", "out", "inout")


@dataclass(frozen=True)
class Parameter:
    name: str
    c_type: str | None
    #: The registers, pins and interfaces that carry it.
    rtl_names: frozenset[str]
    #: `sizeof` of one of its values, if known.
    size_bits: int = 0
    direction: str | None = None
    #: The type of one of its values, where `c_type` lacks it or its fields.
    declared: CType | None = None
    #: Those of an array, and the `depth` of a pointer.
    extents: tuple[int, ...] | None = None
    depth: tuple[int] | None = None
    #: How many `hls::stream`s it is, if the source tells.
    streams: int = 0

    @property
    def is_array(self) -> bool:
        """Vitis HLS writes an array's type as a pointer's."""
        is_stream = "stream<" in (self.c_type or "")
        is_pointer = (self.c_type or "").rstrip().endswith(("*", "]")) and not is_stream
        return bool(self.extents) or is_pointer


@dataclass(frozen=True)
class Signature:
    top: str | None = None
    parameters: tuple[Parameter, ...] = ()
    #: The C function's name. The top may have a prefix before it.
    function: str | None = None
    #: Vivado HLS tells only a part of each type, and not which ports carry it.
    outlines: tuple[Parameter, ...] = ()

    def __post_init__(self) -> None:
        names = {parameter.name for parameter in self.parameters}
        if len(names) < len(self.parameters) or "" in names:
            raise ValueError("its arguments do not each have a name of their own")


def read_signature(reports: Mapping[str, str]) -> Signature:
    """Return the fullest signature in `reports`. Older tools wrote none, and the RTL is enough."""
    found = []
    for ending, reader in (("_data.json", _json), ("csynth.xml", _csynth), ("kernel.xml", _kernel)):
        for name in (name for name in reports if name.lower().endswith(ending)):
            try:
                signature = reader(reports[name].lstrip())
            except (*MALFORMED, ElementTree.ParseError) as error:
                _log.warning("%s is damaged, so its C types are not used: %s", name, cause(error))
                continue
            found.append(signature)
    return next((each for each in found if each.parameters), found[0] if found else Signature())


def _parameter(
    name: str, entry: Mapping[str, Any], references: Iterable[Mapping[str, Any]]
) -> Parameter:
    names = set()
    for reference in references:
        if reference.get("type") == "register":
            # A value of several words has the registers `name_1`, `name_2` and so on.
            names |= {reference["name"], re.sub(r"_\d+$", "", reference["name"])}
        else:
            names.add(reference.get("name") or reference["interface"])
    c_type, size = typed(str, entry["srcType"], "srcType"), str(entry.get("srcSize", ""))
    extents = tuple(int(extent) for extent in re.findall(r"\[(\d{1,12})\]", c_type))
    return Parameter(
        name,
        c_type,
        frozenset(map(str, names)),
        size_bits=int(size) if re.fullmatch(r"\d{1,9}", size) else 0,
        direction=entry.get("direction") if entry.get("direction") in _DIRECTIONS else None,
        extents=extents or None,
    )


def _outline(name: str, described: Mapping[str, Any]) -> Parameter:
    """The report cuts a type to its first word, which loses a struct and an ap_fixed's point."""
    word, bits = str(described.get("dataType", "")), int(described.get("dataWidth", 0))
    spellings = {"ap_int": f"ap_int<{bits}>", "ap_uint": f"ap_uint<{bits}>"}
    spellings |= {"signed": f"int{bits}_t", "unsigned": f"uint{bits}_t"}
    element = parse_element(c_type := spellings.get(word, word))
    extents = tuple(int(size) for size in described.get("arraySizes", ()))
    port = str(described.get("interfaceRef", ""))
    return Parameter(
        name,
        None,
        frozenset([port] * port.startswith("m_axi")),
        declared=CType(c_type) if element and element.bits == bits else None,
        extents=extents if extents and min(extents) > 0 else None,
    )


def _json(text: str) -> Signature:
    data = parse_json(text)
    entries = sorted(
        (data.get("Args") or {}).items(), key=lambda item: int(item[1].get("index", 0))
    )
    entries.append(("return", data.get("ReturnValue") or {}))
    parameters = tuple(
        _parameter(name, entry, entry.get("hwRefs", ()))
        for name, entry in entries
        if "srcType" in entry
    )
    top = data.get("RtlTop") or data.get("Top")
    outlines = tuple(_outline(name, entry["type"]) for name, entry in entries if "type" in entry)
    function = typed(str | None, data.get("Top"), "Top")
    return Signature(typed(str | None, top, "Top"), parameters, function, outlines)


def _csynth(text: str) -> Signature:
    root = ElementTree.fromstring(text)
    parameters = tuple(
        _parameter(
            entry.get("ArgName", "return"),
            entry.attrib,
            (reference.attrib for reference in entry.iter("hwRef")),
        )
        for entry in (*root.iterfind(".//Args/Arg"), *root.iter("ReturnValue"))
        if "srcType" in entry.attrib
    )
    return Signature(root.findtext(".//TopModelName", "").strip() or None, parameters)


def _kernel(text: str) -> Signature:
    kernel = ElementTree.fromstring(text).find("kernel")
    if kernel is None:
        raise KeyError("kernel")
    parameters = tuple(
        Parameter(entry.attrib["name"], entry.get("type"), frozenset([entry.get("port", "")]))
        for entry in kernel.iterfind("args/arg")
    )
    return Signature(kernel.get("name"), parameters)

"""What the tool's working files tell of each port, beyond the RTL.

`.autopilot/db/<top>.tbgen.tcl` has each RAM's depth and latency. From Vivado HLS it also has the C
values in each port's bits. That tool's JSON and `component.xml` have the binary points.
"""

import contextlib
import json
import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from bittrue._reading import MALFORMED, cause, parse_json
from bittrue.testbenches.design.elements import parse_element
from bittrue.testbenches.design.wholes import Span

_log = logging.getLogger(__name__)

_LISTED = re.compile(r"^[ \t]*\{ (\w+) \w+ \d+ \w+ \{(.*)", re.M)
_RAM = re.compile(r"(?:array|bram) (\d{1,12}) \{[\d ]*\} (\d{1,2})\b")
_AXIS = re.compile(r"axi_s .*?\{ (\w+) (\w+) \}")
_MAP = re.compile(r"^set C_modelArgMapList \{(\[(?:(?!^set ).)*?\])\}$", re.M | re.S)
_METADATA = re.compile(r'BUSIFPARAM_VALUE\.(\w+)\.LAYERED_METADATA">[^{<]*\{(\w*DATA) ([^<]*)')
_ATTRIBUTES = re.compile(r"attribs \{(?:[^{}]|\{[^{}]*\})*\}")
_DIRECTIONS = {"READONLY": "in", "WRITEONLY": "out", "READWRITE": "inout"}
_DATA_ROLES = ("DATA", "TDATA", "RDATA", "WDATA", "RD_DATA", "WR_DATA", "DOUT", "DIN")


@dataclass(frozen=True)
class Slice:
    """Some bits of a port, and the values of a C parameter that they carry."""

    parameter: str
    path: tuple[str, ...]
    #: None if it is a typedef's name.
    c_type: str | None
    low_bit: int
    bits: int
    spans: tuple[Span, ...]
    direction: str | None = None
    #: For a pointer, the register or pin with its address.
    address_name: str | None = None


@dataclass(frozen=True)
class PortFacts:
    #: As in the RTL, without a role's suffix.
    name: str
    is_memory: bool = False
    depth: int = 0
    latency_cycles: int = 1
    direction: str | None = None
    slices: tuple[Slice, ...] = ()


def read_port_facts(reports: Mapping[str, str]) -> list[PortFacts]:
    for name in (name for name in reports if name.endswith(".tbgen.tcl")):
        try:
            return list(_ports(reports[name]))
        except MALFORMED as error:
            _log.warning("%s is damaged, so its C types are not used: %s", name, cause(error))
    return []


def _ports(text: str) -> Iterator[PortFacts]:
    listed = dict(_LISTED.findall(text.partition("set C_modelArgMapList")[0]))
    found = _MAP.search(text)
    for entry in json.loads(found[1]) if found else ():
        details = listed.get(entry["Name"], "")
        axis, ram = _AXIS.match(details), _RAM.match(details)
        if axis and axis[2].lower() != "data":
            continue
        slices = (_slice(bits, e) for bits in entry.get("bitSlice", ()) for e in bits["cElement"])
        facts = PortFacts(
            axis[1] if axis else str(entry["Name"]),
            entry["interface"] == "axi_master",
            direction=_DIRECTIONS.get(entry.get("direction")),
            slices=tuple(slices),
        )
        yield replace(facts, depth=int(ram[1]), latency_cycles=int(ram[2]) or 1) if ram else facts


def _slice(bits: Mapping[str, Any], entry: Mapping[str, Any]) -> Slice:
    # `V` is the member in which an ap_int, an ap_fixed or a stream keeps its value.
    parameter, *path = entry["cName"].split(".")
    path = [{"_M_real": "real", "_M_imag": "imag"}.get(name, name) for name in path if name != "V"]
    width = int(bits.get("up", 0)) - int(bits.get("low", 0)) + 1
    spans = tuple((int(s["low"]), int(s["up"]), int(s["step"])) for s in entry.get("cArray", ()))
    if any(not 0 <= low <= up < 2**40 or step < 0 for low, up, step in spans):
        raise ValueError("an index is out of range")
    # A scalar has a step of 0, or one index of step 1. One value of an array has a step of 2.
    is_scalar = len(spans) == 1 and (spans[0][2] == 0 or spans[0][1:] == (0, 1))
    return Slice(
        str(parameter),
        tuple(path),
        _scalar(str(entry.get("cData", "")), width),
        int(bits.get("low", 0)),
        width,
        () if is_scalar else spans,
        _DIRECTIONS.get(entry.get("direction", "")),
        entry.get("offset", {}).get("port_name"),
    )


def _scalar(name: str, bits: int) -> str | None:
    if sized := re.fullmatch(r"(u?)int(\d{1,5})", name):
        return f"ap_{sized[1]}int<{sized[2]}>"
    element = parse_element(name)
    if element and element.bits != bits and not element.is_real and bits in (32, 64):
        return integer_type(bits, element.signed)  # A `long` has the size of the user's machine.
    return name if element else None


def integer_type(bits: int, is_signed: bool) -> str:
    prefix = "" if is_signed else "u"
    return f"{prefix}int{bits}_t" if bits in (8, 16, 32, 64) else f"ap_{prefix}int<{bits}>"


def read_pin_types(reports: Mapping[str, str]) -> dict[str, str]:
    """Return the type of the values on a pin or an interface, by its lower-case name."""
    types: dict[str, str | None] = {}
    for name, text in reports.items():
        if name.lower() == "component.xml":
            found = _METADATA.findall(text)
            types = {port.lower(): _packaged_type(body) for port, _, body in found} | types
        elif name.lower().endswith("_data.json"):
            # Reading the signature warns of a damaged report.
            with contextlib.suppress(*MALFORMED):
                types |= dict(_reported_types(parse_json(text.lstrip())))
    return {name: c_type for name, c_type in types.items() if c_type and parse_element(c_type)}


def _reported_types(data: Mapping[str, Any]) -> Iterator[tuple[str, str | None]]:
    for name, interface in data.get("Interfaces", {}).items():
        roles = interface.get("ctype", {})
        described = [(name, roles[role]) for role in _DATA_ROLES if role in roles][:1]
        described += [(key, each) for key, each in interface.get("memories", {}).items()]
        for key, each in described:
            kind = each.get("ctype", each)
            words, bits = str(kind.get("Type", "")).split(), int(kind.get("Width") or 0)
            point = int(words[3]) if words[:2] == ["real", "fixed"] else None
            if bits and words[:1] in (["integer"], ["real"]):
                yield key.lower(), _spelled(bits, "float" in words, "signed" in words, point)


def _packaged_type(body: str) -> str | None:
    # The first `datatype` is the data's, and any later ones are the side channels'.
    own = _ATTRIBUTES.sub("", body).split("datatype")[1:2]
    values = dict(re.findall(r"\b(\w+) \{\s*value ([-\w]{1,9})\}", "".join(own)))
    if not values.get("bitwidth", "").isdigit() or not re.search(r"integer|real", own[0]):
        return None
    point = re.fullmatch(r"-?\d+", values.get("fractwidth", ""))
    is_float, is_signed = "sigwidth" in values, values.get("signed") == "true"
    return _spelled(int(values["bitwidth"]), is_float, is_signed, point and int(point[0]))


def _spelled(bits: int, is_float: bool, is_signed: bool, fraction_bits: int | None) -> str | None:
    if is_float:
        return {16: "half", 32: "float", 64: "double"}.get(bits)
    if fraction_bits is None:
        return integer_type(bits, is_signed) if bits else None
    return f"ap_{'' if is_signed else 'u'}fixed<{bits}, {bits - fraction_bits}>"

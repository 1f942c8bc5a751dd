"""Which of the vendor's cores an export describes, and with what parameters.

A core's name misleads: `fadd_32ns_32ns_32_7` has a latency of 5. So only its parameters are read.
"""

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePath

from bittrue._reading import MALFORMED, parse_json

_CREATED = re.compile(r"^[ \t]*create_ip\b(.*)", re.M)
_SETTING = re.compile(r"\bCONFIG\.(\w+)\s+[{\"]?([-\w.]+)", re.I)
_CORE_NAME = re.compile(r"-name\s+(\w+)|\bxilinx\.com:ip:(\w+)")
# How Verilog, VHDL and an .xci in XML and in JSON each give a generic its value.
_GENERIC = re.compile(
    r"""\.(C_\w+)\s*\(\s*(-?\d+)\s*\)
    | \b(C_\w+)\s*=>\s*(-?\d+)
    | MODELPARAM_VALUE\.(C_\w+)">(-?\d+)<
    | "(C_[A-Z_]+)"\s*:\s*\[\s*\{\s*"value"\s*:\s*"(-?\d+)"
    """,
    re.X,
)
_WRAPPED = re.compile(
    r"""IP\ VLNV:\s*xilinx\.com:ip:(\w+)
    | "component_reference"\s*:\s*"xilinx\.com:ip:(\w+)
    | <spirit:componentRef\b[^>]*\bspirit:name="(\w+)
    | \b(floating_point)_v\d+_\d+
    """,
    re.X,
)


@dataclass(frozen=True)
class Described:
    module: str
    #: The vendor's name for the core, such as `floating_point` or `fir_compiler`.
    core: str
    #: By lower-case name.
    parameters: Mapping[str, str]
    #: They are the core's own `C_*` generics, and not the settings of its dialogue.
    are_generics: bool


def described_cores(files: Mapping[str, str]) -> dict[str, Described]:
    """Return the cores by module name. `files` has Tcl scripts, reports and wrappers, best last."""
    found: dict[str, Described] = {}
    for name, text in files.items():
        suffix = PurePath(name).suffix.lower()
        reader = {".tcl": _from_tcl, ".json": _from_report}.get(suffix, _from_wrapper)
        found |= {core.module: core for core in reader(name, text)}
    return found


def wraps_core(text: str) -> bool:
    """Whether Verilog is the vendor's wrapper, whose own core has no source."""
    return bool(re.search(r"^[ \t]*floating_point_v\d\w*\s*#", text, re.M))


def _from_tcl(_: str, text: str) -> Iterator[Described]:
    parts = _CREATED.split(re.sub(r"^[ \t]*#.*", "", text, flags=re.M))
    for command, settings in zip(parts[1::2], parts[2::2], strict=True):
        module, core = re.search(r"-module_name\s+(\w+)", command), _CORE_NAME.search(command)
        if module and core:
            yield Described(module[1], core[1] or core[2], _settings(settings), False)


def _from_report(_: str, text: str) -> Iterator[Described]:
    # Reading the signature warns of a damaged report.
    with contextlib.suppress(*MALFORMED):
        for entry in parse_json(text.lstrip())["SubcoreInfo"]["Ip"]:
            core = entry["Vlnv"].split(":")[2]
            yield Described(str(entry["Name"]), core, _settings(entry["Params"]), False)


def _from_wrapper(name: str, text: str) -> Iterator[Described]:
    if wrapped := _WRAPPED.search(text):
        pairs = ([part for part in found if part] for found in _GENERIC.findall(text))
        generics = {generic.lower(): value for generic, value in pairs}
        yield Described(PurePath(name).stem, next(filter(None, wrapped.groups())), generics, True)


def _settings(text: str) -> dict[str, str]:
    return {name.lower(): value.lower() for name, value in _SETTING.findall(text)}

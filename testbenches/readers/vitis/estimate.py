"""What the HLS tool says of the top: its timing, its architecture, and its stable inputs."""

import contextlib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from xml.etree import ElementTree

from bittrue.testbenches.design.export import Estimate

_INFO = re.compile(r'CORE_GENERATION_INFO\s*=\s*"([^"]*)"\s*\*\)\s*module\s+(\w+)')
_CYCLES = re.compile(r"\s*\d{1,18}\s*")


def read_estimate(top: str, verilog: Iterable[str], reports: Mapping[str, str]) -> Estimate | None:
    """Read the synthesis report, or else the attribute that the tool puts on the top."""
    for root in _reports_on(top, reports):
        figures = root.find("PerformanceEstimates/SummaryOfOverallLatency")
        if figures is not None:
            return Estimate(
                _range(figures.findtext("Best-caseLatency"), figures.findtext("Worst-caseLatency")),
                _range(figures.findtext("Interval-min"), figures.findtext("Interval-max")),
            )
    info = _attribute(top, verilog)
    if "HLS_SYN_LAT" not in info:
        return None
    latency = _range(info["HLS_SYN_LAT"], info["HLS_SYN_LAT"])
    interval = _range(info.get("HLS_SYN_TPT"), info.get("HLS_SYN_TPT"))
    if latency and info.get("HLS_SYN_TPT") == "none":
        interval = (latency[0] + 1, latency[1] + 1)  # It is not pipelined.
    return Estimate(latency, interval)


def read_clock_mhz(top: str, verilog: Iterable[str], reports: Mapping[str, str]) -> float | None:
    stated = [root.findtext(".//TargetClockPeriod", "") for root in _reports_on(top, reports)]
    for period_ns in (*stated, _attribute(top, verilog).get("HLS_INPUT_CLOCK", "")):
        if re.fullmatch(r"\s*\d{1,6}(\.\d*)?\s*", period_ns) and float(period_ns) >= 0.1:
            return 1000 / float(period_ns)
    return None


def read_tool(verilog: Iterable[str]) -> str | None:
    """Return the name and version in the comment that opens each generated file."""
    for head in (text[:400] for text in verilog):
        name, version = re.search("Vitis|Vivado", head), re.search(r"20\d\d\.\d(\.\d)?", head)
        if name and version and "HLS" in head:
            return f"{name[0]} HLS {version[0]}"
    return None


def read_architecture(top: str, verilog: Iterable[str], nets: Collection[str]) -> str | None:
    """A module below the tool's own top has no attribute, so the names of its nets must tell."""
    if stated := _attribute(top, verilog).get("HLS_INPUT_ARCH"):
        return stated
    if any(net.endswith("_U0_ap_idle") for net in nets):
        return "dataflow"
    states = {net for net in nets if net.startswith(("ap_CS_fsm_", "ap_sig_cseq_"))}
    if states and all("_pp0_" in state for state in states):
        return "pipeline"
    return "others" if states else None


def stable_pins(top: str, reports: Mapping[str, str]) -> set[str]:
    """The RTL of an ap_stable input looks like that of any other."""
    return {
        port.findtext("name", "").strip()
        for root in _reports_on(top, reports)
        for port in root.iter("RtlPorts")
        if port.findtext("IOProtocol", "").strip() == "ap_stable"
    }


def listed_objects(top: str, reports: Mapping[str, str]) -> set[str]:
    """Return the names of what the ports carry. `x_i` and `x_o` are one object if both are `x`."""
    ports = (port for root in _reports_on(top, reports) for port in root.iter("RtlPorts"))
    return {port.findtext("Object", "").strip() for port in ports}


def _attribute(top: str, verilog: Iterable[str]) -> dict[str, str]:
    found = (info for text in verilog for info, module in _INFO.findall(text) if module == top)
    return dict(re.findall(r"\b(HLS_\w+)=([^,}]*)", next(found, "")))


def _reports_on(top: str, reports: Mapping[str, str]) -> Iterator[ElementTree.Element]:
    for name, text in reports.items():
        if name.lower().endswith("csynth.xml"):
            # Reading the signature warns of a damaged report.
            with contextlib.suppress(ElementTree.ParseError, ValueError, LookupError):
                root = ElementTree.fromstring(text.lstrip())
                if root.findtext(".//TopModelName", "").strip() == top:
                    yield root


def _range(low: str | None, high: str | None) -> tuple[int, int] | None:
    """The tool writes `undef` or -1 where a loop's bound depends on the data."""
    if low and high and _CYCLES.fullmatch(low) and _CYCLES.fullmatch(high):
        return int(low), int(high)
    return None

"""What the HLS reports say of one function: its latency, its loops, and its states' C lines."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from bittrue._reading import MALFORMED, to_text
from bittrue.errors import InputError
from bittrue.testbenches.readers.tree import tree_of_files

Span = tuple[int, int]

_REPORT, _SCHEDULE = "_csynth.xml", ".verbose.sched.rpt"
_OPERATION = re.compile(r"^ST_(\d{1,9}) :[^\n]*?--->\s+\"([^\n]*)", re.M)
# The first place is where the code is written; any others are the calls that were inlined.
_PLACE = re.compile(r'" \[([^\]>"]+?):(\d{1,9})(?:\]|->)')
_PIPELINE = re.compile(r"^[ \t]*Pipeline-(\d{1,9}) :[^{\n]*\{([\d ]*)\}", re.M)
_TRANSITION = re.compile(r"^(\d{1,9}) --> ?((?:[\d ]|\n\t\d+ +/[^\n]*)*)", re.M)


@dataclass(frozen=True)
class Place:
    #: None if only a signal's name tells the line.
    file: str | None
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.file else f"line {self.line}"


@dataclass(frozen=True)
class ReportedLoop:
    name: str
    #: Each is None where the report has no number.
    trips: Span | None
    latency_cycles: Span | None
    #: The initiation interval of a pipeline, or else the latency of one trip.
    interval_cycles: Span | None
    is_pipelined: bool
    inner: tuple["ReportedLoop", ...]


@dataclass(frozen=True)
class Operation:
    #: Of its result, after which the Verilog names the nets that carry it.
    name: str | None
    state: int
    place: Place
    #: What it tests, if it is a conditional branch.
    condition: str | None
    names_a_loop: bool


@dataclass(frozen=True)
class Schedule:
    has_report: bool = False
    latency_cycles: Span | None = None
    loops: tuple[ReportedLoop, ...] = ()
    #: Those that have a place in the C.
    operations: tuple[Operation, ...] = ()
    #: The states of each pipeline, by its number.
    pipelines: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    #: The states that are a whole loop by themselves.
    repeating_states: frozenset[int] = frozenset()

    def place_of(self, net: str) -> Place | None:
        name = re.sub(r"_(fu|reg)_\d.*", "", net)
        return next((each.place for each in self.operations if each.name == name), None)


class Schedules:
    """A report that is missing or damaged only leaves less to be said."""

    def __init__(self, solution: str | None) -> None:
        folders = ("syn/report", ".autopilot/db") if solution else ()
        trees = (tree_of_files(Path(solution or "", folder)) for folder in folders)
        self._trees = [(tree, {path.name.lower(): path for path in tree.paths}) for tree in trees]

    def of(self, module: str) -> Schedule:
        operations, pipelines, repeating = _read_schedule(self._text(module, _SCHEDULE))
        root = None
        with contextlib.suppress(*MALFORMED, ElementTree.ParseError):
            root = ElementTree.fromstring(self._text(module, _REPORT).lstrip())
        if root is None:
            return Schedule(False, None, (), operations, pipelines, repeating)
        overall = "PerformanceEstimates/SummaryOfOverallLatency"
        bounds = (root.findtext(f"{overall}/{case}-caseLatency") for case in ("Best", "Worst"))
        loops = root.iterfind("PerformanceEstimates/SummaryOfLoopLatency/*")
        reported = tuple(_loop(loop, 0) for loop in loops)
        return Schedule(True, _span(*bounds), reported, operations, pipelines, repeating)

    def _text(self, module: str, suffix: str) -> str:
        """Reports are named after the function, and its module may have a prefix before that."""
        stems = [module, *(module[found.end() :] for found in re.finditer("_", module))]
        for tree, names in self._trees:
            for name in (f"{stem}{suffix}".lower() for stem in stems):
                if name in names:
                    with contextlib.suppress(InputError):
                        return to_text(tree.read(names[name])).replace("\r", "")
        return ""


def _read_schedule(
    text: str,
) -> tuple[tuple[Operation, ...], dict[int, tuple[int, ...]], frozenset[int]]:
    operations = []
    for state, code in _OPERATION.findall(text):
        if (found := _PLACE.search(code)) and int(found[2]):
            place = Place(str(PurePosixPath(found[1].replace("\\", "/"))), int(found[2]))
            branch = re.match(r"(?:%\w+ = )?br i1 %(\w+)", code)
            names_a_loop = "SpecLoopName" in code
            name = named[1] if (named := re.match(r"%(\w+) =", code)) else None
            operations.append(
                Operation(name, int(state), place, branch and branch[1], names_a_loop)
            )
    pipelines = {int(n): tuple(map(int, states.split())) for n, states in _PIPELINE.findall(text)}
    repeating = {
        int(state)
        for state, targets in _TRANSITION.findall(text)
        if state in re.sub(r"/.*", "", targets).split()
    }
    repeating |= {states[0] for states in pipelines.values() if len(states) == 1}
    return tuple(operations), pipelines, frozenset(repeating)


def _loop(element: ElementTree.Element, depth: int) -> ReportedLoop:
    inner = (child for child in element if child.find("TripCount") is not None and depth < 64)
    interval = _range(element.find("PipelineII"))
    return ReportedLoop(
        name=re.sub(r"^Loop(?=\d[\d.]*$)", "Loop ", element.tag),
        trips=_range(element.find("TripCount")),
        latency_cycles=_range(element.find("Latency")),
        interval_cycles=interval or _range(element.find("IterationLatency")),
        is_pipelined=interval is not None,
        inner=tuple(_loop(child, depth + 1) for child in inner),
    )


def _range(element: ElementTree.Element | None) -> Span | None:
    if element is None:
        return None
    low, high = (element.findtext(f"range/{end}", element.text or "") for end in ("min", "max"))
    return _span(low, high)


def _span(low: str | None, high: str | None) -> Span | None:
    numbers = [re.fullmatch(r"\s*(\d{1,18})\s*", text or "") for text in (low, high)]
    return (int(numbers[0][1]), int(numbers[1][1])) if numbers[0] and numbers[1] else None

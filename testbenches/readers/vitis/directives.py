"""How the top's arrays were partitioned and reshaped, and the latencies stated for their RAMs.

A directive is in `directives.tcl` and the JSON, and from 2021.1 a pragma is in `csynth.xml`.
"""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from xml.etree import ElementTree

from bittrue._reading import MALFORMED, parse_json
from bittrue.testbenches.design.wholes import Cut

_COMMAND = re.compile(r"^[ \t]*set_directive_(\w+)\s+(.*)", re.M)
_FLAGS = ("off", "register", "object")


@dataclass(frozen=True)
class Directive:
    #: Such as `array_partition` or `interface`.
    kind: str
    variable: str
    #: By lower-case name. A word that stands alone, such as `cyclic`, is the `type`.
    options: Mapping[str, str]

    def number(self, name: str) -> int | None:
        text = self.options.get(name, "")
        return int(text) if re.fullmatch(r"\d{1,12}", text) else None


def read_directives(reports: Mapping[str, str], functions: Iterable[str]) -> list[Directive]:
    """Return the directives in the function that has one of these names."""
    found: list[tuple[str, Directive]] = []
    for name, text in reports.items():
        # Reading the signature warns of a damaged report.
        with contextlib.suppress(*MALFORMED, ElementTree.ParseError):
            if name.lower().endswith("csynth.xml"):
                for entry in ElementTree.fromstring(text.lstrip()).iter("Pragma"):
                    if entry.get("status", "valid") == "valid":
                        pragma = parse_pragma(f"{entry.get('type')} {entry.get('options', '')}")
                        found.append((entry.get("parentFunction", ""), pragma))
            elif name.lower().endswith("_data.json"):
                commands = parse_json(text.lstrip())["HlsSolution"]["DirectiveTcl"]
                found += _commands("\n".join(commands))
            elif name.lower() == "directives.tcl":
                found += _commands(text)
    tops = {name.lower() for name in functions}
    return [directive for function, directive in found if function.lower() in tops]


def parse_pragma(text: str) -> Directive:
    """Read what follows `#pragma HLS`."""
    kind, *words = "=".join(map(str.strip, text.split("="))).split() or [""]
    pairs = (word.partition("=")[::2] if "=" in word else ("type", word) for word in words)
    options: dict[str, str] = {}
    for name, value in pairs:
        options.setdefault(name.lower(), value)
    return Directive(kind.lower(), options.get("variable") or options.get("port", ""), options)


def _commands(text: str) -> Iterator[tuple[str, Directive]]:
    for kind, rest in _COMMAND.findall(text):
        words = iter(re.sub(r'[{}"]', "", rest).split())
        options, places = {}, []
        for word in words:
            name, equals, value = word.removeprefix("-").partition("=")
            if equals or word.startswith("-"):
                options[name.lower()] = value if equals or name in _FLAGS else next(words, "")
            else:
                places.append(word)
        for variable in "".join(places[1:2]).split(","):
            if variable:
                yield places[0], Directive(kind, variable, options)


def cuts_of(directives: Iterable[Directive], variable: str) -> tuple[Cut, ...]:
    cuts = {}
    for each in directives:
        style = each.options.get("type", "complete").lower()
        dimension = each.number("dim") if "dim" in each.options else 1
        is_cut = each.kind in ("array_partition", "array_reshape") and each.variable == variable
        if is_cut and style in ("block", "cyclic", "complete") and dimension is not None:
            is_reshape = each.kind == "array_reshape"
            cut = Cut(style, dimension, each.number("factor") or None, is_reshape)  # type: ignore[arg-type]
            cuts[dimension, is_reshape] = cut
    return tuple(cuts.values())


def latency_of(directives: Iterable[Directive], variable: str) -> int | None:
    kinds = ("interface", "resource", "bind_storage")
    stated = (d.number("latency") for d in directives if d.kind in kinds and d.variable == variable)
    return next(filter(None, stated), None)

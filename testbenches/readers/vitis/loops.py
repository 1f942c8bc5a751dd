"""The trip counts of the loops that work on each port. `init` takes its lengths from them."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from bittrue._reading import MALFORMED, to_text
from bittrue.testbenches.readers.tree import tree_of_files

#: The trip counts of a loop and of those inside it, outermost first. None if they vary.
Nest = tuple[int, ...] | None


@dataclass(frozen=True)
class _Function:
    pins: frozenset[str]
    nests: tuple[Nest, ...]


class Loops:
    def __init__(self, solution: Path | None) -> None:
        self._functions = list(_functions(solution / "syn" / "report")) if solution else []

    def on(self, pin: str, is_input: bool) -> Nest:
        """Return the loop that is likeliest to move a pin's data: the first, or the last."""
        # A function that only passes a port on has more pins than the one that uses it.
        users = sorted((f for f in self._functions if pin in f.pins), key=lambda f: len(f.pins))
        nests = [nest for nest in users[0].nests if nest != (0,)] if users else []
        return nests[0 if is_input else -1] if nests else None

    @property
    def longest(self) -> int:
        """The most trips of any nest whose counts are constant."""
        nests = (nest for function in self._functions for nest in function.nests)
        return max((math.prod(nest) for nest in nests if nest), default=0)


def _functions(folder: Path) -> Iterator[_Function]:
    tree = tree_of_files(folder)
    for file in (file for file in tree.paths if file.name.lower().endswith("_csynth.xml")):
        # A damaged report only leaves a length to be guessed.
        with contextlib.suppress(*MALFORMED, ElementTree.ParseError):
            root = ElementTree.fromstring(to_text(tree.read(file)).lstrip())
            pins = frozenset(port.findtext("name", "").strip() for port in root.iter("RtlPorts"))
            loops = root.iterfind("PerformanceEstimates/SummaryOfLoopLatency/*")
            yield _Function(pins, tuple(map(_nest, loops)))


def _nest(loop: ElementTree.Element) -> Nest:
    count = loop.findtext("TripCount", "").strip()
    inner = [_nest(child) for child in loop if child.find("TripCount") is not None]
    if not count.isdigit() or None in inner:
        return None
    # With several loops inside, the port may be used in any of them, or between them.
    return (int(count), *(inner[0] or () if len(inner) == 1 else ()))

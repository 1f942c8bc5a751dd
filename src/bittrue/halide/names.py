"""Identifiers for what users named, valid in Python, C, Verilog and DSLX alike."""

import itertools
import keyword
import re
from collections.abc import Iterable

from bittrue.halide.syntax import plain_name

#: What a top, a host program or a bench already uses as the name of an argument.
TAKEN = (*keyword.kwlist, "self", "width", "height", "step", "auto_restart", "interrupt")
_RESERVED = re.compile(r"[^A-Za-z]|$|(ap|bt|ram|[ms]_axi)_")
_MOST_CHARACTERS = 40


class Names:
    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.lower() for name in taken}

    def new(self, wanted: str) -> str:
        words = re.findall(r"[A-Za-z0-9]+", plain_name(wanted))
        stem = "_".join(words)[:_MOST_CHARACTERS].rstrip("_")
        stem = f"f{stem}" if _RESERVED.match(stem) else stem
        numbered = (f"{stem}_{number}" for number in itertools.count(1))
        name = next(n for n in itertools.chain([stem], numbered) if n.lower() not in self._taken)
        self._taken.add(name.lower())
        return name

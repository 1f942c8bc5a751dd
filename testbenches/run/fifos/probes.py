"""A private copy of an export, in which a probe wraps each FIFO. The user's files are only read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bittrue._templating import render
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.readers.copies import files_of, with_files
from bittrue.testbenches.run.fifos.find import Fifo

#: In the simulator's folder. Elastic FIFOs read the first at power-up; probes write the second.
DEPTHS_FILE, USAGE_FILE = "bittrue_depths.dat", "bittrue_usage.txt"
_PROBES = "bittrue_probes.sv"
_LEAST_RING_WORDS = 8192

Depths = Mapping[Fifo, int]


@dataclass(frozen=True)
class Usage:
    """The cycles are those from its first write to its last transfer."""

    peak: int = 0
    words: int = 0
    cycles: int = 0
    full_cycles: int = 0
    empty_cycles: int = 0
    #: At the end of the run.
    is_full: bool = False
    is_empty: bool = False
    held: int = 0

    def then(self, later: "Usage") -> "Usage":
        keys = ("words", "cycles", "full_cycles", "empty_cycles")
        sums = {key: getattr(self, key) + getattr(later, key) for key in keys}
        return replace(later, peak=max(self.peak, later.peak), **sums)


def probed(export: Export, depths: Depths, elastic: bool = False) -> Export:
    """Each FIFO gets its depth as a parameter. Or, if `elastic`, it is replaced by a model that
    takes its depth from DEPTHS_FILE, so that one build serves a whole search.
    """
    contents = files_of(export)
    for index, fifo in sorted(enumerate(depths), key=lambda pair: -pair[1].span[0]):
        text, (start, end) = contents[fifo.file], fifo.span
        # Line numbers in messages stay those of the user's file.
        lines = b"\n" * text.count(b"\n", start, end)
        contents[fifo.file] = b"%sbittrue_probe_%d %s%s" % (text[:start], index, lines, text[end:])
    contents[_PROBES] = render(
        "testbenches.run.fifos/fifo_probes.sv.j2",
        fifos=[(fifo, _parameters(fifo, depth)) for fifo, depth in depths.items()],
        elastic=elastic,
        ring_words=ring_words,
        depths_file=DEPTHS_FILE,
        usage_file=USAGE_FILE,
    ).encode()
    return with_files(export, contents, _PROBES)


def ring_words(fifo: Fifo) -> int:
    """On the sparse engine, an elastic FIFO's depth must stay below this."""
    return max(_LEAST_RING_WORDS, 4 << fifo.depth.bit_length())


def depths_text(depths: Depths) -> str:
    return "".join(f"{depth:x}\n" for depth in depths.values())


def read_usage(text: str, fifos: Sequence[Fifo]) -> dict[Fifo, Usage]:
    """A simulator that crashed has written nothing. In lockstep two write, and the later counts."""
    lines = ([int(word) for word in line.split()] for line in text.splitlines())
    rows = sorted({line[0]: line for line in lines}.values())
    return {
        fifos[index]: Usage(peak, words, cycles, full, empty, bool(is_full), not held, held)
        for index, peak, words, cycles, full, empty, is_full, held in rows
    }


def _parameters(fifo: Fifo, depth: int) -> dict[str, str]:
    if depth == fifo.depth:
        return dict(fifo.parameters)
    changed = {"DEPTH": str(depth), "ADDR_WIDTH": str(max(depth - 1, 1).bit_length())}
    return {name: changed.get(name, value) for name, value in fifo.parameters.items()}

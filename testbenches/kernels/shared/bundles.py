"""The steps that `bittrue generate` and `bittrue halide` share in writing a design's folder."""

from collections.abc import Mapping, Sequence

from bittrue._files import sha256
from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.board.exporter import DESIGN_DMA_LENGTH_BITS, vector_set
from bittrue.testbenches.board.selection import select_cases
from bittrue.vectors.board import with_manifest
from bittrue.vectors.case import Case

_DRAWN_CALLS = 8


def board_cases(bench: BenchDefinition) -> list[Case]:
    return select_cases(bench, seed=0, examples=_DRAWN_CALLS, max_bytes=1 << DESIGN_DMA_LENGTH_BITS)


def board_files(bench: BenchDefinition, cases: Sequence[Case]) -> dict[str, bytes]:
    """Return the vector set, with its host code and Vivado script, by path in the folder."""
    files = with_manifest(*vector_set(bench, cases, DESIGN_DMA_LENGTH_BITS, with_design=True))
    return {f"board/{name}": content for name, content in files.items()}


def hashes_of(contents: Mapping[str, bytes]) -> dict[str, str]:
    return {name: sha256(contents[name]) for name in sorted(contents)}

"""The top function, as its C or C++ source declares it."""

import math
from dataclasses import dataclass

from bittrue.testbenches.design.c_types import CType


@dataclass(frozen=True)
class CParameter:
    name: str
    #: As the function's type has it, so an array is a pointer.
    spelling: str
    #: Of the scalar, or of one entry of the array or the stream. It has the compiler's layout.
    c_type: CType
    #: An array's. They count streams if `is_stream`. None for a pointer, and () for the rest.
    extents: tuple[int, ...] | None
    is_stream: bool = False
    is_pointer: bool = False
    #: Whether the caller can see what the function does to it.
    is_writable: bool = False
    #: `sizeof` of what it points or refers to, or else of itself.
    target_bytes: int = 0

    @property
    def count(self) -> int:
        return math.prod(self.extents or ())


@dataclass(frozen=True)
class Function:
    #: With its namespaces, and as the linker knows it.
    name: str
    symbol: str
    parameters: tuple[CParameter, ...]
    result: CType | None
    result_spelling: str
    #: `file:line`
    place: str
    #: What follows each `#pragma HLS` in its body, with constant expressions worked out.
    pragmas: tuple[str, ...] = ()

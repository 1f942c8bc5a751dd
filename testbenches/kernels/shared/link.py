"""The interface of an accelerator's host program, and the count of its copies."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from numpy.typing import NDArray

from bittrue.networks.network import Layer
from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.calls.results import Result
from bittrue.vectors.case import Values

Array = TypeVar("Array", bound=NDArray[Any])


@dataclass
class Copies:
    """What the host has copied to and from shared memory, by kind."""

    values: Counter[str] = field(default_factory=Counter)
    bytes: Counter[str] = field(default_factory=Counter)

    def count(self, kind: str, array: Array, values: int | None = None) -> Array:
        self.values[kind] += array.size if values is None else values
        self.bytes[kind] += array.nbytes
        return array


class MakeCalls(Protocol):
    def __call__(self, calls: Sequence[Values]) -> Sequence[Result]:
        """Make one layer's calls, each checked against the bench's model."""


class Host(Protocol):
    """A host program for one accelerator. Tensors are (channels, rows, columns)."""

    bench: BenchDefinition
    lanes: int
    copies: Copies
    #: Why it `refuses` a layer.
    limits: str

    def takes(self, layer: Layer) -> bool:
        """Whether the layer runs on the device."""

    def refuses(self, layer: Layer) -> bool:
        """Whether the layer is of the device's kind, but past its limits."""

    def give(self, name: str, tensor: NDArray[Any]) -> None:
        """Accept a tensor that the host has made."""

    def fetch(self, name: str) -> NDArray[Any]:
        """Return a tensor that the host needs."""

    def run(self, layer: Layer, make_calls: MakeCalls) -> NDArray[Any]:
        """Return what the device made of the layer. Looking at it is not counted as a copy."""

    def work_cycles(self, layer: Layer) -> int:
        """Return the cycles that the layer would take if the buses cost nothing."""

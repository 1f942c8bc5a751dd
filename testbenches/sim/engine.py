"""How a driver reaches a device: the clock, and the bus models that are in charge."""

import abc
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import DeviceError
from bittrue.testbenches.design.elements import Bytes
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.ports.transfers import Buffer
from bittrue.testbenches.sim.native.harness import Goal, Harness
from bittrue.vectors.timing import Timing

CLOCK_PERIOD_NS = 10
_RESET_CYCLES = 16
# Some exports pass the reset through a few registers.
_RECOVERY_CYCLES = 8


class Engine(abc.ABC):
    """The `Bus` of ports/kind.py.

    Subclasses supply the clock. The bus models are the native ones unless they say otherwise.
    """

    harness: Harness

    def __init__(self, export: Export) -> None:
        self.export = export
        #: Called with the cycle number, a few times a second during a long wait.
        self.on_progress: Callable[[int], None] = lambda cycle: None

    @abc.abstractmethod
    async def wait(self, goal: Goal, cycles: int = 0) -> None:
        """Let the device run until `goal`. Raises DeviceError."""

    @abc.abstractmethod
    def close(self) -> None: ...

    async def hold_reset(self, grace_edges: int) -> None:
        """The reset ends at the next edge. VALID must be low after the first `grace_edges`."""
        self.harness.reset(_RESET_CYCLES, grace_edges)
        await self.pause(_RESET_CYCLES)

    async def recover_from_reset(self) -> None:
        await self.pause(_RECOVERY_CYCLES)

    def set_stalls(self, timing: Timing, seed: int) -> None:
        """Give the timing to bus models other than the native ones."""
        return

    def open_batch(self, calls: int) -> None:
        self.harness.open_batch(calls)

    def violation(self, rule: str, port: str, what: str) -> DeviceError:
        self.harness.violate(rule, port, what)
        return self.harness.fault()

    # ---- Bus ----

    def load(
        self, port: str, call: int, data: NDArray[Any] | None, count: int, *settings: int
    ) -> None:
        self.harness.load(port, call, data, count, *settings)

    def load_each(self, port: str, rows: Bytes | None, count: int, *settings: int) -> None:
        self.harness.load_each(port, rows, count, *settings)

    def collect(self, port: str, record: int = 0) -> Bytes:
        return self.harness.collect(port, record)

    def map(self, call: int, buffer: Buffer) -> None:
        self.harness.map(call, buffer)

    async def access(self, bundle: str, accesses: NDArray[np.void]) -> None:
        self.harness.submit(bundle, accesses)
        await self.wait(Goal.ANSWERS)

    async def pause(self, cycles: int) -> None:
        await self.wait(Goal.CYCLES, cycles)

"""From one argument's values to its bytes, once its type and its route are known."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bittrue.testbenches.calls.workspace import LARGE_BYTES, Workspace
from bittrue.testbenches.design.elements import Bytes, Data, Element
from bittrue.testbenches.design.export import Argument, Binding
from bittrue.testbenches.design.records import changed
from bittrue.testbenches.ports.transfers import GLANCE_WORDS, Buffer, Plan, noise


@dataclass(frozen=True)
class Step:
    """How one argument goes in."""

    argument: Argument
    way: Binding
    element: Element
    size_bytes: int
    word_shape: tuple[int, ...]
    #: It is not passed, so it starts as noise.
    is_blank: bool
    #: Of a pointer, with no content.
    buffer: Buffer | None = None

    def encode(self, plan: Plan, data: Data | None, into: Bytes | None = None) -> Bytes:
        """Return a row for each word. `into` may take noise."""
        if self.is_blank:
            noisy = plan.noise(self.argument.name, self._total_bytes, into)
            return noisy.reshape(-1, self.size_bytes)
        assert data is not None
        return self.element.encode(data, self.size_bytes)

    def fill_buffer(
        self, plan: Plan, data: Data | None, room: Workspace | None
    ) -> tuple[Buffer, dict[str, Any]]:
        """Return a pointer's buffer, and the fields of its `Output` that tell what it held.

        With `room`, a large buffer lies there, and is copied only if that turns out to be needed.
        """
        assert self.buffer is not None
        total_bytes = self._total_bytes
        if room is None or total_bytes < LARGE_BYTES:
            rows = self.encode(plan, data)
            return changed(self.buffer, content=rows.ravel()), {"before": rows.copy()}
        if self.is_blank:
            rows = self.encode(plan, data, room.empty(total_bytes))
            seed = plan.noise_seed + self.argument.name.encode()
            remake = functools.partial(_noise_rows, seed, total_bytes, self.size_bytes)
            before = {"before": rows[:GLANCE_WORDS].copy(), "remake_before": remake}
            return changed(self.buffer, content=rows.ravel()), before
        is_own = isinstance(data, np.ndarray) and room.offset_of(data) is not None
        if is_own and self.element.is_stored_as(data, self.size_bytes):
            content = np.asarray(data).reshape(-1).view(np.uint8)
        else:
            content = self.encode(plan, data).ravel()
        backup = np.empty(total_bytes + 1, np.uint8)
        backup[-1] = 0
        buffer = changed(self.buffer, content=content, backup=backup)
        return buffer, {"before": content.reshape(-1, self.size_bytes)}

    @property
    def _total_bytes(self) -> int:
        return math.prod(self.word_shape) * self.size_bytes


def _noise_rows(seed: bytes, total_bytes: int, word_bytes: int) -> Bytes:
    return noise(seed, total_bytes).reshape(-1, word_bytes)

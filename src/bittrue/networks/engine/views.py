"""Maps in the engine's shared buffer, with the channels innermost, and slices of them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bittrue.networks.network import Shape


@dataclass(frozen=True)
class View:
    """All three distances are in bytes."""

    offset: int
    pixel_step: int
    row_step: int
    shape: Shape

    @classmethod
    def dense(cls, offset: int, shape: Shape) -> "View":
        return cls(offset, shape[0], shape[0] * shape[2], shape)

    def part(
        self, channels: range, rows: range | None = None, columns: range | None = None
    ) -> "View":
        """Rows and columns may have a step."""
        rows = range(self.shape[1]) if rows is None else rows
        columns = range(self.shape[2]) if columns is None else columns
        start = channels.start + rows.start * self.row_step + columns.start * self.pixel_step
        return replace(
            self,
            offset=self.offset + start,
            pixel_step=self.pixel_step * columns.step,
            row_step=self.row_step * rows.step,
            shape=(len(channels), len(rows), len(columns)),
        )

    def of(self, memory: NDArray[np.int8]) -> NDArray[np.int8]:
        """Return it as (channels, rows, columns), sharing `memory`. NumPy checks the bounds."""
        return np.ndarray(
            self.shape, np.int8, memory, self.offset, (1, self.row_step, self.pixel_step)
        )

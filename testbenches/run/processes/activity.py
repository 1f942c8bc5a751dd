"""Where a process's cycles went."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Activity:
    """Every cycle of a process is in one bin."""

    name: str
    #: It had its input, and its output was not refused.
    busy_cycles: int
    #: It waited for input.
    starved_cycles: int
    #: Its output was refused.
    blocked_cycles: int
    #: It had not been started, or was done.
    idle_cycles: int = 0

    @property
    def bins(self) -> tuple[int, int, int, int]:
        """In the order of `Bin`."""
        return self.busy_cycles, self.starved_cycles, self.blocked_cycles, self.idle_cycles

    @property
    def active_cycles(self) -> int:
        return sum(self.bins) - self.idle_cycles

    def as_bottleneck(self) -> str:
        return f"{self.name}: it is busy in {self.busy_cycles / sum(self.bins):.1%} of cycles"


@dataclass(frozen=True)
class Track:
    """A label for each cycle, in runs of the same label."""

    #: The first cycle of each run, and then the end of the last.
    edges: NDArray[np.int64]
    labels: NDArray[np.int64]

    @classmethod
    def of(cls, starts: ArrayLike, labels: ArrayLike, end: int) -> "Track":
        """Neighbours with the same label become one run."""
        starts, labels = np.asarray(starts, np.int64), np.asarray(labels, np.int64)
        kept = (np.diff(labels, prepend=labels[:1] - 1) != 0) & (starts < end)
        return cls(np.append(starts[kept], end), labels[kept])

    def cycles_between(self, edges: ArrayLike, label: int) -> NDArray[np.int64]:
        """Return how many cycles from each edge to the next have this label."""
        so_far = np.append(0, np.cumsum(np.diff(self.edges) * (self.labels == label)))
        return np.diff(np.rint(np.interp(np.asarray(edges), self.edges, so_far)).astype(np.int64))

    def spans(self, most: int) -> NDArray[np.int64]:
        """Return the edges of at most so many spans, all about as long."""
        end = int(self.edges[-1])
        return np.linspace(0, end, min(most, end) + 1).astype(np.int64)

    def coarsened(self, most: int) -> "Track":
        """Return at most so many runs, each with the label that most of its cycles have."""
        if len(self.labels) <= most:
            return self
        edges, labels = self.spans(most), np.unique(self.labels)
        shares: Sequence[ArrayLike] = [self.cycles_between(edges, label) for label in labels]
        return Track.of(edges[:-1], labels[np.argmax(np.stack(shares), 0)], int(edges[-1]))

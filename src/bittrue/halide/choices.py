"""The border multiplexers: which offset in a window a lane reads, by its place in the frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
_PERIODS = (1, 2, 4, 8, 16)
_MOST_EXCEPTIONS = 256
# A longer period is taken only if it saves more exceptions than this, which a border may cause.
_BORDER_EXCEPTIONS = 4


@dataclass(frozen=True)
class Reads:
    """What one lane must read, as a row for each word of the scan in frames of many sizes."""

    size: Integers
    word: Integers
    #: From the word's first position to the value.
    offset: Integers

    @staticmethod
    def joined(parts: Sequence["Reads"]) -> "Reads":
        columns = zip(*((each.size, each.word, each.offset) for each in parts), strict=True)
        return Reads(*map(np.concatenate, columns))

    def where(self, mask: NDArray[np.bool_]) -> "Reads":
        return Reads(self.size[mask], self.word[mask], self.offset[mask])


@dataclass(frozen=True)
class Choice:
    """The offset is the first of these that applies."""

    #: By the word's number.
    near_start: tuple[tuple[int, int], ...]
    #: By the positions from the word's start to the frame's end, and the word's phase.
    near_end: tuple[tuple[tuple[int, int], int], ...]
    #: By the word's phase, which is its number modulo `len(interior)`.
    interior: tuple[int, ...]

    @property
    def offsets(self) -> list[int]:
        exceptions = (offset for _, offset in (*self.near_start, *self.near_end))
        return list(dict.fromkeys([*self.interior, *exceptions]))

    def wrong_sizes(self, reads: Reads, lanes: int) -> Integers:
        phase = reads.word % len(self.interior)
        chosen, left = np.array(self.interior)[phase], reads.size - lanes * reads.word
        for (positions, own_phase), offset in self.near_end:
            chosen[(left == positions) & (phase == own_phase)] = offset
        for word, offset in self.near_start:
            chosen[reads.word == word] = offset
        return np.unique(reads.size[chosen != reads.offset])


def fitted(reads: Reads, lanes: int, is_fixed: bool) -> Choice | None:
    """Fit a choice to frames that are large, or to the only size that there is."""
    largest = reads.where(reads.size == reads.size.max())
    options = [_interior(largest, period) for period in _PERIODS]
    misses = [
        np.count_nonzero(np.take(i, largest.word, mode="wrap") != largest.offset) for i in options
    ]
    allowed = min(misses) + _BORDER_EXCEPTIONS
    interior = next(i for i, count in zip(options, misses, strict=True) if count <= allowed)
    # Where the edge depends on whether the size is odd, only the word's phase can tell.
    for period in (each for each in _PERIODS if each >= len(interior)):
        choice = _with_edges(interior * (period // len(interior)), reads, lanes, is_fixed)
        if len(choice.near_start) + len(choice.near_end) > _MOST_EXCEPTIONS:
            break
        if not choice.wrong_sizes(reads, lanes).size:
            return choice
    return None


def _with_edges(interior: tuple[int, ...], reads: Reads, lanes: int, is_fixed: bool) -> Choice:
    missed = reads.where(np.take(interior, reads.word, mode="wrap") != reads.offset)
    start: dict[int, int] = {}
    end: dict[tuple[int, int], int] = {}
    columns = missed.size.tolist(), missed.word.tolist(), missed.offset.tolist()
    for size, word, offset in zip(*columns, strict=True):
        if is_fixed or 2 * lanes * word < size:
            start[word] = offset
        else:
            end[size - lanes * word, word % len(interior)] = offset
    return Choice(tuple(sorted(start.items())), tuple(sorted(end.items())), interior)


def _interior(reads: Reads, period: int) -> tuple[int, ...]:
    def commonest(offsets: Integers) -> int:
        found, counts = np.unique(offsets if offsets.size else reads.offset, return_counts=True)
        return int(found[counts.argmax()])

    return tuple(commonest(reads.offset[reads.word % period == n]) for n in range(period))

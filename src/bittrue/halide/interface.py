"""What a host must know of a compiled pipeline. It is stored as pipeline.json."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# Under `ideal` timing: from the start to the first step, and from the last to done.
_FIXED_CYCLES, _TABLE_CYCLES, _WRITE_BURST_BEATS = 26, 1, 16


@dataclass(frozen=True)
class Side:
    """A stream's columns or rows."""

    #: Its dimension in Halide.
    dimension: int
    #: The frame has this many pixels for each of the stream's.
    shrink: int
    #: An input without a border has these many more than the frame, before it and after it.
    before: int = 0
    after: int = 0


@dataclass(frozen=True)
class Image:
    """In memory it is (rows, columns), or (rows, columns, channels), with no gaps."""

    argument: str
    #: Its name in Halide.
    source: str
    dtype: str
    is_input: bool
    columns: Side
    rows: Side
    #: None if it has only two dimensions.
    channels: int | None
    bus_bytes: int

    def shape(self, width: int, height: int) -> tuple[int, ...]:
        def count(side: Side, size: int) -> int:
            own = -(-size // side.shrink) if self.is_input else size // side.shrink
            return side.before + own + side.after

        sides = count(self.rows, height), count(self.columns, width)
        return sides if self.channels is None else (*sides, self.channels)

    @property
    def pixel_bytes(self) -> int:
        return np.dtype(self.dtype).itemsize * (self.channels or 1)


@dataclass(frozen=True)
class Table:
    """In memory, and here, its axes are in NumPy's order, which is the reverse of Halide's."""

    argument: str
    source: str
    dtype: str
    shape: Sequence[int]
    #: How many of its entries lie before the index 0.
    before: Sequence[int]
    bus_bytes: int


@dataclass(frozen=True)
class Setting:
    """A Param. The numbers are text, since they may be negative or need all of 64 bits."""

    argument: str
    source: str
    dtype: str
    low: str
    high: str
    default: str | None


@dataclass(frozen=True)
class Extent:
    """The register `width` or `height`."""

    least: int
    most: int
    #: The scan has `unit` positions for each pixel, and then `extra` more.
    unit: int
    extra: int


@dataclass(frozen=True)
class Interface:
    name: str
    lanes: int
    pipeline_stages: int
    width: Extent
    height: Extent
    images: Sequence[Image]
    tables: Sequence[Table]
    settings: Sequence[Setting]

    @property
    def inputs(self) -> list[Image]:
        return [image for image in self.images if image.is_input]

    @property
    def outputs(self) -> list[Image]:
        return [image for image in self.images if not image.is_input]

    def row_words(self, width: int) -> int:
        """A row takes two steps at least, so that a line buffer is written before it is read."""
        return max(-(-(width * self.width.unit + self.width.extra) // self.lanes), 2)

    def predicted_cycles(self, width: int, height: int) -> int:
        """Return a call's cycles under `ideal` timing."""
        steps = self.row_words(width) * (height * self.height.unit + self.height.extra)
        loading = max((int(np.prod(each.shape)) + _TABLE_CYCLES for each in self.tables), default=0)
        # A burst is sent only once all of its data is there.
        beats = (
            np.prod(o.shape(width, height)[:2]) * o.pixel_bytes / o.bus_bytes for o in self.outputs
        )
        last_burst = min(int(np.ceil(max(beats))), _WRITE_BURST_BEATS)
        return steps + loading + self.pipeline_stages + last_burst + _FIXED_CYCLES

"""What a host must know of a compiled pipeline. It is stored as pipeline.json."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bittrue.golden._shapes import ceil_div

# Latencies under `ideal` timing: of the registers with the read DMA, and of the write DMA.
_START_CYCLES, _WRITE_CYCLES = 14, 4
_BURST_BEATS = 16


@dataclass(frozen=True)
class Side:
    """A stream's columns or rows."""

    #: Its dimension in Halide.
    dimension: int
    #: The downsampling factor: the frame's pixels for each of the stream's.
    shrink: int
    #: The extra pixels that an input with no boundary condition has on each side of the frame.
    before: int = 0
    after: int = 0
    #: An output's first pixel is at this position of the scan.
    lag: int = 0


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
            own: int = ceil_div(size, side.shrink) if self.is_input else size // side.shrink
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
        words: int = ceil_div(width * self.width.unit + self.width.extra, self.lanes)
        return max(words, 2)

    def predicted_cycles(self, width: int, height: int) -> int:
        """Return a call's cycles under `ideal` timing."""
        steps = self.row_words(width) * (height * self.height.unit + self.height.extra)
        loading = max((math.prod(each.shape) for each in self.tables), default=0)
        written = (self._written(image, width, height) for image in self.outputs)
        return _START_CYCLES + loading + max(steps, *written)

    def _written(self, image: Image, width: int, height: int) -> int:
        """Return the cycles from the first step to the response to an output's last burst."""
        rows, columns, *_ = image.shape(width, height)
        x_step = image.columns.shrink * self.width.unit
        y_step = image.rows.shrink * self.height.unit
        last_row = (rows - 1) * y_step + image.rows.lag
        last_word = ((columns - 1) * x_step + image.columns.lag) // self.lanes
        # A burst is sent only once all of its data is there, and after the burst before it.
        beats = math.ceil(rows * columns * image.pixel_bytes / image.bus_bytes)
        rest = (beats - 1) % _BURST_BEATS + 1
        steps_a_beat = image.bus_bytes * x_step / (image.pixel_bytes * self.lanes)
        waits = max(_BURST_BEATS - round(rest * steps_a_beat), 0) if beats > rest else 0
        steps = last_row * self.row_words(width) + last_word + 1
        return steps + self.pipeline_stages + _WRITE_CYCLES + waits + rest

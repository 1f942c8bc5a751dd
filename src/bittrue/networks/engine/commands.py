"""Splits a layer into commands that fit the engine, and lays out their weights."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.golden._shapes import Window, ceil_div
from bittrue.hls import conv as hls
from bittrue.hls import requant
from bittrue.hls.conv import Capacity
from bittrue.networks.engine.views import View
from bittrue.networks.network import Layer

# With more, the worst sum would not fit 32 bits.
_MAX_TERMS = (1 << 17) - 1
_MAX_CHANNELS = 65_535


def runs_on_device(layer: Layer) -> bool:
    if layer.op == "resize":
        return True
    window = layer.window
    sizes_fit = max(*window.kernel, *window.stride) <= hls.MAX_WINDOW
    if not sizes_fit or any(p >= k for p, k in zip(window.padding, 2 * window.kernel, strict=True)):
        return False
    if layer.op == "conv" and layer.weights is not None:
        return layer.groups == 1 and layer.weights[0].size <= _MAX_TERMS
    return layer.op == "maxpool"


@dataclass
class Program:
    """The commands of one call, and the weights and scalings that they point to."""

    capacity: Capacity
    commands: list[tuple[Any, ...]] = field(default_factory=list)
    blocks: list[NDArray[np.uint8]] = field(default_factory=list)
    #: The clocks of arithmetic, or of draining where that takes longer.
    work_cycles: int = 0
    #: Whether a layer was cut by size or by input channel.
    is_split: bool = False

    def arguments(self) -> dict[str, Any]:
        return {
            "program": np.array(self.commands, hls.COMMAND).view(np.uint8),
            "commands": len(self.commands),
            "parameters": np.concatenate(self.blocks) if self.blocks else np.zeros(16, np.uint8),
        }

    def add(self, layer: Layer, source: View, target: View) -> None:
        if layer.op == "conv":
            self._convolve(layer, source, target)
        elif layer.op == "maxpool":
            self._pool(layer.window, layer.slope == 0, source, target)
        else:
            # A nearest resize is one copy for each place within an enlarged pixel.
            (channels, height, width), (_, rows, columns) = target.shape, source.shape
            for y, x in itertools.product(range(height // rows), range(width // columns)):
                places = range(y, height, height // rows), range(x, width, width // columns)
                self._pool(
                    Window(), layer.slope == 0, source, target.part(range(channels), *places)
                )

    def copy(self, source: View, target: View) -> None:
        self._pool(Window(), False, source, target)

    def _pool(self, window: Window, relu: bool, source: View, target: View) -> None:
        most = min(self.capacity.ring_bytes // math.prod(window.kernel), _MAX_CHANNELS)
        rows, flags = range(target.shape[1]), hls.POOLS | hls.RELU * relu
        for channels in _cut(source.shape[0], most):
            for columns in _cut(target.shape[2], self._most_columns(window, len(channels))):
                place = (channels, channels, rows, columns)
                self._command(window, source, target, place, 0, flags, math.prod(window.kernel))

    def _convolve(self, layer: Layer, source: View, target: View) -> None:
        window, room = layer.window, self.capacity
        (kernel_rows, kernel_columns), (outputs, height, width) = window.kernel, target.shape
        most_steps = room.weight_bytes // room.lanes
        by_weights = most_steps // kernel_rows * hls.INPUTS // kernel_columns
        by_ring = room.ring_bytes // (kernel_rows * kernel_columns)
        depths = _cut(source.shape[0], min(by_weights, by_ring, _MAX_CHANNELS))

        def steps(channels: range) -> int:
            return kernel_rows * ceil_div(kernel_columns * len(channels), hls.INPUTS)

        groups = min(most_steps // steps(depths[0]), room.outputs // room.accumulators)
        most_rows, most_columns = height, min(self._most_columns(window, len(depths[0])), width)
        if len(depths) > 1:  # The sums of a whole tile wait on chip for its last channels.
            groups = min(groups, room.partial_sums // room.accumulators)
            pixels = room.partial_sums // (groups * room.accumulators)
            most_columns = min(most_columns, pixels)
            most_rows = pixels // most_columns
        tiles = list(itertools.product(_cut(height, most_rows), _cut(width, most_columns)))
        self.is_split |= len(tiles) > 1 or len(depths) > 1
        for first in range(0, outputs, groups * room.accumulators):
            group = range(first, min(first + groups * room.accumulators, outputs))
            blocks = [self._block(layer, group, channels) for channels in depths]
            for tile, (channels, block) in itertools.product(
                tiles, zip(depths, blocks, strict=True)
            ):
                flags = hls.RESUMES * (channels != depths[0]) | hls.KEEPS * (channels != depths[-1])
                place = (channels, group, *tile)
                self._command(window, source, target, place, block, flags, steps(channels))

    def _most_columns(self, window: Window, channels: int) -> int:
        """Return the widest output whose rows fit the ring, if possible beside the next ones."""
        (rows, columns), (row_stride, stride) = window.kernel, window.stride
        roomy, tight = (
            self.capacity.ring_bytes // (n * channels) for n in (rows + row_stride, rows)
        )
        return ((roomy if roomy >= 4 * columns else tight) - columns) // stride + 1

    def _block(self, layer: Layer, outputs: range, channels: range) -> int:
        """Add the scalings and weights of these channels, and return where they start."""
        assert layer.weights is not None and layer.bias is not None and layer.requant is not None
        chosen, offset = slice(outputs.start, outputs.stop), sum(map(len, self.blocks))
        weights = layer.weights[chosen, channels.start : channels.stop]
        scalings = requant.encode(layer.bias, layer.requant)[chosen]
        self.blocks += [scalings.ravel(), pack_weights(weights, self.capacity).view(np.uint8)]
        return offset

    def _command(
        self,
        window: Window,
        source: View,
        target: View,
        place: tuple[range, range, range, range],
        parameters: int,
        flags: int,
        steps: int,
    ) -> None:
        """`place` is the input channels, then the output's channels, rows and columns."""
        channels, outputs, *tile = place
        (rows, pad_top), (columns, pad_left) = _halos(window, source.shape[1:], tile)
        views = source.part(channels, rows, columns), target.part(outputs, *tile)
        slices = ((v.offset, v.pixel_step, v.row_step, v.shape[1:]) for v in views)
        sizes = len(channels), len(outputs), window.kernel, window.stride, (pad_top, pad_left)
        self.commands.append((*slices, parameters, *sizes, flags))
        room = self.capacity
        counts = (
            len(outputs[k : k + room.accumulators])
            for k in range(0, len(outputs), room.accumulators)
        )
        pixel = sum(max(steps, ceil_div(count, room.drain_lanes)) for count in counts)
        self.work_cycles += pixel * len(tile[0]) * len(tile[1])


def pack_weights(weights: NDArray[np.int8], capacity: Capacity) -> NDArray[np.int8]:
    """Words follow the scan: group, row, step. A word has each accumulator's four weights."""
    outputs, _, rows, _ = weights.shape
    runs = weights.transpose(0, 2, 3, 1).reshape(outputs, rows, -1)
    spare = (0, -outputs % capacity.accumulators), (0, 0), (0, -runs.shape[2] % hls.INPUTS)
    # The engine must ignore the spare places, so they are not left at zero.
    runs = np.pad(runs, spare, constant_values=1)
    steps = runs.reshape(-1, capacity.accumulators, runs[0].size // hls.INPUTS, hls.INPUTS)
    return steps.transpose(0, 2, 1, 3).ravel()


def _cut(count: int, most: int) -> list[range]:
    """Return the fewest parts of nearly equal size. The first is the largest."""
    size = ceil_div(count, ceil_div(count, most))
    return [range(first, min(first + size, count)) for first in range(0, count, size)]


def _halos(
    window: Window, size: Sequence[int], tile: Sequence[range]
) -> Iterator[tuple[range, int]]:
    """Yield, for each axis, the inputs that a tile's windows cover and the padding before them."""
    for axis, outputs in enumerate(tile):
        first = outputs.start * window.stride[axis] - window.padding[axis]
        end = first + (len(outputs) - 1) * window.stride[axis] + window.kernel[axis]
        yield range(max(first, 0), min(end, size[axis])), max(-first, 0)

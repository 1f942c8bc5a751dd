"""What a layer's weights and constants look like in its two memories, and on the streams."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.golden._shapes import ceil_div
from bittrue.hls import endings, requant
from bittrue.hls.ternary import Engine
from bittrue.networks.network import Network
from bittrue.networks.pipeline.design import Stage


@dataclass(frozen=True, eq=False)
class Memory:
    #: `weights` or `scalings`.
    kind: str
    item_bits: int
    #: For each word and each place in it, the index of the item that lies there, or -1.
    slots: NDArray[np.int64]

    @property
    def depth(self) -> int:
        return len(self.slots)

    @property
    def width_bits(self) -> int:
        return self.item_bits * self.slots.shape[1]

    @property
    def address_bits(self) -> int:
        return (self.depth - 1).bit_length()

    @property
    def word_bytes(self) -> int:
        """A word is padded to whole 32-bit pieces."""
        return 4 * ceil_div(self.width_bits, 32)

    def words(self, items: NDArray[np.uint8], spare: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Return a row of bytes for each word. `items` has a row for each; `spare` fills gaps."""
        table = np.vstack([items, spare])[self.slots]
        bits = np.unpackbits(table, 2, self.item_bits, "little").reshape(self.depth, -1)
        padded = np.pad(bits, ((0, 0), (0, 8 * self.word_bytes - self.width_bits)))
        return np.packbits(padded, 1, "little")

    def items(self, words: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """The inverse of `words`."""
        bits = np.unpackbits(words.reshape(self.depth, -1), 1, self.width_bits, "little")
        table = np.packbits(bits.reshape(self.slots.size, -1), 1, "little")
        used = np.flatnonzero(self.slots >= 0)
        return table[used[np.argsort(self.slots.ravel()[used])]]


def memories(network: Network, stage: Stage) -> tuple[Memory, ...]:
    engine = stage.engine
    if engine.ending == "pool":
        return ()
    scalings = Memory("scalings", engine.record_bits, _at_least_two(_scaling_slots(engine)))
    if not engine.has_weights:
        return (scalings,)
    # The stream has the channels innermost, and a fully connected layer takes it as it comes.
    channels, height, width = network.shape_of(stage.layer.inputs[0])
    kernel = (height, width) if stage.layer.op == "fc" else engine.window.kernel
    count = engine.out_channels * channels * kernel[0] * kernel[1]
    order = to_stream(np.arange(count).reshape(-1, channels, *kernel))
    runs = order.reshape(engine.out_channels, engine.window.kernel[0], engine.run_values)
    slots = _at_least_two(_weight_slots(engine, runs))
    return Memory("weights", engine.weight_levels.bits, slots), scalings


def contents(network: Network, stage: Stage, spare: int = 0) -> list[NDArray[np.uint8]]:
    """Return the words of each of `memories`. Unused places hold the byte `spare`."""
    layer, engine, items = stage.layer, stage.engine, []
    if layer.weights is not None:
        codes = layer.weights.reshape(-1, 1) // engine.weight_levels.step
        items.append(codes.astype("<i2").view(np.uint8))
    if layer.thresholds:
        items.append(endings.encode_thresholds(layer.thresholds, layer.shape[0], engine.sum_bits))
    elif layer.scores:
        items.append(endings.encode_scores(layer.scores))
    elif layer.bias is not None and layer.requant:
        items.append(requant.encode(layer.bias, layer.requant, requant.PACKED_BYTES))
    return [
        memory.words(rows, np.full(rows.shape[1], spare, np.uint8))
        for memory, rows in zip(memories(network, stage), items, strict=True)
    ]


def to_stream(tensors: NDArray[Any]) -> NDArray[Any]:
    """Turn (frames, channels, rows, columns) into the order of the streams."""
    return np.ascontiguousarray(tensors.transpose(0, 2, 3, 1))


def from_stream(values: NDArray[Any], shape: tuple[int, int, int]) -> NDArray[Any]:
    return np.reshape(values, (-1, *shape[1:], shape[0])).transpose(0, 3, 1, 2)


def _padded(table: NDArray[np.int64], axis: int, multiple: int) -> NDArray[np.int64]:
    amounts = [(0, -size % multiple if i == axis else 0) for i, size in enumerate(table.shape)]
    return np.pad(table, amounts, constant_values=-1)


def _weight_slots(engine: Engine, runs: NDArray[np.int64]) -> NDArray[np.int64]:
    """Words follow the scan: group, row, step. A word holds each accumulator's inputs in turn."""
    for axis, multiple in enumerate((engine.accumulators, engine.rows, engine.read_lanes)):
        runs = _padded(runs, axis, multiple)
    steps = runs.reshape(engine.groups, engine.accumulators, engine.steps, engine.inputs)
    return steps.transpose(0, 2, 1, 3).reshape(-1, engine.accumulators * engine.inputs)


def _scaling_slots(engine: Engine) -> NDArray[np.int64]:
    """There is a word for each beat of a pixel, and each group starts on a new beat."""
    groups = _padded(np.arange(engine.out_channels), 0, engine.accumulators)
    beats = _padded(groups.reshape(engine.groups, -1), 1, engine.out_lanes)
    beats = beats.reshape(-1, engine.out_lanes)
    return beats[beats[:, 0] >= 0]


def _at_least_two(slots: NDArray[np.int64]) -> NDArray[np.int64]:
    """An address has at least one bit."""
    return _padded(slots, 0, 2) if len(slots) == 1 else slots

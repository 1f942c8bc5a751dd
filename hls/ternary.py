"""The configurations of `ternary.x`: one for each layer of a network."""

from dataclasses import dataclass, replace

from bittrue._cache import digest
from bittrue.golden._low_bit import BIPOLAR, INT8, SCORE_BITS, TERNARY, Levels
from bittrue.golden._shapes import Window, ceil_div
from bittrue.hls import endings, requant
from bittrue.hls.flow import Core, dslx

#: In the order of the constants KIND and ENDING.
KINDS = ("weighted", "maxpool", "avgpool", "sum")
ENDINGS = ("requant", "thresholds", "scores", "pool")
PIPELINE_STAGES = 7


@dataclass(frozen=True)
class Engine:
    """The hardware of one layer. It depends on the weights' range, but not on their values."""

    kind: str
    #: (channels, height, width) of the input.
    shape: tuple[int, int, int]
    window: Window
    out_channels: int
    ending: str = "pool"
    in_levels: Levels = INT8
    out_levels: Levels = INT8
    weight_levels: Levels = TERNARY
    #: An input's level q counts as factor × q + offset.
    factor: int = 1
    offset: int = 0
    relu: bool = False
    #: Output channels at once, and values that each takes in a step: part of a window's row, or
    #: several whole ones.
    accumulators: int = 1
    inputs: int = 1
    #: Values in a full beat from the layer before.
    in_lanes: int = 1
    #: The stream of scores is one value wide.
    is_last: bool = False
    whole_frame: bool = False

    @property
    def has_weights(self) -> bool:
        return self.kind == "weighted"

    @property
    def out_bits(self) -> int:
        return self.out_levels.bits

    @property
    def score_bits(self) -> int:
        """Of the stream that it feeds, if it is the last."""
        return SCORE_BITS if self.ending == "scores" else 16

    @property
    def decoding(self) -> tuple[int, int]:
        """The factor and the offset that make a stored code a value. A maximum needs neither."""
        step = 1 if self.kind == "maxpool" else self.in_levels.step
        return self.factor * step, self.offset + self.factor * (step - 1)

    @property
    def values(self) -> Levels:
        """The range of what it adds up or compares."""
        (factor, offset), levels = self.decoding, self.in_levels
        ends = [factor * (end // levels.step) + offset for end in (levels.low, levels.high)]
        # With a negative end its width is a signed one.
        return Levels(min(*ends, -1), max(*ends, 0))

    @property
    def sum_bits(self) -> int:
        terms = self.window.kernel[0] * (
            self.run_values if self.has_weights else self.window.kernel[1]
        )
        return (self.values.magnitude * self.weight_levels.magnitude * terms).bit_length() + 1

    @property
    def record_bits(self) -> int:
        """Of one output channel's constants."""
        if self.ending == "thresholds":
            return endings.threshold_record_bits(self.out_levels.count, self.sum_bits)
        return endings.SCORE_RECORD_BITS if self.ending == "scores" else 8 * requant.PACKED_BYTES

    @property
    def out_size(self) -> tuple[int, int]:
        return self.window.output_size(*self.shape[1:])

    @property
    def row_values(self) -> int:
        return self.shape[0] * self.shape[2]

    @property
    def frame_values(self) -> int:
        return self.row_values * self.shape[1]

    @property
    def read_lanes(self) -> int:
        """Values that a step reads from each of its rows."""
        return min(self.inputs, self.run_values) if self.has_weights else self.accumulators

    @property
    def rows(self) -> int:
        """Of the window, that a step reads. Each needs a copy of the line buffer."""
        return ceil_div(self.inputs, self.run_values)

    @property
    def run_values(self) -> int:
        """One row of a window."""
        return self.window.kernel[1] * self.shape[0]

    @property
    def steps(self) -> int:
        """Clocks that a group of accumulators takes for one window."""
        rows, columns = self.window.kernel
        each = ceil_div(self.run_values, self.inputs) if self.has_weights else columns
        return ceil_div(rows, self.rows) * each

    @property
    def groups(self) -> int:
        return ceil_div(self.out_channels, self.accumulators)

    @property
    def out_lanes(self) -> int:
        """The fewest with which a group drains while the next is summed."""
        return 1 if self.is_last else ceil_div(self.accumulators, self.steps)

    @property
    def group_beats(self) -> tuple[int, int]:
        """Beats that drain a full group, and the last."""
        last = self.out_channels - (self.groups - 1) * self.accumulators
        return ceil_div(self.accumulators, self.out_lanes), ceil_div(last, self.out_lanes)

    @property
    def pixel_cycles(self) -> int:
        full, last = (max(self.steps, beats) for beats in self.group_beats)
        return (self.groups - 1) * full + last

    @property
    def frame_cycles(self) -> int:
        """Cycles of work for each frame."""
        return self.out_size[0] * self.out_size[1] * self.pixel_cycles

    @property
    def ring_bits(self) -> int:
        """The ring holds a frame's last rows beside the next one's first, and a stride more."""
        rows = min(2 * (self.window.kernel[0] + self.window.stride[0]) - 1, 2 * self.shape[1])
        values = self.frame_values if self.whole_frame else rows * self.row_values
        least = 4 * max(self.in_lanes, self.read_lanes)
        return (max(values + self.in_lanes, least) - 1).bit_length()

    @property
    def ring_bytes(self) -> int:
        return ceil_div(self.rows * self.in_levels.bits << self.ring_bits, 8)

    def widened(self, accumulators: int, inputs: int) -> "Engine":
        return replace(self, accumulators=accumulators, inputs=inputs)


def core(engine: Engine) -> Core:
    names = "CHANNELS HEIGHT WIDTH KERNEL_ROWS KERNEL_COLUMNS STRIDE_ROWS STRIDE_COLUMNS "
    names += "PAD_TOP PAD_LEFT OUT_HEIGHT OUT_WIDTH"
    window, weights, out = engine.window, engine.weight_levels, engine.out_levels
    sizes = (*engine.shape, *window.kernel, *window.stride, *window.padding[:2], *engine.out_size)
    constants = dict(
        zip(names.split(), sizes, strict=True),
        KIND=KINDS.index(engine.kind),
        OUT_CHANNELS=engine.out_channels,
        IN_BITS=engine.in_levels.bits,
        IN_SIGNED=int(engine.in_levels.low < 0),
        FACTOR=engine.decoding[0],
        OFFSET=engine.decoding[1],
        VALUE_BITS=engine.values.bits,
        LARGEST_VALUE=engine.values.magnitude,
        WEIGHT_CODING={TERNARY: 0, BIPOLAR: 1}.get(weights, 2 if weights.low < 0 else 3),
        WEIGHT_BITS=weights.bits,
        LARGEST_WEIGHT=weights.magnitude,
        ENDING=ENDINGS.index(engine.ending),
        RECORD_BITS=engine.record_bits,
        THRESHOLDS=out.count - 1 if engine.ending == "thresholds" else 1,
        LOWEST_OUT=out.low // out.step,
        OUT_BITS=out.bits,
        RELU=int(engine.relu),
        ACCUMULATORS=engine.accumulators,
        ROWS=engine.rows,
        ROW_INPUTS=engine.read_lanes,
        IN_LANES=engine.in_lanes,
        OUT_LANES=engine.out_lanes,
        RING_BITS=engine.ring_bits,
        WHOLE_FRAME=int(engine.whole_frame),
    )
    variant = f"{engine.kind}_{digest([repr(constants)])[:10]}"
    return Core(
        kernel="ternary",
        variant=variant,
        source=dslx("ternary", **constants),
        proc="Layer",
        stages=PIPELINE_STAGES,
        module=f"ternary_core_{variant}",
        rams=("ring", "weights", "scalings"),
        together=(("ring_write:send", "ring_address:send"),),
        imports=(("endings", dslx("endings")), ("requant", dslx("requant"))),
        clamps_indices=True,
        title=f"the {engine.kind} layer on {'x'.join(map(str, engine.shape))} values",
    )

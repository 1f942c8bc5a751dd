"""The configurations of `ternary.x`: one for each layer of a network."""

from dataclasses import dataclass, replace

from bittrue._cache import digest
from bittrue.golden._shapes import Window, ceil_div
from bittrue.hls.flow import Core, dslx

#: In the order of the constant KIND.
KINDS = ("weighted", "maxpool", "avgpool")
PIPELINE_STAGES = 7


@dataclass(frozen=True)
class Engine:
    """The hardware of one layer. It does not depend on the weights."""

    kind: str
    #: (channels, height, width) of the input.
    shape: tuple[int, int, int]
    window: Window
    out_channels: int
    out_bits: int = 8
    relu: bool = False
    #: Output channels at once, and values that each takes in a step.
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
        return self.inputs if self.has_weights else self.accumulators

    @property
    def run_values(self) -> int:
        """One row of a window."""
        return self.window.kernel[1] * self.shape[0]

    @property
    def steps(self) -> int:
        """Clocks that a group of accumulators takes for one window."""
        rows, columns = self.window.kernel
        return rows * (ceil_div(self.run_values, self.inputs) if self.has_weights else columns)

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

    def widened(self, accumulators: int, inputs: int) -> "Engine":
        return replace(self, accumulators=accumulators, inputs=inputs)


def core(engine: Engine) -> Core:
    names = "CHANNELS HEIGHT WIDTH KERNEL_ROWS KERNEL_COLUMNS STRIDE_ROWS STRIDE_COLUMNS "
    names += "PAD_TOP PAD_LEFT OUT_HEIGHT OUT_WIDTH"
    window = engine.window
    sizes = (*engine.shape, *window.kernel, *window.stride, *window.padding[:2], *engine.out_size)
    constants = dict(
        zip(names.split(), sizes, strict=True),
        KIND=KINDS.index(engine.kind),
        OUT_CHANNELS=engine.out_channels,
        OUT_BITS=engine.out_bits,
        RELU=int(engine.relu),
        ACCUMULATORS=engine.accumulators,
        INPUTS=engine.read_lanes,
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
        imports=(("requant", dslx("requant")),),
    )

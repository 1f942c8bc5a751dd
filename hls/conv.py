"""The configurations of `conv.x` and its sequencer, and the formats that they read."""

from dataclasses import dataclass

import numpy as np

from bittrue.errors import InputError
from bittrue.hls.flow import Core, dslx

LANES = (16, 32, 64, 128)
DEFAULT_LANES = 64
INPUTS = 4
#: Of a kernel's side, and of a stride.
MAX_WINDOW = 15
POOLS, RELU, RESUMES, KEEPS = 1, 2, 4, 8

_SLICE = np.dtype(
    [("offset", "<u4"), ("pixel_step", "<u4"), ("row_step", "<u4"), ("size", "<u2", 2)]
)
#: As `Command` in conv_sequencer.x. Each pair is rows, then columns.
COMMAND = np.dtype(
    [
        ("source", _SLICE),
        ("target", _SLICE),
        ("parameters", "<u4"),
        ("channels", "<u2"),
        ("out_channels", "<u2"),
        ("kernel", "u1", 2),
        ("stride", "u1", 2),
        ("padding", "u1", 2),
        ("flags", "<u2"),
    ]
)


@dataclass(frozen=True)
class Capacity:
    """What one command can use. A host may plan for less, which makes it split sooner."""

    lanes: int = DEFAULT_LANES
    ring_bytes: int = (1 << 17) - 16
    weight_bytes: int = 1 << 18
    outputs: int = 1024
    partial_sums: int = 1 << 15

    def __post_init__(self) -> None:
        if self.lanes not in LANES:
            raise InputError(f"the conv engine has 16, 32, 64 or 128 lanes, not {self.lanes}")

    @property
    def accumulators(self) -> int:
        return self.lanes // INPUTS

    @property
    def drain_lanes(self) -> int:
        return max(self.accumulators // 8, 1)


def cores(lanes: int = DEFAULT_LANES) -> tuple[Core, Core]:
    """Return the engine and its sequencer."""
    engine = dslx("conv", LANES=Capacity(lanes).lanes)
    imports = tuple((name, dslx(name)) for name in ("dma", "requant"))
    return (
        Core(
            kernel="conv",
            variant=f"x{lanes}",
            source=engine,
            proc="Conv",
            stages=8,
            module="conv_core",
            rams=("ring", "weights", "scalings", "partials"),
            together=tuple(
                (f"{ram}_write:send", f"{ram}_address:send") for ram in ("ring", "weights")
            ),
            imports=imports,
        ),
        Core(
            kernel="conv_sequencer",
            variant=f"x{lanes}",
            source=dslx("conv_sequencer"),
            proc="Sequencer",
            stages=4,
            module="conv_sequencer_core",
            rams=(),
            imports=(*imports, ("conv", engine)),
        ),
    )

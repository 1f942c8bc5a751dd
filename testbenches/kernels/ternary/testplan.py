"""The test plans of the ternary benches."""

import functools

import numpy as np

from bittrue.golden._low_bit import Levels
from bittrue.testbenches.bench.testplan import Point
from bittrue.testbenches.kernels.shared.covers import SHELL_WAIVERS
from bittrue.vectors.case import Values

_FRAMES = Point(
    "frames",
    "Frames alone and back to back",
    cases=["back-to-back", "one-by-one"],
    covers={
        "one": lambda call, _: call["frames"] == 1,
        "more than the buffers hold": lambda call, _: call["frames"] >= 5,
    },
)
_FIXED = Point("weights", "Images that excite the units of a network", cases=["shapes"])
_LOADED = Point(
    "weights",
    "Weights of one value and of all, with constants that tie, saturate and take their extremes",
    cases=[f"weights-{pattern}" for pattern in ("zero", "plus", "minus", "signs", "random")],
    covers={
        "saturates upwards": lambda _, out: np.isin(out["scores"], (127, 32767)).any(),
        "saturates downwards": lambda _, out: np.isin(out["scores"], (-128, -32768)).any(),
    },
)
WAIVERS = {
    **SHELL_WAIVERS,
    **{
        f"toggle ternary_core_*:* {name}[*": "A constant of the DSLX, which XLS writes as a wire"
        for name in ("____state_*_init", "FRESH", "LAST_TOP", "LAST_LEFT", "low", "high")
    },
    "toggle ternary_core_*pool_*:* ternary__*s_read_data*": "Pooling has no weights or scalings",
    "toggle bt_byte_ram.sv:* written[*": "A write is padded with zeros to the number of banks",
}


def plan(loads_weights: bool, levels: Levels) -> list[Point]:
    def has_frame(level: int, call: Values, _: Values) -> bool:
        return bool((call["images"] == level).all(axis=(1, 2, 3)).any())

    flat = (levels.low, levels.high, levels.step - 1)
    extremes = Point(
        "activations",
        "The extremes of the input, and scores of both signs",
        cases=["extremes"],
        covers={
            **{f"a frame of {level}": functools.partial(has_frame, level) for level in flat},
            "scores vary": lambda _, out: len(np.unique(out["scores"])) > 1,
        },
    )
    return [_FRAMES, extremes, _LOADED if loads_weights else _FIXED]

"""The test plan of each built-in kernel, and what they share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.hls import requant
from bittrue.testbenches.coverage.plan import Cover
from bittrue.vectors.case import Values


def scaling_covers(records: Callable[[Values], NDArray[np.uint8]]) -> dict[str, Cover]:
    """`records` gives a call's scalings, one on each row."""

    def having(test: Callable[[Any, Any], Any]) -> Cover:
        return lambda call, _: np.any(test(*requant.decode(records(call))))

    return {
        "ReLU": having(lambda _, r: (r.negative_multiplier == 0) & (r.multiplier > 0)),
        "LeakyReLU": having(
            lambda _, r: (r.negative_multiplier > 0) & (r.negative_multiplier < r.multiplier)
        ),
        "no shift": having(lambda _, r: r.shift == 0),
        "the longest shift": having(lambda _, r: r.shift == 47),
        "the largest multiplier": having(lambda _, r: r.multiplier == 0xFFFF),
        "the lowest bias": having(lambda bias, _: bias == -(2**31)),
        "the highest bias": having(lambda bias, _: bias == 2**31 - 1),
    }

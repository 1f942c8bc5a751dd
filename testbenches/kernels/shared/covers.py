"""The waivers and cover points that the built-in kernels' test plans share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.golden._shapes import MAX_SHIFT
from bittrue.hls import requant
from bittrue.testbenches.bench.testplan import Cover, Point
from bittrue.vectors.case import Values

#: Signals of the shared shell that are constant by construction.
SHELL_WAIVERS = {
    **{
        f"toggle *.sv:* m_axi_*_A?{signal}*": "Bursts are full-width INCR with one ID and one kind"
        for signal in ("ID", "SIZE", "BURST", "LOCK", "CACHE", "PROT", "QOS")
    },
    "toggle bt_control.sv:* read_address[??]*": "Only the low bits come from the bus",
    "toggle bt_control.sv:* write_address_q[??]*": "Only the low bits come from the bus",
    "toggle bt_control.sv:* return_?[??]*": "The return value has at most two bits",
}


def accepted(points: Sequence[Point]) -> list[Point]:
    """A call that the device refuses covers nothing that its arguments suggest."""

    def guarded(cover: Cover) -> Cover:
        return lambda call, out: out["return"] == 0 and cover(call, out)

    return [replace(p, covers={name: guarded(c) for name, c in p.covers.items()}) for p in points]


def one_way(port: str, unused: str) -> dict[str, str]:
    """Return the waivers for the channels of an m_axi port that only reads or only writes."""
    channels = ("AW", "W", "B") if unused == "writes" else ("AR", "R")
    return {f"toggle *.sv:* {port}_{c}*": f"{port} makes no {unused}" for c in channels}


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
        "the longest shift": having(lambda _, r: r.shift == MAX_SHIFT),
        "the largest multiplier": having(lambda _, r: r.multiplier == 0xFFFF),
        "the lowest bias": having(lambda bias, _: bias == -(2**31)),
        "the highest bias": having(lambda bias, _: bias == 2**31 - 1),
    }

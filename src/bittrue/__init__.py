"""Bit-accurate golden models and fast co-simulation for HLS accelerators.

Names load on first use, so that `bittrue.golden` works on a board that has NumPy alone.
"""

import importlib
from typing import TYPE_CHECKING, Any

from bittrue.errors import DeviceError, InputError, ToolError

if TYPE_CHECKING:
    from bittrue.testbenches.bench import Bench
    from bittrue.testbenches.benches.ternary import ternary_bench
    from bittrue.testbenches.corners import explain_corners
    from bittrue.testbenches.coverage.plan import Point
    from bittrue.testbenches.device import Device, simulate
    from bittrue.testbenches.driver import Driver
    from bittrue.testbenches.results import Result
    from bittrue.vectors.timing import Timing

__all__ = [
    "Bench",
    "Device",
    "DeviceError",
    "Driver",
    "InputError",
    "Point",
    "Result",
    "Timing",
    "ToolError",
    "explain_corners",
    "simulate",
    "ternary_bench",
]

_HOMES = {
    "Bench": "testbenches.bench",
    "Device": "testbenches.device",
    "Driver": "testbenches.driver",
    "Point": "testbenches.coverage.plan",
    "Result": "testbenches.results",
    "Timing": "vectors.timing",
    "explain_corners": "testbenches.corners",
    "simulate": "testbenches.device",
    "ternary_bench": "testbenches.benches.ternary",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bittrue' has no attribute {name!r}")
    return getattr(importlib.import_module(f"bittrue.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)

"""Bit-accurate golden models and fast co-simulation for HLS accelerators.

Names load on first use, so that `bittrue.golden` works on a board that has NumPy alone.
"""

import importlib
from typing import TYPE_CHECKING, Any

from bittrue._importing import importing
from bittrue.errors import DeviceError, InputError, ToolError

if TYPE_CHECKING:
    from bittrue.testbenches.bench.testplan import Point
    from bittrue.testbenches.calls.results import Result
    from bittrue.testbenches.client.device import Device
    from bittrue.testbenches.client.driver import Driver
    from bittrue.testbenches.client.start import simulate
    from bittrue.testbenches.cpp.model import cpp_model
    from bittrue.testbenches.kernels.fast.corners import explain_corners
    from bittrue.testbenches.kernels.halide.benches import halide_bench
    from bittrue.testbenches.kernels.ternary.bench import ternary_bench
    from bittrue.testbenches.run.check import Bench
    from bittrue.vectors.stream import Stream
    from bittrue.vectors.timing import Timing

__all__ = [
    "Bench",
    "Device",
    "DeviceError",
    "Driver",
    "InputError",
    "Point",
    "Result",
    "Stream",
    "Timing",
    "ToolError",
    "cpp_model",
    "explain_corners",
    "halide_bench",
    "simulate",
    "ternary_bench",
]

_HOMES = {
    "Bench": "testbenches.run.check",
    "Device": "testbenches.client.device",
    "Driver": "testbenches.client.driver",
    "Point": "testbenches.bench.testplan",
    "Result": "testbenches.calls.results",
    "Stream": "vectors.stream",
    "Timing": "vectors.timing",
    "cpp_model": "testbenches.cpp.model",
    "explain_corners": "testbenches.kernels.fast.corners",
    "halide_bench": "testbenches.kernels.halide.benches",
    "simulate": "testbenches.client.start",
    "ternary_bench": "testbenches.kernels.ternary.bench",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bittrue' has no attribute {name!r}")
    with importing():
        return getattr(importlib.import_module(f"bittrue.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)

"""`simulate`. It starts the simulator's process first, and imports the rest while that comes up."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from bittrue._importing import importing
from bittrue.testbenches.client import launch

if TYPE_CHECKING:
    from bittrue.testbenches.client.device import Device
    from bittrue.testbenches.readers.gather import Paths
    from bittrue.vectors.timing import Timing


def simulate(
    export: Paths,
    *,
    timing: Timing | str = "random",
    seed: int = 0,
    bus_models: str = "native",
    simulator: str = "verilator",
    waves: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Device:
    """Build an export and return it ready to be called. Use it in a `with` block.

    `seed` decides the initial state, the stalls and where buffers lie. `waves` is an FST file,
    written when the device is closed or fails. docs/exports.md lists the `options`.
    """
    if bus_models == "native" and simulator != "icarus":
        launch.launch_ahead()
    try:
        with importing():
            from bittrue.testbenches.client.device import open_device

        return open_device(export, timing, seed, bus_models, simulator, waves, options)
    except BaseException:
        launch.discard_spare()
        raise

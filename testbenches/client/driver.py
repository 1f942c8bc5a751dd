"""The drivers, for use inside a user's own cocotb test."""

from collections.abc import Iterable, Mapping
from typing import Any

from bittrue.errors import DeviceError
from bittrue.testbenches.calls.results import Result
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.readers.gather import Paths
from bittrue.testbenches.readers.reader import read_export
from bittrue.testbenches.sim.backend import Backend
from bittrue.testbenches.sim.connection import Connection
from bittrue.testbenches.sim.engines import pin_engine_class
from bittrue.testbenches.toolchain import builds
from bittrue.vectors.case import checked_seed
from bittrue.vectors.timing import Timing, as_timing


def connect(
    dut: Any,
    export: Paths,
    *,
    timing: Timing | str = "random",
    seed: int = 0,
    bus_models: str = "native",
    start_clock: bool = True,
    **options: Any,
) -> Connection:
    """Take over all the inputs of `dut`, cocotb's handle to the top of `export`.

    The parameters are those of `bittrue.Driver`.
    """
    timing, seed, stated = as_timing(timing), checked_seed(seed), Options.of(options)
    design = read_export(export, stated)
    engine_class = pin_engine_class(Backend(bus_models).bus_models)
    library = str(builds.harness_library())
    connection = Connection(design, stated, lambda: engine_class(design, library, dut, start_clock))
    connection.timing, connection.seed = timing, seed
    return connection


class Driver:
    """Calls `dut`, cocotb's handle to the top of `export`, with every check on.

    It takes over all the inputs, and resets the device before the first call and after a
    DeviceError. It also starts a 10 ns clock, unless `start_clock` is off.
    """

    def __init__(
        self,
        dut: Any,
        export: Paths,
        *,
        timing: Timing | str = "random",
        seed: int = 0,
        bus_models: str = "native",
        start_clock: bool = True,
        **options: Any,
    ) -> None:
        how = {"timing": timing, "seed": seed, "bus_models": bus_models, "start_clock": start_clock}
        self._connection = connect(dut, export, **how, **options)  # type: ignore[arg-type]

    async def call(self, /, **arguments: Any) -> Result:
        """As `Device.call`."""
        return (await self.call_many([arguments]))[0]

    async def call_many(self, calls: Iterable[Mapping[str, Any]]) -> list[Result]:
        """As `Device.call_many`."""
        trace = await self._connection.drive(self._connection.calls(calls))
        try:
            results = list(trace.results())
            if trace.fault:
                raise trace.fault
        except DeviceError:
            self._connection.power_down()
            raise
        return results

"""An HLS export as a Python function."""

import copy
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from bittrue._files import check_writable
from bittrue.errors import DeviceError, InputError
from bittrue.testbenches.calls import display
from bittrue.testbenches.calls.plan import is_sampled, overlapping_calls
from bittrue.testbenches.calls.results import Result
from bittrue.testbenches.calls.tables import CallTable, tabulated
from bittrue.testbenches.client.launch import discard_spare
from bittrue.testbenches.client.process import KilledError
from bittrue.testbenches.client.simulator import Simulator
from bittrue.testbenches.client.sparse import new_simulator
from bittrue.testbenches.design.export import Argument
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.ports.axi_memory import AxiMemory
from bittrue.testbenches.readers.gather import Paths
from bittrue.testbenches.readers.reader import read_export
from bittrue.testbenches.sim.backend import Backend
from bittrue.testbenches.sim.messages import CallRequest
from bittrue.vectors.case import Call, checked_seed
from bittrue.vectors.timing import Timing, as_timing

_log = logging.getLogger(__name__)


class SimulatorKilledError(DeviceError, KilledError):
    """A ToolError, since the device is not at fault. Callers of `call` also know it as a crash."""


class Device:
    """A running simulation, from `simulate`. It keeps its state from call to call."""

    def __init__(self, simulator: Simulator, timing: Timing, seed: int, waves: Path | None) -> None:
        self._simulator, self._timing, self._seed, self._waves = simulator, timing, seed, waves
        self._calls = 0
        self._powered = self._closed = False
        self._sampled: list[Call] = []

    def call(self, /, **arguments: Any) -> Result:
        """Call the device with the C function's arguments. The arrays passed are not changed.

        After a DeviceError the device is in no known state, so the next call powers it up anew.
        """
        return self.call_many([arguments])[0]

    def call_many(self, calls: Iterable[Mapping[str, Any]]) -> list[Result]:
        """Make calls, each given as a dict of arguments and started as soon as the device is ready.

        So several may be in flight at once, as far as what they share allows.
        """
        if self._closed:
            raise InputError("this simulation has been closed")
        if table := self._as_table(calls):
            return self._make(table)
        made = overlapping_calls(self._simulator.export, calls)
        if not made:
            return []
        if not is_sampled(self._simulator.export, made[0]):
            return self._make(tuple(made))
        # The device cannot wait for its next sample, so all samples so far are played again.
        self._powered = False
        results = self._make((*self._sampled, *made))
        self._sampled += copy.deepcopy(made)
        return results[-len(made) :]

    def _as_table(self, calls: object) -> CallTable | None:
        export = self._simulator.export
        if type(calls) not in (list, tuple) or not export.is_started_by_pin:
            return None
        assert isinstance(calls, Sequence)
        return tabulated(overlapping_calls(export, calls[:1])[0], calls) if calls[1:] else None

    def _make(self, calls: tuple[Call, ...] | CallTable) -> list[Result]:
        try:
            if not self._powered:
                self._simulator.power_up(self._seed, self._waves)
                self._powered = True
            request = CallRequest(calls, self._timing, self._seed, self._calls)
            answer = self._simulator.call(request)
            if failure := answer.failure:
                place = f"\n  This was call {failure.call + 1} of {len(calls)}."
                raise failure.as_error(place if len(calls) > 1 else "")
        except InputError:
            raise
        except BaseException as error:
            self._powered, self._sampled = False, []
            self._simulator.power_down()
            if isinstance(error, KilledError):
                raise SimulatorKilledError("crash", str(error)) from None
            raise
        self._calls += len(calls)
        return answer.table.results() if answer.table else [v.result for v in answer.verdicts]

    def close(self) -> None:
        self._closed = True
        discard_spare()
        self._simulator.close()

    def __repr__(self) -> str:
        export = self._simulator.export
        names = display.listed([argument.name for argument in export.arguments])
        return f"<Device {export.top}({names}): {self._state()}>"

    def _repr_html_(self) -> str:
        export = self._simulator.export
        rows = (
            (each.name, each.c_type or "", each.direction or "", each.memory_port or _place(each))
            for each in export.arguments
        )
        heading = ("Argument", "C type", "Direction", "Port")
        return display.html_table(f"{export.top}: {self._state()}", [heading, *rows])

    def _state(self) -> str:
        calls = f"{self._calls:,} call{'' if self._calls == 1 else 's'}"
        return f"{self._timing.name} timing, {calls}{', closed' if self._closed else ''}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _place(argument: Argument) -> str:
    binding = argument.way_in or argument.way_out
    return binding.where if binding else ""


def open_device(
    export: Paths,
    timing: Timing | str,
    seed: int,
    bus_models: str,
    simulator: str,
    waves: str | os.PathLike[str] | None,
    options: Mapping[str, Any],
) -> Device:
    """The parameters are those of `simulate`."""
    timing, seed, backend = as_timing(timing), checked_seed(seed), Backend(bus_models, simulator)
    stated = Options.of(options)
    waves_path = None if waves is None else Path(waves).absolute()
    if waves_path:
        check_writable(waves_path)
    design = read_export(export, stated)
    for note in (*AxiMemory(design, stated).notes(), *design.notes):
        _log.warning("%s", note)
    built = new_simulator(design, stated, backend, traces=waves is not None)
    return Device(built, timing, seed, waves_path)

"""One export on one simulator: builds it, starts its process, and powers it up and down."""

import re
import shutil
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import cocotb_tools.config

from bittrue._cache import digest
from bittrue._files import replacing
from bittrue.errors import DeviceError, InputError
from bittrue.testbenches.client.process import BytecodeError, SimulatorProcess
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.ports.observers import Observer, Records, Window
from bittrue.testbenches.sim import messages
from bittrue.testbenches.sim.backend import Backend
from bittrue.testbenches.toolchain import builds, tools
from bittrue.testbenches.toolchain.children import Pool

_WAVES = "waves.fst"
_LOST_ROM = re.compile(r"^.*\$readmem.*(not found|Unable to open).*$", re.M)


class Simulator:
    def __init__(
        self,
        export: Export,
        options: Options,
        backend: Backend,
        traces: bool,
        coverage: bool = False,
        is_quick: bool = False,
    ) -> None:
        self.export, self.options, self.backend = export, options, backend
        self.on_progress: Callable[[int], None] = lambda cycle: None
        #: Files for the RTL to read when it is next powered up, by name.
        self.files: dict[str, str] = {}
        self._traces, self._coverage = traces, coverage
        self._process: SimulatorProcess | None = None
        self._waves: Path | None = None
        self._powered = False
        self._deferred: messages.PowerUp | None = None
        tools.verilator()
        library = None
        with Pool() as pool:
            harness = pool.submit(builds.harness_library)
            if backend.is_native:
                host = pool.submit(builds.host_program)
                library, self._program = str(self._device_library(is_quick)), host.result()
            elif backend.simulator == "icarus":
                self._program = builds.icarus_program(export, traces)
            else:
                self._program = builds.cocotb_program(export, traces)
        self._setup = messages.Setup(
            export, options, backend.bus_models, str(harness.result()), library
        )

    def power_up(
        self,
        seed: int | None,
        waves: Path | None = None,
        observers: Sequence[Observer] = (),
        window: Window | None = None,
    ) -> None:
        """Start the device from a state drawn from `seed`, or with None from all zeros."""
        self.power_down()
        # Verilator takes a positive 31-bit seed.
        zeroed = seed is None or self.options.initial_state == "zero"
        state_seed = 0 if zeroed else int(digest([str(seed)]), 16) % (2**31 - 1) + 1
        is_new = self._process is None
        if self._process is None:
            top = builds.HOST_TOP if self.backend.is_native else self.export.top
            how = self._command(state_seed), self.backend.host, top, self._setup
            try:
                self._process = SimulatorProcess(*how)
            except BytecodeError:
                self._process = SimulatorProcess(*how)
            self._finalizer = weakref.finalize(self, self._process.close)
        self._process.on_progress = self.on_progress
        for name, text in self.files.items():
            self._process.write(name, text)
        self._powered, self._waves = True, waves
        self._deferred = messages.PowerUp(
            state_seed, _WAVES if waves else None, (*observers,), window
        )
        if not is_new and not waves and not observers:
            return
        message, self._deferred = self._deferred, None
        self._process.ask(message)
        if self.export.roms:
            self._process.check_files()  # The log is all that tells of a missing one.
        if lost := _LOST_ROM.search(self._process.log()):
            self._end_process()
            raise InputError(f"{self.export.origin}: a ROM file is missing: {lost[0]}")

    def call(self, request: messages.CallRequest) -> messages.Answer:
        assert self._process is not None and self._powered
        power_up, self._deferred = self._deferred, None
        return self._process.answer(replace(request, power_up=power_up))

    def load(self, library: Path) -> None:
        """Use another build of the device from the next power-up on."""
        self.close()
        self._setup = replace(self._setup, device_library=str(library))

    def confirm(self) -> messages.Answer | None:
        """Have Verilator repeat the calls since the power-up, if another engine made them."""
        return None

    def observed(self) -> Sequence[Records]:
        """Return what each observer has recorded; nothing if the simulator has died."""
        if self._process is None or not self._process.alive:
            return ()
        return self._process.answer(messages.Collect()).observed

    def power_down(self) -> None:
        """End the device's life, and deliver its waveform."""
        process, waves = self._process, self._waves
        if process is None or not self._powered:
            return
        self._powered = False
        try:
            if process.alive and waves and self.backend.is_native:
                process.ask(messages.PowerDown())
            elif process.alive and waves:
                process.finish()
            # A simulator that has died never writes the output of its `final` blocks.
            if waves or (not process.alive and (self._coverage or self.files)):
                process.check_files()
            if waves and (process.folder / _WAVES).exists():
                with replacing(waves) as temporary:
                    shutil.copyfile(process.folder / _WAVES, temporary)
        except DeviceError:
            pass  # It died on its way out, after everything had been checked.
        finally:
            if not process.alive or not self.backend.is_native:
                self._end_process()

    def end_device(self) -> None:
        """Let the RTL's `final` blocks run, which otherwise waits for the next power-up."""
        if self._process is not None:
            self._process.ask(messages.PowerDown())

    def read_final_block_output(self, name: str) -> str:
        """Return what the RTL's `final` blocks write to a file."""
        if self._process is None:
            return ""
        self.end_device()
        self._process.check_files()
        path = self._process.folder / name
        text = path.read_text() if path.exists() else ""
        path.unlink(missing_ok=True)
        return text

    def close(self) -> None:
        try:
            # Nothing else can be read any more, so how the process ends is of no concern.
            if self._waves:
                self.power_down()
        finally:
            self._powered = False
            self._end_process()

    def _device_library(self, is_quick: bool) -> Path:
        return builds.device_library(self.export, self._traces, self._coverage, is_quick)

    def _end_process(self) -> None:
        if self._process is not None:
            self._finalizer()
            self._process = None

    def _command(self, state_seed: int) -> list[str | Path]:
        if self.backend.is_native:
            return [self._program]
        if self.backend.simulator == "icarus":
            vpi = cocotb_tools.config.lib_entry("vpi", "icarus")
            return [tools.icarus() / "vvp", "-n", "-m", vpi, self._program, "-fst"]
        state = ["+verilator+rand+reset+2", f"+verilator+seed+{state_seed}"] if state_seed else []
        return [self._program, *state, *(["--trace", "--trace-file", _WAVES] * self._traces)]

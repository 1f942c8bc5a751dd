"""A simulator on the sparse engine, which lets no failure out that Verilator has not confirmed."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bittrue.errors import DeviceError, ToolError
from bittrue.testbenches.client.history import History
from bittrue.testbenches.client.simulator import Simulator
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.ports.observers import Observer, Window
from bittrue.testbenches.sim import messages
from bittrue.testbenches.sim.backend import Backend
from bittrue.testbenches.sparse.builds import reference_library
from bittrue.testbenches.sparse.lockstep import Lockstep


def new_simulator(
    export: Export,
    options: Options,
    backend: Backend,
    traces: bool,
    coverage: bool = False,
    is_quick: bool = False,
) -> Simulator:
    if not backend.is_sparse:
        return Simulator(export, options, backend, traces, coverage, is_quick)
    kind = _TracedReference if traces else SparseSimulator
    return kind(export, options, backend, traces, is_quick=is_quick)


class _TracedReference(Simulator):
    """Verilator makes the waveform, from the sparse engine's initial state."""

    def _device_library(self, is_quick: bool) -> Path:
        return reference_library(self.export, waves=True, is_quick=is_quick)


class SparseSimulator(Simulator):
    _history: History | None = None
    _confirmer: "SparseSimulator | None" = None

    def _device_library(self, is_quick: bool) -> Path:
        self._lockstep = Lockstep(self.export, is_forever=self.backend.simulator == "lockstep")
        return self._lockstep.library

    def power_up(
        self,
        seed: int | None,
        waves: Path | None = None,
        observers: Sequence[Observer] = (),
        window: Window | None = None,
    ) -> None:
        self.files |= self._lockstep.files
        self._forget()
        self._history, self._seed = History(), seed
        try:
            super().power_up(seed, waves, observers, window)
        except DeviceError:
            assert self._process
            self._lockstep.review(self._process.folder)
            self.confirm()
            raise

    def call(self, request: messages.CallRequest) -> messages.Answer:
        assert self._history and self._process
        self._history.add(request)
        try:
            answer = super().call(request)
        except DeviceError as error:  # The process died, or it stands still.
            raise ToolError(f"the sparse engine failed. Run without --simulator. {error}") from None
        self._lockstep.review(self._process.folder)
        comparisons = (verdict.comparison for verdict in answer.verdicts)
        has_failed = answer.failure or any(each and each.mismatches for each in comparisons)
        again = self.confirm() if has_failed else None
        # Only Verilator prints what a failed assertion says.
        return replace(answer, failure=again.failure) if again and again.failure else answer

    def confirm(self) -> messages.Answer | None:
        """Repeat the calls since the power-up in lockstep, unless that is how they were made."""
        assert self._history
        if self._lockstep.is_comparing:
            return None
        if self._confirmer is None:
            lockstep = replace(self.backend, simulator="lockstep")
            self._confirmer = SparseSimulator(self.export, self.options, lockstep, False)
        confirmer, answer = self._confirmer, None
        confirmer.files, confirmer.on_progress = dict(self.files), self.on_progress
        confirmer.power_up(self._seed)
        for request in self._history:
            answer = confirmer.call(request)
        return answer

    def close(self) -> None:
        self._forget()
        try:
            if self._confirmer:
                self._confirmer.close()
        finally:
            super().close()

    def _forget(self) -> None:
        if self._history:
            self._history.close()

"""A whole table of calls, started by pin. Python's work does not grow with their number."""

from collections.abc import Sequence

import numpy as np

from bittrue.testbenches.calls.table_plan import TablePlan
from bittrue.testbenches.ports.registry import Ports
from bittrue.testbenches.sim.control.base import Batch, Job
from bittrue.testbenches.sim.control.pins import PinControl
from bittrue.testbenches.sim.engine import Engine


class TableControl(PinControl):
    """Its batch has only the first call's job, which stands for all."""

    def __init__(self, engine: Engine, ports: Ports, table: TablePlan) -> None:
        super().__init__(engine, ports)
        self._table = table

    def _stage(self, jobs: Sequence[Job]) -> None:
        self._engine.open_batch(len(self._table.waits_for_done) + 1)
        for earlier in np.flatnonzero(self._table.waits_for_done).tolist():
            self._harness.schedule(earlier + 1, True, 0)
        for kind in self._ports.in_use:
            kind.load_table(self._engine, self._table.inputs)

    def _open(self, batch: Batch) -> None:
        for kind in self._ports.in_use:
            kind.open_table(self._engine, self._table.inputs, self._table.first)

"""Plans a whole `CallTable` at once, for a device whose every argument is one word a call."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import InputError
from bittrue.testbenches.calls.signatures import Signature, Source
from bittrue.testbenches.calls.steps import Step
from bittrue.testbenches.calls.tables import CallTable
from bittrue.testbenches.design.elements import Bytes, Data
from bittrue.testbenches.ports.registry import Ports
from bittrue.testbenches.ports.transfers import Input, Needs, Plan


@dataclass(frozen=True)
class TablePlan:
    #: The first call's. The others differ from it only in their `inputs`.
    first: Plan
    #: Each has a row for each call.
    inputs: list[Input]
    #: For each call after the first, whether it waits until the one before is done.
    waits_for_done: NDArray[np.bool_]

    def outputs(self, words: Mapping[str, Bytes]) -> dict[str, NDArray[Any]] | None:
        """Decode one word for each call. None if the values do not form plain arrays."""
        columns: dict[str, Any] = {}
        samples = {}
        for name, output in self.first.outputs.items():
            samples[name] = sample = output.decode_scalar(words[name][:1])
            column = output.element.decode(words[name])
            if not isinstance(column, np.ndarray) or column.dtype.names:
                return None
            columns[name] = column.reshape(-1, *np.shape(sample))
        for whole, like in self.first.wholes.items():
            if any(part.argument in samples for part in whole.parts):
                if (order := whole.order(samples, like)) is None:
                    return None
                parts = (columns[part.argument] for part in whole.parts)
                joined = np.hstack([part.reshape(len(part), -1) for part in parts])
                columns[whole.name] = np.ascontiguousarray(joined[:, order])
        return columns


def plan_table(ports: Ports, table: CallTable, first: Plan, known: Signature) -> TablePlan | None:
    """None if the calls must be planned one by one, which also words any error."""
    needs = ports.needs(first, first)
    is_one_batch = ports.options.overlap and not needs & (Needs.HOST | Needs.QUIET)
    are_outputs_bare = all(o.like is None and o.before is None for o in first.outputs.values())
    is_taken = ports.export.is_started_by_pin and all(k.takes_table(first) for k in ports.in_use)
    if not (is_one_batch and are_outputs_bare and is_taken):
        return None
    inputs, waits = [], np.full(len(table) - 1, Needs.DONE in needs)
    for step in known.steps:
        rows = _rows(step, known.sources[step.argument.name], table)
        if rows is None:
            return None
        kind = ports.carrying(step.way)
        inputs.append(given := kind.as_column(Input(step.argument, step.way, rows)))
        if kind.is_stable(step.argument):
            waits |= (given.rows[1:] != given.rows[:-1]).any(axis=1)
    return TablePlan(first, inputs, waits)


def _rows(step: Step, source: Source, table: CallTable) -> Bytes | None:
    given = table.columns[source.name]
    if isinstance(given, list):
        # In one call their dtype follows their size, which matters only where they are no integers.
        if step.element.layout is not None or source.whole:
            return None
        fits = min(given) >= -(2**63) and max(given) < 2**63
        given = np.array(given, np.int64 if fits else object)
    column: Data = given
    if source.whole and source.part:
        if source.part.path:
            return None
        column = column.reshape(len(table), -1)[
            :, source.whole.sources(source.part, given.shape[1:])
        ]
    try:
        rows = step.element.encode(column, step.size_bytes)
    except InputError:
        return None
    return np.ascontiguousarray(rows) if len(rows) == len(table) else None

"""Plans a call from the plan of an earlier one with the same names, types and shapes.

Those decide the type and the route of every argument. Only bytes and addresses are left to do.
"""

import contextlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bittrue.errors import InputError
from bittrue.golden import fixed
from bittrue.testbenches.calls.plan import (
    blank,
    call_random,
    place_buffers,
    unplaced_plan,
)
from bittrue.testbenches.calls.steps import Step
from bittrue.testbenches.calls.workspace import Workspace
from bittrue.testbenches.design.elements import Data
from bittrue.testbenches.design.records import changed
from bittrue.testbenches.design.wholes import Part, Whole
from bittrue.testbenches.ports.registry import Ports
from bittrue.testbenches.ports.transfers import Input, Output, Plan
from bittrue.vectors.case import Call

_MOST_SIGNATURES = 256


@dataclass(frozen=True)
class Source:
    """Where a call has the value of one port."""

    name: str
    whole: Whole | None = None
    part: Part | None = None

    def value(self, values: Mapping[str, Any]) -> Data:
        value = values[self.name]
        return self.whole.take(self.part, value) if self.whole and self.part else value


class Signature:
    """What the calls of one signature have in common. It keeps no value of any of them."""

    def __init__(self, ports: Ports, call: Call, plan: Plan, steps: list[Step]) -> None:
        self.steps = steps
        self.sources = _sources(ports, call, plan)
        self.outputs = {name: _without_values(output) for name, output in plan.outputs.items()}
        self._has_before = {name for name, out in plan.outputs.items() if out.before is not None}
        self.wholes = {w: None if like is None else blank(like) for w, like in plan.wholes.items()}
        self._size_bytes, self._hints = plan.size_bytes, plan.hints

    def plan(self, ports: Ports, call: Call, noise_seed: bytes, room: Workspace | None) -> Plan:
        """Return what `unplaced_plan` would. Its errors may be worded otherwise."""
        plan = Plan(size_bytes=self._size_bytes, noise_seed=noise_seed, hints=self._hints)
        values = {name: source.value(call.arguments) for name, source in self.sources.items()}
        before = {}
        for step in self.steps:
            name = step.argument.name
            if step.buffer:
                buffer, before[name] = step.fill_buffer(plan, values.get(name), room)
                plan.buffers.append(buffer)
            else:
                rows = step.encode(plan, values.get(name))
                before[name] = {"before": rows}
                given = Input(step.argument, step.way, rows, step.word_shape)
                ports.carrying(step.way).add_input(plan, given)
        for name, output in self.outputs.items():
            fields: dict[str, Any] = before.get(name, {})
            if name in values:
                fields["like"] = like = values[name]
                if name in self._has_before and name not in before:
                    fields["before"] = output.element.encode(like, output.size_bytes)
            plan.outputs[name] = changed(output, **fields) if fields else output
        if self.wholes:
            given_wholes = {**(call.expected or {}), **call.arguments}
            plan.wholes = {
                whole: None if like is None else given_wholes[whole.name]
                for whole, like in self.wholes.items()
            }
        return plan


class Signatures:
    """Those that one device has been called with."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Signature] = {}

    def of(self, call: Call) -> Signature | None:
        return self._known.get(_key(call))

    def plan(
        self,
        ports: Ports,
        call: Call,
        scatter: bool,
        number: tuple[int, int],
        overlapped: Plan | None = None,
        room: Workspace | None = None,
    ) -> tuple[Plan, int]:
        """Return what `make_plan` would for this seed and index, and the seed of its stalls."""
        rng, key, plan = call_random(*number), _key(call), None
        noise_seed = rng.randbytes(8)
        if signature := self._known.get(key):
            with contextlib.suppress(InputError):
                plan = signature.plan(ports, call, noise_seed, room)
        if plan is None:
            plan, steps = unplaced_plan(ports, call, noise_seed, room)
            if key is not None:
                if len(self._known) >= _MOST_SIGNATURES:
                    self._known.clear()
                self._known[key] = Signature(ports, call, plan, steps)
        plan.is_shuffled = scatter
        place_buffers(ports, plan, rng, overlapped)
        return plan, rng.getrandbits(64)


def _key(call: Call) -> Hashable:
    """None for a call with a `Stream`, whose side channels are planned by their values."""
    parts: list[object] = [call.expected is None]
    for values in (call.arguments, call.expected or {}):
        for name, value in values.items():
            if type(value) is np.ndarray:
                are_bits = value.dtype.hasobject and all(isinstance(v, int) for v in value.flat)
                parts += name, value.dtype, value.shape, are_bits
            elif isinstance(value, fixed.Array):
                parts += name, value.format, value.shape
            elif value is None:
                parts.append(name)
            else:
                return None
        parts.append(None)
    return tuple(parts)


def _sources(ports: Ports, call: Call, plan: Plan) -> dict[str, Source]:
    """Return the source of each argument that is passed, as `in_parts` splits them."""
    export = ports.export
    sources: dict[str, Source] = {}
    for name in call.arguments:
        if (whole := export.whole(name)) in plan.wholes and whole:
            sources |= {part.argument: Source(name, whole, part) for part in whole.parts}
        else:
            sources[export.carriers(name)[0].name] = Source(name)
    return sources


def _without_values(output: Output) -> Output:
    like = None if output.like is None else blank(output.like)
    return changed(output, like=like, before=None, remake_before=None)

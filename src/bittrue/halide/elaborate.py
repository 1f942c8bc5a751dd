"""Unrolls reductions and channels, and inlines Funcs, until only the stages are left.

A Func is a stage if it is read at other pixels than its reader's own, or by several stages. The
schedule has no say in that, since it changes no result.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from bittrue.halide import values
from bittrue.halide.funcs import Facts
from bittrue.halide.inputs import MAX_CHANNELS, Inputs, pixel_dimensions, tap
from bittrue.halide.jit import Jit
from bittrue.halide.semantics import Semantics
from bittrue.halide.stages import EXTENT, MAX_SIDE, PARAM, TAP, Stage, Stages, Stream, X, Y
from bittrue.halide.syntax import Buffer, Definition, Expr, Func, Pipeline, RefusalError, plain_name
from bittrue.halide.values import Value

MAX_REDUCTION_POINTS, MAX_ROM_ENTRIES, MAX_OPERATIONS = 1024, 4096, 500_000
_USUAL_CHANNELS = 3
_UNDEFINED = "which Halide leaves undefined"
_Arguments = tuple[Value, ...]
_Scope = Mapping[str, Value]


def elaborate(pipeline: Pipeline) -> Stages:
    """Each pass finds more Funcs that must be stages, and more extents that are constant."""
    facts, found = Facts(pipeline), _Findings()
    while True:
        staged, extents = set(found.staged), dict(found.extents)
        (run := _Pass(pipeline, facts, found)).run()
        found.extents |= run.inputs.constant_extents()
        if found.staged == staged:
            found.staged |= {name for name, hosts in run.hosts.items() if len(hosts) > 1}
        if found.staged == staged and found.extents == extents:
            return run.stages()


@dataclass
class _Findings:
    staged: set[str] = field(default_factory=set)
    extents: dict[tuple[str, int], int] = field(default_factory=dict)
    tabulated: dict[Hashable, list[Buffer]] = field(default_factory=dict)


@dataclass(frozen=True)
class _Place:
    """Where an expression is."""

    func: Func
    #: How many points of its updates are done, which is what a call of the Func itself sees.
    updates: int = 0


class _Pass:
    def __init__(self, pipeline: Pipeline, facts: Facts, found: _Findings) -> None:
        self._pipeline, self._facts, self._found = pipeline, facts, found
        self.inputs = Inputs(pipeline.parameters)
        #: The stages that each Func has been inlined in.
        self.hosts = defaultdict[str, set[int]](set)
        self._host, self._numbers = 0, itertools.count(1)
        self._inlined: dict[Hashable, Value] = {}
        self._stages: dict[Hashable, Stage] = {}
        self._points: dict[str, list[tuple[Definition, _Scope]]] = {}
        self._outputs: list[Stream] = []
        self._warnings: dict[str, None] = {}
        self._operations = 0

    def run(self) -> None:
        for name in self._pipeline.outputs:
            self._outputs += self._output(self._pipeline.funcs[name])

    def stages(self) -> Stages:
        ends = [stage for stream in self._outputs for stage in stream.channels]
        live = set(ends)
        for stage in [*ends, *reversed(self._stages.values())]:
            if stage in live:
                live |= {each.stage for each in stage.taps()}
        inputs = [s for s in self.inputs.streams() if not live.isdisjoint(s.channels)]
        order = [*(stage for s in inputs for stage in s.channels), *self._stages.values()]
        in_order = [*(stage for stage in order if stage in live or not stage.values), *ends]
        tables, warnings = self.inputs.tables(), list(self._warnings)
        return Stages(inputs, self._outputs, tables, in_order, warnings)

    def _output(self, func: Func) -> Iterator[Stream]:
        count, extents = len(func.variables), func.extents
        dimensions = (1, 2, 0) if _has_channels_first(func) else (0, 1, 2)[:count]
        channels = extents.get(dimensions[2], _USUAL_CHANNELS) if count == 3 else 1
        if count == 3 and dimensions[2] not in extents:
            self._warn(func, f"it is taken to have {channels} channels. `bound` can say otherwise")
        if count > 3 or channels > MAX_CHANNELS:
            raise RefusalError(func.name, f"an output has x, y and at most {MAX_CHANNELS} channels")
        for element, kind in enumerate(func.types):
            stages = []
            for channel in range(channels):
                by_dimension = dict(zip(dimensions, (X, Y, values.constant(channel)), strict=False))
                arguments = tuple(by_dimension[n] for n in range(count))
                stages.append(self._new_stage(func, arguments, element))
            if count < 2:
                raise RefusalError(func.name, "an output must be an image, with an x and a y")
            yield Stream(func.name, kind, dimensions, stages, element if func.types[1:] else None)

    def _warn(self, func: Func, what: str) -> None:
        self._warnings[f"`{plain_name(func.name)}`: {what}"] = None

    # ---- Funcs ----

    def _new_stage(self, func: Func, arguments: _Arguments, element: int) -> Stage:
        outer = self._host, self._inlined
        self._host, self._inlined = next(self._numbers), {}
        value = values.balanced(self._inline(func, arguments, element))
        self._host, self._inlined = outer
        return Stage(plain_name(func.name), value.low, value.high, (value,))

    def _call(self, func: Func, arguments: _Arguments, element: int) -> Value:
        facts, name = self._facts, func.name
        if name in facts.is_constant and (table := self._tabulated(func, arguments)):
            return self._from_buffer(name, table[element], arguments)
        pixel = pixel_dimensions(arguments)
        others = [each for n, each in enumerate(arguments) if n not in (pixel or ())]
        is_plain = not any(each.uses & {"x", "y", TAP} for each in others)
        if not pixel or not is_plain or name not in facts.reads_input or name in facts.is_view:
            return self._inline(func, arguments, element)
        x, y = (arguments[n] for n in pixel)
        if x is X and y is Y and name not in self._found.staged:
            self.hosts[name].add(self._host)
            return self._inline(func, arguments, element)
        self._found.staged.add(name)
        own = tuple({pixel[0]: X, pixel[1]: Y}.get(n, each) for n, each in enumerate(arguments))
        if (key := (name, own, element)) not in self._stages:
            self._stages[key] = self._new_stage(func, own, element)
        return tap(self._stages[key], x, y)

    def _inline(
        self, func: Func, arguments: _Arguments, element: int, updates: int | None = None
    ) -> Value:
        """Return a Func's value after this many points of its updates, or after all."""
        points = self._points_of(func)
        updates = len(points) if updates is None else updates
        key = func.name, arguments, element
        first = updates
        while first and (key, first) not in self._inlined:
            first -= 1
        if (key, first) not in self._inlined:
            scope: _Scope = dict(zip(func.variables, arguments, strict=True))
            pure = func.definitions[0].values[element]
            self._inlined[key, 0] = self._value(pure, scope, _Place(func))
        for done in range(first, updates):
            definition, point = points[done]
            value = self._inlined[key, done]
            scope, applies = self._matched(definition, point, arguments, _Place(func, done))
            if not applies.equals(0):
                new = self._value(definition.values[element], scope, _Place(func, done))
                value = values.select(applies, new, value)
            self._inlined[key, done + 1] = value
        return self._inlined[key, updates]

    def _matched(
        self, update: Definition, point: _Scope, arguments: _Arguments, place: _Place
    ) -> tuple[_Scope, Value]:
        """Return an update's variables, and whether it writes to these arguments."""
        func, applies = place.func, values.constant(1)
        sides = list(zip(func.variables, update.arguments, arguments, strict=True))
        pure = {name: at for name, own, at in sides if (own.kind, own.name) == ("Variable", name)}
        scope = {**point, **pure}
        for name, own, at in sides:
            if name not in pure:
                applies &= values.apply("equal", self._value(own, scope, place), at)
        if update.predicate and not applies.equals(0):
            applies &= self._value(update.predicate, scope, place)
        return scope, applies

    def _points_of(self, func: Func) -> list[tuple[Definition, _Scope]]:
        if func.name not in self._points:
            points: list[tuple[Definition, _Scope]] = []
            for update in func.definitions[1:]:
                names = [each.name for each in reversed(update.ranges)]
                for point in itertools.product(*self._ranges(func, update)[::-1]):
                    points.append(
                        (update, dict(zip(names, map(values.constant, point), strict=True)))
                    )
            self._points[func.name] = points
        return self._points[func.name]

    def _ranges(self, func: Func, update: Definition) -> list[range]:
        bounds = [
            [self._value(bound, {}, _Place(func), is_bound=True) for bound in (r.first, r.extent)]
            for r in update.ranges
        ]
        is_constant = all(each.is_constant for pair in bounds for each in pair)
        if is_constant and math.prod(extent.low for _, extent in bounds) <= MAX_REDUCTION_POINTS:
            return [range(first.low, first.low + extent.low) for first, extent in bounds]
        if any(PARAM in each.uses for pair in bounds for each in pair):
            raise RefusalError(func.name, "the size of its reduction depends on a Param")
        raise RefusalError(
            func.name,
            "it is a reduction or a scan over a whole frame, row or column. Only a constant range "
            f"of up to {MAX_REDUCTION_POINTS:,} points is unrolled",
        )

    # ---- Tables that the pipeline holds ----

    def _tabulated(self, func: Func, arguments: _Arguments) -> list[Buffer] | None:
        """Have Halide work out a Func that needs floats, or that the pixels' values index."""
        origin = tuple(each.low for each in arguments)
        extents = tuple(each.high + 1 - each.low for each in arguments)
        is_indexed = any(TAP in each.uses for each in arguments)
        is_wanted = func.name in self._facts.has_floats or (
            is_indexed and func.name not in self._facts.is_view
        )
        if not is_wanted or math.prod(extents) > MAX_ROM_ENTRIES:
            return None
        if (key := (func.name, origin, extents)) not in self._found.tabulated:
            arrays = Jit(self._pipeline).tabulate(*key)
            self._found.tabulated[key] = [Buffer(array, origin) for array in arrays]
        return self._found.tabulated[key]

    def _from_buffer(self, reader: str, buffer: Buffer, arguments: _Arguments) -> Value:
        if all(each.is_constant for each in arguments) or buffer.data.size <= MAX_ROM_ENTRIES:
            index = flat_index(arguments, buffer.origin, buffer.data.shape)
            return values.rom(map(int, buffer.data.T.reshape(-1).tolist()), index)
        raise RefusalError(
            reader,
            f"it reads a Buffer of over {MAX_ROM_ENTRIES:,} entries. Make an image an ImageParam",
        )

    # ---- Expressions ----

    def _value(self, node: Expr, scope: _Scope, place: _Place, is_bound: bool = False) -> Value:
        func, kind = place.func, node.type
        self._operations += 1
        if self._operations > MAX_OPERATIONS:
            raise RefusalError(func.name, f"it unrolls to over {MAX_OPERATIONS:,} operations")
        if not kind.is_integer:
            what = "floating point" if kind.code == "float" else "a pointer or a string"
            raise RefusalError(func.name, f"it computes with {what}. Only integers are compiled")
        if not node.operands and node.kind in ("Constant", "Variable", "Param", "Bound"):
            return self._leaf(node, scope, is_bound)
        if node.kind == "Let":
            bound = {**scope, node.name: self._value(node.operands[0], scope, place, is_bound)}
            return self._value(node.operands[1], bound, place, is_bound)
        if node.kind == "Select" or (node.kind, node.name) == ("Intrinsic", "if_then_else"):
            condition = self._value(node.operands[0], scope, place, is_bound)
            taken = node.operands[2 - condition.low :][:1] if condition.is_constant else ()
            arms = [self._value(a, scope, place, is_bound) for a in taken or node.operands[1:]]
            return arms[0] if taken else values.select(condition, *arms)
        operands = [self._value(each, scope, place, is_bound) for each in node.operands]
        if node.kind in ("Func", "Input", "Buffer"):
            return self._read(node, tuple(operands), place)
        if node.name == "undef":  # It keeps what was there, which in a pure definition is nothing.
            return values.constant(0)
        semantics = Semantics(lambda what: self._warn(func, f"{what}, {_UNDEFINED}"))
        if (result := semantics.result(node, operands)) is None:
            raise RefusalError(
                func.name, f"it uses `{node.name or node.kind}`, which is not supported"
            )
        return result

    def _read(self, node: Expr, arguments: _Arguments, place: _Place) -> Value:
        func, name = place.func, node.name
        if node.kind == "Buffer":
            return self._from_buffer(func.name, self._pipeline.buffers[name], arguments)
        if node.kind == "Func" and name == func.name:
            return self._inline(func, arguments, node.number, place.updates)
        callee = self._pipeline.funcs.get(name) if node.kind == "Func" else None
        if callee and not (inner := _wrapped_input(callee)):
            return self._call(callee, arguments, node.number)
        name = inner if callee else name
        if (value := self.inputs.read(func.name, name, arguments)) is not None:
            return value
        if (key := (name, arguments, self._host)) not in self._stages:
            self._stages[key] = Stage(name, node.type.low, node.type.high, arguments, table=name)
        return tap(self._stages[key], X, Y)

    def _leaf(self, node: Expr, scope: _Scope, is_bound: bool) -> Value:
        if node.kind == "Constant":
            return values.constant(node.number)
        if node.kind == "Variable":
            return scope[node.name]
        if node.kind == "Param":
            return values.leaf(PARAM, *self._pipeline.parameters[node.name].limits, node.name)
        name, field, number = node.name.rsplit(".", 2)
        dimension, stated = int(number), self._pipeline.parameters.get(name)
        if buffer := self._pipeline.buffers.get(name):
            return values.constant(
                (buffer.origin if field == "min" else buffer.data.shape)[dimension]
            )
        if field == "min":
            return values.constant(0)
        # Of a stream, the extent that a user states would only make the hardware less general.
        extent = self._found.extents.get((name, dimension))
        if is_bound and stated and not extent:
            extent = stated.extents.get(dimension)
        return values.leaf(EXTENT, extent or 1, extent or MAX_SIDE, (name, dimension))


def _has_channels_first(func: Func) -> bool:
    """Guess from the first Var's name, or from a small first extent and a large last one."""
    first, last = (func.extents.get(dimension, MAX_SIDE) for dimension in (0, 2))
    return len(func.variables) == 3 and (func.variables[0] == "c" or first <= 4 < last)


def _wrapped_input(func: Func) -> str:
    """Halide puts a Func of its own around each ImageParam. Errors are to name the user's."""
    call = func.definitions[0].values[0]
    is_own = plain_name(func.name) == f"{call.name}_im" and len(func.definitions) == 1
    return call.name if call.kind == "Input" and is_own else ""


def flat_index(arguments: Sequence[Value], origin: Sequence[int], extents: Sequence[int]) -> Value:
    """The first dimension is the innermost. Halide refuses to run with an index outside."""
    index = values.constant(0)
    for at, first, extent in reversed(list(zip(arguments, origin, extents, strict=True))):
        index = index * extent + values.clamped(at - first, 0, extent - 1)
    return index

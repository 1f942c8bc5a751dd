"""Draws Halide pipelines, and runs one as RTL against Halide's JIT."""

import operator
from dataclasses import dataclass

import halide as hl
from hypothesis import strategies as st

from bittrue.halide import design, source
from bittrue.testbenches.kernels.halide import benches, calls
from bittrue.testbenches.run.runner import Runner
from bittrue.testbenches.sim.backend import Backend
from bittrue.vectors.case import Call
from bittrue.vectors.timing import IDEAL, RANDOM

x, y, c = hl.Var("x"), hl.Var("y"), hl.Var("c")
# Not int32, whose overflow Halide leaves undefined.
TYPES = (hl.UInt(8), hl.Int(8), hl.UInt(16), hl.Int(16), hl.UInt(32))
BINARY = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv,
    "%": operator.mod, "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "min": hl.min, "max": hl.max, "absd": hl.absd,
    "saturating_add": hl.saturating_add, "saturating_sub": hl.saturating_sub,
    "halving_add": hl.halving_add, "rounding_halving_add": hl.rounding_halving_add,
    "widening_mul": hl.widening_mul,
    "<<": lambda a, b: a << hl.cast(a.type(), b & 7),
    ">>": lambda a, b: a >> hl.cast(a.type(), b & 7),
    "abs": lambda a, b: hl.cast(b.type(), hl.abs(hl.i16(a))) + b, "~": lambda a, b: ~a - b,
    "/k": lambda a, b: a // 3 + b % 5, "sat": lambda a, b: hl.cast(b.type(), hl.i8_sat(a)) + b,
    "<": lambda a, b: hl.select(a < b, a + 1, b), "==": lambda a, b: hl.select(a == b, ~a, a - b),
}  # fmt: skip
BORDERS = {
    "repeat_edge": hl.BoundaryConditions.repeat_edge,
    "mirror_interior": hl.BoundaryConditions.mirror_interior,
    "mirror_image": hl.BoundaryConditions.mirror_image,
    "constant_exterior": lambda f, bounds: hl.BoundaryConditions.constant_exterior(
        f, hl.cast(f.type(), 7), bounds
    ),
}


@dataclass(frozen=True)
class Layer:
    func: hl.Func
    #: How often it has been halved, in x and in y.
    levels: tuple
    is_input: bool = False


class Drawing:
    def __init__(self, draw):
        self._draw, self.story = draw, []
        self.sizing = self.one_of("bordered", "bordered", "bordered", "open", "fixed")
        self.param = hl.Param(hl.UInt(8), "gain", 3)
        self.table = hl.ImageParam(hl.Int(16), 1, "table")
        self.layers = [self.input(n) for n in range(self.one_of(1, 1, 2))]
        for number in range(self.one_of(2, 1, 3, 4)):
            shape = self.one_of(*("stencil",) * 3, "reduction", "down", "up", "look_up")
            self.layers.append(getattr(self, shape)(hl.Func(f"{shape}{number}")))
        self.output, last = hl.Func("result"), self.layers[-1]
        others = [each for each in self.layers if each.levels == last.levels]
        values = [self.tap(last, 0), *(self.tap(self.one_of(*others), 0) for _ in range(2))]
        match self.one_of("plain", "rejoined", "rejoined", "tuple", "channels"):
            case "plain":
                self.output[x, y] = values[0]
            case "rejoined":
                self.output[x, y] = self.combined(values[:2])
            case "tuple":
                self.output[x, y] = tuple(values[:2])
            case "channels":
                self.output[x, y, c] = hl.mux(c, [hl.u8(each) for each in values])
                self.output.bound(c, 0, 3)
        self.lanes = self.one_of(4, 1, 2, 8)

    def __repr__(self):
        return " ".join(map(str, self.story))

    def one_of(self, *options):
        choice = self._draw(st.sampled_from(options))
        self.story += [choice] if isinstance(choice, str | int | tuple) else []
        return choice

    def input(self, number):
        has_channels = self.one_of(False, False, False, True)
        kind = hl.UInt(8) if has_channels else self.one_of(*TYPES)
        image, func = hl.ImageParam(kind, 2 + has_channels, f"in{number}"), hl.Func(f"grey{number}")
        func[x, y] = image[x, y, 0] ^ image[x, y, 2] if has_channels else image[x, y]
        self.sizes = (68, 44) if self.sizing == "fixed" else (image.width(), image.height())
        return Layer(func, (0, 0), is_input=True)

    def bordered(self, layer):
        if self.sizing == "open" or (not layer.is_input and self.one_of(True, False)):
            return layer.func
        pairs = zip(self.sizes, layer.levels, strict=True)
        bounds = [(0, size // 2**n if n >= 0 else size * 2**-n) for size, n in pairs]
        return BORDERS[self.one_of(*BORDERS)](layer.func, bounds)

    def tap(self, layer, reach):
        dx, dy = (self.one_of(0, *range(-reach, reach + 1)) for _ in range(2))
        return self.bordered(layer)[x + dx, y + dy]

    def combined(self, values):
        result = values[0]
        for value in values[1:]:
            kind = self.one_of(*TYPES)
            operation = BINARY[self.one_of(*BINARY)]
            result = hl.cast(kind, operation(hl.cast(kind, result), hl.cast(kind, value)))
        return result

    def stencil(self, func):
        last = self.layers[-1]
        others = [each for each in self.layers if each.levels == last.levels]
        reach = self.one_of(1, 2, 3)
        taps = [self.tap(last, reach) for _ in range(2)] + [self.tap(self.one_of(*others), reach)]
        extras = self.one_of([], [], [self.param], [x - 2 * y])
        func[x, y] = self.combined(taps + extras)
        return Layer(func, last.levels)

    def reduction(self, func):
        last = self.layers[-1]
        sides = [(self.one_of(-1, -2, 0), self.one_of(3, 2, 4)) for _ in range(2)]
        window, fold = hl.RDom(sides), self.one_of(hl.sum, hl.maximum, hl.minimum)
        func[x, y] = fold(self.bordered(last)[x + window.x, y + window.y])
        return Layer(func, last.levels)

    def resampled(self, func, change, place):
        last = self.layers[-1]
        axes = self.one_of((True, True), (True, False), (False, True))
        levels = tuple(n + change * is_on for n, is_on in zip(last.levels, axes, strict=True))
        if max(map(abs, levels)) > 1 + (change > 0):
            return self.stencil(func)
        whole = self.bordered(last)

        def tap():
            pairs = zip((x, y), axes, strict=True)
            return whole[[place(v, self.one_of(0, 1, -1)) if is_on else v for v, is_on in pairs]]

        func[x, y] = self.combined([tap(), tap()])
        return Layer(func, levels)

    def down(self, func):
        return self.resampled(func, 1, lambda at, k: 2 * at + k)

    def up(self, func):
        return self.resampled(func, -1, lambda at, k: (at + k) // 2)

    def look_up(self, func):
        last, curve, i = self.layers[-1], hl.Func("curve"), hl.Var("i")
        index = hl.i32(hl.u8(self.tap(last, 1)) & 31)
        # It stays below 128: Halide 21 turns i8(u8(float)) into i8(float), undefined above that.
        curve[i] = hl.u8(hl.sqrt(hl.f32(i)) * 22)
        func[x, y] = self.table[index] + self.table[2] if self.one_of(True, False) else curve[index]
        return Layer(func, last.levels)


pipelines = st.composite(lambda draw: Drawing(draw))


def laid_out(pipeline, lanes=None, name="drawn"):
    return design.lay_out(source.from_object(name, pipeline), lanes)


def first_failure(made, more=((0, 0), (1, 2), (6, 1), (15, 9), (21, 4), (8, 7))):
    """Run frames that are this much larger than the least, and check the predicted cycles too."""
    interface = made.interface
    across, down = interface.width, interface.height
    bench = benches.bench(benches.export(made), made.source.pipeline, interface)
    sizes = [(min(across.least + w, across.most), min(down.least + h, down.most)) for w, h in more]
    frames = [
        Call(calls.call(interface, *size, calls.CONTENTS[seed % 3], seed))
        for seed, size in enumerate(sizes)
    ]
    large = min(max(across.least, 130), across.most), min(max(down.least, 70), down.most)
    with Runner(bench, Backend(), is_quick=True) as runner:
        stalled = runner.run(bench.make_case("stalled", frames, RANDOM, 1))
        steady = [Call(calls.call(interface, *large, "noise", 9))]
        timed = runner.run(bench.make_case("steady", steady, IDEAL, 2))
    if failure := stalled.failure or timed.failure:
        return failure.message
    cycles, predicted = timed.report().cycles, interface.predicted_cycles(*large)
    if abs(cycles - predicted) > 0.02 * cycles:
        return f"{cycles} cycles, where {predicted} were predicted"
    return None

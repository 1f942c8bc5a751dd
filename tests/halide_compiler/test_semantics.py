"""Each operator as RTL against Halide's JIT, on every pair of 8-bit values."""

import halide as hl
import numpy as np
import pytest
from halide_support import BINARY, c, first_failure, laid_out, x, y
from support import needs_xls

from bittrue.testbenches.kernels.halide import benches
from bittrue.testbenches.run.runner import Runner
from bittrue.testbenches.sim.backend import Backend
from bittrue.vectors.case import Call
from bittrue.vectors.timing import IDEAL

pytestmark = needs_xls


def results(a, b):
    kind, amount = a.type(), hl.u8(b) & 7
    yield from (operation(a, b) for operation in BINARY.values())
    yield from (a != b, a <= b, a >= b, a > b, hl.cast(hl.Bool(), a), hl.u8_sat(hl.i16(a) * b))
    yield from (hl.popcount(a), hl.count_leading_zeros(a), hl.count_trailing_zeros(a))
    yield from (hl.halving_sub(a, b), hl.widening_add(a, b), hl.widening_sub(a, b))
    yield from (hl.rounding_shift_right(a, amount), hl.mul_shift_right(a, b, 5))
    yield from (hl.rounding_mul_shift_right(a, b, 7), hl.widening_shift_left(a, amount))
    yield from (a << hl.i8(amount) - 4, hl.reinterpret(hl.Int(8), a), hl.i16(a) // -7)
    yield from (hl.div_round_to_zero(hl.i16(a), b | 1), hl.mod_round_to_zero(hl.i16(a), b | 1))
    yield from (
        hl.lerp(hl.u8(a), hl.u8(b), hl.u8(a * 3 + b)),
        hl.clamp(a, b // 2, hl.cast(kind, 99)),
    )
    yield hl.u16(hl.u64(a) * 0x12345679 * 0x3456789 >> 45)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_every_operator_on_every_pair(dtype):
    a, b = (hl.ImageParam(hl.Int(8) if dtype == "int8" else hl.UInt(8), 2, name) for name in "ab")
    found, outputs = [hl.i16(each) for each in results(a[x, y], b[x, y])], []
    for first in range(0, len(found), 16):
        outputs.append(out := hl.Func(f"from{first}"))
        out[x, y, c] = hl.mux(c, found[first : first + 16])
        out.bound(c, 0, len(found[first : first + 16]))
    made = laid_out(outputs)
    bench = benches.bench(benches.export(made), made.source.pipeline, made.interface)
    rows, columns = np.indices((256, 256)).astype(dtype)
    call = Call({"a": rows, "b": columns, "width": 256, "height": 256})
    with Runner(bench, Backend(), is_quick=True) as runner:
        outcome = runner.run(bench.make_case("pairs", [call], IDEAL, 0))
    assert outcome.failure is None, outcome.failure.message
    assert outcome.report().compared > 65536 * len(found)


def test_a_border_that_xls_makes_a_table_of_is_read_in_bounds():
    image, out = hl.ImageParam(hl.UInt(32), 2, "image"), hl.Func("out")
    edged, half = hl.BoundaryConditions.repeat_edge(image), hl.Func("half")
    half[x, y] = hl.u16(edged[2 * x + 1, y])
    out[x, y] = half[x + 2, y + 1] + half[x, y]
    assert first_failure(laid_out(out, 8)) is None


def test_tables_tuples_ranges_and_names_of_any_kind():
    image, i = hl.ImageParam(hl.UInt(8), 3, "in"), hl.Var("i")
    taps, curve = hl.ImageParam(hl.Int(16), 2, "step"), hl.ImageParam(hl.UInt(8), 1, "bt_curve")
    taps.dim(0).set_bounds(0, 3).dim(1).set_bounds(0, 2)
    shift = hl.Param(hl.Int(32), "2 shift*/", 1)
    shift.set_range(-3, 5)
    dither = hl.Buffer(np.arange(16, dtype=np.uint8).reshape(4, 4) * 13)
    gamma, summed, out = hl.Func("gamma"), hl.Func("module"), hl.Func("width")
    gamma[i] = hl.u8(hl.pow(i / 255.0, 0.5) * 255)
    near, window = hl.BoundaryConditions.constant_exterior(image, 9), hl.RDom(taps)
    summed[x, y, c] = hl.sum(taps[window.x, window.y] * near[x + window.x - 1, y - window.y, c])
    toned = curve[hl.i32(gamma[hl.i32(hl.u8(summed[x, y, 2 - c]))])]
    out[x, y, c] = (toned + dither[x % 4, y % 4], summed[x, y, c] >> shift + image.width() % 2 > 0)
    out.bound(c, 0, 3)
    made = laid_out(out, 2, name="9 lives")
    assert [table.shape for table in made.interface.tables] == [[256], [2, 3]]
    assert first_failure(made) is None

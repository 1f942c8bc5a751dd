"""The fixed-point types against the HLS headers that hls4ml ships, compiled once for this file."""

import importlib.util
import itertools
import math
import operator
import os
import random
import shlex
import shutil
import subprocess
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from bittrue.golden.fixed import Array, Format
from bittrue.testbenches.toolchain.tools import verilator

ROUNDING = ("RND", "RND_ZERO", "RND_MIN_INF", "RND_INF", "RND_CONV", "TRN", "TRN_ZERO")
OVERFLOW = ("SAT", "SAT_ZERO", "SAT_SYM", "WRAP", "WRAP_SM")
RELATIONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
NATIVE = {
    "int": int,
    "bool": np.bool_,
    "unsigned char": np.uint8,
    "short": np.int16,
    "unsigned": np.uint32,
    "long long": np.int64,
    "unsigned long long": np.uint64,
}

# Every pair of modes on a small type, where the sources below cover every bit pattern.
SMALL = [
    f"ap_{sign}fixed<4,2,AP_{rounding},AP_{overflow}>"
    for sign, rounding, overflow in itertools.product(("", "u"), ROUNDING, OVERFLOW)
    if (sign, overflow) != ("u", "WRAP_SM")
]
SMALL += [
    f"ap_{sign}fixed<4,2,AP_RND,AP_{overflow},{bits}>"
    for sign, overflow in (("", "WRAP"), ("u", "WRAP"), ("", "WRAP_SM"))
    for bits in (1, 2, 4)
]
# Every mode again around the int64 boundary and past it, and on odd shapes.
OTHERS = [
    "ap_fixed<1,1,AP_RND,AP_SAT_SYM>",
    "ap_ufixed<1,0,AP_RND_CONV,AP_SAT>",
    "ap_fixed<4,2,AP_TRN,AP_SAT,2>",
    "ap_fixed<6,-3,AP_RND_INF,AP_SAT>",
    "ap_fixed<6,11,AP_RND_ZERO,AP_WRAP_SM>",
    "ap_fixed<32,12,AP_RND_CONV,AP_SAT>",
    "ap_ufixed<63,30,AP_RND,AP_WRAP,3>",
    "ap_fixed<64,32,AP_RND_MIN_INF,AP_WRAP_SM>",
    "ap_fixed<64,20,AP_TRN_ZERO,AP_SAT_SYM>",
    "ap_ufixed<64,32,AP_RND_INF,AP_SAT>",
    "ap_fixed<65,33,AP_RND_ZERO,AP_SAT_ZERO>",
    "ap_fixed<100,40,AP_RND_CONV,AP_WRAP_SM,5>",
    "ap_fixed<100,40,AP_RND,AP_SAT_SYM>",
    "ap_ufixed<128,60,AP_TRN,AP_WRAP>",
    "ap_int<1>",
    "ap_int<5>",
    "ap_uint<5>",
    "ap_int<64>",
    "ap_uint<128>",
]
ASSIGNMENTS = [
    *itertools.product(("double", "ap_fixed<9,5>"), SMALL),
    *itertools.product(("ap_ufixed<8,4>",), SMALL[::4]),
    *itertools.product(("double", "ap_fixed<64,36>", "ap_fixed<150,70>", "ap_uint<70>"), OTHERS),
    *itertools.product(("float", "ap_fixed<5,0>", "ap_fixed<5,1>", "ap_fixed<5,9>"), ["ap_int<5>"]),
    ("float", "ap_fixed<32,12,AP_RND_CONV,AP_SAT>"),
    ("ap_fixed<4,2>", "ap_fixed<4,2,AP_TRN,AP_SAT_SYM>"),
    ("ap_fixed<4,2,AP_TRN,AP_SAT_SYM>", "ap_fixed<4,2,AP_TRN,AP_SAT_SYM>"),
    ("ap_fixed<4,-6>", "ap_fixed<4,2,AP_RND_INF,AP_SAT>"),
]
BINARY = [
    ("ap_fixed<5,2>", "ap_fixed<4,3,AP_RND,AP_SAT_SYM>"),
    ("ap_fixed<4,2>", "ap_ufixed<5,1>"),
    ("ap_ufixed<5,-2>", "ap_fixed<4,7>"),
    ("ap_ufixed<4,2>", "ap_ufixed<5,1>"),
    ("ap_fixed<4,4>", "ap_fixed<5,5>"),
    ("ap_int<4>", "ap_int<4>"),
    ("ap_int<4>", "ap_uint<5>"),
    ("ap_uint<4>", "ap_uint<5>"),
    ("ap_uint<5>", "ap_int<4>"),
    ("ap_uint<5>", "ap_fixed<4,2>"),
    ("ap_fixed<32,16>", "ap_fixed<32,16>"),
    ("ap_fixed<32,16>", "ap_ufixed<32,16>"),
    ("ap_fixed<20,10>", "ap_ufixed<40,25>"),
    ("ap_ufixed<32,8>", "ap_ufixed<32,0>"),
    ("ap_int<8>", "ap_uint<32>"),
    ("ap_int<64>", "ap_int<64>"),
    ("ap_uint<64>", "ap_int<64>"),
    ("ap_fixed<100,40>", "ap_ufixed<70,50>"),
    ("ap_uint<128>", "ap_int<70>"),
]
WITH_NATIVE = [
    *itertools.product(("ap_ufixed<5,2>", "ap_int<5>", "ap_uint<32>"), ["int"]),
    *itertools.product(["ap_fixed<5,2>"], NATIVE),
]
NATIVE_FIRST = [("int", "ap_fixed<5,2>"), ("int", "ap_uint<5>")]
UNARY = [
    "ap_fixed<5,2,AP_RND,AP_SAT>",
    "ap_ufixed<5,-2>",
    "ap_int<1>",
    "ap_int<5>",
    "ap_uint<5>",
    "ap_fixed<64,20>",
    "ap_ufixed<63,30>",
    "ap_ufixed<64,32>",
    "ap_fixed<100,40>",
]
CASES = [
    *(f"assign<{a}, {b}>" for a, b in ASSIGNMENTS),
    *(f"binary<{a}, {b}>" for a, b in BINARY),
    *(f"native_right<{a}, {b}>" for a, b in WITH_NATIVE),
    *(f"native_left<{a}, {b}>" for a, b in NATIVE_FIRST),
    *(f"unary<{a}>" for a in UNARY),
    "mode_numbers",
]


def compiler():
    """Return the command that compiles C++."""
    if command := shlex.split(os.environ.get("CXX", "")):
        return command
    path = shutil.which("c++") or shutil.which("g++")
    if path:
        return [path]
    return [verilator().compiler, *verilator().link_flags]


@pytest.fixture(scope="module")
def headers(tmp_path_factory):
    """A function that runs one case on rows of operands, and returns the words of each result."""
    package = Path(importlib.util.find_spec("hls4ml").origin).parent
    includes = package / "templates" / "vivado" / "ap_types", Path(__file__).parent
    program = tmp_path_factory.mktemp("fixed") / "oracle"
    source = program.with_suffix(".cpp")
    source.write_text(
        '#include "fixed_oracle.h"\n'
        f"static void (*const cases[])() = {{{', '.join(CASES)}}};\n"
        "int main() { return serve(cases); }\n"
    )
    # Without NDEBUG, rounding away every bit trips an assertion on a bit that is never used.
    flags = ["-std=c++14", "-O0", "-w", "-DNDEBUG", *(f"-I{path}" for path in includes)]
    subprocess.run([*compiler(), *flags, source, "-o", program], check=True)

    def run(case, *columns):
        rows = [" ".join((str(CASES.index(case)), *row)) for row in zip(*columns, strict=True)]
        done = subprocess.run(
            [program], input="\n".join(rows), capture_output=True, text=True, check=True, timeout=60
        )
        results = [line.split() for line in done.stdout.splitlines()]
        assert len(results) == len(rows) > 0
        return results

    return run


def bits(raws, width):
    return [f"{int(raw) % (1 << width):0{width}b}" for raw in raws]


def words(array):
    """Spell an array as the C++ program does."""
    t = array.format
    kind = f"{'int' if t.is_ap_int else 'fixed'},{t.width},{t.integer_bits},{t.signed:d}"
    assert array.raw.dtype == (np.int64 if t.max_raw < 2**63 else object)
    assert all(t.min_raw <= raw <= t.max_raw for raw in array.raw.tolist())
    return [f"{kind},{pattern}" for pattern in bits(array.raw, t.width)]


def raws_of(t, count):
    """Every raw value of a small type. Else the limits and runs of equal bits, which make ties."""
    if t.width <= 9:
        return list(range(t.min_raw, t.max_raw + 1))
    rng = random.Random(str(t))
    found = [t.min_raw, t.min_raw + 1, t.max_raw, t.max_raw - 1, 0, 1, -1, 2]
    while len(found) < count:
        low, high = sorted(rng.randrange(t.width + 1) for _ in range(2))
        middle = rng.choice((rng.getrandbits(t.width), -1, 1)) << low
        found.append(rng.choice((1, -1)) * (middle % (2 << high)) + rng.choice((0, 0, 1, -1)))
    return [(raw - t.min_raw) % (1 << t.width) + t.min_raw for raw in found]


def floats_for(t):
    """Quarter steps in and around the range, their nearest neighbours, and extremes."""
    quarters = raws_of(Format(t.width + 4, t.integer_bits + 2), 300)
    x = np.array([math.ldexp(raw, -t.fraction_bits - 2) for raw in quarters])
    extremes = np.array([0.0, 5e-324, 1e-300, 1e-30, 0.3, 0.5, 0.7, 1e19, 1e30, 1.7e308])
    return np.concatenate([x, np.nextafter(x, 1e300), np.nextafter(x, -1e300), extremes, -extremes])


def assert_same(inputs, model, oracle):
    wrong = [row for row in zip(inputs, model, oracle, strict=True) if row[1] != row[2]]
    assert not wrong, f"{len(wrong)} differ; (input, model, headers): {wrong[:3]}"


@pytest.mark.parametrize(("source", "target"), ASSIGNMENTS)
def test_assignment(headers, source, target):
    t = Format.parse(target)
    if source in ("float", "double"):
        x = floats_for(t)
        x = x[abs(x) < 1e38].astype(np.float32) if source == "float" else x
        inputs = [value.hex() for value in x.tolist()]
    else:
        s = Format.parse(source)
        x = s.from_raw(raws_of(s, 1500))
        inputs = bits(x.raw, s.width)
    expected = [row[0] for row in headers(f"assign<{source}, {target}>", inputs)]
    assert_same(inputs, words(t(x)), expected)
    # One wide value sends a whole array down the slow path, so try values alone too.
    assert_same(inputs[::11], [words(t([value]))[0] for value in x[::11]], expected[::11])
    if source == "ap_uint<70>":
        assert_same(inputs, words(t(x.raw.tolist())), expected)


def assert_same_or_exact(inputs, result, oracle, exact):
    """The headers' multi-word `*` and `/` slip on rare operands. There the model must be exact."""
    rows = zip(inputs, result.raw.tolist(), words(result), oracle, strict=True)
    slips = [(pair, raw) for pair, raw, model, header in rows if model != header]
    assert len(slips) <= len(inputs) // 100
    assert [raw for _, raw in slips] == [exact(*pair) for pair, _ in slips]


def check_arithmetic(results, a, b, inputs):
    sums, differences, products, flags = zip(*(row[:4] for row in results), strict=True)
    assert_same(inputs, words(a + b), sums)
    assert_same(inputs, words(a - b), differences)
    relations = np.stack([relation(a, b) for relation in RELATIONS], axis=1).astype(int)
    assert_same(inputs, ["".join(map(str, row)) for row in relations], flags)

    nonzero = np.array([y != 0 for _, y in inputs])
    divisions = list(itertools.compress(inputs, nonzero))
    quotients = [row[4] for row in itertools.compress(results, nonzero)]
    product, quotient = a * b, a[nonzero] / b[nonzero]
    if product.format.width <= 64:
        assert_same(inputs, words(product), products)
        assert_same(divisions, words(quotient), quotients)
    else:
        scale = max(b.format.fraction_bits, 0) if isinstance(b, Array) else 0
        assert_same_or_exact(inputs, product, products, operator.mul)
        assert_same_or_exact(
            divisions, quotient, quotients, lambda x, y: math.trunc(Fraction(x << scale, y))
        )


def operand_values(name):
    """Return the width of a C++ type, sample values, and a function that makes them an operand."""
    if name not in NATIVE:
        t = Format.parse(name)
        return t.width, raws_of(t, 40), t.from_raw
    dtype = np.dtype(np.int32 if name == "int" else NATIVE[name])
    width = 1 if name == "bool" else 8 * dtype.itemsize
    raws = raws_of(Format(width, width, dtype.kind == "i"), 40)
    return width, raws, lambda values: np.array(values, object if name == "int" else dtype)


@pytest.mark.parametrize(("left", "right"), BINARY + WITH_NATIVE + NATIVE_FIRST)
def test_arithmetic_and_comparison(headers, left, right):
    a_width, a_raws, make_a = operand_values(left)
    b_width, b_raws, make_b = operand_values(right)
    inputs = list(itertools.product(a_raws, b_raws))
    a, b = zip(*inputs, strict=True)
    kind = "native_left" if left in NATIVE else "native_right" if right in NATIVE else "binary"
    results = headers(f"{kind}<{left}, {right}>", bits(a, a_width), bits(b, b_width))
    check_arithmetic(results, make_a(a), make_b(b), inputs)


@pytest.mark.parametrize("name", UNARY)
def test_negation_shifts_and_to_float(headers, name):
    t = Format.parse(name)
    counts = {sign * n for sign in (1, -1) for n in (0, 1, 3, t.width - 1, t.width, 64, 130)}
    inputs = list(itertools.product(raws_of(t, 200), sorted(counts)))
    raws, counts = zip(*inputs, strict=True)
    results = headers(f"unary<{name}>", bits(raws, t.width), bits(counts, 32))
    a = t.from_raw(raws)
    assert_same(inputs, words(-a), [row[0] for row in results])
    assert_same(inputs, words(a << counts), [row[1] for row in results])
    assert_same(inputs, words(a >> counts), [row[2] for row in results])
    assert_same(inputs, a.to_float().tolist(), [float.fromhex(row[3]) for row in results])


def test_mode_numbers(headers):
    [numbers] = headers("mode_numbers", [""])
    for name, number in zip(ROUNDING, numbers[:7], strict=True):
        assert Format.parse(f"ap_fixed<8,4,{number}>").rounding == f"AP_{name}"
    for name, number in zip(OVERFLOW, numbers[7:], strict=True):
        assert Format.parse(f"ap_fixed<8,4,5,{number}>").overflow == f"AP_{name}"

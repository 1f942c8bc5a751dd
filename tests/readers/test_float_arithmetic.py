"""Every stand-in against an outside oracle: SoftFloat where the result is specified, else MPFR."""

import functools

import gmpy2
import numpy as np
import pytest
import softfloatpy as soft
from export_support import write
from float_support import SIZES, core_script
from support import IS_NIGHTLY

import bittrue

CASES = 1_000_000 if IS_NIGHTLY else 6_000
ROUGH_CASES = CASES // 10
LATENCY = 2
BITS = {
    "half": 16,
    "single": 32,
    "double": 64,
    "int32": 32,
    "uint32": 32,
    "int64": 64,
    "uint64": 64,
}
SOFT = {
    "half": soft.Float16, "single": soft.Float32, "double": soft.Float64,
    "int32": soft.Int32, "uint32": soft.UInt32, "int64": soft.Int64, "uint64": soft.UInt64,
}  # fmt: skip
SHORT = {"int32": "i32", "uint32": "ui32", "int64": "i64", "uint64": "ui64"}
SHORT |= {"half": "f16", "single": "f32", "double": "f64"}
# Each core's operation, its operands, and whether it has an operation channel.
ARITHMETIC = {
    "add": ("Add_Subtract", "ab", True),
    "multiply": ("Multiply", "ab", False),
    "divide": ("Divide", "ab", False),
    "sqrt": ("Square_root", "a", False),
    "compare": ("Compare", "ab", True),
    "fused": ("FMA", "abc", True),
    "unfused": ("Unfused_Multiply_Add", "abc", True),
    "absolute": ("Absolute", "a", False),
    "exp": ("Exponential", "a", False),
    "log": ("Logarithm", "a", False),
    "reciprocal": ("Reciprocal", "a", False),
    "rsqrt": ("Rec_Square_Root", "a", False),
}
CONVERSIONS = [
    *((one, other) for one in SIZES for other in SIZES if one != other),
    *((whole, form) for whole in ("int32", "uint32", "int64", "uint64") for form in SIZES),
    *((form, whole) for whole in ("int32", "int64") for form in SIZES),
]
SUMS = {
    "fixed": "Accumulator",
    "float": "Accumulator_Primitive",
    "products": "Unfused_Multiply_Accumulator",
}


def all_cores():
    """Return a device that has one output for each core, and takes a sample a clock."""
    files, ports, body = {}, [], []

    def add(name, bits, inputs, *script, **settings):
        files[f"{name}_ip.tcl"] = core_script(f"{name}_ip", *script, **settings)
        ports.append(f"output [{bits - 1}:0] {name}")
        wires = [".aclk(clk), .aclken(1'b1)", f".m_axis_result_tdata({name})"]
        body.append(f"{name}_ip {name}_u ({', '.join(wires + inputs)});")

    def channel(name, data, valid="1'b1"):
        return f".s_axis_{name}_tvalid({valid}), .s_axis_{name}_tdata({data})"

    for form in SIZES:
        for name, (operation, operands, is_chosen) in ARITHMETIC.items():
            inputs = [channel(each, f"{each}_{form}") for each in operands]
            inputs += [channel("operation", "code")] * is_chosen
            add(
                f"{name}_{form}",
                8 if name == "compare" else BITS[form],
                inputs,
                operation,
                LATENCY,
                form,
            )
    for source, target in CONVERSIONS:
        operation = "_to_".join("Float" if each in SIZES else "Fixed" for each in (source, target))
        data = f"a_{source}" if source in SIZES else f"whole[{BITS[source] - 1}:0]"
        add(
            f"{source}_{target}",
            BITS[target],
            [channel("a", data)],
            operation,
            LATENCY,
            source,
            target,
        )
    for name, operation in SUMS.items():
        inputs = [channel("a", "term", "takes"), channel("operation", "code")]
        inputs += [".aresetn(1'b1), .s_axis_a_tlast(ends)"] + [channel("b", "term")] * (
            name == "products"
        )
        add(f"sum_{name}", 32, inputs, operation, LATENCY, has_aresetn="true", has_a_tlast="true")
    ports += [f"input [{BITS[form] - 1}:0] {each}_{form}" for form in SIZES for each in "abc"]
    ports += ["input clk", "input [63:0] whole", "input [7:0] code"]
    ports += ["input [31:0] term", "input takes", "input ends"]
    lines = "\n".join(body)
    return files | {"cores.v": f"module cores ({', '.join(ports)});\n{lines}\nendmodule\n"}


def corner_heavy(rng, form, count):
    """Return bit patterns that are rich in extreme exponents, and in runs of ones and zeros."""
    exponent_bits, precision = SIZES[form]
    top, full = 2**exponent_bits - 1, np.uint64(2 ** (precision - 1) - 1)
    near = rng.choice([0, 1, top // 4, top // 2, top // 2 + 31, top // 2 + 63, top], count)
    reach = rng.choice([0, 1, 3, precision + 3, top], count)
    exponents = np.clip(near + rng.integers(-reach, reach + 1), 0, top).astype(np.uint64)
    noise = rng.integers(0, 2**63, count, np.uint64) & full
    low, high = (full >> rng.integers(0, precision, count).astype(np.uint64) for _ in range(2))
    patterns = [
        noise,
        noise,
        noise & ~low,
        noise | low,
        low ^ high,
        full ^ low ^ high,
        0 * low,
        low,
    ]
    fractions = np.choose(rng.integers(0, len(patterns), count), patterns)
    signs = rng.integers(0, 2, count, np.uint64) << np.uint64(BITS[form] - 1)
    return (signs | exponents << np.uint64(precision - 1) | fractions).astype(f"u{BITS[form] // 8}")


def operands(rng, form):
    a, b, c = (corner_heavy(rng, form, CASES) for _ in range(3))
    real = f"f{BITS[form] // 8}"
    nudges = [rng.integers(-2, 3, CASES).astype(a.dtype) for _ in range(2)]
    choice, smallest = rng.integers(0, 8, CASES), np.finfo(real).smallest_normal
    with np.errstate(all="ignore"):
        # Sums that cancel, products and quotients at the edge of underflow, and a c that cancels.
        related = [
            a,
            (smallest / a.view(real)).view(a.dtype),
            (a.view(real) / smallest).view(a.dtype),
        ]
        b = np.select([choice == n for n in range(3)], [each + nudges[0] for each in related], b)
        product = (a.view(real) * b.view(real)).view(a.dtype)
    return a, b, np.where(rng.integers(0, 3, CASES) == 0, product + nudges[1], c)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    rng = np.random.default_rng(None if IS_NIGHTLY else 0)
    given = {
        f"{n}_{form}": each
        for form in SIZES
        for n, each in zip("abc", operands(rng, form), strict=True)
    }
    ones = rng.integers(0, 2**64, CASES, np.uint64) >> rng.integers(0, 64, CASES).astype(np.uint64)
    whole = np.choose(rng.integers(0, 3, CASES), [ones, ~ones, corner_heavy(rng, "double", CASES)])
    given["whole"] = whole << rng.choice([0, 0, 7, 30], CASES).astype(np.uint64)
    given["code"] = (8 * rng.integers(0, 7, CASES) + rng.integers(0, 2, CASES)).astype(np.uint8)
    given["term"] = (rng.normal(size=CASES) * 100).astype(np.float32).view(np.uint32)
    given["takes"], given["ends"] = rng.random(CASES) < 0.8, rng.random(CASES) < 0.1
    export = write(tmp_path_factory.mktemp("cores") / "rtl", all_cores())
    with bittrue.simulate(export, sample_latency=LATENCY, max_cycles=10**7) as dut:
        return given, dut.call(**given)


def flushed(words, form):
    """A subnormal becomes a zero of its sign, and every NaN the one quiet NaN."""
    words = np.asarray(words, f"u{BITS[form] // 8}")
    if form not in SIZES:
        return words
    values = words.view(f"f{BITS[form] // 8}")
    with np.errstate(all="ignore"):
        values = np.where(abs(values) < np.finfo(values.dtype).smallest_normal, values * 0, values)
    return np.where(np.isnan(values), abs(values.dtype.type("nan")), values).view(words.dtype)


def as_soft(words, form):
    raw, size = flushed(words, form).byteswap().tobytes(), BITS[form] // 8
    return [SOFT[form].from_bytes(raw[at : at + size]) for at in range(0, len(raw), size)]


def from_soft(values, form):
    raw = b"".join(value.to_bytes() for value in values)
    return flushed(np.frombuffer(raw, f">u{BITS[form] // 8}"), form)


def assert_same(got, wanted, *inputs):
    for at in np.flatnonzero(got != wanted)[:1]:
        shown = [hex(int(each[at])) for each in (*inputs, got, wanted)]
        pytest.fail(f"{(got != wanted).sum()} differ. Operands, result and oracle: {shown}")


def test_the_exactly_specified_operations_equal_softfloat(run):
    given, result = run
    for form in SIZES:
        a, b, c = inputs = [given[f"{name}_{form}"] for name in "abc"]
        function = functools.partial(
            lambda form, name: getattr(soft, f"{SHORT[form]}_{name}"), form
        )
        sign = (given["code"] & 1).astype(a.dtype) << BITS[form] - 1
        x, y, negated_y, z = (as_soft(each, form) for each in (a, b, b ^ sign, c ^ sign))
        products = from_soft(map(function("mul"), x, y), form)
        wanted = {
            "add": from_soft(map(function("add"), x, negated_y), form),
            "multiply": products,
            "divide": from_soft(map(function("div"), x, y), form),
            "sqrt": from_soft(map(function("sqrt"), x), form),
            "fused": from_soft(map(function("mul_add"), x, y, z), form),
            "unfused": from_soft(map(function("add"), as_soft(products, form), z), form),
            "absolute": a << 1 >> 1,
        }
        less, equal, greater = (
            np.array(list(map(function(name), *pair)))
            for name, pair in (("lt_quiet", (x, y)), ("eq", (x, y)), ("lt_quiet", (y, x)))
        )
        tests = [
            ~(less | equal | greater),
            less,
            equal,
            less | equal,
            greater,
            ~equal,
            greater | equal,
        ]
        wanted["compare"] = np.choose(given["code"] >> 3, tests)
        for name, words in wanted.items():
            assert_same(result[f"{name}_{form}"], words, *inputs, given["code"])
        edges = products == flushed(
            np.finfo(f"f{BITS[form] // 8}").smallest_normal.view(a.dtype), form
        )
        assert edges.any() and (wanted["add"] == 0).any()


def test_the_conversions_equal_softfloat(run):
    given, result = run
    for source, target in CONVERSIONS:
        words = (
            given[f"a_{source}"]
            if source in SIZES
            else given["whole"].astype(f"u{BITS[source] // 8}")
        )
        convert = getattr(soft, f"{SHORT[source]}_to_{SHORT[target]}")
        wanted = from_soft(map(convert, as_soft(words, source)), target)
        if target not in SIZES:
            # IEEE 754 leaves a value out of range open. The vendor's core saturates.
            with np.errstate(invalid="ignore"):
                values, limit = (
                    np.rint(words.view(f"f{BITS[source] // 8}").astype(float)),
                    2 ** (BITS[target] - 1),
                )
            wanted = np.select(
                [values >= limit, ~(values >= -limit)],
                [wanted * 0 + (limit - 1), wanted * 0 + limit],
                wanted,
            )
        assert_same(result[f"{source}_{target}"], wanted, words)


def test_the_approximate_operations_are_within_an_ulp_of_mpfr_and_mostly_equal(run):
    given, result = run
    functions = {"exp": gmpy2.exp, "log": gmpy2.log, "reciprocal": lambda x: 1 / x}
    functions["rsqrt"] = lambda x: gmpy2.rec_sqrt(x) if x else 1 / x
    for form in SIZES:
        words, real = flushed(given[f"a_{form}"][:ROUGH_CASES], form), f"f{BITS[form] // 8}"
        for name, function in functions.items():
            with gmpy2.context(gmpy2.ieee(BITS[form])):
                exact = [float(function(gmpy2.mpfr(x))) for x in words.view(real).tolist()]
            wanted = flushed(np.array(exact, real).view(words.dtype), form)
            got = result[f"{name}_{form}"][:ROUGH_CASES]
            assert_same(
                np.maximum(got, wanted) - np.minimum(got, wanted) <= 1,
                got == got,
                words,
                got,
                wanted,
            )
            assert (got != wanted).mean() < 0.01


def test_the_accumulators_sum_valid_samples_up_to_each_last(run):
    given, result = run
    terms, signs = given["term"].view(np.float32), 1 - 2 * (given["code"] & 1).astype(np.float32)
    exact, plain, products = 0, np.float32(0), np.float32(0)
    for at in np.flatnonzero(given["takes"][:ROUGH_CASES]):
        exact += int(signs[at] * terms[at].astype(float) * 2**31)
        plain += signs[at] * terms[at]
        products += signs[at] * (terms[at] * terms[at])
        got = {name: result[f"sum_{name}"][at].view(np.float32) for name in SUMS}
        with gmpy2.context(precision=24, round=gmpy2.RoundToZero):
            assert got == {
                "fixed": float(gmpy2.mpfr(exact)) / 2**31,
                "float": plain,
                "products": products,
            }
        if given["ends"][at]:
            exact, plain, products = 0, np.float32(0), np.float32(0)

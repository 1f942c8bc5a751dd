"""C++ called on its own: its types, its headers and its state."""

import numpy as np
import pytest
from cpp_support import model_of
from hypothesis import given
from support import GAIN

import bittrue
from bittrue import InputError
from bittrue.golden import fixed
from bittrue.vectors.strategies import tensors

SAMPLE = fixed.Format.parse("ap_fixed<16,6,AP_RND,AP_SAT>")
GAIN_MODEL = bittrue.cpp_model(GAIN.parent / "gain.cpp", top="gain")


@given(tensors(SAMPLE, 9), tensors(SAMPLE))
def test_a_numpy_model_is_held_against_the_cpp(src, factor):
    due = SAMPLE(SAMPLE(src) * SAMPLE(factor)).to_float()
    assert GAIN_MODEL(src=src, factor=factor, n=9)["dst"].tolist() == due.tolist()


def test_a_wrong_argument_is_named():
    with pytest.raises(InputError, match="gain has no argument `size`; it has dst, factor, n, src"):
        GAIN_MODEL(size=1)
    with pytest.raises(InputError, match="needs a value for `factor`"):
        GAIN_MODEL(src=[1.0], n=1)
    with pytest.raises(InputError, match="argument `n`"):
        GAIN_MODEL(src=[1.0], factor=1, n=2**40)


def test_structs_keep_their_padding_and_arrays_their_shape(tmp_path):
    model = model_of(
        tmp_path,
        """
        struct pair { char tag; double value; short parts[2]; };
        long top(const pair in[2][3], pair& out) {
            out = in[1][2];
            out.parts[1] += in[0][1].tag;
            return sizeof(pair);
        }""",
    )
    pairs = np.zeros((2, 3), [("tag", "i1"), ("value", "f8"), ("parts", "i2", 2)])
    pairs[1, 2], pairs["tag"][0, 1] = (-5, 0.1, [7, 8]), 100
    result = model(in_=pairs)
    out = result["out"]
    assert (out["tag"], out["value"], out["parts"].tolist()) == (-5, 0.1, [7, 108])
    assert result["return"] == 24


def test_static_state_lasts_until_a_reset(tmp_path):
    model = model_of(tmp_path, "int top(int x) { static int sum = 1; return sum += x; }")
    assert [model(x=x)["return"] for x in (2, 3)] == [3, 6]
    model.reset()
    assert model(x=2)["return"] == 3


@pytest.mark.parametrize(
    ("code", "has_state"),
    [
        ("int top(int x) { static const int t[2] = {1, 2}; return t[x & 1]; }", False),
        ("static int _total; int top(int x) { return _total += x; }", True),
        (
            "template <int N> struct ap_int { int v; };\n"
            "int top(ap_int<8>* y, ap_int<8> x) { static int s; return s += x.v; }",
            True,
        ),
        ("#include <hls_stream.h>\nint top(hls::stream<int>& s) { return s.read(); }", False),
    ],
)
def test_state_is_told_from_the_libraries_own_variables(tmp_path, code, has_state):
    assert model_of(tmp_path, code)._programs.symbols.has_state is has_state


def test_the_odd_widths_of_c_wrap(tmp_path):
    model = model_of(
        tmp_path,
        """#include <ap_cint.h>
static const int SIZE = 4;
        int top(uint3 a, int5 b) {
            static uint3 kept[SIZE];
            kept[0] = a;
            kept[0] += 6;
            int5 doubled = b * 2;
            return kept[0] * 100 + doubled;
        }""",
        suffix=".c",
    )
    assert model(a=7, b=9)["return"] == (13 % 8) * 100 + (18 - 32)


def test_the_hls_headers(tmp_path):
    model = model_of(
        tmp_path,
        """
        #include <ap_shift_reg.h>
        #include <hls_half.h>
        #include <hls_math.h>
        #include <hls_task.h>
        #include <hls_vector.h>

        void twice(hls::stream<int>& in, hls::stream<int>& out) { out.write(2 * in.read()); }

        void top(hls::stream<int>& x, hls::stream<int>& y, hls::vector<short, 4> v, short& dot,
                 half a, half& third, float& root, int& delayed) {
            hls_thread_local hls::stream<int> between;
            hls_thread_local hls::task one(twice, x, between), other(twice, between, y);
            static ap_shift_reg<int, 2> line;
            dot = (v * v).reduce_add();
            third = a / half(3);
            root = hls::sqrt(float(a));
            delayed = line.shift(dot);
        }""",
    )
    results = [model(x=[1, 2, 3], v=[n, 2, 3, 4], a=2.0) for n in (1, 0, 0)]
    assert [each["delayed"] for each in results] == [0, 0, 30]
    assert results[0]["y"].tolist() == [4, 8, 12]
    assert results[0]["third"] == np.float16(2) / np.float16(3)
    assert results[0]["root"] == np.sqrt(np.float32(2))


def test_subnormals_are_flushed_as_in_the_vendors_cores(tmp_path):
    model = model_of(tmp_path, "float top(float x) { return x * 0.25f; }")
    assert model(x=2.0**-125)["return"] == 0


def test_an_edited_header_is_compiled_again(tmp_path):
    for number in (1, 2):
        (tmp_path / "k.h").write_text(f"const int K = {number};")
        model = model_of(tmp_path, '#include "k.h"\nint top() { return K * N; }', flags="-DN=10")
        assert model()["return"] == 10 * number


def test_the_vendors_headers_are_preferred(tmp_path, monkeypatch):
    (tmp_path / "vendor/include").mkdir(parents=True)
    (tmp_path / "vendor/include/ap_int.h").write_text("const int WHOSE = 42;")
    monkeypatch.setenv("XILINX_HLS", str(tmp_path / "vendor"))
    assert model_of(tmp_path, "#include <ap_int.h>\nint top() { return WHOSE; }")()["return"] == 42


def test_a_function_of_the_same_name_in_a_header_is_not_the_top(tmp_path):
    model = model_of(
        tmp_path, "namespace ops { int top(int x) { return 0; } }\nint top(int x) { return x; }"
    )
    assert model(x=5)["return"] == 5

"""A fault in the C++ is named, with its line, and never blamed on the RTL."""

import pytest
from cpp_support import model_of

from bittrue import InputError
from bittrue.testbenches.cpp import predictor

CODE = """#include <cassert>
#include <cstdlib>
#include <hls_stream.h>
#include <unistd.h>
int top(int fault, int n, const int given[4], int out[4], hls::stream<int>& beats) {
    int own[6] = {0}, unset;
    for (int i = 0; i < 4; i++) out[i] = given[i];
    if (fault == 1) return given[n];
    if (fault == 2) out[n] = 0;
    if (fault == 3) return own[n];
    if (fault == 4) assert(n < 4);
    if (fault == 5) return 1 / (n - 6);
    if (fault == 6) return beats.read() + beats.read();
    if (fault == 7) while (n) n |= 1;
    if (fault == 8) out[2] = unset;
    if (fault == 9) exit(1);
    if (fault == 10) for (;;) pause();
    return n;
}
"""
FAULTS = {
    1: r"reads `given\[6\]`, but `given` has 4 values, at .*top.cpp:8",
    2: r"writes `out\[6\]`, but `out` has 4 values, at .*top.cpp:9",
    3: r"reads outside `own`, at .*top.cpp:10",
    4: r"fails its assertion `n < 4`, at .*top.cpp:11",
    5: r"crashes \(division by zero\), at .*top.cpp:12",
    6: r"reads the stream `beats` when it is empty.*top.cpp:13",
    7: r"does not end: it was stopped in a loop, at .*top.cpp:14",
    8: r"makes `out\[2\]` from a variable that was never set",
    9: r"calls exit, at .*top.cpp:16",
    10: r"does not end: it waits for a lock, a thread or input, at .*top.cpp:17",
}


def test_each_fault_is_named_and_the_model_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(predictor, "_LEAST_STEPS", 100_000)
    model, call = model_of(tmp_path, CODE), {"n": 6, "given": [1, 2, 3, 4], "beats": [1]}
    for number, message in FAULTS.items():
        with pytest.raises(InputError, match=f"(?s)the C\\+\\+ {message}.*The RTL is not to blame"):
            model(fault=number, **call)
        assert model(fault=0, **call)["return"] == 6


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("int top() { return SIZE; }", r"top.cpp:1.*SIZE.*--cflags=-DSIZE=<value>"),
        ('#include "lost.h"', r"lost.h: No such file.*--cflags=-I<the folder that has lost.h>"),
        ("#include <hls_fft.h>", "set XILINX_HLS"),
        ("int other(); int top() { return other(); }", r"top uses other\(\), which none of its"),
        ("int bottom() { return 0; }", "no function `top` is defined in"),
        ("struct s { int* p; }; int top(s x) { return 0; }", r"`x`: bittrue cannot pass a int \*"),
    ],
)
def test_code_that_cannot_be_built_says_what_to_state(tmp_path, code, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        model_of(tmp_path, code)()

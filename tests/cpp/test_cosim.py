"""`bittrue cosim`: a C test bench against the RTL."""

import json
import re
import shlex
import struct

import pytest
from cpp_support import HANDSHAKES, HANDSHAKES_HEAD, gain_project, project
from export_support import under, write
from support import ADDER, GAIN, cli

from bittrue.vectors import files


def cosim(path, tmp_path, *options, status=0):
    output = cli("cosim", path, "--json", "r.json", *options, cwd=tmp_path, status=status)
    return output, status < 2 and json.loads((tmp_path / "r.json").read_text())


def failures(report):
    return [case["failure"] for case in report["benches"][0]["cases"] if case["failure"]]


def test_the_example_passes_and_its_calls_serve_replay_and_a_board(tmp_path):
    output, report = cosim(GAIN.parent, tmp_path)
    cases = {case["name"]: case["calls"] for case in report["benches"][0]["cases"]}
    timings = ("ideal", "random", "ideal-overlapped", "random-overlapped")
    assert cases == {f"test-bench/{timing}": 4 for timing in timings}
    assert "0 samples are wrong" in output and report["test_bench_status"] == 0
    calls = files.load(tmp_path / "bittrue-out/gain-test-bench.npz").calls
    assert [call.arguments["n"] for call in calls] == [256, 255, 254, 253]
    cli(*shlex.split(re.search("Its calls: bittrue (.*)", output)[1]), cwd=tmp_path)
    assert "Wrote 12 calls" in cli("export", GAIN.parent, "--out", "board", cwd=tmp_path)
    cli("replay", "board", "--bench", GAIN.parent, cwd=tmp_path)


@pytest.mark.parametrize(
    "edit",
    [("gain.v", "32'sd512", "32'sd511"), ("gain.cpp", "i < n;", "i + 1 < n;")],
    ids=["rtl", "cpp"],
)
def test_a_change_planted_on_either_side_fails(tmp_path, edit):
    _, report = cosim(gain_project(tmp_path, edit), tmp_path, status=1)
    (failure,) = failures(report)
    assert failure["kind"] == "mismatch" and "`dst`" in failure["message"]
    cli(*shlex.split(failure["command"])[1:], cwd=tmp_path, status=1)


def test_a_source_that_no_longer_fits_is_said_to(tmp_path):
    changed = gain_project(tmp_path, ("gain.h", "<16, 6,", "<16, 7,"))
    output, _ = cosim(changed, tmp_path, status=2)
    assert re.search(r"gain.cpp:4 does not fit the export: `src` is ap_fixed<16, ?7", output)


TEST_BENCH = (
    "#include <cstdio>\n#include <cstdlib>"
    + HANDSHAKES_HEAD
    + """;
int main() {
    hls::stream<word> a, b;
    word sum, latest, count = 7, table[16] = {10, 20, 30}, log[16] = {};
    int n = 0, status = 0;
    if (FILE* given = fopen("in.dat", "r")) fscanf(given, "%d %d", &n, &status);
    for (int i = 0; i < 2 * n; i++) a.write(i);
    for (int call = 0; call < 2 && n; call++) {
        word last = handshakes(n, a, b, 100, 1000, &sum, &latest, &count, table, log);
        printf("got %d %d %d %d\\n", last, count, log[0], b.read());
    }
    fclose(fopen("../../../../../out.dat", "w"));
    if (status < 0) abort();
    return status;
}
"""
)


@pytest.fixture
def handshakes(tmp_path):
    def made(given, source=HANDSHAKES):
        return project(tmp_path / "p", "handshakes", source, TEST_BENCH, **{"in.dat": given})

    return made


def test_every_kind_of_pin_is_served_in_a_scratch_folder(tmp_path, handshakes):
    output, _ = cosim(handshakes("3 0"), tmp_path)
    assert "got 1132 10 1110 1110" in output and "got 1135 13 1113 1121" in output
    assert not list(tmp_path.rglob("out.dat"))


def test_the_test_bench_gets_the_results_of_the_rtl(tmp_path, handshakes):
    output, report = cosim(
        handshakes("3 0", HANDSHAKES.replace("return v;", "return 1;")), tmp_path, status=1
    )
    assert "got 1132 " in output
    assert "`return`: expected 1, got 1132" in failures(report)[0]["message"]


@pytest.mark.parametrize(
    ("given", "kind", "message"),
    [
        ("3 5", "test_bench", "exit status 5.\n  The RTL equalled the C++ in every call"),
        ("3 -1", "test_bench", "the test bench crashes (Aborted)"),
        ("0 0", "test_bench", "never called handshakes.\n  If a macro"),
        ("17 0", "cpp", "reads `table[16]`, but `table` has 16 values"),
    ],
)
def test_a_failure_that_is_not_the_rtls_says_so(tmp_path, handshakes, given, kind, message):
    _, report = cosim(handshakes(given), tmp_path, status=1)
    (failure,) = failures(report)
    assert failure["kind"] == kind and message in failure["message"]


def test_a_test_bench_that_does_not_compile_points_to_drawn_calls(tmp_path, handshakes):
    (tmp_path / "broken.cpp").write_text("T<float> a;")
    output = cli("cosim", handshakes("3 0"), "--tb", "broken.cpp", cwd=tmp_path, status=2)
    assert "broken.cpp does not compile" in output and "folder to: bittrue sim" in output


def test_stated_files_and_flags_are_kept_for_the_other_commands(tmp_path, handshakes):
    path = handshakes("3 0", "#error not this one")
    (tmp_path / "it's.cpp").write_text(HANDSHAKES.replace("return v;", "return RESULT;"))
    output, _ = cosim(path, tmp_path, "--source", "it's.cpp", "--cflags=-DRESULT=v")
    assert "--bench bittrue-out/handshakes_bench.py" in output
    cli("sim", "bittrue-out/handshakes_bench.py", "--examples", 4, cwd=tmp_path)


def test_a_device_with_no_handshake_takes_one_call_a_clock(tmp_path):
    source = """#include <cstdio>
    unsigned char average(unsigned char sample, unsigned char* peak) {
        static unsigned char previous;
        unsigned char mean = (sample + previous) / 2;
        previous = sample;
        return mean;
    }
    int main() {
        for (int i = 0; i < 20; i++) printf("%d ", average(i * i, nullptr));
    }"""
    verilog = """(* CORE_GENERATION_INFO="average,hls_ip,{HLS_INPUT_ARCH=pipeline,HLS_SYN_LAT=1,HLS_SYN_TPT=1}" *)
    module average (input ap_clk, input ap_rst, input [7:0] sample, output reg [7:0] ap_return);
      reg [7:0] previous;
      wire [8:0] sum = sample + previous;
      always @(posedge ap_clk) {previous, ap_return} <= {ap_rst ? 8'd0 : sample, sum[8:1]};
    endmodule"""  # noqa: E501
    source = source.replace(", unsigned char* peak", "").replace(", nullptr", "")
    output, report = cosim(project(tmp_path / "p", {"average.v": verilog}, source), tmp_path)
    assert "0 0 2 6 12 " in output and report["benches"][0]["cases"][0]["compared"] == 20


def text_vectors(*words):
    calls = (f"[[transaction]] {n}\n{word:#x}\n[[/transaction]]\n" for n, word in enumerate(words))
    return f"[[[runtime]]]\n{''.join(calls)}[[[/runtime]]]\n"


def binary_vectors(*words):
    calls = (struct.pack(">Q", 1) + word.to_bytes(16) for word in words)
    return b"".join(calls) + bytes.fromhex("5a5aa5a50f0ff0f0")


@pytest.mark.parametrize(("total", "status"), [(2**99 + 5, 0), (2**99 + 4, 1)])
def test_a_recording_is_replayed(tmp_path, total, status):
    recording = {
        "cdatafile/ref.tcl": "set trans_num 2\n",
        "cdatafile/c.adder.autotvin_a.dat": text_vectors(1, 2**99),
        "cdatafile/c.adder.autotvin_b.dat": binary_vectors(2, 5),
        "rtldatafile/rtl.adder.autotvout_ap_return.dat": text_vectors(3, total),
    }
    latencies = "transaction 0: 0 1\ntransaction 1: 4 x\n"
    solution = write(
        tmp_path / "s",
        under("sim/tv", recording)
        | {"syn/verilog/adder.v": (ADDER / "adder.v").read_text()}
        | {"sim/report/verilog/result.transaction.rpt": latencies},
    )
    output, report = cosim(solution, tmp_path, "--recorded", status=status)
    assert report["compared"] == 2
    assert "the latency equals the recorded one in 1 of 2 calls" in output


def test_what_cannot_be_run_is_refused(tmp_path):
    bare = project(tmp_path / "p", "handshakes", HANDSHAKES)
    assert "has no test bench" in cosim(bare, tmp_path, status=2)[0]
    assert "has no recorded outputs" in cosim(bare, tmp_path, "--recorded", status=2)[0]
    assert "NAME=ULPS" in cosim(bare, tmp_path, "--tolerance", "y", status=2)[0]
    assert "is not C++" in cosim(GAIN.parent / "gain_bench.py", tmp_path, status=2)[0]

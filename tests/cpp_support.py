"""Small HLS projects, written around the test devices."""

import shutil

from support import DEVICES, GAIN

import bittrue


def model_of(tmp_path, code, suffix=".cpp", **options):
    """Return the function `top` in this code as a model."""
    path = tmp_path / f"top{suffix}"
    path.write_text(code)
    return bittrue.cpp_model(path, top="top", **options)


def project(folder, device, source, test_bench=None, **files):
    """Return a component whose RTL is a test device, or a dict of files."""
    verilog = folder / "hls" / "syn" / "verilog"
    if isinstance(device, str):
        shutil.copytree(DEVICES / device, verilog)
        top = device
    else:
        verilog.mkdir(parents=True)
        top = next(iter(device)).removesuffix(".v")
        for name, text in device.items():
            (verilog / name).write_text(text)
    config = f"[hls]\nsyn.top={top}\nsyn.file=top.cpp\n"
    if test_bench:
        files["tb.cpp"] = test_bench
    config += "".join(f"tb.file={name}\n" for name in files)
    for name, text in {"top.cpp": source, "hls_config.cfg": config, **files}.items():
        (folder / name).write_text(text)
    return folder


def gain_project(folder, *edits):
    """Return a copy of the example with each `(file, old, new)` applied."""
    copy = shutil.copytree(GAIN.parent, folder / "gain")
    for name, old, new in edits:
        (path,) = copy.rglob(name)
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
    return copy


HANDSHAKES_HEAD = """
#include <hls_stream.h>
typedef unsigned short word;
word handshakes(unsigned char n, hls::stream<word>& a, hls::stream<word>& b, word step, word offset,
                word* sum, word* latest, word* count, const word table[16], word log[16])
"""
HANDSHAKES = (
    HANDSHAKES_HEAD
    + """{
    word v = 0, total = 0;
    for (int i = 0; i < n; i++) {
        v = a.read() + table[i] + step + offset;
        b.write(v);
        log[i] = *latest = v;
        total += v;
    }
    *sum = total;
    if (n) *count += n;
    return v;
}
"""
)
RELAY = """
#include <ap_axi_sdata.h>
#include <hls_stream.h>
typedef hls::axis<ap_uint<32>, 9, 1, 3, AXIS_ENABLE_KEEP | AXIS_ENABLE_LAST> beat;
void relay(hls::stream<beat>& a, hls::stream<beat>& b) {
    beat value;
    do b.write(value = a.read());
    while (!value.last);
}
"""


def relay_verilog(bug=0):
    text = (DEVICES / "relay" / "relay.v").read_text().replace(" input [2:0] bug,", "")
    return {"relay.v": text.replace("  localparam", f"  localparam bug = {bug};\n  localparam")}

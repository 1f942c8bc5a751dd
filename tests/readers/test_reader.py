"""Exports in every shape that the tools give them, and those that must be refused."""

import shutil

import numpy as np
import pytest
from export_support import (
    COMMENT,
    CSYNTH_XML,
    DATA_JSON,
    KERNEL_XML,
    UNCOMMENTED,
    VERILOG,
    read,
    register_map,
    under,
    write,
)
from support import GAIN, PIXELS, PUPPET, edited

import bittrue
from bittrue.testbenches.design.elements import parse_element
from bittrue.testbenches.readers import tree

STALE = {"gain.v": "module gain(input ap_clk); endmodule"}
SAMPLE = "ap_fixed<16, 6, AP_RND, AP_SAT, 0> const *"
LAYOUTS = {
    "solution": (
        under("syn/verilog") | under("impl/verilog", STALE) | {"s_data.json": DATA_JSON},
        SAMPLE,
    ),
    "component": (under("hls/syn/verilog") | {"hls/hls_data.json": DATA_JSON}, SAMPLE),
    "project": (under("solution1/syn/verilog") | under("solution1/sim/verilog", STALE), None),
    "csynth": (under("syn/verilog") | {"syn/report/csynth.xml": CSYNTH_XML}, "ap_int<16>*"),
    "damaged-report": (under("syn/verilog") | {"s_data.json": DATA_JSON[:100]}, None),
    "bare": (VERILOG, None),
    "ip": (under("hdl/verilog") | {"component.xml": "<x/>"}, None),
    "ip.ZIP": (under("my ip/hdl/verilog") | under("__MACOSX/my ip/hdl/verilog", STALE), None),
    "windows.zip": (
        {name.replace("/", "\\"): text for name, text in under("hdl/verilog").items()},
        None,
    ),
    "driver-header": (
        under("hdl/verilog", UNCOMMENTED) | {"drivers/g/src/xgain_hw.h": "// control\n" + COMMENT},
        None,
    ),
    "kernel.xo": (under("ip_repo/ip/hdl/verilog") | {"gain/kernel.xml": KERNEL_XML}, "short*"),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_is_read(tmp_path, name):
    files, c_type = LAYOUTS[name]
    export = read(write(tmp_path / name, files))
    assert (export.top, export.clocks, export.resets) == ("gain", ("ap_clk",), {"ap_rst_n": False})
    assert (export.control, export.control_interface) == ("ap_ctrl_hs", "s_axi_control")
    assert register_map(export) == {
        "src": (16, 64),
        "dst": (28, 64),
        "factor": (40, 16),
        "n": (48, 32),
    }
    assert export.argument("src").c_type == c_type
    assert export.argument("src").memory_port == (c_type and "m_axi_gmem")


def test_files_as_people_save_them_simulate_and_stay_untouched(tmp_path):
    saved = {
        "gain.V": ("// Verstärkung 利得\n" + VERILOG["gain.v"])
        .replace("\n", "\r\n")
        .encode("utf-8-sig"),
        "-gain bursts.v": ("// größe\n" + VERILOG["gain_bursts.v"]).encode("latin-1"),
        "gain_control_s_axi.v": VERILOG["gain_control_s_axi.v"].encode("utf-16"),
        "unused.v": b"module helper(input clk, output bit); assign bit = clk; endmodule",
    }
    folder = write(tmp_path / "mein Export $(x) ü", saved)
    src = np.array([5, -9], np.int16)
    with bittrue.simulate(folder) as dut:
        assert dut.call(src=src, dst=src, factor=2048, n=2)["dst"].tolist() == [10, -18]
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == saved


def test_what_cannot_be_read_can_be_stated(tmp_path):
    renamed = {
        name: text.replace("ap_clk", "tick").replace("ap_rst_n", "run")
        for name, text in UNCOMMENTED.items()
    }
    folder = write(tmp_path / "export", renamed | {"other.v": "module other(input x); endmodule"})
    stated = {}
    for option, value, words in [
        ("top", "gain", "several modules could be the top: gain, other. Name one with top="),
        ("clock", "tick", "the clock of gain was not found; name it with clock="),
        ("registers", {"ap_ctrl": 0, "src": (16, 64), "dst": (28, 64), "factor": (40, 16), "n": 48},
         "s_axi_control has no address comment"),
    ]:  # fmt: skip
        with pytest.raises(bittrue.InputError, match=words):
            read(folder, **stated)
        stated[option] = value
    types = dict.fromkeys(("src", "dst", "factor"), "ap_fixed<16,6>")
    with bittrue.simulate(folder, reset="!run", types=types, **stated) as dut:
        assert dut.call(src=[1.5], dst=[0], factor=-2, n=1)["dst"].tolist() == [-3]


def test_a_pointer_with_no_address_register_starts_at_zero(tmp_path):
    export = edited(tmp_path, GAIN, ("// 0x10 : Data signal of src", "// 0x10 : reserved"),
                    ("// 0x14 : Data signal of src", "// 0x14 : reserved"),
                    (".base(src)", ".base(64'b0)"))  # fmt: skip
    with bittrue.simulate(export) as dut:
        assert dut.call(src=[1.5], dst=[0], factor=2, n=1)["dst"].tolist() == [3]
    (export / "solution1_data.json").unlink()
    raw = np.array([7], np.int16)
    with bittrue.simulate(export, ports={"src": "m_axi_gmem"}) as dut:
        assert dut.call(src=raw, dst=raw, factor=2048, n=1)["dst"].tolist() == [14]


def test_a_rom_path_from_another_machine_is_found_beside_the_verilog(tmp_path):
    export = read(edited(tmp_path, PIXELS, ("./pixels_rom.dat", "C:/work/hls/pixels_rom.dat")))
    assert export.roms == ("pixels_rom.dat",)


def test_a_missing_rom_is_refused_however_it_is_named(tmp_path):
    by_parameter = (
        'initial $readmemh("./pixels_rom.dat"',
        'localparam F = "pixels_rom.dat"; initial $readmemh(F',
    )
    for edits in ([], [by_parameter]):
        export = edited(tmp_path, PIXELS, *edits)
        (export / "pixels_rom.dat").unlink()
        with pytest.raises(bittrue.InputError, match=r"ROM file.* missing.*pixels_rom\.dat"):
            bittrue.simulate(export).call(in_=np.zeros(3, np.uint8), out=np.zeros(3, np.uint8))


REFUSED = {
    "empty": ({}, "holds no Verilog: run C synthesis"),
    "vhdl": ({"syn/vhdl/gain.vhd": ""}, "only VHDL"),
    "emulation.xo": ({"gain/kernel.xml": KERNEL_XML}, "built for software emulation"),
    "two": (
        under("a/syn/verilog") | under("b/syn/verilog"),
        "several designs; name one of them: a, b",
    ),
    "core": (
        {"top.v": "module top(input ap_clk); top_fmul_ip a(); top_fadd_ip b(); endmodule"},
        "these modules have no source: top_fadd_ip, top_fmul_ip",
    ),
    "syntax": ({"top.v": "module top(input ap_clk);\nwire ;\nendmodule"}, "top.v:2: expected"),
    "inout": (
        {"top.v": "module top(input ap_clk, inout x); endmodule"},
        "port `x` of top is not a plain",
    ),
    "half-axi": (
        {"top.v": "module top(input ap_clk, output m_ARVALID); endmodule"},
        "m lacks the AXI signals",
    ),
    "escape.zip": (
        under("hdl/verilog") | {"../../evil.v": ""},
        "a path outside the archive: ../../evil.v",
    ),
    "absolute.zip": ({"/etc/evil.v": ""}, "a path outside the archive"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_export_is_refused_with_its_cause(tmp_path, name):
    files, words = REFUSED[name]
    with pytest.raises(bittrue.InputError, match=words) as caught:
        read(write(tmp_path / name, files))
    assert name in str(caught.value)


def test_damaged_huge_and_absent_archives_are_refused(tmp_path, monkeypatch):
    whole = write(tmp_path / "ip.zip", under("hdl/verilog"))
    content = whole.read_bytes()
    (tmp_path / "cut.zip").write_bytes(content[: len(content) // 2])
    (tmp_path / "flipped.zip").write_bytes(content[:200] + bytes(50) + content[250:])
    for name, words in [
        ("cut", "readable zip"),
        ("flipped", "cannot read hdl"),
        ("absent", "no such export"),
    ]:
        with pytest.raises(bittrue.InputError, match=words):
            read(tmp_path / f"{name}.zip")
    monkeypatch.setattr(tree, "MAX_ARCHIVE_BYTES", 1000)
    with pytest.raises(bittrue.InputError, match="too large"):
        read(whole)


def test_a_changed_source_is_a_new_build(tmp_path):
    copy = shutil.copytree(PUPPET, tmp_path / "copy")
    assert (
        read(copy).folder
        == read(PUPPET).folder
        != read(edited(tmp_path, PUPPET, ("> 40", "> 41"))).folder
    )


@pytest.mark.parametrize(
    ("c_type", "bits", "signed"),
    [
        ("int*", 32, True),
        ("unsigned char const *", 8, False),
        ("long long unsigned int", 64, False),
        ("volatile int16_t[8]", 16, True),
        ("bool", 1, False),
        ("ap_uint<512>*", 512, False),
        ("stream<long long, 0>&", 64, True),
        ("hls::stream<ap_fixed<12, 4, AP_TRN, AP_WRAP, 0> >&", 12, True),
        ("stream<hls::axis<ap_uint<24>, 1, 1, 1>, 0>&", 24, False),
        ("stream<hls::axis<ap_int<32>, 0, 0, 0, '8', false>, 0>&", 32, True),
        ("stream<ap_axiu<64, 0, 0, 0> >&", 64, False),
    ],
)
def test_c_types_as_the_reports_spell_them(c_type, bits, signed):
    element = parse_element(c_type)
    assert (element.bits, element.signed) == (bits, signed)


@pytest.mark.parametrize("c_type", ["void*", "pixel_t*", "stream<my_struct, 0>&", ""])
def test_an_unknown_c_type_leaves_the_choice_to_the_array(c_type):
    assert parse_element(c_type) is None

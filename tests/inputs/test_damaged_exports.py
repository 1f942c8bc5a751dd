"""Faults in an export that could be misread, each with the right result."""

import warnings
import zipfile
from pathlib import Path

import pytest
from export_support import DATA_JSON, KERNEL_XML, VERILOG, read, under, write
from fuzz_support import attempt, zipped
from support import GAIN, PIXELS, edited

from bittrue import InputError
from bittrue.testbenches.design.elements import parse_element
from bittrue.testbenches.readers import verilog
from bittrue.testbenches.readers.vitis import address_map as registers

TOP = "module top(input ap_clk, input a, output b); assign b = a; endmodule\n"
OTHER = TOP.replace("= a", "= ~a")
USER = "module user(input ap_clk, output b); top one(ap_clk, 1'b0, b); endmodule\n"


def export_of(files, **options):
    return read(write(Path("export"), files), **options)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"top.v": TOP, "top_old.v": OTHER}, "top.v and top_old.v hold different versions of"),
        ({"top.v": TOP, "top - Copy.v": OTHER, "user.v": USER}, "top - Copy.v and top.v hold"),
        ({"top.v": TOP + OTHER}, "different versions of the module `top`"),
        ({"top.v": TOP, "top.V": OTHER}, "two versions of top.v"),
        ({"top.v": TOP.replace("output b", "output a")}, "two ports of top have the same name"),
        ({"mein größe.v": "wire ;"}, "mein größe.v:1: expected"),
    ],
)
def test_verilog_that_could_mean_two_things_is_refused(files, words):
    with pytest.raises(InputError, match=words):
        export_of(files)


def test_a_copy_that_is_the_same_or_is_not_used_does_no_harm():
    spare = "module spare; endmodule"
    files = {"top.v": TOP + spare, "copy.v": f"// A copy\n{TOP}{spare.replace(';', '; wire x;')}"}
    assert export_of(files).top == "top"


def test_an_archive_with_two_versions_of_a_file_is_refused():
    with zipfile.ZipFile("ip.zip", "w") as archive, warnings.catch_warnings(action="ignore"):
        archive.writestr("top.v", TOP)
        archive.writestr("top.v", OTHER)
    with pytest.raises(InputError, match=r"holds two versions of top\.v"):
        read("ip.zip")


def test_other_faults_of_an_archive_name_the_file():
    content = zipped({"top.v": TOP}, zipfile.ZIP_LZMA)
    Path("a.zip").write_bytes(content[:39] + b"\xff" * 9 + content[48:])
    with pytest.raises(InputError, match=r"cannot read top\.v"):
        read("a.zip")
    with pytest.raises(InputError, match=r"the file name x+\.\.\. is too long"):
        read(write(Path("b.zip"), {"top.v": TOP, "x" * 300 + ".txt": ""}))


@pytest.mark.parametrize("name", [b"\0", b"."])
def test_an_archive_with_a_nameless_file_is_refused(name):
    Path("a.zip").write_bytes(zipped({"top.v": TOP, "x": ""}).replace(b"\0x", b"\0" + name))
    with pytest.raises(InputError, match="is damaged: it holds a file without a name"):
        read("a.zip")


def test_a_line_directive_does_not_hide_its_file():
    assert export_of({"top.v": f'`line 1 "top.cpp" 0\n{TOP}'}).sources == ("top.v",)


def test_a_top_that_cannot_be_one_is_refused():
    with pytest.raises(InputError, match="has a parameter without a value"):
        export_of({"top.sv": "module top #(parameter W) (input ap_clk); endmodule"}, top="top")


def test_a_module_that_holds_itself_is_refused(monkeypatch):
    monkeypatch.setattr(verilog, "MAX_INSTANCES", 1000)
    text = "module top(input ap_clk); r a(); endmodule module r; r a(); r b(); endmodule"
    with pytest.raises(InputError, match="top holds over 1,000 instances"):
        export_of({"top.v": text})


def test_a_home_that_does_not_exist_is_no_export():
    with pytest.raises(InputError, match="no such export"):
        read("~no-such-user/export")


def test_a_rom_that_is_commented_out_is_not_needed(tmp_path):
    dead = '/* $readmemh("old.dat", rom); */ initial $display("//"); initial $readmemh('
    export = edited(tmp_path, PIXELS, ("initial $readmemh(", dead), ('"./', '"C:/work/'))
    assert '$readmemh("pixels_rom.dat"' in (Path(read(export).folder) / "pixels.v").read_text()


@pytest.mark.parametrize("line", ["version https://git-lfs.github.com/spec/v1", "1,2", "٣"])
def test_a_rom_of_other_text_is_bad_input_and_no_crash_of_the_device(tmp_path, line):
    export = edited(tmp_path, PIXELS)
    (export / "pixels_rom.dat").write_text(f"@0 /* a\nnote */ 1_f\n{line}\n")
    with pytest.raises(InputError, match=rf"pixels_rom\.dat:3: '{line}' is not data"):
        read(export)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("// 0x14 : Data signal of src\n", "", "the words of a value must follow each other"),
        ("0x14 : Data", "0x0c : Data", "the words of a value must follow each other"),
        ("0x30 : Data", "0x70 : Data", "the port has only 6 address bits"),
        ("0x30 : Data", "0x31 : Data", "not a multiple of 4"),
        ("0x30 : Data", "0x28 : Data", "puts both `factor` and `n` at 0x28"),
        ("bit 31~0 - n[", "bit 99999999999~0 - n[", "at most 65,536 bits"),
        ("// 0x30 :", "// 0x38 ~\n// 0x3f : Memory 'a' (9 * 8b)\n// 0x30 :", "does not fit"),
        ("// 0x30 :", "// 0x38 ~\n// 0x3f : Memory 'a' (8 * 0b)\n// 0x30 :", "does not fit"),
    ],
)
def test_an_address_comment_that_contradicts_itself_is_refused(tmp_path, old, new, words):
    with pytest.raises(InputError, match=f"the address comment of s_axi_control .*{words}"):
        read(edited(tmp_path, GAIN, (old, new)))


def test_a_stated_register_has_a_bounded_width():
    with pytest.raises(InputError, match="`n` must be a word offset"):
        read(GAIN, registers={"n": (48, 10**12)})


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("s_data.json", DATA_JSON.replace('"3"', "Infinity"), "infinity"),
        ("s_data.json", DATA_JSON.replace('"unsigned int"', "null"), "`srcType` is None"),
        ("s_data.json", DATA_JSON.replace('"dst": {', '"src": {'), "the key 'src' comes twice"),
        ("s_data.json", "[" * 100_000, "nested too deeply"),
        ("kernel.xml", KERNEL_XML.replace('"dst"', '"src"'), "a name of their own"),
    ],
    ids=range(5),
)
def test_a_damaged_report_is_set_aside_with_a_warning(name, text, words, caplog):
    layout = "hdl/verilog" if name == "kernel.xml" else "syn/verilog"
    export = export_of(under(layout, VERILOG) | {name: text})
    assert [(a.name, a.c_type) for a in export.arguments] == [
        (name, None) for name in ("src", "dst", "factor", "n")
    ]
    assert f"{name} is damaged" in caplog.text and words in caplog.text


def test_long_input_takes_linear_time():
    assert not attempt(registers.parse, "// bit 0 - " + "a" * 200_000, "control", 6).ways_in
    assert attempt(parse_element, "stream<" + " " * 100_000 + "int") is None
    assert attempt(parse_element, "stream<" * 5000 + "int" + ">" * 5000) is None
    assert attempt(export_of, {f"{index}/a.v": "" for index in range(2500)}) is None


@pytest.mark.parametrize(
    "name", ["syn/verilog/gain_bursts.v", "syn/verilog/gain.tcl", "directives.tcl", "script.tcl"]
)
@pytest.mark.parametrize("filler", ["\n", " \n", "/* ", "[ "], ids=repr)
def test_a_long_run_of_blank_lines_or_open_brackets_takes_linear_time(name, filler):
    files = under("syn/verilog")
    files[name] = files.get(name, "") + filler * 200_000 + "// The end\n"
    export = attempt(export_of, files)
    assert filler.strip() or export.top == "gain"


@pytest.mark.parametrize("name", ["constint", "volatilefloat", "signed unsigned"])
def test_a_name_that_only_looks_like_a_c_type_is_unknown(name):
    assert parse_element(name) is None

"""What `bittrue export` writes."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from fake_board import compile_c, wider_pixels
from support import ADDER, GAIN, GAIN_BENCH, PIXELS, cli

import bittrue
from bittrue.golden import fast as golden
from bittrue.testbenches.board.exporter import vector_set
from bittrue.testbenches.board.selection import select_cases
from bittrue.testbenches.kernels.fast import bench as fast
from bittrue.testbenches.toolchain.tools import icarus, verilator
from bittrue.vectors import manifest as manifests


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fast") / "set"
    cli("export", "fast-sad", "--out", folder, cwd=folder.parent)
    return folder


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def bench_file(tmp_path, export, arguments):
    text = f"import numpy as np, bittrue\nbench = bittrue.Bench({str(export)!r}, {arguments})\n"
    (tmp_path / "b.py").write_text(text)
    return "b.py"


def test_the_set_is_small_covers_the_edges_and_holds_the_models_values(exported):
    manifest = json.loads((exported / "manifest.json").read_text())
    assert sum(map(len, contents(exported).values())) < 6_000_000
    names = {re.sub(r"^\d+-|-\d+$", "", call["name"]) for call in manifest["calls"]}
    assert names == {*fast.directed(), "drawn"} - {"photograph"}
    for call in manifest["calls"]:
        words = {offset: value for _, offset, value in call["writes"]}
        src, dst, status = call["items"]
        assert (src["offset"], dst["offset"], dst["address_words"]) == (0x18, 0x24, 2)
        if not 7 <= min(words[0x30], words[0x38]) <= max(words[0x30], words[0x38]) <= 4096:
            assert "refused" in call["name"] and dst["input"]
            continue
        assert dst["input"] is None
        image = np.fromfile(exported / src["input"], np.uint8).reshape(words[0x38], words[0x30])
        wanted = golden.scores(image, words[0x40], "sad", bool(words[0x48]))
        assert (exported / dst["expected"]).read_bytes() == wanted.astype("<u2").tobytes()
        assert (status["kind"], status["offset"], status["mask"]) == ("register", 0x10, "03")


def test_the_same_seed_gives_the_same_bytes(exported, tmp_path):
    cli("export", "fast-sad", "--out", "same", cwd=tmp_path)
    cli("export", "fast-sad", "--out", "other", "--seed", 1, cwd=tmp_path)
    assert contents(tmp_path / "same") == contents(exported) != contents(tmp_path / "other")


def test_the_text_forms_hold_the_same_words(exported, tmp_path):
    raw = next(exported.glob("data/01-*-dst.expected.bin"))
    words = np.fromfile(raw, "<u2").tolist()
    assert max(words) > 255
    coe, mif = (raw.with_suffix(suffix).read_text() for suffix in (".coe", ".mif"))
    assert coe.startswith("memory_initialization_radix=16;\nmemory_initialization_vector=\n")
    assert [int(word, 16) for word in coe.split("=")[2].strip(";\n").split(",")] == words
    assert mif.startswith(f"WIDTH=16;\nDEPTH={len(words)};\n") and mif.endswith("END;\n")
    assert [(int(a), int(w, 16)) for a, w in re.findall(r"(\d+):(\w+);", mif)] == list(
        enumerate(words)
    )
    (tmp_path / "t.v").write_text(
        f"module t; reg [15:0] m[0:{len(words) - 1}];"
        f' initial begin $readmemh("{raw.with_suffix(".hex")}", m);'
        f' for (int i = 0; i < {len(words)}; i++) $display("%0d", m[i]); end endmodule'
    )
    subprocess.run([icarus() / "iverilog", "-g2012", "-o", "t.vvp", "t.v"], check=True)
    assert list(map(int, subprocess.check_output([icarus() / "vvp", "t.vvp"]).split())) == words


def test_replay_runs_the_set_and_refuses_a_damaged_one(exported, tmp_path):
    assert "PASS" in cli("replay", exported, cwd=tmp_path)
    folder = shutil.copytree(exported, tmp_path / "set")
    victim = next(folder.glob("data/*.bin"))
    victim.write_bytes(victim.read_bytes() + b"x")
    for command in ("replay", "compare"):
        assert f"{victim.name} is damaged" in cli(command, folder, cwd=tmp_path, status=2)
    manifest = folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"version": 1', '"version": 99'))
    assert "format version is 99" in cli("replay", folder, cwd=tmp_path, status=2)


@pytest.mark.parametrize("stand_in", ["raise ImportError('No module named pynq')", ""])
def test_the_pynq_runner_does_not_blame_the_device_for_its_set_up(exported, tmp_path, stand_in):
    (tmp_path / "pynq.py").write_text(stand_in)
    command = [sys.executable, exported / "run_pynq.py", "design.bit", "--out", tmp_path]
    done = subprocess.run(command, env={"PYTHONPATH": tmp_path}, capture_output=True, text=True)
    assert done.returncode == 2 and "pynq" in done.stderr


def test_compare_needs_outputs(exported, tmp_path):
    (tmp_path / "log.txt").write_text("hello")
    assert "cannot read the outputs" in cli("compare", exported, cwd=tmp_path, status=2)
    assert "holds none of the outputs" in cli("compare", exported, tmp_path, cwd=tmp_path, status=2)
    assert "nor a runner's console log" in cli(
        "compare", exported, "log.txt", cwd=tmp_path, status=2
    )
    name = manifests.read(exported).calls[0].receipt
    (tmp_path / "log.txt").write_text(f"BT {name} 0 00\nBT {name} 32 00\n")
    assert "has lost a line" in cli("compare", exported, "log.txt", cwd=tmp_path, status=2)


def test_the_exported_rtl_works_under_its_plain_verilog_top(exported, camera):
    image = camera[100:120, 200:230]
    with bittrue.simulate(exported / "rtl") as dut:
        result = dut.call(dst=np.zeros(image.shape, np.uint16), **fast.call(image))
        assert dut._simulator.export.top == "fast_top"
    np.testing.assert_array_equal(result["dst"], golden.scores(image, profile="sad"))


@pytest.mark.parametrize(
    ("board", "port"), [("zybo-z7-20", "S_AXI_HP0"), ("ultra96-v2", "S_AXI_HP0_FPD")]
)
def test_the_vivado_script_is_labelled_and_is_valid_tcl(exported, tmp_path, board, port):
    """Vivado's commands only echo here. That shows the script's own logic, and no more."""
    script = exported / "vivado" / "block_design.tcl"
    assert "NOT RUN" in script.read_text()
    tclsh = shutil.which("tclsh") or shutil.which("tclsh", path=verilator().program.parent)
    if not tclsh:
        pytest.skip("tclsh is not installed")
    (tmp_path / "echo.tcl").write_text(
        "proc unknown args { puts $args; return [lindex $args end] }\nrename file real_file\n"
        "proc file {what args} { if {$what ne {copy}} { real_file $what {*}$args } }\n"
        f"source {{{script}}}\n"
    )
    echoed = subprocess.check_output([tclsh, "echo.tcl", board], text=True)
    assert "connect_bd_intf_net kernel/m_axi_gmem1 data/S01_AXI" in echoed
    assert f"connect_bd_intf_net data/M00_AXI ps/{port}\n" in echoed


def test_exporting_again_keeps_the_users_files_and_edits(tmp_path):
    cli("export", GAIN_BENCH, "--out", "set", cwd=tmp_path)
    (tmp_path / "set" / "notes.txt").write_text("mine")
    cli("export", GAIN_BENCH, "--out", "set", "--examples", 0, cwd=tmp_path)
    assert not list(tmp_path.glob("set/*/*drawn*"))
    (tmp_path / "set" / "c" / "platform_uio.c").write_text("edited")
    before = contents(tmp_path / "set")
    output = cli("export", GAIN_BENCH, "--out", "set", cwd=tmp_path, status=2)
    assert "platform_uio.c is not as bittrue left it" in output
    assert contents(tmp_path / "set") == before
    assert (tmp_path / "set" / "notes.txt").read_text() == "mine"


def test_a_transfer_past_the_dmas_length_register_gets_a_warning(tmp_path):
    export = wider_pixels(tmp_path)

    def output(size, *options):
        cases = f"lambda in_: dict(out=~in_), cases=[dict(in_=np.zeros({size}, np.uint8))]"
        return cli(
            "export", bench_file(tmp_path, export, cases), "--out", "set", *options, cwd=tmp_path
        )

    assert (
        "in_r moves 16,384 bytes at once, but a 14-bit AXI DMA length register holds 16,383"
        in output(16384)
    )
    assert "16,383" in (tmp_path / "set" / "README.md").read_text()
    assert "DMA" not in output(16383) + output(16384, "--dma-length-bits", 15)


def test_a_stream_that_no_axi_dma_has_gets_no_runners_and_no_block_design(caplog):
    cases = [{"in_": np.zeros(9, np.uint8)}]
    bench = bittrue.Bench(PIXELS, lambda in_: {"out": ~in_}, cases=cases)
    _, files = vector_set(bench, select_cases(bench, 0, 0, 1000), 14, with_design=True)
    words = "no runners, since in_r has 24 bits, and an AXI DMA's stream has only 8, 16, 32, 64"
    readme = files["README.md"].decode()
    assert words in caplog.text and words in readme
    assert "MM2S" not in readme and "vivado" not in readme
    assert not files.keys() & {"run_pynq.py", "c/runner.c", "vivado/block_design.tcl"}
    assert {"c/vectors.h", "rtl/pixels_top.v"} < files.keys()


def test_the_readme_and_the_message_give_this_devices_commands(tmp_path):
    (tmp_path / "mine").mkdir()
    cases = "lambda in_: dict(out=~in_), cases=[dict(in_=np.zeros(9, np.uint8))]"
    bench = "mine/" + bench_file(tmp_path / "mine", wider_pixels(tmp_path), cases)
    said = cli("export", bench, "--out", "set", cwd=tmp_path)
    assert "PASS" in cli(*said.rpartition(": bittrue ")[2].splitlines()[0].split(), cwd=tmp_path)
    readme = (tmp_path / "set" / "README.md").read_text()
    assert "| `in_r` | The MM2S channel" in readme and "| `out_r` | The S2MM channel" in readme
    assert "outputs UIO_OF_in_r UIO_OF_out_r`" in readme
    assert "-DBT_BASES=BASE_OF_in_r,BASE_OF_out_r`" in readme
    assert "compare THIS_FOLDER OUTPUTS --bench" in readme


def test_a_device_with_pins_gets_vectors_but_no_runners_and_names_stay_text(tmp_path):
    name = '*/ "x" ??/ ../ü\\'
    cases = f"lambda a, b: {{'return': a + b}}, cases={{{name!r}: dict(a=1 << 90, b=2)}}"
    output = cli("export", bench_file(tmp_path, ADDER, cases), "--out", "set", cwd=tmp_path)
    assert "there are no runners, since a processor cannot reach ap_ctrl, a, b" in output
    assert not (tmp_path / "set" / "run_pynq.py").exists()
    (expected,) = tmp_path.glob("set/data/*return.expected.hex")
    assert int(expected.read_text(), 16) == 2**90 + 2
    (tmp_path / "use.c").write_text(
        '#include "set/c/vectors.h"\n'
        "int main(void) { return !!bt_port_names[0] + (bt_calls[0].item_count != 3); }\n"
    )
    compile_c("use.c", "-o", "use")
    subprocess.run(["./use"], check=True)


@pytest.mark.parametrize(
    ("model", "words"),
    [("dict(dst=[0.1])", "not exact in ap_fixed<16,6"), ("dict(dst=None)", "nothing could fail")],
)
def test_a_set_that_could_pass_falsely_is_refused(tmp_path, model, words):
    arguments = f"lambda **_: {model}, cases=[dict(src=[1], dst=[0], factor=0.1, n=1)]"
    assert words in cli("export", bench_file(tmp_path, GAIN, arguments), cwd=tmp_path, status=2)


def test_a_bench_named_like_a_built_in_one_is_asked_for(tmp_path):
    cases = "lambda a, b: {'return': a + b}, cases=[dict(a=1, b=2)], name='fast'"
    cli("export", bench_file(tmp_path, ADDER, cases), "--out", "set", cwd=tmp_path)
    assert "replay THIS_FOLDER --bench" in (tmp_path / "set" / "README.md").read_text()
    assert "give your own with --bench" in cli("replay", "set", cwd=tmp_path, status=2)

"""What is checked is what is on disk now, and all of it."""

import json
import subprocess
import sys

import pytest
from support import cli

import bittrue

ADD = """module add (input ap_start, output ap_done, input [7:0] a, output [7:0] ap_return,
            output [7:0] twice);
  {setup}
  assign {{ap_done, twice}} = {{ap_start, a + a}};
  assign ap_return = a + {k};
endmodule
"""
MAKE = (
    "import bittrue\n"
    "make = lambda rtl: bittrue.Bench(rtl, lambda a: {'return': a + 1}, cases=[{'a': 5}])\n"
)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def device(folder, k=1, setup=""):
    return write(folder / "add.v", ADD.format(k=k, setup=setup)).parent


def pytest_run(folder, *files):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *files]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout


def plain_bench(folder):
    return bittrue.Bench(folder, lambda a: {"return": a + 1}, cases=[{"a": 5}])


def test_rtl_that_was_exported_again_is_read_again(tmp_path):
    bench = plain_bench(device(tmp_path))
    bench.check()
    device(tmp_path, k=2)
    with pytest.raises(AssertionError, match="expected 6, got 7"):
        bench.check()


@pytest.mark.parametrize(
    ("setup", "k", "file", "text"),
    [
        ('`include "{root}/inc/k.vh"', "`K", "inc/k.vh", "`define K {}\n"),
        ('`include "../inc/outer.vh"', "`K", "inc/k.vh", "`define K {}\n"),
        ('`define PATH "{root}/inc/k.vh"\n`include `PATH', "`K", "inc/k.vh", "`define K {}\n"),
        ('reg [7:0] r[0:0]; initial $readmemh("new/r.dat", r);', "r[0]", "rtl/new/r.dat", "{}\n"),
        ('reg [7:0] r[0:0]; initial $readmemh("{root}/r.dat", r);', "r[0]", "r.dat", "{}\n"),
    ],
    ids=["absolute", "nested", "through-a-macro", "rom-below", "rom-absolute"],
)
def test_an_include_or_a_rom_is_read_wherever_its_path_leads(tmp_path, setup, k, file, text):
    bench = plain_bench(device(tmp_path / "rtl", k, setup.replace("{root}", str(tmp_path))))
    write(tmp_path / "inc" / "outer.vh", '`include "k.vh"\n')
    write(tmp_path / "rtl" / "r.dat", "1\n")
    write(tmp_path / file, text.format(1))
    bench.check()
    write(tmp_path / file, text.format(2))
    with pytest.raises(AssertionError, match="expected 6, got 7"):
        bench.check()


@pytest.mark.parametrize(
    "held",
    [
        "for rtl in ('bad', 'good'):\n    bench = make(rtl)",
        "bench, variants = make('good'), {'wrong': make('bad')}",
        "class Suite:\n    benches = {make('good'), make('bad')}",
    ],
    ids=["rebound", "dict", "class"],
)
def test_every_bench_that_a_file_makes_is_run(tmp_path, held):
    device(tmp_path / "good"), device(tmp_path / "bad", k=2)
    write(tmp_path / "test_b.py", f"{MAKE}{held}\ndef test_own(): pass\n")
    assert "2 of 4 cases passed" in cli("sim", "test_b.py", cwd=tmp_path, status=1)
    assert "3 failed, 4 passed" in pytest_run(tmp_path, "test_b.py")[1]


def test_a_bench_that_an_imported_file_makes_for_itself_is_not_run(tmp_path):
    device(tmp_path / "good"), device(tmp_path / "bad", k=2)
    write(tmp_path / "other.py", f"{MAKE}bench = make('bad')")
    write(tmp_path / "b.py", "from other import make\nbench = make('good')")
    assert "2 of 2 cases passed" in cli("sim", "b.py", cwd=tmp_path)


@pytest.mark.parametrize("when", ["import model\n", ""], ids=["at-once", "in-the-model"])
def test_each_bench_gets_its_own_model_file(tmp_path, when):
    bench = (
        f"import bittrue\n{when}def golden(a):\n    import model\n"
        "    return {'return': a + model.K}\n"
        "bench = bittrue.Bench('../rtl', golden, cases=[{'a': 5}])"
    )
    device(tmp_path / "rtl")
    for name, k in (("right", 1), ("wrong", 2)):
        write(tmp_path / name / "model.py", f"K = {k}")
        write(tmp_path / name / f"{name}.py", bench)
    files = ["right/right.py", "wrong/wrong.py"]
    for order in (files, files[::-1]):
        printed = cli("sim", *order, cwd=tmp_path, status=1)
        assert "2 of 4 cases passed" in printed and "wrong: case-1/ideal" in printed
    assert "FAILED wrong/wrong.py" in (printed := pytest_run(tmp_path, *files)[1])
    assert "3 failed, 3 passed" in printed


def test_sim_pytest_and_check_all_run_the_corpus_beside_the_bench_file(tmp_path):
    device(tmp_path / "rtl", k="(a == 9 ? 8'd2 : 8'd1)")
    factory = MAKE.replace("rtl: bittrue", "rtl, a: bittrue").replace("'a': 5", "'a': a")
    write(tmp_path / "lib" / "factory.py", factory)
    header = "import sys\nsys.path.insert(0, 'lib')\nfrom factory import make\n"
    write(tmp_path / "finds.py", f"{header}bench = make('../rtl', 9)")
    cli("sim", "finds.py", "--out", "corpus", "--timing", "ideal", cwd=tmp_path, status=1)
    write(tmp_path / "b.py", f"{header}bench = make('../rtl', 5)")
    assert "corpus/" in cli("sim", "b.py", cwd=tmp_path, status=1)
    assert "corpus/" in pytest_run(tmp_path, "b.py")[1]
    check = [sys.executable, "-c", "import b; b.bench.check()"]
    assert "corpus/" in subprocess.run(check, cwd=tmp_path, capture_output=True, text=True).stderr


def test_a_folder_with_a_built_in_name_is_pointed_out(tmp_path):
    device(tmp_path / "fast" / "bad", k=2)
    write(tmp_path / "fast" / "bench.py", f"{MAKE}bench = make('bad')")
    printed = cli("sim", "fast", "--case", "no such case", cwd=tmp_path, status=2)
    assert "To run fast/bench.py, write fast/" in printed
    assert "expected 6, got 7" in cli("sim", "fast/", cwd=tmp_path, status=1)


@pytest.mark.parametrize("returned", ["{'return': a + 1}", "{'return': a + 1, 'twice': None}"])
def test_a_skipped_or_omitted_output_is_named_in_every_view(tmp_path, returned):
    device(tmp_path / "rtl")
    write(tmp_path / "b.py", MAKE.replace("{'return': a + 1}", returned) + "bench = make('rtl')")
    printed = cli("sim", "b.py", "--json", "r.json", "--junit", "r.xml", cwd=tmp_path)
    assert json.loads((tmp_path / "r.json").read_text())["benches"][0]["unchecked"] == ["twice"]
    assert "Not compared in b: twice" in (tmp_path / "bittrue-out" / "report.html").read_text()
    under_pytest = pytest_run(tmp_path, "-W", "error", "b.py")
    for view in (printed, (tmp_path / "r.xml").read_text(), under_pytest[1]):
        assert "Not compared: twice" in view
    assert under_pytest[0] == 0


def test_text_from_an_export_stays_text_in_the_bench_that_init_writes(tmp_path):
    device(tmp_path / "rtl")
    port = [{"type": "port", "interface": "a", "name": "a"}]
    arguments = {"a=open('ran','w')": {"srcType": 'char\r"""\\', "hwRefs": port}}
    write(tmp_path / "rtl" / "x_data.json", json.dumps({"Top": "add", "Args": arguments}))
    cli("init", "rtl", "--out", "b.py", cwd=tmp_path)
    assert "def model(a):" in (tmp_path / "b.py").read_text()
    assert "fill in the model" in cli("sim", "b.py", cwd=tmp_path, status=2)
    assert not (tmp_path / "ran").exists()

"""Finding a project's sources, wherever it was written."""

import json

import pytest
from export_support import VERILOG, under, write
from support import cli

from bittrue.testbenches.readers.gather import gather
from bittrue.testbenches.readers.vitis.project import read_project

CODE = {
    "src/gain.cpp": "void gain(int n) {}",
    "src/inc/gain.h": "void gain(int);",
    "src/tb.cpp": "void gain(int); int main() { gain(1); }",
    "src/in.dat": "",
}
APP = """<project xmlns="com.autoesl.autopilot.project" name="prj" top="gain">
<Simulation argv="7 'a b'"/><files xmlns="">
<file name="{0}gain.cpp" tb="false" cflags="-DN=8 -I&quot;{0}inc&quot; -fplugin=evil.so"/>
<file name="{1}tb.cpp" tb="1"/><file name="{1}in.dat" tb="1"/><file name="lost.dat" tb="1"/>
</files></project>"""
LISTINGS = {
    "app": {"prj/hls.app": APP.format("src/", "../../src/")},
    "windows": {"prj/vivado_hls.app": APP.format(*["C:\\Users\\a b\\old\\SRC\\"] * 2)},
    "config": {
        "hls_config.cfg": "[hls]\r\nsyn.top=gain\r\nsyn.file=src/gain.cpp\r\ntb.file=src/tb.cpp\r\n"
        "syn.cflags=-DN=8\r\nsyn.file_cflags=src/gain.cpp,-I src/inc\r\ntb.file=src/in.dat\r\n"
        "tb.file=lost.dat\r\ncsim.argv=7 'a b'\r\n"
    },
    "script": {
        "prj/sol/script.tcl": "exec touch ran\nset dir src\nset_top gain\n# add_files old.cpp\n"
        'add_files $dir/gain.cpp -cflags "-DN=8 \\\n -I${dir}/inc"\n'
        "add_files -tb {src/tb.cpp src/in.dat lost.dat}\ncsim_design -argv {7 'a b'}\n"
    },
}


def found(tmp_path, files):
    root = write(tmp_path / "moved here", under("prj/sol/syn/verilog", VERILOG) | files)
    return root, read_project(gather(root / "prj/sol"))


@pytest.mark.parametrize("listing", LISTINGS)
def test_each_project_file_gives_the_same_project(tmp_path, listing):
    root, project = found(tmp_path, CODE | LISTINGS[listing])
    (source,), (test_bench,) = project.sources, project.test_bench
    assert (project.top, source.path) == ("gain", root / "src/gain.cpp")
    assert source.flags == ("-DN=8", f"-I{root / 'src/inc'}")
    assert (test_bench.path, project.data) == (root / "src/tb.cpp", (root / "src/in.dat",))
    assert (project.arguments, project.missing) == (("7", "a b"), ("lost.dat",))
    assert not list(tmp_path.rglob("ran"))


@pytest.mark.parametrize(
    ("reported", "used"), [("v1/first.cpp",) * 2, ("v1/deleted.cpp", "src/gain.cpp")]
)
def test_an_older_solution_keeps_the_source_that_it_was_made_from(tmp_path, reported, used):
    report = json.dumps({"Top": "gain", "Files": {"CSource": [f"../../{reported}"]}})
    older = {"v1/first.cpp": "void gain(int n) { }", "prj/sol/s_data.json": report}
    root, project = found(tmp_path, CODE | LISTINGS["app"] | older)
    assert [each.path for each in project.sources] == [root / used]


def test_with_no_project_file_the_top_is_looked_for(tmp_path):
    root, project = found(tmp_path, CODE | {"prj/sol/s_data.json": '{"Top": "gain"}'})
    assert [each.path for each in project.sources] == [root / "src/gain.cpp"]
    assert [each.path for each in project.test_bench] == [root / "src/tb.cpp"]


def test_two_sources_that_differ_are_not_chosen_between(tmp_path):
    twins = {"a/gain.cpp": "void gain(int n) {}", "b/gain.cpp": "void gain(char n) {}"}
    root, project = found(tmp_path, twins | {"prj/sol/s_data.json": '{"Top": "gain"}'})
    assert not project.sources
    output = cli("cosim", root / "prj/sol", cwd=tmp_path, status=2)
    assert "the C++ of gain was not found" in output and "--source" in output


def test_inspect_compiles_nothing(tmp_path):
    root, _ = found(tmp_path, CODE | LISTINGS["app"] | {"src/gain.cpp": "#error compiled"})
    assert "m_axi_gmem" in cli("inspect", root / "prj/sol", cwd=tmp_path)
    assert "#error compiled" in cli("sim", root / "prj/sol", cwd=tmp_path, status=2)

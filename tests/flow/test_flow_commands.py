"""`bittrue flow`, and its drawing."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from flow_support import large_graph, random_graph
from support import ROOT, cli

from bittrue import flow
from bittrue.reports.flow_drawing import draw

HALVE = ROOT / "examples" / "flow" / "halve.flow"
SVG = "{http://www.w3.org/2000/svg}"


def test_from_overflow_to_a_safe_run(tmp_path, camera, camera_path):
    def command(*words, status):
        output = cli("flow", *words, "--json", "r.json", cwd=tmp_path, status=status)
        return output, json.loads((tmp_path / "r.json").read_text())

    data = ("--data", f"image={camera_path}", "--data", "corner=0")
    output, before = command("analyze", HALVE, "--svg", "before.svg", status=1)
    assert "UNSAFE" in output
    assert before["bounds"]["GQ"] == {
        "indicator": "GQ-p", "tokens": 32, "size": 16, "cut": {"pixels": 32}
    }  # fmt: skip
    assert "Unsafe: halve.flow" in (tmp_path / "before.svg").read_text()
    assert command("run", HALVE, *data, status=1)[1]["fault"]["kind"] == "overflow"
    _, repair = command("repair", HALVE, status=0)
    assert command("analyze", repair["graph"], status=0)[1]["safe"]
    _, run = command("run", repair["graph"], *data, status=0)
    assert run["work"] == before["work"] + repair["overhead"]
    assert run["outputs"]["small"][0] == (camera[:2, :2].sum() + 2) // 4


def test_no_repair_writes_no_graph(tmp_path):
    (tmp_path / "g.flow").write_text(f"bittrue-flow 1\na = input {'0 ' * 99}\no = output a")
    assert "99 tokens of a" in cli("flow", "repair", "g.flow", cwd=tmp_path, status=1)
    assert [path.name for path in tmp_path.iterdir()] == ["g.flow"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("analyze", "absent.flow"), "cannot read absent.flow"),
        (("repair", "g.flow", "--out", "g.flow"), "is an input"),
        (("run", "g.flow"), "--data image=FILE"),
        (("run", "g.flow", "--data", "x.png"), "give NAME=VALUE, for one of image, corner"),
        (("run", "g.flow", "--data", "corner=a"), "node corner: input takes"),
    ],
)
def test_bad_input(tmp_path, words, message):
    (tmp_path / "g.flow").write_bytes(HALVE.read_bytes())
    assert message in cli("flow", *words, cwd=tmp_path, status=2)


def test_other_commands_do_not_load_the_package():
    code = "import sys, bittrue.cli.app; print({'networkx', 'bittrue.flow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_drawing_has_every_node_and_arc_and_escapes_the_title():
    for graph in (*map(random_graph, range(30)), large_graph(100)):
        root = ElementTree.fromstring(draw("<script>&\x01", graph, flow.analyze(graph)))
        assert root.find(f"{SVG}title").text == "<script>&?"
        assert graph.nodes.keys() <= {text.text for text in root.iter(f"{SVG}text")}
        assert len(root.findall(f"{SVG}polyline")) == len(graph.arcs)

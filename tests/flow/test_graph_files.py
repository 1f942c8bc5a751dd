"""What a graph may be, and its text form."""

import numpy as np
import pytest
from flow_support import graph_of, random_graph
from support import ROOT

from bittrue import InputError, flow
from bittrue.flow import Node

SAMPLE = ROOT / "tests" / "samples" / "graph-v1.flow"


def loaded(tmp_path, content):
    (tmp_path / "g.flow").write_bytes(content.encode() if isinstance(content, str) else content)
    return flow.load(tmp_path / "g.flow")


def test_version_1_still_means_the_same():
    run = flow.run(flow.load(SAMPLE), {"table": np.arange(8).reshape(2, 4)})
    sums = [15, 30, 44, 57, 69, 80, 90, 99]
    assert run.outputs == {"sums": sums, "starts": [0, -4], "ends": [57, 99]}


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: ("\ufeff" + text).encode("utf-16-be"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " # café\n\n").encode("cp1252"),
        lambda text: text.replace(" ", "\t\xa0").rstrip(),
        lambda text: text.replace("=", " = ").replace("[", " [ ").replace("0 4", "0, 4"),
        str.upper,
    ],
)
def test_a_file_saved_another_way_is_the_same_graph(tmp_path, resave):
    assert loaded(tmp_path, resave(SAMPLE.read_text())) == flow.load(SAMPLE)


def test_saving_loses_nothing(tmp_path):
    for graph in (flow.load(SAMPLE), *map(random_graph, range(50))):
        flow.save(graph, tmp_path / "g.flow")
        assert flow.load(tmp_path / "g.flow") == graph


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("x = addd a 1", "line 3: node x: there is no operation 'addd'. Did you mean add?"),
        ("x = add a", "node x: add takes two nodes, or a node and a number"),
        ("x = add a 1.5", "node x: '1.5' is not a whole number"),
        ("x = add a 4294967296", "node x: a number does not fit in 32 bits"),
        ("x = add a a[0", "node x: '[' is not"),
        ("x = add a b", "node x: it reads b, and no node has that name"),
        ("x = add a a", "node a: x and x both read it; add a copy"),
        ("x = neg a.2", "node x: it reads a.2, but only generate and sync"),
        ("x = neg a[0]", "node x: initial tokens wait in a DMQ"),
        ("x = neg a count=2", "node x: neg has no count"),
        ("x = generate a count=0", "node x: count must be from 1 to 16,777,216"),
        ("x = generate a count=two", "node x: count must be a whole number"),
        ("x = generate a size=2", "node x: 'size=2': count and step"),
        ("x = consume a count=3", "node x: it gets 4 tokens, not a multiple of its count, 3"),
        ("x = load a a", "node x: a is not a memory"),
        ("m = memory 1 1\nx = neg m", "node x: m is a memory"),
        ("x = neg a\nx = neg a", "node x: another node has this name"),
        ("x = neg a\nb = input 1", "node b: nothing reads it"),
        ("b = input 1\nx = add a b", "node x: its operands must bring equally many tokens"),
        ("x = copy s\ns = add a x", "node s: the loop s -> x -> s can never start"),
        ("b = generate a count=999999\nx = generate b count=999999", "node x: it would make"),
        ("2x = neg a", "node '2x': a name is"),
        ("x neg a", "line 3: 'x neg a' is not of the form"),
        ("x = input" + " 1" * 4097, "node x: it lists more than 4,096"),
        ("".join(f"n{i} = input 1\n" for i in range(5000)), "node n4095: a graph has at most"),
    ],
    ids=lambda value: value[:30],
)
def test_a_malformed_graph_names_the_node(tmp_path, lines, message):
    with pytest.raises(InputError) as caught:
        loaded(tmp_path, f"bittrue-flow 1\na = input 1 2 3 4\n{lines}\nout = output x")
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "starts with the line 'bittrue-flow 1'"),
        (b"\x89PNG\0\xff", "starts with the line"),
        (b"bittrue-flow 2", "version is 2, .* Install a newer bittrue"),
        (b"bittrue-flow 1", "no output"),
        (bytes(1 << 21), "is too large"),
    ],
    ids=range(5),
)
def test_other_files_are_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        loaded(tmp_path, content)


def test_python_takes_numpy_integers_but_no_floats():
    nodes = [Node("A", "input", *np.arange(2)), Node("o", "output", "a")]
    assert flow.Graph(nodes) == graph_of("o output a; a input 0 1")
    with pytest.raises(InputError, match=r"node a: 0\.5 is not a whole number"):
        Node("a", "input", 0.5)

"""Repair, on chosen graphs, on the examples and on random graphs."""

import dataclasses

import cv2
import numpy as np
import pytest
from flow_support import graph_of, random_graph, trial
from support import ROOT

from bittrue import flow
from bittrue.flow import _analysis, _methods, _progress, _repair

TILE = np.s_[100:164, 200:264]


def values(count):
    return " ".join(map(str, range(count)))


LONG = "a input 0; g generate a count=64; h generate g count=8 step=3; o output h"
BURST = f"a input {values(16)}; c copy a; x output c; y output c; z output c"
PARALLEL = f"a input {values(9)}; c copy a; g generate c count=20; h generate c count=20; x output g; y output h"  # noqa: E501
WIDE = "a input 0; c copy a; " + "; ".join(f"x{n} output c" for n in range(60))
STARVED = "a input 1 2; q queue a g[0]; o output q count=2; g generate o count=2"


@pytest.mark.parametrize(
    ("text", "methods"), [(LONG, "a"), (BURST, "b"), (PARALLEL, "c"), (WIDE, "bc")], ids=range(4)
)
def test_each_method_is_chosen_where_it_is_cheapest(text, methods):
    assert trial(graph_of(text), 0).methods == set(methods)


def test_a_dearer_safe_repair_is_passed_over():
    graph = graph_of(BURST)
    held = _methods.hold(_methods.Candidate(graph), 16).graph
    assert flow.analyze(held).safe
    assert flow.repair(graph).overhead == 16 < held.work - graph.work


def test_a_process_can_end_in_the_middle_of_a_count():
    graph = graph_of("a input 0; g generate a count=48; c consume g count=2; o output c")
    held = _methods.hold(_methods.Candidate(graph), 16).graph
    assert flow.run(held).outputs == {"o": list(range(1, 48, 2))}


def test_a_safe_graph_is_left_alone():
    fixed = flow.repair(graph_of(LONG)).graph
    again = flow.repair(fixed)
    assert (again.graph, again.changes, again.overhead) == (fixed, (), 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STARVED, "node q may deadlock"),
        (f"a input {values(40)}; b input {values(40)}; x add a b; o output x", "40 tokens of a"),
        ("a input 0; g generate a count=37; c copy g; x add c c; o output x", "prime factor"),
    ],
    ids=range(3),
)
def test_a_graph_past_repair_gets_the_reason(text, message):
    with pytest.raises(flow.RepairError, match=message):
        flow.repair(graph_of(text))


def test_the_search_ends_at_its_limit(monkeypatch):
    monkeypatch.setattr(_repair, "MAX_SEARCHED_NODES", 5)
    with pytest.raises(flow.RepairError, match="GQ-p is 64, most of all at node h, and the search"):
        flow.repair(graph_of(LONG))


def sobel(image, _):
    gx, gy = (cv2.Sobel(image, cv2.CV_16S, *order) for order in ((1, 0), (0, 1)))
    return {"edges": np.minimum(abs(gx) + abs(gy), 255)[TILE]}


def blur(image, _):
    return {"blurred": cv2.GaussianBlur(image, (3, 3), 0)[100:148, 200:248]}


def halve(image, _):
    return {"small": cv2.resize(image[TILE], (32, 32), interpolation=cv2.INTER_AREA)}


def motion(before, after):
    _, mask = cv2.threshold(cv2.absdiff(before, after)[TILE], 20, 255, cv2.THRESH_BINARY)
    return {"mask": mask, "total": np.array(cv2.countNonZero(mask))}


@pytest.mark.parametrize(
    ("model", "most"), [(sobel, 0.05), (blur, 0.036), (halve, 0.062), (motion, 0.074)]
)
def test_an_example_overflows_until_it_is_repaired(camera, model, most):
    graph = flow.load(ROOT / "examples" / "flow" / f"{model.__name__}.flow")
    frames = camera, np.roll(camera, 2, axis=1)
    memories = [node.name for node in graph.nodes.values() if node.op == "memory"]
    data = dict(zip(memories, frames, strict=False))
    with pytest.raises(flow.RingError, match="overflows"):
        flow.run(graph, data)
    repair = flow.repair(graph)
    run = flow.run(repair.graph, data)
    assert run.outputs == {name: x.ravel().tolist() for name, x in model(*frames).items()}
    assert run.work - graph.work == repair.overhead <= most * graph.work


def test_random_graphs():
    trials = [trial(random_graph(seed), seed) for seed in range(110)]
    assert 3 * sum(each.overflowed for each in trials) >= len(trials)
    assert {"safe", "repaired", "deadlocks"} <= {each.outcome for each in trials}
    assert sum(each.outcome == "refused" for each in trials) <= 2
    assert set().union(*(each.methods for each in trials)) == set("abc")


def altering(monkeypatch, owner, name, change):
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: change(original(*arguments)))


def lowered(bound):
    return dataclasses.replace(bound, tokens=bound.tokens - 1)


def dearer(repair):
    return dataclasses.replace(repair, overhead=repair.overhead + 1)


def undone(repair):
    return dataclasses.replace(repair, graph=graph_of(LONG))


@pytest.mark.parametrize(
    ("text", "owner", "name", "change", "message"),
    [
        (LONG, _analysis.Analyzer, "gq", lowered, "GQ exceeds its bound"),
        (STARVED, _analysis.Analyzer, "dq", lambda b: dataclasses.replace(b, tokens=0), "DQ exce"),
        (LONG, _progress.Progress, "maxflow", lambda n: min(n, 63), "exceeds its Maxflow"),
        (STARVED, _progress.Progress, "starved", lambda _: (), "deadlock is mispredicted"),
        (LONG, flow, "repair", undone, "the repaired graph fails"),
        (LONG, _methods, "wrap", lambda step: step + 1, "the results changed"),
        (LONG, flow, "repair", dearer, "the overhead is mispredicted"),
    ],
    ids=range(7),
)
def test_each_check_catches_a_planted_bug(monkeypatch, text, owner, name, change, message):
    altering(monkeypatch, owner, name, change)
    with pytest.raises(AssertionError, match=message):
        trial(graph_of(text), 0)

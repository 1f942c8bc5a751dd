"""The analysis, against its definitions."""

import itertools

import pytest
from flow_support import graph_of, large_graph, random_graph

from bittrue import flow


def bounds(text):
    return {queue: bound.tokens for queue, bound in flow.analyze(graph_of(text)).bounds.items()}


def test_maxflow_follows_from_each_nodes_function():
    graph = graph_of("a input 1 2 3; g generate a count=4; c consume g count=6; o output c")
    assert flow.analyze(graph).maxflow == (3, 12, 2)


def test_the_critical_cut_takes_the_heaviest_place_on_each_branch():
    graph = graph_of(
        "a input 1 2; c copy a; g generate c count=3; h generate g; o output h;"
        "k generate c count=5; p output k"
    )
    gq = flow.analyze(graph).bounds["GQ"]
    assert (gq.tokens, gq.cut) == (8, {"h": 6, "k": 2})


def test_without_feedback_the_cut_is_the_heaviest_of_all_cuts():
    graphs = (random_graph(seed) for seed in range(400))
    small = [g for g in graphs if len(g.nodes) <= 11 and not any(a.initial for a in g.arcs)]
    assert len(small) > 50
    for graph in small:
        heaviest = 0
        for chosen in itertools.product((False, True), repeat=len(graph.nodes)):
            done = dict(zip(graph.nodes, chosen, strict=True))
            if all(done[arc.source] >= done[arc.target] for arc in graph.arcs):
                cut = (arc for arc in graph.arcs if done[arc.source] > done[arc.target])
                into_gq = (arc for arc in cut if graph.nodes[arc.target].op == "generate")
                heaviest = max(heaviest, sum(map(graph.traffic, into_gq)))
        assert flow.analyze(graph).bounds["GQ"].tokens == heaviest


def test_a_window_limits_what_is_inside_it():
    text = "a input 0; g generate a count=16; q queue g o[0,0]; h generate q count=8; o output h count=8"  # noqa: E501
    assert flow.analyze(graph_of(text)).maxflow == (1, 16, 2, 2, 16)


def test_windows_in_series_hold_more_than_any_one_cut():
    credit = ",".join("0" * 12)
    graph = graph_of(
        "a input 0; s generate a count=24;"
        f"q queue s c[{credit}]; g generate q; c copy g;"
        f"r queue c o[{credit}]; h generate r count=99; o output h count=99"
    )
    analysis = flow.analyze(graph)
    pairs = zip(graph.arcs, analysis.maxflow, strict=True)
    in_series = [most for arc, most in pairs if graph.nodes[arc.target].op == "generate"]
    assert max(in_series) == 12 < flow.run(graph, unbounded=True).peaks["GQ"]
    assert analysis.bounds["GQ"].tokens == 24


def test_the_priority_rule_makes_a_long_narrow_stream_safe():
    narrow = "a input 0; g generate a count=100000; c copy g; x output c; y output c; z output c"
    # Seven in DQ, two on the ring and the new one can each become three.
    assert bounds(narrow) == {"DMQ": 0, "GQ": 1, "DQ": 30}
    assert bounds(narrow + "; w output c")["DQ"] > 32


@pytest.mark.parametrize(("credit", "starved"), [("0,0,0", ("q",)), ("0,0,0,0", ())])
def test_a_loop_needs_the_tokens_that_it_counts(credit, starved):
    text = f"a input 1 2 3 4; q queue a g[{credit}]; o output q count=4; g generate o count=4"
    analysis = flow.analyze(graph_of(text))
    assert (analysis.starved, analysis.safe) == (starved, not starved)


def test_counts_in_series_are_no_deadlock():
    graph = graph_of(
        "a input 1 2 3; q queue a o[0]; g generate q count=4; c consume g count=4;"
        "h generate c count=4; o output h count=4"
    )
    assert flow.analyze(graph).safe


def test_a_large_graph():
    graph = large_graph(300)
    analysis, run = flow.analyze(graph), flow.run(graph, unbounded=True)
    assert all(0 < run.peaks[queue] <= bound.tokens for queue, bound in analysis.bounds.items())

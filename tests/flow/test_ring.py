"""The model, against cases worked out on paper."""

import numpy as np
import pytest
from flow_support import graph_of

from bittrue import InputError, flow


def fault_of(text):
    with pytest.raises(flow.RingError) as caught:
        flow.run(graph_of(text))
    return caught.value


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("neg a", [7, -3]),
        ("abs a", [7, 3]),
        ("not a", [6, -4]),
        ("add a 2147483647", [2**31 - 8, -(2**31) + 2]),
        ("sub 1 a", [8, -2]),
        ("mul a -2", [14, -6]),
        ("min a 0", [-7, 0]),
        ("max a 0", [0, 3]),
        ("and a 6", [0, 2]),
        ("or a 6", [-1, 7]),
        ("xor a 1", [-8, 2]),
        ("shl a 33", [-14, 6]),
        ("shr a 1", [-4, 1]),
        ("lt a 3", [1, 0]),
        ("gt a -7", [0, 1]),
        ("eq a 3", [0, 1]),
        ("generate a count=3 step=-2", [-7, -9, -11, 3, 1, -1]),
        ("consume a count=2", [3]),
    ],
)
def test_instructions(instruction, expected):
    run = flow.run(graph_of(f"a input -7 3; x {instruction}; o output x"))
    assert run.outputs == {"o": expected}


def test_timing_changes_the_cycles_but_not_the_pairs():
    graph = graph_of("a input 10 20 30; b input 1 2 3; x sub a b[5]; o output x")
    runs = [flow.run(graph, seed=seed) for seed in range(20)]
    assert all(run.outputs == {"o": [5, 19, 28]} and run.work == 9 for run in runs)
    assert len({run.cycles for run in runs}) > 5
    assert flow.run(graph, seed=3) == runs[3]


def filling(queue, tokens):
    if queue == "DMQ":
        return f"a input 0; g generate a count={tokens}; h generate g.2 count={tokens}; x add g h; o output x"  # noqa: E501
    if queue == "GQ":
        return f"a input 0; g generate a count={tokens}; x generate g count=99; o output x"
    return "a input 0; c copy a; " + "; ".join(f"x{n} output c" for n in range(tokens))


@pytest.mark.parametrize(("queue", "size"), [("DMQ", 16), ("GQ", 16)])
def test_a_queue_holds_its_size_and_no_more(queue, size):
    assert flow.run(graph_of(filling(queue, size))).peaks[queue] == size
    fault = fault_of(filling(queue, size + 1))
    assert fault.kind == "overflow"
    assert str(fault).startswith(f"{queue} overflows")
    assert str(fault).endswith("node x")
    assert flow.run(graph_of(filling(queue, 40)), unbounded=True).peaks[queue] == 40


def test_dq_holds_32():
    # The last two results are still on the ring when the unit is free again.
    assert flow.run(graph_of(filling("DQ", 34))).peaks["DQ"] == 32
    assert str(fault_of(filling("DQ", 35))).startswith("DQ overflows")


def test_a_busy_dq_goes_before_gq():
    run = flow.run(graph_of("a input 0; g generate a count=500; o output g"))
    assert run.peaks["DQ"] == 8
    assert run.outputs["o"] == list(range(500))


def test_deadlock():
    fault = fault_of(
        "a input 1 2 3 4; q queue a back[0]; o output q count=2; back generate o count=2"
    )
    assert fault.kind == "deadlock"
    assert "q lacks back" in str(fault)
    assert fault.run.outputs == {"o": [1]}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({}, "node m: this memory needs data"),
        ({"m": np.zeros((3, 2), int)}, r"node m: its data must have the shape \(2, 3\)"),
        ({"m": np.zeros(6)}, "node m: its data must be whole numbers"),
        ({"m": [2**31] * 6}, "node m: its data must be whole numbers"),
        ({"m": range(6), "a": -1}, "node x: address -1 is outside m"),
        ({"x": 1}, "x is no input or memory"),
    ],
)
def test_bad_data(data, message):
    with pytest.raises(InputError, match=message):
        flow.run(graph_of("m memory 2 3; a input 0; x load m a; o output x"), data)


def test_an_endless_run_is_refused():
    with pytest.raises(InputError, match="the limit is 33,554,432"):
        flow.run(graph_of("a input 0 1 2; g generate a count=16777216; o output g"))

"""The memory planner, played on a buffer whose every byte knows which value it holds."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bittrue.errors import InputError
from bittrue.golden.ternary import Requant, Window
from bittrue.networks.engine import planner
from bittrue.networks.network import INPUT, Input, Layer, Network


def conv(name, source, shape, outputs):
    ones = np.ones(outputs, int)
    weights, requant = np.ones((outputs, shape[0], 1, 1), np.int8), Requant(ones, ones, ones)
    return Layer(
        name, "conv", (source,), (outputs, *shape[1:]), Window(), weights, ones, 1, requant
    )


@st.composite
def graphs(draw):
    """Any wiring of device layers, host layers and concatenations, with a range of it."""
    shapes, layers = {INPUT: (draw(st.integers(1, 5)), 2, 3)}, []
    for name in (f"n{index}" for index in range(draw(st.integers(1, 12)))):
        op = draw(st.sampled_from(["conv", "conv", "maxpool", "concat", "concat", "add", "resize"]))
        first = draw(st.sampled_from(list(shapes)[::-1]))
        channels, height, width = shape = shapes[first]
        alike = [other for other in shapes if shapes[other][1:] == shape[1:]]
        inputs = [
            first,
            *draw(st.lists(st.sampled_from(alike), max_size=3 * (op in ("concat", "add")))),
        ]
        if op == "concat":
            shape = (sum(shapes[each][0] for each in inputs), height, width)
        elif op == "resize" and height < 8:
            shape = (channels, 2 * height, 2 * width)
        layer = Layer(name, op, tuple(inputs), shape)
        layers.append(conv(name, first, shape, draw(st.integers(1, 40))) if op == "conv" else layer)
        shapes[name] = layers[-1].shape
    read = {name for layer in layers for name in layer.inputs}
    outputs = (x.name for x in layers if x.name not in read or draw(st.integers(0, 5)) == 0)
    first, last = sorted(draw(st.tuples(*[st.integers(0, len(layers) - 1)] * 2)))
    network = Network("drawn", Input(shapes[INPUT]), tuple(layers), tuple(outputs))
    return network, layers if draw(st.booleans()) else layers[first : last + 1]


def play(network, layers, plan):
    """Each tensor's values are unique numbers. Every read must find the right ones."""
    memory, counter = np.full(plan.size_bytes, -1), itertools.count()
    values = {}

    def cells(view):
        channel, row, column = np.indices(view.shape)
        return view.offset + channel + row * view.row_step + column * view.pixel_step

    def fresh(name):
        shape = network.shape_of(name)
        values[name] = (next(counter) << 32) + np.arange(math.prod(shape)).reshape(shape)
        if name in plan.homes and name not in plan.steps:
            memory[cells(plan.homes[name])] = values[name]

    def check(name, view):
        assert (memory[cells(view)] == values[name]).all(), f"{name} was overwritten"

    made = [layer.name for layer in layers]
    for name in {name for layer in layers for name in layer.inputs} - set(made):
        fresh(name)
    for layer in layers:
        step = plan.steps.get(layer.name)
        views = step.sources if step else [plan.homes.get(name) for name in layer.inputs]
        for name, view in zip(layer.inputs, views, strict=True):
            if step and name not in plan.homes:
                memory[cells(view)] = values[name]
        if step and layer.op == "concat":
            values[layer.name] = np.concatenate([values[name] for name in layer.inputs])
        else:
            fresh(layer.name)
        for write in (False, True):  # The output is written while the input is still being read.
            if step and write:
                memory[cells(step.target)] = values[layer.name]
            for name, view in zip(layer.inputs, views, strict=True):
                if view:
                    check(name, view)
    for name in network.results_of(layers):
        if name in plan.homes:
            check(name, plan.homes[name])


@settings(max_examples=max(settings().max_examples, 300))
@given(graphs(), st.sampled_from(planner.POLICIES))
def test_no_live_tensor_is_overwritten(graph, policy):
    play(*graph, planner.plan(*graph, policy))


def test_that_property_fails_for_a_planner_that_frees_a_step_early(monkeypatch):
    allocate = planner._allocate

    def early(blocks):
        for block in blocks:
            block.last -= 1
        return allocate(blocks)

    monkeypatch.setattr(planner, "_allocate", early)
    layers = (conv("a", INPUT, (4, 2, 2), 4), conv("b", "a", (4, 2, 2), 4))
    network = Network("chain", Input((4, 2, 2)), layers, ("b",))
    with pytest.raises(AssertionError, match="was overwritten"):
        play(network, layers, planner.plan(network, layers, "ours"))


def test_a_chain_needs_only_its_largest_pair():
    layers = tuple(conv(f"n{k}", f"n{k - 1}" if k else INPUT, (64, 4, 4), 64) for k in range(9))
    network = Network("chain", Input((64, 4, 4)), layers, ("n8",))
    plans = [planner.plan(network, layers, policy) for policy in planner.POLICIES]
    assert [plan.size_bytes for plan in plans] == [2048] * 3
    assert [plan.read_bytes for plan in plans] == [9 * 1024, 1024, 1024]
    assert [len(plan.reused) for plan in plans] == [0, 8, 8]


def test_a_buffer_past_the_limit_is_refused():
    layers = (conv("a", INPUT, (1, 8192, 8192), 8),)
    with pytest.raises(InputError, match="the limit is 536,870,912"):
        planner.plan(Network("big", Input((1, 8192, 8192)), layers, ("a",)), layers, "ours")

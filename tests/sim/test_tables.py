"""Calls that run as one table give what they give when each is planned by itself."""

import json

import numpy as np
import pytest
from export_support import write
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from same_support import outcome
from support import ADDER, DEVICES

import bittrue
from bittrue.golden import fixed
from bittrue.testbenches.calls.tables import ResultTable

# In the shape of an hls4ml network. With `mode` 1 it skips a write, and with 2 it never ends.
LAYER = """
(* CORE_GENERATION_INFO="layer,hls_ip,{HLS_INPUT_ARCH=pipeline}" *)
module layer (
    input ap_clk, input ap_rst, input ap_start, output ap_done, output ap_idle, output ap_ready,
    input [47:0] x, input x_ap_vld, input [1:0] mode, input [31:0] scale,
    output reg [11:0] y_0, y_1, output y_0_ap_vld, y_1_ap_vld, output reg [31:0] ap_return
);
  reg valid, skips;
  assign ap_ready = ap_start && x_ap_vld && mode != 2;
  assign {ap_done, ap_idle} = {valid, !ap_start && !valid};
  assign {y_0_ap_vld, y_1_ap_vld} = {valid, valid && !skips};
  always @(posedge ap_clk) begin
    {valid, skips, ap_return} <= {ap_ready && !ap_rst, mode == 1, ~scale};
    {y_0, y_1} <= {x[11:0] + x[23:12], x[35:24] - x[47:36]};
  end
endmodule
"""
FORMAT = fixed.Format.parse("ap_fixed<12,4>")
PORTS = {
    "x": (f"{FORMAT}*", ["x"]),
    "mode": ("ap_uint<2>", ["mode"]),
    "scale": ("float", ["scale"]),
    "y": (f"{FORMAT}*", ["y_0", "y_1"]),
}


def layer(tmp_path):
    arguments = {
        name: {
            "index": n,
            "srcType": c_type,
            "hwRefs": [{"type": "port", "name": p} for p in ports],
        }
        for n, (name, (c_type, ports)) in enumerate(PORTS.items())
    }
    files = {
        "syn/verilog/layer.v": LAYER,
        "s_data.json": json.dumps({"Top": "layer", "Args": arguments}),
        "directives.tcl": 'set_directive_array_reshape -type complete -dim 0 "layer" x\n',
    }
    return write(tmp_path / "solution", files)


def rarely(usual, *others):
    return st.sampled_from([usual] * 40 + [*others])


def lists_of(**choices):
    """Each argument has one of its strategies in all the calls of a list."""
    chosen = st.fixed_dictionaries({name: st.sampled_from(each) for name, each in choices.items()})
    return chosen.flatmap(lambda own: st.lists(st.fixed_dictionaries(own), min_size=4, max_size=9))


REALS = st.floats(-9, 9, width=32)
SHORTS = [st.integers(-(2**15), 2**16), arrays("u2", ()), st.integers(0, 2).map(np.int8)]
WIDE = [st.integers(-(2**99), 2**100), st.integers(2**62, 2**65), st.booleans()]
LAYER_CALLS = lists_of(
    x=[
        arrays("f8", 4, elements=REALS),
        arrays("f4", (1, 4), elements=REALS),
        arrays("f8", 4, elements=REALS).map(FORMAT),
        st.integers(0, 2**48 - 1),
    ],
    mode=[st.just(0), rarely(0, 1, 1, 2, 4)],
    scale=[REALS, REALS.map(np.float32), st.integers(0, 9)],
)
PIPELINE_CALLS = lists_of(bug=[st.just(0), rarely(0, 3, 7)], a=SHORTS, offset=SHORTS)


@pytest.mark.parametrize(
    ("export", "options", "drawn"),
    [
        (layer, {"timing": "ideal"}, LAYER_CALLS),
        (layer, {"stable": ["x"]}, LAYER_CALLS),
        (DEVICES / "pipeline", {"stable": ["bug", "offset"]}, PIPELINE_CALLS),
        (ADDER, {"timing": "ideal"}, lists_of(a=WIDE, b=WIDE)),
    ],
    ids=["layer", "stable", "chain", "wide"],
)
def test_a_list_of_calls_gives_what_an_iterator_does(tmp_path, monkeypatch, export, options, drawn):
    path, options = (
        export(tmp_path) if callable(export) else export,
        options | {"watchdog_cycles": 99},
    )
    monkeypatch.setenv("PYTHONHASHSEED", "1")  # It decides the order of the aliases.
    tables, unpack = [], ResultTable.results
    monkeypatch.setattr(ResultTable, "results", lambda table: tables.append(1) or unpack(table))
    with bittrue.simulate(path, **options) as one, bittrue.simulate(path, **options) as other:

        @settings(max_examples=40, phases=[Phase.generate])
        @given(drawn)
        def check(calls):
            assert outcome(one.call_many, calls) == outcome(other.call_many, iter(calls))

        check()
    assert len(tables) > 10

"""What `bittrue init` guesses, from the Verilog and from each kind of report."""

import json

import pytest
from export_support import DATA_JSON, VERILOG, under, write
from support import cli

from bittrue.testbenches.bench import loader
from bittrue.testbenches.run.regression import draw_calls

TOP = """module top(input ap_clk, ap_rst, ap_start, output ap_done,
input [31:0] rowSums, input [31:0] byteTotal_V, input [7:0] taps_0, input [7:0] taps_1,
input [15:0] gain_V, output [6:0] lut_address0, output lut_ce0, input [7:0] lut_q0,
output [31:0] m_axi_g_ARADDR, output m_axi_g_ARVALID, m_axi_g_RREADY,
input [31:0] m_axi_g_RDATA, input m_axi_g_ARREADY, m_axi_g_RVALID); endmodule"""
OLDER = {
    "rowSums": {"dataType": "short", "dataWidth": "16", "arraySizes": ["3", "5"],
                "interfaceRef": "m_axi_g"},
    "byteTotal": {"dataType": "ap_uint", "dataWidth": "32"},
    "taps": {"dataType": "signed", "dataWidth": "8", "arraySizes": ["2"]},
    "gain": {"dataType": "ap_fixed", "dataWidth": "16"},
    "lut": {"dataType": "unsigned", "dataWidth": "8", "arraySizes": ["100"]},
}  # fmt: skip


def started(tmp_path, files):
    """Return the starter's text, its bench, and the calls of a default regression."""
    cli("init", write(tmp_path / "solution", files), "--out", "b.py", cwd=tmp_path)
    (bench,) = loader.load(str(tmp_path / "b.py"))
    return (tmp_path / "b.py").read_text(), bench, draw_calls(bench, 40, 0)


def with_pins(pins):
    return {"top.v": f"module top(input ap_start, output ap_done, {pins}); endmodule"}


def older(top="top", **changes):
    described = {name: {"type": kind} for name, kind in (OLDER | changes).items()}
    report = json.dumps({"Top": top, "Args": described})
    return {"syn/verilog/top.v": TOP, "solution1_data.json": report}


def test_vivados_report_gives_pointers_lengths_and_whole_types(tmp_path):
    _, bench, (call, *_) = started(tmp_path, older())
    assert bench.design.argument("rowSums").c_type == "short"
    assert (call["rowSums"].shape, call["rowSums"].dtype.name) == ((3, 5), "int16")
    assert call["lut"].shape == (100,) and isinstance(call["byteTotal"], int)
    assert (call["taps"].shape, call["taps"].dtype.name) == ((2,), "int8")


@pytest.mark.parametrize("files", [older(top="other"), older(lut={"arraySizes": 7})])
def test_a_report_that_is_damaged_or_of_another_top_gives_no_hint(tmp_path, files):
    text, bench, _ = started(tmp_path, files)
    assert not bench.options.types and "length guessed" in text


def test_a_pointer_is_drawn_or_returned_by_its_direction(tmp_path):
    report = json.loads(DATA_JSON.replace(" const ", ""))
    report["Args"]["src"]["direction"], report["Args"]["dst"]["direction"] = "in", "out"
    files = under("syn/verilog", VERILOG) | {"solution1_data.json": json.dumps(report)}
    text, _, calls = started(tmp_path, files)
    assert set(calls[0]) == {"src", "factor", "n"} and '"src": ...' not in text
    model = 'return {"dst": src.format(src * factor)}'
    filled = text.replace('raise NotImplementedError("fill in the model")', model)
    (tmp_path / "b.py").write_text(filled)
    assert "PASS" in cli("sim", "b.py", cwd=tmp_path)


def test_a_regression_tries_the_small_values_that_select_a_mode(tmp_path):
    _, _, calls = started(tmp_path, with_pins("input [31:0] op, input [31:0] x"))
    drawn = {call["op"] for call in calls}
    assert {0, 1, 2, 3} <= drawn and max(drawn) > 2**16


def test_sizes_are_known_in_camel_case_and_fit_their_pins(tmp_path):
    pins = "input [31:0] frameCount, input [2:0] numTaps, input rowValid"
    text, _, calls = started(tmp_path, with_pins(pins))
    assert "frameCount = draw(sizes(1, 16))" in text and "numTaps = draw(sizes(1, 7))" in text
    assert {call["rowValid"] for call in calls} == {0, 1}

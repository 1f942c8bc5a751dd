"""Finding the design: its top, its types beside a zip, and plain Verilog in several places."""

import json

import pytest
from export_support import DATA_JSON, VERILOG, read, under, write

import bittrue
from bittrue import InputError

MARK = '(* CORE_GENERATION_INFO="gain,hls_ip" *)\n'
MARKED = VERILOG | {"gain.v": VERILOG["gain.v"].replace("module gain ", f"{MARK}module gain ")}
SLICE = {"regslice_core.v": "module regslice_both(input ap_clk, input ap_rst); endmodule"}
SCALE = """
module scale #(parameter FACTOR = 2) (input [7:0] x, output [15:0] y);
`ifdef OFFSET
  assign y = x * FACTOR + `OFFSET;
`else
  assign y = x * FACTOR;
`endif
endmodule"""
JOINED = """
module both #(parameter N = 3) (input [7:0] x, output [15:0] y);
  `include "wires.vh"
  scale #(N) first (x, middle);
  negate second (middle, y);
endmodule"""


def test_an_unused_module_with_a_clock_is_not_the_top_of_a_zip(tmp_path):
    assert read(write(tmp_path / "ip.zip", under("hdl/verilog", MARKED | SLICE))).top == "gain"


def test_the_rtl_top_of_the_json_wins_over_the_c_function(tmp_path):
    report = json.loads(DATA_JSON) | {"Top": "layer"}
    old = "<profile><UserAssignments><TopModelName>layer</TopModelName></UserAssignments></profile>"
    files = {"s_data.json": json.dumps(report), "syn/report/csynth.xml": old}
    export = read(write(tmp_path / "s", under("syn/verilog", VERILOG | SLICE) | files))
    assert (export.top, export.argument("n").c_type) == ("gain", "unsigned int")


@pytest.mark.parametrize("is_current", [True, False])
def test_a_zip_takes_its_types_from_the_solution_beside_it_if_that_is_the_same(
    tmp_path, is_current
):
    write(tmp_path / "solution1", under("syn/verilog", MARKED) | {"s_data.json": DATA_JSON})
    older = MARKED["gain.v"].replace("[ 7:0] m_axi_gmem_AWLEN", "[ 3:0] m_axi_gmem_AWLEN")
    packaged = MARKED if is_current else MARKED | {"gain.v": older}
    export = read(write(tmp_path / "ip.zip", under("hdl/verilog", packaged)))
    assert export.argument("n").c_type == ("unsigned int" if is_current else None)


def test_arrays_called_i_and_o_are_two_arguments(tmp_path):
    pins = (
        "output [1:0] d_i_address0, output d_i_ce0, input [7:0] d_i_q0, "
        "output [1:0] d_o_address0, output d_o_ce0, d_o_we0, output [7:0] d_o_d0"
    )
    export = read(write(tmp_path / "rtl", {"top.v": f"module top({pins}); endmodule"}))
    assert [argument.name for argument in export.arguments] == ["d_i", "d_o"]


def test_an_axi_lite_clock_of_any_name_is_driven_with_its_reset(tmp_path):
    pins = "input  wire        ap_rst_n,"
    own = VERILOG["gain.v"].replace(pins, f"{pins} input wire bus, input wire ap_rst_n_bus,")
    export = read(write(tmp_path / "rtl", VERILOG | {"gain.v": own}))
    assert export.clocks == ("ap_clk", "bus") and export.resets["ap_rst_n_bus"] is False


@pytest.fixture
def folders(tmp_path):
    negate = "module negate(input [15:0] a, output [15:0] b); assign b = ~a; endmodule"
    write(tmp_path / "first", under("syn/verilog", {"scale.v": SCALE}))
    write(tmp_path / "second", {"negate.v": negate})
    write(tmp_path / "my top", {"both.v": JOINED, "wires.vh": "wire [15:0] middle;"})
    return [tmp_path / name for name in ("first", "second", "my top")]


def test_a_top_joins_several_folders_with_parameters_and_defines(folders, tmp_path):
    stated = {"parameters": {"N": 5}, "defines": {"OFFSET": 1}}
    with bittrue.simulate(folders, **stated) as dut:
        assert dut.call(x=10)["y"] == 0xFFFF - 51
    listed = '// The design\n+define+OFFSET=1 -GN=5\nfirst\\syn\\verilog\\scale.v\n-f "inner.f"\n'
    (tmp_path / "all.f").write_text(listed)
    (tmp_path / "inner.f").write_text('-y second\n"my top/both.v"')
    with bittrue.simulate(tmp_path / "all.f") as dut:
        assert dut.call(x=10)["y"] == 0xFFFF - 51


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("missing.v", "names 'missing.v', which is not there"),
        ("-f all.f", "includes itself"),
        ("--top x", "'--top' is not known"),
        ("/* old */ /* a.v", "a comment that starts with /. is not closed"),
        ("+define+A", "lists no Verilog"),
    ],
)
def test_a_bad_file_list_is_refused(tmp_path, text, message):
    (tmp_path / "all.f").write_text(text)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "all.f")


def test_a_parameter_that_the_top_lacks_is_refused(folders):
    with pytest.raises(InputError, match="M"):
        read(folders, parameters={"M": 1})


def test_the_json_that_a_renamed_solution_left_behind_is_not_read(tmp_path):
    stale = DATA_JSON.replace("unsigned int", "short")
    reports = {"old_data.json": stale, "sol1_data.json": DATA_JSON, "z_data.json": stale}
    export = read(write(tmp_path / "sol1", under("syn/verilog") | reports))
    assert export.argument("n").c_type == "unsigned int"

"""Floating-point cores in an export: where their parameters are found, and how they behave."""

import json

import numpy as np
import pytest
from export_support import read, under, write
from float_support import ADDER, MULTIPLIER, SAXPY, SAXPY_TYPES, SAXPY_VERILOG, core_script
from support import cli

import bittrue
from bittrue import InputError
from bittrue.testbenches.analysis import synthesis
from bittrue.testbenches.analysis.mutation.sites import find_sites

X = np.random.default_rng(0).normal(size=200).astype(np.float32)
CALL = {"a": 1.1, "b": -0.3, "x": X, "y": X}
DUE = np.float32(1.1) * X + np.float32(-0.3)
BENCH = """
import numpy as np
import bittrue

def model(a, b, x):
    return {{"y": (np.float32(a) * x + np.float32(b)) * np.float32({scale})}}

x = np.array([3, 1], np.float32)
bench = bittrue.Bench("rtl", model, cases=[dict(a=0.5, b=0.5, x=x)], types={types}, {options})
"""


def saxpy(tmp_path, **changes):
    return write(tmp_path / "rtl", SAXPY | changes)


def bench_file(tmp_path, scale=1, options=""):
    (tmp_path / "b.py").write_text(BENCH.format(scale=scale, types=SAXPY_TYPES, options=options))
    return "b.py"


@pytest.mark.parametrize("simulator", ["verilator", "icarus"])
def test_stand_ins_keep_their_latency_and_stop_with_the_clock_enable(tmp_path, simulator):
    with bittrue.simulate(saxpy(tmp_path), types=SAXPY_TYPES, simulator=simulator) as dut:
        result = dut.call(**CALL)
    assert result["y"].tobytes() == DUE.tobytes()
    assert result.ports["y"].write.memory_cycles > 0


def test_a_stand_in_with_one_stage_too_many_gives_wrong_results(tmp_path):
    late = saxpy(tmp_path, **{f"{MULTIPLIER}.tcl": core_script(MULTIPLIER, "Multiply", 3)})
    with bittrue.simulate(late, types=SAXPY_TYPES, timing="ideal") as dut:
        y = dut.call(**CALL)["y"]
    assert (y != DUE).all() and (y[1:] == DUE[:-1]).all()


GENERICS = {
    "C_HAS_MULTIPLY": 1, "C_HAS_ADD": 0, "C_A_WIDTH": 32, "C_A_FRACTION_WIDTH": 24,
    "C_RESULT_WIDTH": 32, "C_RESULT_FRACTION_WIDTH": 24, "C_LATENCY": 2, "C_THROTTLE_SCHEME": 3,
    "C_HAS_ACLKEN": 1, "C_HAS_ARESETN": 0,
}  # fmt: skip
SETTINGS = " ".join(w for w in SAXPY[f"{MULTIPLIER}.tcl"].split("[list")[1].split() if w != "\\")
SUBCORE = {"Vlnv": "xilinx.com:ip:floating_point:7.1", "Name": MULTIPLIER, "Params": SETTINGS}
REST = {name: text for name, text in SAXPY.items() if MULTIPLIER not in name}
DESCRIPTIONS = {
    "json": under("syn/verilog", REST)
    | {"s_data.json": json.dumps({"Top": "saxpy", "SubcoreInfo": {"Ip": [SUBCORE]}})},
    "wrapper.zip": under("hdl/verilog", REST)
    | {
        f"hdl/ip/{MULTIPLIER}.v": f"module {MULTIPLIER} (input aclk);\nfloating_point_v7_1_11 #("
        + ", ".join(f".{name}({value})" for name, value in GENERICS.items())
        + ") inst ();\nendmodule"
    },
    "vhdl.zip": under("hdl/verilog", REST)
    | {
        f"hdl/ip/{MULTIPLIER}.vhd": "U0 : floating_point_v7_1_6 GENERIC MAP ("
        + ", ".join(f"{name} => {value}" for name, value in GENERICS.items())
        + ");"
    },
}


@pytest.mark.parametrize("name", DESCRIPTIONS)
def test_each_description_of_a_core_gives_the_same_stand_in(tmp_path, name):
    scripted, other = read(saxpy(tmp_path)), read(write(tmp_path / name, DESCRIPTIONS[name]))
    cores = [(core.operation, core.latency_cycles) for core in other.stand_ins]
    assert cores == [("add", 3), ("multiply", 2)]
    assert other.rtl_hash == scripted.rtl_hash


def test_a_users_own_model_of_a_core_wins(tmp_path):
    own = f"""module {MULTIPLIER} (input aclk, aclken, s_axis_a_tvalid, s_axis_b_tvalid,
        input [31:0] s_axis_a_tdata, s_axis_b_tdata, output m_axis_result_tvalid,
        output [31:0] m_axis_result_tdata); endmodule"""
    export = read(saxpy(tmp_path, **{"mine.v": own}))
    assert [core.module for core in export.stand_ins] == [ADDER] and "mine.v" in export.sources


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("", f"these modules have no source: {MULTIPLIER}. Copy their files"),
        (
            f"create_ip -name fir_compiler -module_name {MULTIPLIER}",
            rf"vendor cores cannot be simulated .*: {MULTIPLIER} \(fir_compiler\)",
        ),
        (core_script(MULTIPLIER, "Multiply", 2, flow_control="Blocking"), "not NonBlocking"),
        (core_script(MULTIPLIER, "Multiply", 2, has_a_tuser="true"), "it has has_a_tuser"),
        (core_script(MULTIPLIER, "Multiply", 999), "its latency is 999"),
        (core_script(MULTIPLIER, "Multiply", "two"), "its parameters are damaged"),
    ],
)
def test_a_core_with_no_stand_in_is_refused_by_name(tmp_path, script, message):
    with pytest.raises(InputError, match=message):
        read(saxpy(tmp_path, **{f"{MULTIPLIER}.tcl": script}))


def test_stand_ins_stay_out_of_coverage_mutation_and_area(tmp_path):
    export = read(saxpy(tmp_path))
    assert {site.file for site in find_sites(export)} == {"saxpy.v"}
    assert synthesis.area(export).flip_flops == 5
    cli("sim", bench_file(tmp_path), "--coverage", "--json", "r.json", cwd=tmp_path)
    coverage = json.loads((tmp_path / "r.json").read_text())["benches"][0]["coverage"]
    assert coverage["toggle"]["holes"] and "stand_in" not in str(coverage)
    assert coverage["toggle"]["total"] < 400


def test_a_float_mismatch_is_given_in_ulps_and_a_tolerance_is_stated(tmp_path):
    saxpy(tmp_path)
    scale = 1 + 2**-22
    assert "2 ulps" in cli("sim", bench_file(tmp_path, scale), cwd=tmp_path, status=1)
    cli("sim", bench_file(tmp_path, scale, "tolerance={'y': 1}"), cwd=tmp_path, status=1)
    output = cli("sim", bench_file(tmp_path, scale, "tolerance={'y': 2}"), cwd=tmp_path)
    assert "`y` may differ from the model by 2 ulps" in output
    wrong = bench_file(tmp_path, 1, "tolerance={'a': 2}")
    assert "tolerance: `a` is not an output" in cli("sim", wrong, cwd=tmp_path, status=2)


def test_an_approximate_core_is_named_as_such(tmp_path):
    verilog = SAXPY_VERILOG.replace(".s_axis_b_tvalid(1'b1), .s_axis_b_tdata(x_TDATA), ", "")
    script = core_script(MULTIPLIER, "Exponential", 2)
    folder = saxpy(tmp_path, **{"saxpy.v": verilog, f"{MULTIPLIER}.tcl": script})
    assert "the stand-ins for exp are approximate" in read(folder).notes[0]
    assert "approximate" in cli("inspect", folder, cwd=tmp_path)

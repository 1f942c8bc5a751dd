"""C types decide the layout. The RTL here picks fields and lanes out by hand-counted bits."""

import json
import struct

import numpy as np
import pytest
from export_support import PORTS, read, shapes, write
from support import cli

import bittrue
from bittrue import InputError
from bittrue.testbenches.calls.c_values import in_parts
from bittrue.testbenches.design.c_types import CType, Field, parse_c_type
from bittrue.testbenches.design.packed import dtype_of, packed
from bittrue.vectors.case import Call

CALL = {
    "wide": [0.5, 1.0, -2.25, 3.0],
    "z": 1.5 - 2.5j,
    "lanes": [1, -2, 3, 4],
    "h": 0.75,
    "grid": np.arange(6).reshape(2, 3),
    "row": np.arange(10, 18),
}


def test_arguments_are_passed_and_returned_in_their_c_types(tmp_path):
    with bittrue.simulate(shapes(tmp_path)) as dut:
        result = dut.call(**CALL)
    scalars = [result[name] for name in ("third", "imaginary", "lane", "minus_h")]
    assert scalars == [-2.25, -2.5, -2, -0.75]
    assert result["picked"].tolist() == [3, 12, 15]
    assert result["row"].tolist() == CALL["row"].tolist()


def test_a_block_partition_puts_other_values_in_each_ram(tmp_path):
    with bittrue.simulate(shapes(tmp_path, "array_partition -type block -factor 2")) as dut:
        assert dut.call(**CALL)["picked"].tolist() == [3, 11, 16]


def test_parts_and_raw_words_can_still_be_passed(tmp_path):
    raw = {"wide": 0xDC0 << 24, "z": 0x3F800000 << 32, "lanes": 7 << 16, "h": 0.75}
    parts = dict.fromkeys(PORTS["grid"], 9) | {"row_0": [1, 2, 3, 4], "row_1": [5, 6, 7, 8]}
    with bittrue.simulate(shapes(tmp_path)) as dut:
        result = dut.call(**raw, **parts)
    assert [result[name] for name in ("third", "imaginary", "lane")] == [-2.25, 1.0, 7]
    assert [result[f"picked_{n}"] for n in range(3)] == [9, 2, 7]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grid": np.arange(7)}, r"`grid`: it is declared as unsigned char\[2\]\[3\], but has"),
        ({"wide": [0.5] * 3}, r"`wide`: .*\[4\].* 3 values do not fill whole words"),
        ({"lanes": [1, 2, 3, 70000]}, "`lanes`: 70000 does not fit short"),
        ({"row_0": [1, 2]}, "`row_0` is a part of `row`, which is given too"),
    ],
)
def test_data_that_does_not_fit_is_refused_with_the_layout(tmp_path, change, message):
    with bittrue.simulate(shapes(tmp_path)) as dut, pytest.raises(InputError, match=message):
        dut.call(**CALL | change)


def test_a_mismatch_in_a_partitioned_array_is_given_by_its_c_index(tmp_path):
    call = {name: np.asarray(value).tolist() for name, value in CALL.items()}
    model = "lambda **_: {'picked': [3, 12, 16]}"
    text = f"import bittrue\nbench = bittrue.Bench('solution', {model}, cases=[{call}])"
    (tmp_path / "b.py").write_text(text)
    shapes(tmp_path)
    output = cli("sim", "b.py", cwd=tmp_path, status=1)
    assert "`picked`: 1 of 3" in output and "[2]: expected 16, got 15" in output


def test_inspect_and_init_speak_of_whole_arrays(tmp_path):
    shown = cli("inspect", shapes(tmp_path), cwd=tmp_path)
    assert "unsigned char[2][3]" in shown
    cli("init", "solution", "--out", "b.py", cwd=tmp_path)
    assert '"grid"' in (tmp_path / "b.py").read_text()


def test_a_struct_has_the_padding_that_c_gives_it():
    fields = {"tag": "char", "odd": "ap_int<20>", "value": "double", "pair": "short[2]"}
    c_type = CType("entry", tuple(Field(name, parse_c_type(t)) for name, t in fields.items()))
    values = np.array([(1, -2, 0.5, (3, 4))], dtype_of(c_type))
    natural = packed(c_type, "natural")
    rows = natural.encode(values, natural.storage_bytes)
    assert rows.tobytes() == struct.pack("@bidhh4x", 1, -2, 0.5, 3, 4)
    assert natural.decode(rows) == values
    tight = packed(c_type, "bits")
    word = int.from_bytes(tight.encode(values, 16).tobytes(), "little")
    assert word == 1 | 0xFFFFE << 8 | 0x3FE0 << 76 | 3 << 92 | 4 << 108
    with pytest.raises(InputError, match="entry has the fields tag, odd, value, pair, but"):
        natural.encode(np.zeros(1, [("tag", "i1")]), 24)


def slices(name, *entries):
    described = [
        {
            "low": low,
            "up": up,
            "cElement": [
                {"cName": c_name, "cData": c_type, "cArray": [{"low": 0, "up": 3, "step": 1}]}
            ],
        }
        for c_name, c_type, low, up in entries
    ]
    return {"Name": name, "interface": "memory", "direction": "READONLY", "bitSlice": described}


def test_vivados_map_of_a_struct_joins_split_and_packed_ports(tmp_path):
    rams = {"p_x": 16, "p_y": 8, "q": 24}
    pins = ", ".join(
        f"output [1:0] {name}_address0, output {name}_ce0, input [{bits - 1}:0] {name}_q0"
        for name, bits in rams.items()
    )
    ports = [
        slices("p_x", ("p.x", "short", 0, 15)),
        slices("p_y", ("p.y", "unsigned char", 0, 7)),
        slices("q", ("q.x", "short", 0, 15), ("q.y", "unsigned char", 16, 23)),
    ]
    listed = "".join(
        f"\t{{ {name} int {bits} regular {{array 4 {{ 1 3 }} 2 1 }} }}\n"
        for name, bits in rams.items()
    )
    files = {
        "syn/verilog/top.v": f'(* CORE_GENERATION_INFO="top" *) module top({pins}); endmodule',
        ".autopilot/db/top.tbgen.tcl": f"{listed}set C_modelArgMapList {{{json.dumps(ports)}}}\n",
    }
    export = read(write(tmp_path / "solution", files))
    assert export.argument("q").way_in.latency_cycles == 2
    points = np.array([(n, 10 + n) for n in range(4)], [("x", "i2"), ("y", "u1")])
    split = in_parts(export, Call({"p": points, "q": points})).call.arguments
    assert split["p_x"].tolist() == [0, 1, 2, 3] and split["p_y"].tolist() == [10, 11, 12, 13]
    q = export.argument("q")
    assert packed(q.declared, q.packing).encode(split["q"], 3)[1].tolist() == [1, 0, 11]

"""What the runners and `compare` take for a right output, and what they say they left out."""

import json
from pathlib import Path

import numpy as np
import pytest
from fake_board import wider_pixels
from support import GAIN, REGISTERS, ROOT, cli, edited

import bittrue
from bittrue.golden import fast as golden
from bittrue.testbenches.board.comparer import compare_outputs
from bittrue.testbenches.board.exporter import vector_set
from bittrue.testbenches.board.selection import select_cases
from bittrue.testbenches.kernels.fast import bench as fast
from bittrue.vectors import manifest as manifests
from bittrue.vectors.board import write_set
from bittrue.vectors.outputs import read_outputs

SAMPLE = ROOT / "tests" / "samples" / "vectors-v2"
SET = Path("set")


def export(bench):
    write_set(SET, *vector_set(bench, select_cases(bench, 0, 0, 1 << 17), 14, with_design=False))
    return json.loads((SET / "manifest.json").read_text())


def compared(bench, outputs):
    return compare_outputs(bench, SET, manifests.load(SET), outputs, Path("out"))


def doubles(src, n, **_):
    return {"dst": 2 * np.asarray(src)[:n]}


def in_place(model=doubles):
    """`dst` covers the first 5 of the 12 values of `src`."""
    cases = [{"src": np.arange(1.0, 13), "factor": 2, "n": 5}]
    return bittrue.Bench(GAIN, model, cases=cases, same_buffer={"dst": "src"})


def test_two_pointers_to_one_buffer_pass(play):
    manifest = export(bench := in_place())
    src, dst = manifest["calls"][0]["items"]
    assert (manifest["version"], src["shared"], dst["shared"]) == (2, "src", "src")
    assert (src["excused"], dst["excused"]) == ([[0, 10]], [])
    status, console, outputs = play(GAIN, SET)
    assert status == 0, console
    assert compared(bench, outputs).passed


@pytest.mark.parametrize(
    ("edit", "name", "words"),
    [
        (("(factor) + 32'sd512", "(factor) + (src == dst ? 2048 : 512)"), "dst", "`dst`: 5 of 5"),
        (("beats_left == 1 && n[1:0] != 0 ?", "1'b0 ?"), "src", "`src` changed"),
    ],
    ids=["wrong-only-in-place", "write-past-dst-into-src"],
)
def test_a_fault_in_a_shared_buffer_fails(play, tmp_path, edit, name, words):
    export(bench := in_place())
    status, console, outputs = play(edited(tmp_path, GAIN, edit), SET)
    assert status == 1 and f"MISMATCH in {name}, first" in console
    assert words in compared(bench, outputs).cases[0].failure.message


def test_addresses_that_overlap_keep_their_distance(play, camera):
    """`dst` starts in the unread bytes that follow the image in `src`, and ends beyond them."""
    image = camera[100:116, 200:216]
    scores = golden.scores(image)
    call = fast.call(image) | {"src": np.append(image, np.zeros(100, np.uint8))}
    addresses = {"src": 0x1040, "dst": 0x1180}
    bench = bittrue.Bench(
        fast.export(), lambda **_: {"dst": scores}, cases=[call], addresses=addresses
    )
    src, dst = export(bench)["calls"][0]["items"][:2]
    assert (src["shared_offset"], dst["shared_offset"], src["excused"]) == (64, 384, [[320, 356]])
    status, console, outputs = play(fast.export(), SET)
    assert status == 0, console
    assert compared(bench, outputs).passed
    saved = read_outputs(outputs, [src["output"], dst["output"]])
    assert saved[src["output"]][320:] == saved[dst["output"]][:36]


def test_the_sample_of_version_2_opens_and_compares(tmp_path):
    assert json.loads((SAMPLE / "manifest.json").read_text())["version"] == 2
    (tmp_path / "b.py").write_text(
        f"import bittrue\nbench = bittrue.Bench({str(GAIN)!r}, lambda **_: {{}},"
        " cases=[dict(src=[0.0], factor=1, n=1)], same_buffer={'dst': 'src'})"
    )
    for command in ("compare", "replay"):
        assert "PASS" in cli(command, SAMPLE, "--bench", "b.py", cwd=tmp_path)


def test_a_set_without_the_new_fields_is_written_as_version_1():
    manifest = export(bittrue.Bench(GAIN, doubles, cases=[{"src": [1.0], "factor": 2, "n": 1}]))
    old = json.loads((SAMPLE.with_name("vectors-v1") / "manifest.json").read_text())
    assert manifest["version"] == 1
    assert manifest["calls"][0]["items"][0].keys() == old["calls"][0]["items"][0].keys()


@pytest.fixture(scope="module")
def inverter(tmp_path_factory):
    return wider_pixels(tmp_path_factory.mktemp("inverter"))


def gives(inverter, raw, wanted, **options):
    """Return a bench whose device gives the bytes of `raw`, and whose model gives `wanted`."""
    cases = [{"in_": ~raw.view(np.uint8)}]
    return bittrue.Bench(inverter, lambda in_: {"out": wanted}, cases=cases, **options)


NAN, INF = float("nan"), float("inf")
FLOATS = {
    "half": ("<u2", [0xFC01, 0x3C00], np.array([NAN, 1], "<f2"), 0),
    "float": ("<u4", [0xFF800001, 0x80000000], np.array([NAN, -0.0], "<f4"), 0),
    "double": ("<u8", [0xFFF0000000000001], np.array([NAN], "<f8"), 0),
    "infinity-for-nan": ("<u4", [0x7F800000], np.array([NAN], "<f4"), 1),
    "nan-for-infinity": ("<u4", [0x7FC00000, 0x7FC00000], np.array([NAN, INF], "<f4"), 1),
    "other-zero": ("<u4", [0x7FC00000, 0x80000000], np.array([NAN, 0.0], "<f4"), 1),
}


@pytest.mark.parametrize("name", FLOATS)
def test_any_nan_equals_any_nan_and_nothing_else(play, inverter, name):
    dtype, words, wanted, due = FLOATS[name]
    export(bench := gives(inverter, np.array(words, dtype), wanted))
    status, console, outputs = play(inverter, SET)
    assert status == due, console
    assert compared(bench, outputs).passed == (due == 0)


def test_a_structs_padding_does_not_count(play, inverter):
    padded = np.dtype([("tag", "u1"), ("value", "<f4")], align=True)
    wanted = np.array([(7, 1.0)], padded)
    for tag, due in ((0xAABBCC07, 0), (8, 1)):
        export(gives(inverter, np.array([tag, 0x3F800000], "<u4"), wanted))
        assert play(inverter, SET)[0] == due


@pytest.mark.parametrize(("byte", "due"), [(1, 0), (3, 1)])
def test_a_bool_is_exactly_0_or_1(play, inverter, byte, due):
    raw, wanted = np.array([byte, 0, 0, 1], np.uint8), np.array([True, False, False, True])
    export(gives(inverter, raw, wanted, types={"out": "bool"}))
    assert play(inverter, SET)[0] == due


def test_compare_names_skipped_and_omitted_outputs(play):
    cases = [{"in_": np.zeros(6, np.uint8), "gain": 1.0, "total": 0, "bias": 0}]
    types = {"gain": "float", "echo": "float", "total": "long long", "return": "int"}
    expected = {"out": np.zeros(6, np.int16), "echo": None, "total": 0}
    export(bench := bittrue.Bench(REGISTERS, lambda **_: expected, cases=cases, types=types))
    report = compared(bench, play(REGISTERS, SET)[2])
    assert report.passed and report.unchecked == ["echo", "return"]


def test_compare_names_a_streams_side_signals(play, tmp_path):
    wider = (
        ("input in_r_TUSER", "input [1:0] in_r_TUSER"),
        ("reg out_r_TUSER", "reg [1:0] out_r_TUSER"),
    )
    device, raw = wider_pixels(tmp_path, *wider), np.arange(4, dtype=np.uint8)
    export(bench := gives(device, raw, raw))
    assert "out_r_TUSER" in compared(bench, play(device, SET)[2]).unchecked


def test_export_says_when_registers_are_read_with_no_done_to_wait_for(caplog):
    cases = [{"in_": np.zeros(6, np.uint8), "gain": 1, "total": 0, "bias": 0}]
    expected = {"out": np.zeros(6, np.int16)}
    export(bittrue.Bench(REGISTERS, lambda **_: expected, cases=cases, auto_restart=True))
    assert "never says done, so the runners read `in_r`, `out_r` without waiting" in caplog.text

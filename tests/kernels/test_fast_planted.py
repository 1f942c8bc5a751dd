"""Bugs planted in FAST's DSLX and shell, which `bittrue sim` must catch."""

import dataclasses
import json
import shlex

from PIL import Image
from support import cli, edited, fast_bench_file, needs_xls

from bittrue.hls import fast as hls
from bittrue.testbenches.kernels.fast import bench as fast


def failures(tmp_path, export, *options):
    bench = fast_bench_file(tmp_path, export)
    output = cli("sim", bench, "--json", "r.json", *options, cwd=tmp_path, status=1)
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["passed"] is False
    return output, [case["failure"] for case in report["benches"][0]["cases"] if case["failure"]]


@needs_xls
def test_a_wrong_comparison_in_the_dslx_is_caught_shown_and_repeated(tmp_path):
    core = hls.core()
    source = core.source.replace("if margin > threshold", "if margin >= threshold")
    assert source != core.source
    export = fast.export(core=dataclasses.replace(core, source=source))
    output, found = failures(tmp_path, export, "--junit", "r.xml")

    assert {failure["kind"] for failure in found} == {"mismatch"}
    assert "First wrong pixel: x=" in output
    assert "0 missing (red), " in output and " extra (blue), 0 mis-scored" in output
    assert "the logic or the model is at fault" in output
    assert Image.open(tmp_path / found[0]["picture"]).size == (512, 512)
    assert '<failure type="mismatch"' in (tmp_path / "r.xml").read_text()
    assert found[0]["command"] in output
    again = cli(*shlex.split(found[0]["command"])[1:], cwd=tmp_path, status=1)
    assert found[0]["message"] in again


def test_a_hang_in_the_shell_is_caught(tmp_path):
    never_flushes = ("in_valid_i && completes : filled_q != 0;", "in_valid_i && completes : 1'b0;")
    _, found = failures(
        tmp_path, edited(tmp_path, fast.export(), never_flushes), "--case", "smallest"
    )
    assert [failure["kind"] for failure in found] == ["hang", "hang"]
    assert "m_axi_gmem0: 7 of 7 requested read beats taken" in found[0]["message"]


def test_a_write_past_the_buffer_in_the_shell_is_caught(tmp_path):
    whole_last_word = ("assign w_strb_o = final_beat ?", "assign w_strb_o = 1'b0 ?")
    _, found = failures(tmp_path, edited(tmp_path, fast.export(), whole_last_word))
    assert {failure["kind"] for failure in found} == {"out_of_bounds"}
    assert "writes past the end of `dst`" in found[0]["message"]

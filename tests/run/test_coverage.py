"""Test plans, line and toggle coverage, their merging, and the fuzzer's steering."""

import json

import pytest
from support import ADDER, GAIN_BENCH, ROOT, cli, edited, nightly

import bittrue
from bittrue.testbenches.bench import loader
from bittrue.testbenches.run import fuzzer
from bittrue.testbenches.run.coverage import store
from bittrue.testbenches.run.regression import draw_calls
from bittrue.testbenches.sim.backend import Backend

BENCH = """
import bittrue
from hypothesis import strategies as st
plan = [
    bittrue.Point("signs", "about <signs>", cases=["zer?"], covers={{
        "zero": lambda call, out: out["return"] == 0,
        "rare": lambda call, _: call["a"] % 61 == 60,
        "never": lambda call, _: call["a"] < 0,
    }}),
    bittrue.Point("later", "Not written yet", cases=["absent"]),
]
calls = st.fixed_dictionaries(dict(a=st.integers(0, 10**6), b=st.integers(0, 10**6)))
bench = bittrue.Bench({export!r}, lambda a, b: {{"return": a + b + {error}}}, calls,
                      {{"zero": dict(a=0, b=0)}}, plan=plan, waivers={waivers!r})
"""


def coverage(tmp_path, command, *options, waivers=None, error=0, status=0):
    (tmp_path / "b.py").write_text(BENCH.format(export=str(ADDER), waivers=waivers, error=error))
    output = cli(command, "b.py", "--json", "r.json", *options, cwd=tmp_path, status=status)
    return output, json.loads((tmp_path / "r.json").read_text())["benches"][0]["coverage"]


def test_holes_are_listed_and_a_waiver_excuses_only_a_hole(tmp_path):
    waivers = {"signs/never": "a is unsigned", "signs/zero": "unused, since it is hit"}
    output, found = coverage(tmp_path, "sim", "--examples", 0, "-v", waivers=waivers)
    holes = ["buses/a call follows another", "later/case absent", "signs/rare"]
    waived = [{"name": "signs/never", "reason": "a is unsigned", "count": 1}]
    assert found["functional"] == {"hit": 2, "total": 5, "holes": holes, "waived": waived}
    assert found["plan"][0]["covers"] == {"zero": 2, "rare": 0, "never": 0}
    assert [point["met"] for point in found["plan"]] == [False] * 3
    assert "Functional coverage: 40% (2 of 5), and 1 waived\n  hole: buses/a call" in output
    assert found["line"] is found["toggle"] is None


def test_a_failing_call_covers_nothing(tmp_path):
    _, found = coverage(tmp_path, "sim", "--examples", 0, error=1, status=1)
    assert found["functional"]["hit"] == 0


def test_the_fuzzer_steers_to_a_hole_that_as_many_plain_examples_miss(tmp_path, monkeypatch):
    (tmp_path / "b.py").write_text(BENCH.format(export=str(ADDER), waivers=None, error=0))
    (bench,) = loader.load("b.py")

    def closes(seed):
        report = fuzzer.Fuzzer(bench, Backend(), tmp_path).run(seed, 8, None).report
        assert report.passed and report.cases[0].calls >= 8
        return "signs/rare" not in report.coverage.functional.holes

    assert sum(map(closes, (1, 2, 3))) >= 2
    monkeypatch.setattr(fuzzer, "_MOST_SKIPS", 0)
    assert sum(map(closes, (1, 2, 3))) <= 1


def test_a_seed_draws_the_same_whatever_literals_the_sources_hold(tmp_path):
    (tmp_path / "b.py").write_text(BENCH.format(export=str(ADDER), waivers=None, error=0))
    before = draw_calls(loader.load("b.py")[0], 200, seed=1)
    (tmp_path / "literals.py").write_text(f"NUMBERS = {list(range(777_000, 777_400))}")
    (tmp_path / "b.py").write_text("import literals\n" + (tmp_path / "b.py").read_text())
    assert draw_calls(loader.load("b.py")[0], 200, seed=1) == before


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"waivers": {"x": " "}}, "the waiver `x` needs a reason"),
        ({"waivers": ["x"]}, "waivers must be a dict"),
        ({"plan": ["x"]}, "a list of bittrue.Point"),
        ({"plan": [bittrue.Point("buses", "", ["a"])]}, "`buses` is there already"),
    ],
)
def test_a_bad_plan_is_refused(options, words):
    with pytest.raises(bittrue.InputError, match=words):
        bittrue.Bench(ADDER, dict, **options)
    with pytest.raises(bittrue.InputError, match="tests nothing"):
        bittrue.Point("empty", "")


def gain(tmp_path, *options):
    cli("sim", GAIN_BENCH, "--coverage", "--json", "r.json", *options, cwd=tmp_path)
    found = json.loads((tmp_path / "r.json").read_text())["benches"][0]["coverage"]
    return {kind: set(found[kind]["holes"]) for kind in ("functional", "line", "toggle")}


def test_line_and_toggle_coverage_add_up_over_seeds_and_workers(tmp_path):
    few = ("--case", "drawn-1/*", "--coverage-file")
    first, second = (gain(tmp_path, "--seed", k, *few, f"{k}.npz") for k in (1, 2))
    both = gain(tmp_path, "--seed", 2, *few, "1.npz")
    assert both == {kind: first[kind] & second[kind] for kind in both}
    assert both["toggle"] < first["toggle"] and both["toggle"] < second["toggle"]
    # No aligned address has its lowest bit set.
    assert "toggle gain.v:12 m_axi_gmem_AWADDR[0]:0->1" in both["toggle"]
    assert gain(tmp_path, "--jobs", 1) == gain(tmp_path, "--jobs", 3)


def test_the_coverage_file_of_version_1_opens_and_another_file_is_left_alone(tmp_path):
    entry = store.load(ROOT / "tests" / "samples" / "coverage-v1.npz")["gain_bench"]
    assert entry["hits"]["buses/m_axi_gmem carries data"] > 0 and "drawn-1/random" in entry["cases"]
    assert all(bitmap.any() for bitmap in entry["code"].values())
    (tmp_path / "mine.txt").write_text("mine")
    output = cli("sim", GAIN_BENCH, "--coverage-file", "mine.txt", cwd=tmp_path, status=2)
    assert "not a coverage file" in output and (tmp_path / "mine.txt").read_text() == "mine"


@nightly
@pytest.mark.parametrize("name", ["fast", "ternary", "pointwise", "conv"])
def test_the_built_in_benches_reach_their_targets(tmp_path, name):
    cli("sim", name, "--coverage", "--json", "r.json", cwd=tmp_path)
    benches = json.loads((tmp_path / "r.json").read_text())["benches"]
    (found,) = (bench["coverage"] for bench in benches if bench["name"] == name)
    for kind, least in (("functional", 1), ("line", 0.95), ("toggle", 0.9)):
        assert found[kind]["hit"] >= least * found[kind]["total"], kind


def test_a_port_that_has_no_ready_needs_no_stall(tmp_path):
    pulse = (
        "output [99:0] sum, output sum_ap_vld);\n  assign {sum, sum_ap_vld} = {a + b, ap_start};"
    )
    export = edited(
        tmp_path, ADDER, ("output [99:0] ap_return\n);", pulse), ("assign ap_return = a + b;", "")
    )
    (tmp_path / "b.py").write_text(
        f"import bittrue\nbench = bittrue.Bench({str(export)!r}, lambda a, b: dict(sum=a + b), "
        "cases=[[dict(a=1, b=2)] * 2])"
    )
    output = cli("sim", "b.py", "-v", cwd=tmp_path)
    assert "Functional coverage: 100%" in output
    assert "only bus events count" in output
    assert "only bus events count" in (tmp_path / "bittrue-out" / "report.html").read_text()

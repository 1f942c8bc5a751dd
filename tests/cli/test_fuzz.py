"""`bittrue fuzz`: subtle bugs in FAST are found, shrunk, saved and replayed."""

import dataclasses
import json
import os
import select
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, find, settings
from hypothesis.errors import NoSuchExample
from support import GAIN, GAIN_BENCH, IS_NIGHTLY, cli, edited, fast_bench_file, needs_xls, nightly

from bittrue.hls import fast as hls
from bittrue.testbenches.bench import loader
from bittrue.testbenches.kernels.fast import bench as fast
from bittrue.testbenches.run.scenarios import scenarios
from bittrue.vectors import files
from bittrue.vectors.timing import IDEAL

DSLX_BUGS = {
    "at-least-for-above": ("if margin > threshold", "if margin >= threshold"),
    "nms-keeps-a-tie": ("score > near[1][right]", "score >= near[1][right]"),
    # Scores of the lanes past a row's end are not cleared, and suppress their neighbours.
    "last-word-of-a-row": (
        "scan.pixels_left > border - behind",
        "scan.pixels_left >= border - behind",
    ),
    # The first scored row takes one row from whatever the line buffer held.
    "stale-line-buffer": (
        "scan.row as Count >= border + Count:3",
        "scan.row as Count >= border + Count:2",
    ),
}
LOST_BEAT = (
    ".out_ready_i(w_ready_i && owed_q != 0),",
    ".out_ready_i((w_ready_i || w_last_o) && owed_q != 0),",
)
SEEDS = range(10) if IS_NIGHTLY else [1]


def planted(tmp_path, bug):
    if bug not in DSLX_BUGS:
        return edited(tmp_path, fast.export(), LOST_BEAT)
    core = hls.core()
    assert DSLX_BUGS[bug][0] in core.source
    return fast.export(core=dataclasses.replace(core, source=core.source.replace(*DSLX_BUGS[bug])))


def fuzz(tmp_path, bench, *options, status=1):
    cli("fuzz", bench, "--out", "found", "--json", "r.json", *options, cwd=tmp_path, status=status)
    report = json.loads((tmp_path / "r.json").read_text())
    return report, report["benches"][0]["cases"][-1]["failure"]


def gain_bench(tmp_path, *edits):
    """Return the example's bench, in a folder of its own with an edited export."""
    folder = edited(tmp_path, GAIN_BENCH.parent, *edits)
    return folder / GAIN_BENCH.name


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "bug",
    [
        # Each takes a build of its own, so `make test` has one in the DSLX and one in the shell.
        *(
            pytest.param(
                bug, marks=needs_xls if bug == "at-least-for-above" else [needs_xls, nightly]
            )
            for bug in DSLX_BUGS
        ),
        "beat-lost-under-stall",
    ],
)
def test_a_subtle_bug_is_found_shrunk_and_replayed(tmp_path, bug, seed):
    bench = fast_bench_file(tmp_path, planted(tmp_path, bug))
    report, failure = fuzz(tmp_path, bench, "--examples", 500, "--seed", seed)
    (path,) = tmp_path.glob("found/*.npz")
    case = files.load(path)

    assert report["examples"] <= 500
    assert sum(call.arguments["src"].size for call in case.calls) <= 256
    assert path.with_suffix(".fst").stat().st_size > 1000
    assert failure["command"] in path.with_suffix(".txt").read_text()
    assert failure["message"] in cli(*shlex.split(failure["command"])[1:], cwd=tmp_path, status=1)
    assert "PASS" in cli("replay", path, cwd=tmp_path)  # On the built-in RTL
    assert (case.timing.stall_probability > 0) == (bug == "beat-lost-under-stall")


def test_good_rtl_survives_by_count_and_by_time(tmp_path):
    report, failure = fuzz(tmp_path, "fast", "--examples", 300, status=0)
    assert (report["passed"], report["examples"], failure) == (True, 300, None)
    assert report["calls"] > 300
    assert fuzz(tmp_path, GAIN_BENCH, "--seconds", 0.5, status=0)[0]["examples"] > 1
    assert [path.name for path in (tmp_path / "found").iterdir()] == ["report.html"]


def test_a_sequence_is_shrunk_whole_and_joins_the_regression_from_the_corpus(tmp_path):
    bench = gain_bench(
        tmp_path,
        ("assign m_axi_gmem_WDATA = fifo[head[1:0]];",
         "reg stale; always @(posedge ap_clk) stale <= !rst && (stale || ap_done && n > 20);"
         "assign m_axi_gmem_WDATA = fifo[head[1:0]] ^ {63'b0, stale};"),
    )  # fmt: skip
    _, failure = fuzz(tmp_path, bench)
    case = files.load(tmp_path / failure["case_file"])
    assert [int(call.arguments["n"]) for call in case.calls] == [21, 1]
    assert (case.timing, case.random_state, failure["depends_on"]) == (
        IDEAL,
        False,
        ["an earlier call"],
    )

    cli("sim", bench, "--examples", 0, cwd=tmp_path)
    (bench.parent / "corpus").mkdir()
    shutil.copy(tmp_path / failure["case_file"], bench.parent / "corpus" / "stale.npz")
    assert "gain_bench: corpus/stale" in cli("sim", bench, "--examples", 0, cwd=tmp_path, status=1)


def test_a_register_that_reset_misses_needs_a_reset_in_mid_call(tmp_path):
    bench = gain_bench(
        tmp_path,
        ("reg [2:0] head, tail;", "reg [2:0] head = 0, tail = 0;"),
        ("{running, head, tail, unanswered} <= 0;", "{running, unanswered} <= 0;"),
    )
    _, failure = fuzz(tmp_path, bench, "--examples", 3000)
    (call,) = files.load(tmp_path / failure["case_file"]).calls
    assert call.reset_after_cycles is not None


def test_the_process_is_replaced_after_each_crash(tmp_path):
    crash = '    if (!rst && start && n > 9) $c("abort();");\n    if (ap_done) running'
    _, failure = fuzz(tmp_path, gain_bench(tmp_path, ("    if (ap_done) running", crash)))
    (call,) = files.load(tmp_path / failure["case_file"]).calls
    assert (failure["kind"], int(call.arguments["n"])) == ("crash", 10)
    assert "SIGABRT" in failure["message"]


def marked_processes(marker):
    """Return the live processes that were started with this value in their environment."""
    members = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            if marker.encode() in path.read_bytes():
                members.append(path.parent.name)
        except OSError:
            continue
    return members


def test_ctrl_c_keeps_what_was_found_and_leaves_no_process(tmp_path):
    # Its third failure interrupts it, in the midst of shrinking.
    bench = gain_bench(tmp_path)
    bench.write_text(
        bench.read_text().replace(
            "def model(src, factor, n):\n",
            "import os, signal\nwrong = []\n\ndef model(src, factor, n):\n"
            "    if n > 50:\n        wrong.append(n)\n"
            "        if len(wrong) == 3:\n            os.kill(os.getpid(), signal.SIGINT)\n"
            "        return {'dst': [0.125] * n}\n",
        )
    )
    marker = os.urandom(8).hex()
    output = cli("fuzz", bench, "--out", "found", cwd=tmp_path, status=1, MARKER=marker)
    assert "It was interrupted" in output
    assert not marked_processes(marker)
    (path,) = tmp_path.glob("found/*.npz")
    cli("replay", path, "--bench", bench, cwd=tmp_path, status=1)


@pytest.mark.parametrize(("signal_number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_search_is_no_pass_and_leaves_no_process(tmp_path, signal_number, status):
    bench = gain_bench(tmp_path)
    bench.write_text(bench.read_text().replace("    # As in C++", "    print(flush=True)\n    #"))
    marker = os.urandom(8).hex()
    command = [sys.executable, "-m", "bittrue", "fuzz", bench, "--seconds", "300"]
    with subprocess.Popen(
        command, env=os.environ | {"MARKER": marker}, stdout=subprocess.PIPE
    ) as run:
        for _ in range(5):
            run.stdout.readline()
        (child,) = (int(pid) for pid in marked_processes(marker) if int(pid) != run.pid)
        watch = os.pidfd_open(child)
        run.send_signal(signal_number)
        assert b"PASS" not in run.stdout.read()
    assert run.returncode == status
    assert select.select([watch], [], [], 60)[0]


def test_a_case_from_a_users_bench_never_chooses_code_to_run(tmp_path):
    cli("export", GAIN_BENCH, "--out", "set", cwd=tmp_path)
    assert "give its file with --bench" in cli("replay", "set", cwd=tmp_path, status=2)
    assert "PASS" in cli("replay", tmp_path / "set", "--out", tmp_path, cwd=GAIN.parent)


def test_several_benches_in_a_file_do_not_hide_or_confuse_a_failure(tmp_path):
    broken = edited(tmp_path, GAIN, ("WDATA = fifo", "WDATA = ~fifo"))
    head = (
        "import bittrue\nfrom hypothesis import strategies as st\n"
        "calls, model = st.just(dict(src=[1], factor=1, n=1)), lambda **_: dict(dst=[1])\n"
    )
    bad, good = (f"bittrue.Bench({str(path)!r}, model" for path in (broken, GAIN))
    (tmp_path / "a.py").write_text(f"{head}bad = {bad}, calls)\ndirected = {good})\n")
    _, failure = fuzz(tmp_path, "a.py")
    (tmp_path / "b.py").write_text(f"{head}first = {good})\nsecond = {bad})\n")
    assert "b-second" in cli(
        "replay", failure["case_file"], "--bench", "b.py", cwd=tmp_path, status=1
    )
    (tmp_path / "c.py").write_text(f"{head}first = {good})\nsecond = {good})\n")
    assert "any of" in cli(
        "replay", failure["case_file"], "--bench", "c.py", cwd=tmp_path, status=2
    )


def test_a_model_that_raises_shows_its_input(tmp_path):
    bench = gain_bench(tmp_path)
    bench.write_text(bench.read_text().replace("    # As in C++", "    assert n < 2\n    #"))
    assert "\n  n = " in cli("fuzz", bench, cwd=tmp_path, status=2)


def test_a_corpus_case_for_another_top_gets_a_note(tmp_path):
    bench = gain_bench(tmp_path)
    (bench.parent / "corpus").mkdir()
    shutil.copy(Path(__file__).parents[1] / "samples" / "case-v1.npz", bench.parent / "corpus")
    assert "case-v1.npz is not run here" in cli("sim", bench, "--examples", 0, cwd=tmp_path)


def test_shrinking_zeroes_the_values_that_do_not_matter(tmp_path):
    bench = gain_bench(tmp_path, ("rounded > 32767 ? 16'h7fff", "rounded > 32767 ? 16'h7ffe"))
    fixed_data = '"src": sample_t(np.linspace(1, 30, 40)), "factor": 2.0, "n": 40'
    drawn = '"src": draw(tensors(sample_t, n)), "factor": draw(tensors(sample_t)), "n": n'
    text = bench.read_text().replace(drawn, fixed_data)
    bench.write_text(text.replace("import bittrue\n", "import bittrue, numpy as np\n"))
    _, failure = fuzz(tmp_path, bench)
    (call,) = files.load(tmp_path / failure["case_file"]).calls
    assert np.count_nonzero(call.arguments["src"].raw) == 1


def test_the_time_limit_ends_a_shrink_that_would_not_end(tmp_path):
    bench = gain_bench(tmp_path)
    stuck = (
        "    if seen:\n        __import__('time').sleep(3600)\n    seen.append(1)\n"
        "    return {'dst': sample_t(src).raw * 0 + 7.0}\n"
    )
    text = bench.read_text().replace("    # As in C++", f"{stuck}    # As in C++")
    bench.write_text(text.replace("def model", "seen = []\ndef model"))
    _, failure = fuzz(tmp_path, bench, "--seconds", 1)
    assert "The time ran out" in failure["message"] and (tmp_path / failure["case_file"]).exists()


def test_resets_in_mid_call_can_be_switched_off():
    (bench,) = loader.load(str(GAIN_BENCH))

    def has_reset(scenario):
        return any(call.reset_after_cycles is not None for call in scenario.calls)

    few = settings(max_examples=60, phases=[Phase.generate], database=None)
    assert find(scenarios(bench), has_reset, settings=few)
    with pytest.raises(NoSuchExample):
        find(scenarios(bench, resets=False), has_reset, settings=few)

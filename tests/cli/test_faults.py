"""Trouble from outside ends in a clear message or a correct result, and leaves nothing behind."""

import contextlib
import ctypes
import json
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from support import GAIN, GAIN_BENCH, cli, edited, gain_call

import bittrue
from bittrue import _files
from bittrue.testbenches.toolchain import tools
from bittrue.testbenches.toolchain.children import Pool
from bittrue.vectors import files

# The model runs in the command's own process, so it can hold the run at a known point.
BENCH = f"""
import sys, bittrue
from hypothesis import strategies as st
calls = 0
def model(src, factor, n):
    global calls
    if (calls := calls + 1) == HOLD_AT:
        print("holding", flush=True)
        sys.stdin.readline()
    return dict(dst=[src[0] + ERROR])
strategy = st.builds(dict, src=st.integers(-30, 30).map(lambda x: [x / 4]), factor=st.just(1),
                     n=st.just(1))
bench = bittrue.Bench({str(GAIN)!r}, model, strategy)
"""
ENDLESS = ["/bin/sh", "-c", "sleep 600 & echo $! > started; wait"]


def bench(hold_at=0, error=0):
    Path("b.py").write_text(f"HOLD_AT, ERROR = {hold_at}, {error}{BENCH}")
    return "b.py"


def until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextlib.contextmanager
def started(*arguments, prepare=lambda: None, module=("-m", "bittrue"), **options):
    Path("scratch").mkdir(exist_ok=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(
        [sys.executable, *module, *map(str, arguments)],
        env=os.environ | {"TMPDIR": str(Path("scratch").absolute())} | options.pop("env", {}),
        text=True, preexec_fn=prepare, **pipes | options,
    ) as run:  # fmt: skip
        try:
            yield run
        finally:
            run.kill()


def held(run):
    """Wait for the bench to hold, and return the run's processes."""
    assert "holding\n" in iter(run.stdout.readline, "")
    return psutil.Process(run.pid).children(recursive=True)


def ended(run, status):
    output = "".join(filter(None, run.communicate()))
    assert run.returncode == status, output
    assert "Traceback" not in output
    assert not os.listdir("scratch")  # noqa: PTH208
    return output


def outcome(*arguments, status, **options):
    with started(*arguments, **options) as run:
        return ended(run, status)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def limited(size_bytes):
    return {
        "prepare": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, size_bytes)),
        "env": {"PYTHONDONTWRITEBYTECODE": "1"},  # Python would leave its own files cut short.
    }


def as_plain_user():
    """Give up root's right to write anywhere: PR_CAPBSET_DROP of CAP_DAC_OVERRIDE."""
    if os.geteuid() == 0 and ctypes.CDLL(None).prctl(24, 1, 0, 0, 0):
        os._exit(99)


@pytest.mark.parametrize(("number", "jobs"), [(signal.SIGINT, 2), (signal.SIGTERM, 1)])
def test_ctrl_c_leaves_no_process_and_keeps_the_earlier_report(number, jobs):
    Path("r.json").write_text("earlier")
    with started("sim", bench(45), "--examples", 60, "--jobs", jobs, "--json", "r.json") as run:
        children = held(run)
        run.send_signal(number)
        assert ended(run, 128 + number).endswith(f"Interrupted by {number.name}\n")
        assert children and all(map(has_ended, children))
    assert Path("r.json").read_text() == "earlier"


def test_a_killed_run_leaves_no_simulator_and_no_scratch_folder():
    with started("sim", bench(9), "--jobs", 1) as run:
        children = held(run)
        assert any(Path("scratch").iterdir())
        run.kill()
        until(lambda: all(map(has_ended, children)))
        ended(run, -signal.SIGKILL)


def started_by_the_tool():
    until(lambda: Path("started").exists() and Path("started").read_text())
    return psutil.Process(int(Path("started").read_text()))


def test_a_killed_run_leaves_no_compiler():
    code = f"from {tools.__name__} import *; run_tool({ENDLESS}, None, Path('/bin'))"
    with started(module=("-c", code)) as run:
        grandchild = started_by_the_tool()
        run.kill()
        until(lambda: has_ended(grandchild))


def test_ctrl_c_does_not_wait_for_a_compiler_in_a_thread():
    def build():
        with Pool() as inner:
            inner.submit(tools.run_tool, ENDLESS, None, Path("/bin"))

    with pytest.raises(KeyboardInterrupt), Pool() as pool:
        pool.submit(build)
        grandchild = started_by_the_tool()
        raise KeyboardInterrupt
    until(lambda: has_ended(grandchild))


@pytest.mark.parametrize(
    ("command", "number"),
    [
        (["sim", "--jobs", 1], signal.SIGKILL),
        (["fuzz"], signal.SIGTERM),
    ],
)
def test_a_killed_simulator_is_not_blamed_on_the_device(command, number):
    with started(*command, bench(9)) as run:
        (simulator,) = (child for child in held(run) if child.name() == "simulator")
        simulator.send_signal(number)
        output = ended(run, 3)
    assert f"ended by {number.name}, which came from outside" in output
    assert not Path("bittrue-out").exists()


def test_a_signal_to_icarus_is_not_taken_for_a_finish():
    with bittrue.simulate(GAIN, simulator="icarus") as dut:
        dut.call(**gain_call(1))
        dut._simulator._process._process.terminate()
        with pytest.raises(bittrue.ToolError, match="ended by SIGTERM"):
            dut.call(**gain_call())


def test_a_full_disk_is_named_and_a_failure_is_still_reported():
    Path("r.json").write_text("earlier")
    Path("full").mkdir()
    Path("full/b-drawn-1-random.npz").symlink_to("/dev/full")
    output = outcome("sim", bench(error=1), "--examples", 1, "--out", "full", status=1)
    assert "No space left on device" in output and "FAIL" in output
    output = outcome("sim", bench(), "--json", "r.json", **limited(3000), status=2)
    assert "cannot write r.json: File too large" in output
    assert Path("r.json").read_text() == "earlier"
    assert not list(Path().rglob("*.part"))


def test_a_waveform_that_was_cut_short_is_not_delivered():
    with bittrue.simulate(GAIN, waves="whole.fst") as dut:
        dut.call(**gain_call())
    arguments = "sim", GAIN_BENCH, "--case", "saturates", "--waves", "w.fst", "--no-html"
    assert "file size limit" in outcome(*arguments, **limited(1500), status=3)
    assert not Path("w.fst").exists()


def test_a_full_disk_in_a_build_is_named(tmp_path):
    export = edited(tmp_path, GAIN, ("module gain (", f"// {os.urandom(8).hex()}\nmodule gain ("))
    Path("c.py").write_text(Path(bench()).read_text().replace(str(GAIN), str(export)))
    cli("sim", bench(), "--examples", 1, cwd=".")
    assert "could not write its files" in outcome("sim", "c.py", **limited(30_000), status=3)


def test_a_vector_set_is_replaced_whole_or_not_at_all(monkeypatch):
    folder, old = Path("set"), {"a": b"1", "b": b"2", "gone": b"3"}
    _files.write_folder(folder, old, {})
    before, hashes = contents(folder), {name: _files.sha256(old[name]) for name in old}
    code = (
        "from bittrue._files import *\n"
        f"write_folder(Path('set'), dict(a=b'4', b=bytes(999), c=b'5'), {hashes})"
    )
    with started(module=("-c", code), **limited(100)) as run:
        assert "cannot write set/b: File too large" in run.communicate()[0]
    assert contents(folder) == before

    def interrupting(path, target, replace=Path.replace):
        signal.raise_signal(signal.SIGINT)
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", interrupting)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        _files.write_folder(folder, {"a": b"4", "b": b"5"}, hashes)
    signal.signal(signal.SIGINT, handler)
    assert contents(folder) == {folder / "a": b"4", folder / "b": b"5"}


def test_standard_output_that_is_closed_or_full_does_not_blame_the_device():
    arguments = "sim", bench(), "--examples", 1, "--json", "r.json"
    reader, writer = os.pipe()
    os.close(reader)
    outcome(*arguments, stdout=writer, status=0)
    os.close(writer)
    assert json.loads(Path("r.json").read_text())["passed"]
    with Path("/dev/full").open("w") as full:
        said = outcome("--version", stdout=full, stderr=subprocess.PIPE, status=3)
    assert "cannot write the standard output: No space left" in said


def test_a_read_only_folder_is_named():
    Path("locked").mkdir(mode=0o555)
    how = {"prepare": as_plain_user}
    said = outcome("export", bench(), "--out", "locked", status=2, **how)
    assert "cannot write locked/manifest.json: permission denied" in said
    said = outcome("sim", bench(), env={"BITTRUE_CACHE": "locked"}, status=3, **how)
    assert "Set BITTRUE_CACHE to a writable folder" in said
    said = outcome("sim", bench(error=1), "--examples", 1, "--out", "locked", status=1, **how)
    assert "Permission denied. Choose another folder with --out" in said and "FAIL" in said


def test_two_runs_in_one_folder_keep_their_own_failures():
    command = "sim", bench(hold_at=1, error=1), "--examples", 1
    with contextlib.ExitStack() as stack:
        runs = [
            stack.enter_context(started(*command, "--seed", seed, "--json", f"{seed}.json"))
            for seed in (1, 2)
        ]
        for run in runs:
            held(run)
        for run in runs:
            ended(run, 1)
    for seed in (1, 2):
        (case,) = json.loads(Path(f"{seed}.json").read_text())["benches"][0]["cases"]
        assert files.load(case["failure"]["case_file"]).seed == case["seed"]
    assert Path("bittrue-out/report.html").read_text().count("</html>") == 1


def test_a_folder_has_one_writer_at_a_time():
    order = []

    def second():
        with _files.locked(Path("set")):
            order.append("second")

    with _files.locked(Path("set")):
        (thread := threading.Thread(target=second)).start()
        thread.join(0.2)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]

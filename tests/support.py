"""What the tests share: small devices, ways to plant a bug in one, and the command line."""

import inspect
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner

import bittrue
from bittrue.testbenches.toolchain import xls
from bittrue.testbenches.toolchain.tools import icarus

ROOT = Path(__file__).parent.parent
DEVICES = ROOT / "tests" / "devices"
GAIN = ROOT / "examples" / "gain" / "solution1"
GAIN_BENCH = GAIN.parent / "gain_bench.py"
PUPPET, PIXELS, REGISTERS, HANDSHAKES, ADDER = (
    DEVICES / name for name in ("puppet", "pixels", "registers", "handshakes", "adder")
)
needs_xls = pytest.mark.skipif(not xls.has_wheel(), reason="XLS has no wheel here")
IS_NIGHTLY = os.environ.get("HYPOTHESIS_PROFILE") == "nightly"
nightly = pytest.mark.skipif(not IS_NIGHTLY, reason="a long run, for `make nightly`")


def edited(tmp_path, export, *edits):
    """Return a copy of an export with each `(old, new)` applied. `old` must occur in one file."""
    copy = tmp_path / f"edited-{len(list(tmp_path.glob('edited-*')))}"
    shutil.copytree(export, copy)
    sources = [path for path in copy.rglob("*") if path.suffix in (".v", ".sv", ".svh")]
    for old, new in edits:
        (path,) = (path for path in sources if old in path.read_text())
        path.write_text(path.read_text().replace(old, new))
    return copy


def plant(monkeypatch, module, path, old, new):
    """Replace a function with a copy that has one edit."""
    *classes, name = path.split(".")
    owner = getattr(module, classes[0]) if classes else module
    source, names = textwrap.dedent(inspect.getsource(getattr(owner, name))), {}
    assert old in source
    exec(source.replace(old, new), vars(module), names)
    monkeypatch.setattr(owner, name, names[name])


def gain_call(n=200):
    """Return arguments for `gain` with which it copies `src`."""
    src = np.random.default_rng(n).integers(-(2**15), 2**15, n) / 1024
    return {"src": src, "dst": np.zeros(n), "factor": 1.0, "n": n}


def handshake_call(n=5, **changes):
    values = np.arange(1, n + 1, dtype=np.uint16)
    arrays = {"a": values, "table": values * 10, "log": np.zeros_like(values)}
    return arrays | {"n": n, "step": 100, "offset": 1000, "count": 7} | changes


def fault_of(export, arguments, **options):
    """Return the DeviceError that one call must raise."""
    with bittrue.simulate(export, **options) as dut, pytest.raises(bittrue.DeviceError) as caught:
        dut.call(**arguments)
    return caught.value


def cli(*arguments, cwd, status=0, **environment):
    """Run `bittrue`, and return all that it printed. A `status` of None allows either verdict."""
    done = subprocess.run(
        [sys.executable, "-m", "bittrue", *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        errors="replace",
    )
    output = done.stdout + done.stderr
    assert done.returncode in ((0, 1) if status is None else (status,)), output
    assert "Traceback" not in output
    return output


def fast_bench_file(folder, export, profile="opencv"):
    """Write a bench file that holds the built-in FAST bench to another export."""
    path = folder / "planted.py"
    path.write_text(
        "from pathlib import Path\nfrom bittrue.testbenches.kernels.fast import bench as fast\n"
        f"bench = fast.bench({profile!r}, folder=Path({str(export)!r}))\n"
    )
    return path


def run_cocotb(module, export, top, tmp_path, monkeypatch, may_fail=False):
    """Run a test module with cocotb's own runner on Icarus. Returns (tests, failures)."""
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{icarus()}")
    monkeypatch.syspath_prepend(module.parent)
    folder = export / "syn" / "verilog"
    if may_fail:
        monkeypatch.delenv("PYTEST_CURRENT_TEST")  # Under pytest, the runner exits on a failure.
    runner = get_runner("icarus")
    runner.build(
        sources=sorted(folder.glob("*.*v")),
        includes=[folder],
        hdl_toplevel=top,
        build_dir=tmp_path,
        timescale=("1ns", "1ps"),
    )
    return get_results(runner.test(module.stem, top, extra_env={"EXPORT": str(export)}))

"""`bittrue doctor` and `bittrue cache`."""

import os
import re
import subprocess
import sys
from pathlib import Path

from support import cli

FILL = """
import sys
from bittrue._cache import cached
for kind in ("builds", "tools"):
    cached(kind, ["key"], lambda folder: (folder / "file").write_bytes(bytes(2_000_000)))
print(flush=True)
sys.stdin.read()
"""


def filling(cache):
    return subprocess.Popen(
        [sys.executable, "-c", FILL],
        env=os.environ | {"BITTRUE_CACHE": str(cache)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )


def states(output):
    return {name: state for state, name in re.findall(r"^(\w+) +(\S+) +for ", output, re.M)}


def test_doctor_says_what_will_be_installed_and_installs_nothing(tmp_path):
    output = cli("doctor", cwd=tmp_path, PATH="", BITTRUE_CACHE="cache", BITTRUE_NO_INSTALL="0")
    found = states(output)
    assert found["Verilator"] == found["Icarus"] == found["Yosys"] == "later"
    assert found["libpython"] == found["packages"] == found["cache"] == found["[onnx]"] == "ok"
    assert found["nextpnr"] == "missing" and "apt-get install nextpnr-ecp5" in output
    assert not list(tmp_path.iterdir())


def test_doctor_names_every_cause_even_when_its_own_libraries_are_broken(tmp_path):
    broken = tmp_path / "broken"
    broken.mkdir()
    for name in ("typer", "rich", "filelock", "platformdirs"):
        (broken / f"{name}.py").write_text("raise ImportError('libx.so is lost')")
    (broken / "onnx.py").write_text("import os; os._exit(1)")
    (broken / "verilator").write_text("#!/bin/sh\necho Verilator 5.006\n")
    (broken / "verilator").chmod(0o755)
    environment = {
        "PATH": str(broken),
        "PYTHONPATH": os.pathsep.join([str(broken), os.environ.get("PYTHONPATH", "")]),
        "BITTRUE_CACHE": str(broken / "typer.py" / "cache"),
        "BITTRUE_NO_INSTALL": "1",
        "LIBPYTHON_LOC": "lost.so",
    }
    output = cli("doctor", cwd=tmp_path, status=3, **environment)
    assert "See above for: libpython, packages, Verilator, cache." in output
    assert re.search(r"typer\S*: ImportError: libx.so is lost", output)
    assert re.search(r"-m pip install --force-reinstall .*typer", output)
    assert "too old: Verilator 5.006" in output and "unset BITTRUE_NO_INSTALL" in output
    assert "importing it crashes Python" in output
    assert "run: bittrue doctor" in cli("sim", cwd=tmp_path, status=3, **environment)


def test_clearing_deletes_only_what_is_bittrues(tmp_path):
    cache, key = tmp_path / "home", "0123456789abcdef01234567"
    own = ["notes", "builds/a.bit", f"builds/{key}/a", "tools/a.sh", "templates/1/a.html"]
    own += ["bytecode/a.pyc", "hypothesis/constants/a", f"data/{key}/a", f"data/{key}.lock"]
    own = [cache / name for name in own] + [tmp_path / "elsewhere" / key / ".complete"]
    left = [f"runtime/{key}/half", f"runtime/{key}.lock", "bytecode/a/b.cpython-311.pyc"]
    for path in (*own, *(cache / name for name in left)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    (cache / "exports").symlink_to(tmp_path / "elsewhere")
    with filling(cache) as run:
        run.communicate()

    def command(*words):
        return cli("cache", *words, cwd=tmp_path, BITTRUE_CACHE=str(cache))

    assert re.match(rf"{cache} holds 4.0 MB\n +(builds|tools) +2.0 MB", command())
    assert "Freed 2.0 MB" in command("clear")
    assert [path.parts[-3] for path in cache.glob("*/*/file")] == ["tools"]
    assert "Freed 2.0 MB" in command("clear", "--tools")
    remaining = {path for path in tmp_path.rglob("*") if path.is_file()}
    assert remaining == {*own, cache / ".bittrue-in-use"}


def test_a_cache_that_is_in_use_is_not_cleared(tmp_path):
    with filling("cache") as run:
        run.stdout.readline()
        assert "is in use" in cli("cache", "clear", cwd=tmp_path, status=3, BITTRUE_CACHE="cache")
    assert len(list(Path("cache").glob("*/*/file"))) == 2

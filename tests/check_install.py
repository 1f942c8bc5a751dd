"""Checks bittrue as a user gets it: built, and installed in a clean environment elsewhere.

    python tests/check_install.py [wheel|sdist|git]...

It uses the standard library alone, and checks the files that git tracks. `git` checks HEAD.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LINKED = ("golden", "hls", "rtl", "testbenches", "vectors")
#: Only `make lint` reads it.
NOT_SHIPPED = {"rtl/lint.vlt"}


def run(*command, cwd, env=None):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} gave status {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def tracked():
    names = run("git", "ls-files", "-z", cwd=ROOT).split("\0")
    return [name for name in names if name and os.path.lexists(ROOT / name)]


def built(way, python, scratch, env):
    """Return what to give to pip. A copy is built, since an old `build/` can hide a lost file."""
    if way == "git":
        (line,) = re.findall(
            r"`pip install '(.* @ git.*?)'`", (ROOT / "docs/install.md").read_text()
        )
        return line.replace("/path/to/bittrue", ROOT.as_uri().removeprefix("file://"))
    source = scratch / "source"
    for name in tracked():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name, follow_symlinks=False)
    if way == "wheel":
        run(python, "-m", "pip", "wheel", "--no-deps", "-w", "dist", source, cwd=scratch, env=env)
    else:
        run(python, "-m", "pip", "install", "--target", "builder", "build", cwd=scratch, env=env)
        env = env | {"PYTHONPATH": str(scratch / "builder")}
        run(python, "-m", "build", "--sdist", "-o", "dist", source, cwd=scratch, env=env)
    shutil.rmtree(source)
    (product,) = (scratch / "dist").iterdir()
    return product


def check_files(site):
    names = (name.removeprefix("src/bittrue/") for name in tracked() if name.startswith("src/"))
    wanted = {*names, *(name for name in tracked() if name.startswith(LINKED))}
    package = site / "bittrue"
    if lost := sorted(n for n in wanted - NOT_SHIPPED if not (package / n).exists()):
        sys.exit(f"these files are not installed: {lost}")
    if stray := [name for name in (*LINKED, "tests", "src") if (site / name).exists()]:
        sys.exit(f"these folders are installed outside the package: {stray}")


def without_make(folder):
    """Return a PATH that has every program of this one but make."""
    folder.mkdir()
    for source in filter(Path.is_dir, map(Path, os.get_exec_path())):
        for program in source.absolute().iterdir():
            if program.name not in ("make", "gmake") and not os.path.lexists(folder / program.name):
                (folder / program.name).symlink_to(program)
    return str(folder)


def snapshot(folder):
    return {(path, path.lstat().st_mtime_ns) for path in folder.rglob("*")}


def check(way, scratch):
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    venv, work = scratch / "venv", scratch / "work"
    python, bittrue = venv / "bin" / "python", venv / "bin" / "bittrue"
    run(sys.executable, "-m", "venv", venv, cwd=scratch, env=env)
    product = built(way, python, scratch, env)
    run(python, "-m", "pip", "install", "-c", ROOT / "constraints.txt", product, cwd=venv, env=env)
    check_files(next(venv.glob("lib/python*/site-packages")))

    shutil.copytree(ROOT / "examples" / "gain", work)
    env["PATH"] = without_make(scratch / "path")
    before = snapshot(venv)
    run(bittrue, "doctor", cwd=work, env=env)
    for bench in ("fast", "gain_bench.py"):
        if "PASS" not in run(bittrue, "sim", bench, "--examples", "4", cwd=work, env=env):
            sys.exit(f"{bench} did not pass")
    run(bittrue, "export", "gain_bench.py", cwd=work, env=env)
    if written := sorted({str(path) for path, _ in before ^ snapshot(venv)}):
        sys.exit(f"running bittrue changed its environment: {written}")


if __name__ == "__main__":
    for way in sys.argv[1:] or ["wheel"]:
        if way not in ("wheel", "sdist", "git"):
            sys.exit(__doc__)
        with tempfile.TemporaryDirectory(prefix="bittrue-install-") as folder:
            check(way, Path(folder))
        print(f"Installed from {way}, bittrue works.")

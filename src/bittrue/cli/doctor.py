"""`bittrue doctor`. Any library may be the thing that is broken, so none is imported at the top."""

import functools
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

from bittrue._cache import ADVICE, cache_root
from bittrue.errors import ToolError
from bittrue.testbenches.toolchain import tools, xls

if TYPE_CHECKING:
    from packaging.requirements import Requirement

_OK, _LATER, _ABSENT = "ok", "later", "missing"
_MODULES = {
    "cocotbext-axi": "cocotbext.axi",
    "opencv-python-headless": "cv2",
    "pillow": "PIL.Image",
    "py-rattler": "rattler",
    "xls-python": "xls",
    "dask": "distributed",
    "libclang": "clang.cindex",
    # Only its headers are used, so the package itself need not load.
    "hls4ml": "builtins",
}
_EXTRAS = {
    "cpp": "cosim, and C++ as the model",
    "onnx": "ONNX models",
    "dask": "--scheduler",
    "halide": "Halide pipelines",
    "xls": "generate, halide, and RTL that is not committed",
}
# Enough for one design's build, and for that with Verilator's download and installation.
_BUILD_BYTES, _INSTALL_BYTES, _SCRATCH_BYTES = 200e6, 1.5e9, 20e6
_IMPORT = """
import importlib, sys
for name in sys.argv[1:]:
    print(f"\\n@{name}", end=" ", flush=True)
    try:
        importlib.import_module(name)
    except Exception as error:
        print(f"\\n@{name}", type(error).__name__ + ":", *str(error).split()[:30])
    else:
        print(f"\\n@{name} ok")
"""

#: A state, and what was found or else what to do.
_Finding = tuple[str, str]


@dataclass(frozen=True)
class _Check:
    name: str
    #: None if no simulation works without it.
    needed_for: str | None
    look: Callable[[], _Finding]


def doctor() -> None:
    """Say what is installed, what is missing, and how to get it. Installs nothing."""
    lacking = []
    for check in _checks():
        try:
            state, words = check.look()
        except (ToolError, OSError) as error:
            state, words = _ABSENT, str(error)
        except Exception as error:
            state, words = _ABSENT, f"cannot be checked until the packages are mended: {error}"
        print(f"{state:<8}{check.name:<12}for {check.needed_for or 'all simulation'}")
        print(textwrap.indent(words, " " * 20))
        if state == _ABSENT and not check.needed_for:
            lacking.append(check.name)
    if lacking:
        print(f"\nSimulation cannot work. See above for: {', '.join(lacking)}.")
        sys.exit(3)
    print("\nSimulation can work.")


def _checks() -> Iterator[_Check]:
    yield _Check("Python", None, lambda: (_OK, f"{platform.python_version()}, {sys.executable}"))
    yield _Check("libpython", None, lambda: (_OK, tools.libpython()))
    yield _Check("packages", None, _packages)
    yield _Check("Verilator", None, _verilator)
    yield _Check("cache", None, _cache)
    yield _Check("TMPDIR", None, _scratch)
    yield _Check("Icarus", "--simulator icarus", _icarus)
    yield _Check("Yosys", "synth, and the proofs of mutate", _yosys)
    yield _Check("nextpnr", "the clock rate from synth", _nextpnr)
    for extra, needed_for in _EXTRAS.items():
        yield _Check(f"[{extra}]", needed_for, functools.partial(_extra, extra))


def _pip(*arguments: str) -> str:
    return shlex.join([sys.executable, "-m", "pip", "install", *arguments])


def _requirements(extra: str) -> list["Requirement"]:
    """Return what this platform needs for an extra, or with "" for bittrue itself."""
    try:
        from packaging.requirements import Requirement
    except ImportError as error:
        raise ToolError(f"{error}. Run: {_pip('--force-reinstall', 'packaging')}") from None
    try:
        stated = map(Requirement, metadata.requires("bittrue") or ())
    except metadata.PackageNotFoundError:
        raise ToolError(f"bittrue is not installed. In its checkout, run: {_pip('.')}") from None
    return [
        it for it in stated if (it.marker.evaluate({"extra": extra}) if it.marker else not extra)
    ]


def _faults(requirements: Sequence["Requirement"]) -> dict[str, str]:
    """Return what is wrong, by requirement. A broken library can crash what imports it."""
    modules = [_MODULES.get(it.name, it.name) for it in requirements]
    command = [sys.executable, "-B", "-P", "-c", _IMPORT, *modules]
    said = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
    lines = (line[1:].partition(" ") for line in said.splitlines() if line.startswith("@"))
    results = {module: words or "importing it crashes Python" for module, _, words in lines}
    faults = {}
    for it, module in zip(requirements, modules, strict=True):
        wanted = f"{it.name}{''.join(f'[{extra}]' for extra in it.extras)}{it.specifier}"
        version, result = _version(it.name), results.get(module, "ok")
        # Another distribution, such as opencv-python, may supply the module.
        if version and not it.specifier.contains(version, prereleases=True):
            faults[wanted] = f"{version} is installed"
        elif result != "ok":
            faults[wanted] = result if version else "not installed"
    return faults


def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def _mended(faults: dict[str, str]) -> _Finding:
    lines = [f"{wanted}: {fault}" for wanted, fault in faults.items()]
    return _ABSENT, "\n".join([*lines, f"Run: {_pip('--force-reinstall', *faults)}"])


def _packages() -> _Finding:
    requirements = _requirements("")
    if faults := _faults(requirements):
        return _mended(faults)
    return _OK, f"all {len(requirements)} load, with cocotb {_version('cocotb')}"


def _extra(extra: str) -> _Finding:
    if not (requirements := _requirements(extra)) and extra == "xls":
        if not xls.has_wheel():
            return _ABSENT, "It has a wheel only for Linux on x86-64."
        if tools.installed([*xls.PACKAGES, *xls.WHEELS]):
            return _OK, f"{xls.WHEELS[0]}, in a Python of its own"
        return _unusable(xls.PACKAGES, "XLS", "XLS needs a Python of its own. ")
    if not requirements or not all(_version(it.name) for it in requirements):
        return _ABSENT, f"Run: {_pip(f'bittrue[{extra}]')}"
    if faults := _faults(requirements):
        return _mended(faults)
    return _OK, ", ".join(f"{it.name} {_version(it.name)}" for it in requirements)


def _unusable(packages: Sequence[str], wanted: str, why: str = "") -> _Finding:
    pinned = packages[0].replace("=", " ")
    if tools.may_install():
        return _LATER, f"{why}bittrue installs {pinned} from conda-forge when it is first needed."
    return _ABSENT, f"{why}Put {wanted} on PATH, or unset BITTRUE_NO_INSTALL to get {pinned}."


def _verilator() -> _Finding:
    pinned, why = _program(tools.VERILATOR_PROGRAM, tools.VERILATOR_PACKAGES), ""
    for program in filter(None, [shutil.which("verilator"), pinned]):
        try:
            found = tools.describe(Path(program))
        except ToolError as error:
            why += f"{error}\n"
        else:
            banner = found.run([found.compiler, "--version"], Path("/")).partition("\n")[0]
            return _OK, f"{found.version}, {program}\n{banner}"
    if pinned:
        return _ABSENT, f"{why}To have it installed again, run: bittrue cache clear --tools"
    return _unusable(tools.VERILATOR_PACKAGES, tools.VERILATOR_WANTED, why)


def _program(name: str, packages: Sequence[str]) -> Path | None:
    prefix = tools.installed(packages)
    return prefix and prefix / name


def _banner(program: Path, flag: str) -> _Finding:
    said = tools.run_tool([program, flag], None, program.parent).strip().partition("\n")[0]
    return _OK, f"{re.sub(r' [(](?!Version).*', '', said)}, {program}"


def _icarus() -> _Finding:
    if found := shutil.which("iverilog") or _program("bin/iverilog", tools.ICARUS_PACKAGES):
        return _banner(Path(found), "-V")
    return _unusable(tools.ICARUS_PACKAGES, "iverilog")


def _yosys() -> _Finding:
    if (own := shutil.which("yosys")) and tools.reads_slang(Path(own)):
        return _banner(Path(own), "-V")
    if found := _program("bin/yosys", tools.YOSYS_PACKAGES):
        return _banner(found, "-V")
    why = f"{own} has no read_slang.\n" if own else ""
    return _unusable(tools.YOSYS_PACKAGES, "a Yosys with read_slang", why)


def _nextpnr() -> _Finding:
    return _banner(tools.nextpnr(), "--version")


def _cache() -> _Finding:
    root = cache_root()
    must_install = not (shutil.which("verilator") or tools.installed(tools.VERILATOR_PACKAGES))
    # The folder is made on first use, and not here.
    nearest = next(folder for folder in (root, *root.parents) if os.path.lexists(folder))
    state, words = _room(nearest, _INSTALL_BYTES if must_install else _BUILD_BYTES)
    if os.statvfs(nearest).f_flag & os.ST_NOEXEC:
        state, words = _ABSENT, "it is mounted noexec, so nothing built there can run"
    return state, f"{root}: {words}" + f"\n{ADVICE}" * (state == _ABSENT)


def _scratch() -> _Finding:
    folder = Path(tempfile.gettempdir())
    state, words = _room(folder, _SCRATCH_BYTES)
    advice = "\nSet TMPDIR to a writable folder with free space." * (state == _ABSENT)
    return state, f"{folder}: {words}{advice}"


def _room(folder: Path, needed_bytes: float) -> _Finding:
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return _ABSENT, f"cannot be written: {error.strerror}"
    free_bytes = shutil.disk_usage(folder).free
    if free_bytes < needed_bytes:
        return _ABSENT, f"{free_bytes / 1e6:,.0f} MB free, and {needed_bytes / 1e6:,.0f} are needed"
    return _OK, f"writable, {free_bytes / 1e9:,.1f} GB free"

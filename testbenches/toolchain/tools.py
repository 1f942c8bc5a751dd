"""Finds the programs. Verilator, Icarus and Yosys are installed from conda-forge if absent."""

import contextlib
import functools
import logging
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from bittrue._cache import MARKER, TOOLS, cache_root, cached, entry, is_whole
from bittrue.errors import ToolError
from bittrue.testbenches.toolchain.children import Child

_log = logging.getLogger(__name__)

#: cocotb 2 needs this.
OLDEST_VERILATOR = (5, 36)
# Verilator brings its own C++ compiler. The old sysroot keeps what that builds loadable on any
# distribution in use. lz4 and zlib are for FST waveforms.
VERILATOR_PACKAGES = ("verilator=5.052", "sysroot_linux-{arch}=2.28", "lz4-c", "zlib")
ICARUS_PACKAGES = ("iverilog=12.0",)
YOSYS_PACKAGES = ("yosys=0.69",)
VERILATOR_WANTED = "Verilator {}.{:03} or later with a C++ compiler".format(*OLDEST_VERILATOR)
# The `verilator` script fails in a folder with a space in its name.
VERILATOR_PROGRAM = "bin/verilator_bin"
_NO_ROOM = re.compile("No space left on device|Disk quota exceeded|File size limit|File too large")


class ProgramError(ToolError):
    """A program ran, and failed. With `is_refusal` it did so by its own choice."""

    def __init__(self, message: str, output: str = "", is_refusal: bool = False) -> None:
        super().__init__(message)
        self.output, self.is_refusal = output, is_refusal


@dataclass(frozen=True)
class Verilator:
    program: Path
    version: str
    release: tuple[int, int]
    include: Path
    compiler: str
    compile_flags: tuple[str, ...]
    link_flags: tuple[str, ...]

    def run(self, command: Sequence[str | Path], cwd: Path) -> str:
        return run_tool(command, cwd, self.program.parent)

    def verilate(self, arguments: Sequence[str | Path], cwd: Path) -> str:
        # As Verilator's own script does: deep expressions need a deep stack.
        unlimited = ["/bin/sh", "-c", 'ulimit -s unlimited 2>/dev/null; exec "$@"', "verilator"]
        return run_tool(
            [*unlimited, self.program, *arguments], cwd, self.program.parent, "verilator"
        )


def run_tool(command: Sequence[str | Path], cwd: Path | None, tools: Path, name: str = "") -> str:
    """Run a program with the folder `tools` on its PATH, and return what it printed."""
    # That folder goes last, since it may hold a Python of its own.
    environment = os.environ | {"PATH": f"{os.environ.get('PATH', '')}{os.pathsep}{tools}"}
    root = environment.get("VERILATOR_ROOT")
    if root and not tools.is_relative_to(root):
        del environment["VERILATOR_ROOT"]  # It belongs to another Verilator.
    name = name or Path(command[0]).name
    try:
        child = Child(
            command, cwd=cwd, env=environment, text=True, errors="replace",
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        )  # fmt: skip
    except OSError as error:
        raise ToolError(f"cannot run {name}: {error.strerror}{_damage(tools.parent)}") from None
    with contextlib.closing(child):
        said, status = child.process.communicate()[0], child.process.returncode
    if status:
        damage = _damage(tools.parent)
        is_refusal = status > 0 and not damage and not _NO_ROOM.search(said)
        raise ProgramError(_failure(name, status, said) + damage, said, is_refusal)
    return said


def _failure(name: str, status: int, said: str) -> str:
    how = f"{name} was ended by a signal ({signal.strsignal(-status)})" if status < 0 else ""
    if cause := _NO_ROOM.search(how + said):
        return (
            f"{name} could not write its files: {cause[0]}. It needs free space in the cache at "
            f"{cache_root()}, and in the temporary folder, which TMPDIR names."
        )
    lines = said.splitlines()
    errors = [line for line in lines if "error" in line.lower()] or lines
    return "\n".join([how or f"{name} failed:", *errors[:15]])


def _damage(prefix: Path) -> str:
    """If a tool that failed was installed here and has lost files, have it installed again."""
    if prefix.parent != cache_root() / TOOLS or is_whole(prefix):
        return ""
    with contextlib.suppress(OSError):
        (prefix / MARKER).unlink()
    return f"\nIts files in {prefix} are damaged. The next run installs it again."


@functools.cache
def verilator() -> Verilator:
    """Return the Verilator on PATH if it is new enough, and else the pinned one."""
    if found := shutil.which("verilator"):
        try:
            return describe(Path(found))
        except ToolError as error:
            _log.debug("%s", error)
    # Every run needs it, and its 11,000 files are checked only once it has failed.
    prefix = install(VERILATOR_PACKAGES, VERILATOR_WANTED, verify=False)
    with contextlib.suppress(ToolError):
        return describe(prefix / VERILATOR_PROGRAM)
    return describe(install(VERILATOR_PACKAGES, VERILATOR_WANTED) / VERILATOR_PROGRAM)


@functools.cache
def icarus() -> Path:
    """Return the folder that holds `iverilog` and `vvp`."""
    found = shutil.which("iverilog")
    return Path(found).parent if found else install(ICARUS_PACKAGES, "Icarus Verilog") / "bin"


@functools.cache
def yosys() -> Path:
    """Return a Yosys that reads SystemVerilog through slang."""
    if (found := shutil.which("yosys")) and reads_slang(Path(found)):
        return Path(found)
    return install(YOSYS_PACKAGES, "Yosys with read_slang") / "bin" / "yosys"


def versions(simulator: str | None) -> dict[str, str]:
    """Return the versions of what makes a verdict. A board's results need no simulator."""
    packages = ("bittrue", "numpy", *(("cocotb", "hypothesis") if simulator else ()))
    found = {name: metadata.version(name) for name in packages}
    if simulator == "icarus":
        banner = run_tool([icarus() / "iverilog", "-V"], None, icarus())
        found[simulator] = "".join(re.findall(r"version (\S+)", banner)[:1])
    elif simulator:
        found["verilator"] = "{}.{:03}".format(*verilator().release)
    if simulator in ("sparse", "lockstep"):
        found["yosys"] = run_tool([yosys(), "-V"], None, yosys().parent).split()[1]
    return found | {"python": platform.python_version()}


def reads_slang(program: Path) -> bool:
    try:
        return "--top" in run_tool([program, "-p", "help read_slang"], None, program.parent)
    except ToolError:
        return False


def libpython() -> str:
    import find_libpython

    stated = os.environ.get("LIBPYTHON_LOC")
    if stated and not Path(stated).is_file():
        raise ToolError(f"LIBPYTHON_LOC names {stated}, which is not a file. Correct or unset it.")
    if not (path := stated or find_libpython.find_libpython()):
        version = "{}.{}".format(*sys.version_info)
        raise ToolError(
            f"cocotb needs Python's shared library, and {sys.executable} has none. On Debian or "
            f"Ubuntu, run: sudo apt-get install libpython{version}. Otherwise use a Python that "
            "was configured with --enable-shared."
        )
    return path


def nextpnr() -> Path:
    """Return `nextpnr-ecp5`, which is never installed here: it must be on PATH."""
    if found := shutil.which("nextpnr-ecp5"):
        return Path(found)
    raise ToolError(
        "routing needs nextpnr-ecp5, which is not on PATH. On Debian 13 or later, run: "
        "sudo apt-get install nextpnr-ecp5. Elsewhere, YosysHQ's OSS CAD Suite has it."
    )


def describe(program: Path) -> Verilator:
    version = run_tool([program, "--version"], None, program.parent).strip()
    number = re.search(r"(\d+)\.(\d+)", version)
    release = (int(number[1]), int(number[2])) if number else (0, 0)
    if release < OLDEST_VERILATOR:
        raise ToolError(f"{program} is too old: {version}")
    root = run_tool([program, "--getenv", "VERILATOR_ROOT"], None, program.parent).strip()
    include = Path(root.splitlines()[-1]) / "include"
    try:
        named = re.findall(r"^CXX\s*\??=\s*(\S+)", (include / "verilated.mk").read_text(), re.M)
    except OSError as error:
        raise ToolError(f"{program} is incomplete: {error}") from None
    search = f"{program.parent}{os.pathsep}{os.environ.get('PATH', '')}"
    compilers = (shutil.which(name, path=search) for name in (*named, "g++", "c++"))
    if not (compiler := next(filter(None, compilers), None)):
        raise ToolError(f"{program} has no C++ compiler")
    prefix = program.parent.parent
    if not (prefix / "conda-meta").is_dir():
        return Verilator(program, version, release, include, compiler, (), ())
    # This compiler's C++ library is newer than the one that Python may already have loaded.
    link_flags = (f"-L{prefix / 'lib'}", "-static-libstdc++", "-static-libgcc")
    return Verilator(
        program, version, release, include, compiler, (f"-I{prefix / 'include'}",), link_flags
    )


def may_install() -> bool:
    return os.environ.get("BITTRUE_NO_INSTALL", "0") in ("", "0")


def installed(packages: Sequence[str]) -> Path | None:
    """Return where these packages are, if they have been installed and are whole."""
    prefix = entry(TOOLS, packages)
    return prefix if is_whole(prefix) else None


def install(
    packages: Sequence[str], what: str, verify: bool = True, wheels: Sequence[str] = ()
) -> Path:
    """Return where conda-forge's packages are. With a Python among them, pip adds `wheels`."""

    def fill(prefix: Path) -> None:
        if not may_install():
            raise ToolError(f"{what} is not on PATH, and BITTRUE_NO_INSTALL forbids installing it")
        _log.warning("%s is not on PATH. Installing it from conda-forge into %s", what, prefix)
        command = [sys.executable, "-P", str(Path(__file__).with_name("installer.py")), str(prefix)]
        try:
            run_tool([*command, *packages], None, Path(sys.executable).parent, "the installer")
            if wheels:
                pip = [f"{prefix}/bin/python", "-I", "-m", "pip", "install", "--no-cache-dir"]
                run_tool([*pip, "--only-binary=:all:", *wheels], None, prefix / "bin", "pip")
        except ToolError as error:
            raise ToolError(f"cannot install {what}: {error}\nPut it on PATH instead.") from None

    return cached(TOOLS, [*packages, *wheels], fill, verify)

"""Finds the programs. Verilator, Icarus and Yosys are installed from conda-forge if absent."""

import asyncio
import contextlib
import functools
import logging
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bittrue._cache import cached
from bittrue.errors import ToolError

_log = logging.getLogger(__name__)

#: cocotb 2 needs this.
OLDEST_VERILATOR = (5, 36)
# Verilator brings its own C++ compiler. The old sysroot keeps what that builds loadable on any
# distribution in use. lz4 and zlib are for FST waveforms.
_VERILATOR_PACKAGES = ("verilator=5.052", "sysroot_linux-{arch}=2.28", "lz4-c", "zlib")
_ICARUS_PACKAGES = ("iverilog=12.0",)
_YOSYS_PACKAGES = ("yosys=0.69",)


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
        done = subprocess.run(
            command, cwd=cwd, env=environment, text=True, errors="replace", check=False,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        )  # fmt: skip
    except OSError as error:
        raise ToolError(f"cannot run {name}: {error.strerror}") from None
    if done.returncode:
        lines = done.stdout.splitlines()
        errors = [line for line in lines if "error" in line.lower()] or lines
        raise ToolError(f"{name} failed:\n" + "\n".join(errors[:15]))
    return done.stdout


@functools.cache
def verilator() -> Verilator:
    """Return the Verilator on PATH if it is new enough, and else the pinned one."""
    if found := shutil.which("verilator"):
        try:
            return _describe(Path(found))
        except ToolError as error:
            _log.debug("%s", error)
    wanted = "Verilator {}.{:03} or later with a C++ compiler".format(*OLDEST_VERILATOR)
    # The `verilator` script fails in a folder with a space in its name.
    return _describe(_install(_VERILATOR_PACKAGES, wanted) / "bin" / "verilator_bin")


@functools.cache
def icarus() -> Path:
    """Return the folder that holds `iverilog` and `vvp`."""
    found = shutil.which("iverilog")
    return Path(found).parent if found else _install(_ICARUS_PACKAGES, "Icarus Verilog") / "bin"


@functools.cache
def yosys() -> Path:
    """Return a Yosys that reads SystemVerilog through slang."""
    if found := shutil.which("yosys"):
        with contextlib.suppress(ToolError):
            if "--top" in run_tool([found, "-p", "help read_slang"], None, Path(found).parent):
                return Path(found)
    return _install(_YOSYS_PACKAGES, "Yosys with read_slang") / "bin" / "yosys"


def nextpnr() -> Path:
    """Return `nextpnr-ecp5`, which is never installed here: it must be on PATH."""
    if found := shutil.which("nextpnr-ecp5"):
        return Path(found)
    raise ToolError(
        "routing needs nextpnr-ecp5, which is not on PATH. On Debian 13 or later, run: "
        "sudo apt-get install nextpnr-ecp5. Elsewhere, YosysHQ's OSS CAD Suite has it."
    )


def _describe(program: Path) -> Verilator:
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


def _install(packages: Sequence[str], what: str) -> Path:
    def fill(prefix: Path) -> None:
        if os.environ.get("BITTRUE_NO_INSTALL", "0") not in ("", "0"):
            raise ToolError(f"{what} is not on PATH, and BITTRUE_NO_INSTALL forbids installing it")
        _log.warning("%s is not on PATH. Installing it from conda-forge into %s", what, prefix)
        try:
            asyncio.run(_solve_and_install(packages, prefix))
        except Exception as error:  # The solver's and installer's errors share no base class.
            raise ToolError(f"cannot install {what}: {error}\nPut it on PATH instead.") from None

    return cached("tools", packages, fill)


async def _solve_and_install(packages: Sequence[str], prefix: Path) -> None:
    import rattler

    machine = os.uname().machine
    specs = [package.format(arch="64" if machine == "x86_64" else machine) for package in packages]
    downloads = prefix / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)
    shutil.rmtree(downloads)
    # The compiler's specs name its library folder without quoting it.
    plain = os.fsencode(prefix)
    for path in prefix.glob("lib/gcc/*/*/specs"):
        path.write_bytes(path.read_bytes().replace(plain, re.sub(rb"([ %|])", rb"\\\1", plain)))

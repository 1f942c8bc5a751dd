"""Verilates and compiles. Verilator's runtime is compiled once, and shared by every design.

Verilator's own Makefile is not used: it rebuilds the runtime for each design, needs make, and
refuses folders with spaces.
"""

import functools
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bittrue._cache import cached
from bittrue.errors import ToolError
from bittrue.testbenches.toolchain.children import Pool
from bittrue.testbenches.toolchain.tools import verilator

VERILATOR_FLAGS = (
    "--cc", "--prefix", "Vtop", "--timescale", "1ns/1ps",
    # Exports are full of warnings, and initialise registers after `#0`.
    "-Wno-fatal", "-Wno-lint", "-Wno-style", "--no-timing",
    # Together with +verilator+rand+reset+2, these make uninitialised state random.
    "--x-initial", "unique", "--x-assign", "unique",
    "--assert",
)  # fmt: skip
_CXX_FLAGS = (
    "-std=gnu++17",
    "-fPIC",
    "-fno-semantic-interposition",
    "-fvisibility-inlines-hidden",
    "-faligned-new",
    "-w",
)
# Below this much C++, one compiler run is quicker than several that each parse the headers.
_UNIT_BYTES = 200_000
# A multiplexer's select is data, so a branch on it is often mispredicted. This has GCC use
# conditional moves instead.
_WITHOUT_BRANCHES = ("-mbranch-cost=5",)
# GCC's analysis of memory takes a time that grows with the square of a function's length. A large
# design has long functions, and gains next to nothing from it.
_LARGE_BYTES = 1_500_000
_WITHOUT_SLOW_PASSES = (
    "--param=sccvn-max-alias-queries-per-access=10", "--param=ipa-max-aa-steps=0",
    "-fno-ipa-modref", "-fno-tree-dse", "-fno-dse", "-fno-tree-pre", "-fno-code-hoisting",
    "-fno-gcse", "-fno-tree-vectorize", "-fno-schedule-insns2",
)  # fmt: skip
_RANDOM_WORD = re.compile(r"^(?P<call>.*VL_SCOPED_RAND_RESET_[IQW]\(.*, )(?P<salt>\d+ull)\);", re.M)


@dataclass(frozen=True)
class Build:
    waves: bool = False
    #: It compiles several times as fast, for a short run.
    is_quick: bool = False
    #: An X that the RTL assigns is filled as a variable that is not set is, and not at random.
    has_uniform_x: bool = False
    #: The compiler's flags that record a profile, or use one.
    guidance: tuple[str, ...] = ()


def identity() -> list[str]:
    """Return what every cached build depends on besides its sources."""
    return [repr(verilator()), *VERILATOR_FLAGS, *_CXX_FLAGS, Path(__file__).read_text("utf-8")]


def jobs() -> int:
    return len(os.sched_getaffinity(0))


def cxx(arguments: Sequence[str | Path], cwd: Path) -> None:
    tool = verilator()
    includes = (f"-I{tool.include}", f"-I{tool.include / 'vltstd'}", *tool.compile_flags)
    tool.run([tool.compiler, *_CXX_FLAGS, *includes, *arguments], cwd)


def link_library(objects: Sequence[str | Path], output: Path, flags: Sequence[str] = ()) -> None:
    """Link a library that shows only `bt_*`, so that its Verilator runtime meets no other."""
    (output.parent / "exports.map").write_text("{ global: bt_*; local: *; };\n")
    shared = ("-shared", "-Wl,--version-script=exports.map", "-pthread")
    cxx([*objects, *shared, *verilator().link_flags, *flags, "-o", output], output.parent)


def verilate(
    folder: Path,
    sources: Sequence[Path],
    flags: Sequence[str],
    main: str,
    how: Build,
) -> tuple[list[Path], list[str]]:
    """Compile the design and the C++ text `main` under `folder/work`.

    Returns the object files to link, and the libraries that they need.
    """
    tool, work, waves = verilator(), folder / "work", how.waves
    work.mkdir()
    # Relative paths keep a cache folder's name, spaces and all, out of Verilator's way.
    names = [os.path.relpath(source, work) for source in sources]
    includes = sorted({f"-I{Path(name).parent}" for name in names})
    tracing = ["--trace-fst"] if waves else []
    # A dataflow region with many ports has a sensitivity list of over 40,000 tokens.
    limits = ["--preproc-token-limit", "100000000"] if tool.release >= (5, 40) else []
    # Short functions compile faster, and run slower.
    splitting = ["--output-split-cfuncs", "500"] if how.is_quick else []
    options = [*VERILATOR_FLAGS, *limits, *flags, *tracing, *splitting]
    tool.verilate([*options, "-Mdir", ".", *includes, *names], work)

    lists = (work / "Vtop_classes.mk").read_text().replace("\\\n", " ")

    def listed(kinds: str) -> list[str]:
        return " ".join(re.findall(rf"^VM_(?:{kinds}) \+=(.*)", lists, re.M)).split()

    (work / "main.cpp").write_text(main)
    for stem in listed("CLASSES_SLOW"):
        _mend_initial_state(work / f"{stem}.cpp", how.has_uniform_x)
    hot = [*listed("CLASSES_FAST|SUPPORT_FAST"), "main"]
    hot_bytes = sum((work / f"{stem}.cpp").stat().st_size for stem in hot)
    units = _units(work, hot, ["-O0"] if how.is_quick else [*_optimising(hot_bytes), *how.guidance])
    units += _units(work, listed("CLASSES_SLOW|SUPPORT_SLOW"), ["-O0"])
    defines = (f"-DVM_TRACE={int(waves)}", f"-DVM_TRACE_FST={int(waves)}")
    with Pool(jobs()) as pool:
        runtime = [pool.submit(_runtime_object, name) for name in listed("GLOBAL_FAST|GLOBAL_SLOW")]
        compiled = [pool.submit(_compile, unit, [*level, *defines]) for unit, level in units]
        for future in compiled:
            future.result()
        objects = [unit.with_suffix(".o") for unit, _ in units] + [f.result() for f in runtime]
    uses_lz4 = "-llz4" in (tool.include / "verilated.mk").read_text()
    return objects, (["-lz"] + ["-llz4"] * uses_lz4) * waves


def compile_plain(units: Sequence[Path]) -> list[Path]:
    """Compile generated C++ that needs nothing of Verilator's. Returns the object files."""
    flags = ["-c", *_optimising(sum(unit.stat().st_size for unit in units))]
    with Pool(jobs()) as pool:
        list(pool.map(lambda unit: cxx([*flags, unit], unit.parent), units))
    return [unit.with_suffix(".o") for unit in units]


def _mend_initial_state(source: Path, has_uniform_x: bool) -> None:
    """Verilator draws every word of an array from one seed, so all would start out equal."""

    def salted(found: re.Match[str]) -> str:
        salt = found["salt"]
        for index in dict.fromkeys(re.findall(r"__Vi\d+", found["call"])):
            salt = f"({salt} + {index}) * 0x9e3779b97f4a7c15ull"
        return f"{found['call']}{salt});"

    text = source.read_text("latin-1")
    if has_uniform_x:
        text = text.replace("RAND_RESET_ASSIGN_", "RAND_RESET_")
    source.write_text(_RANDOM_WORD.sub(salted, text), "latin-1")


def discard_work(folder: Path) -> None:
    shutil.rmtree(folder / "work")


def _optimising(source_bytes: int) -> list[str]:
    wanted = [_WITHOUT_BRANCHES, *[_WITHOUT_SLOW_PASSES] * (source_bytes > _LARGE_BYTES)]
    return ["-O2", *(flag for flags in wanted if accepts(flags) for flag in flags)]


@functools.cache
def accepts(flags: tuple[str, ...]) -> bool:
    """Other compilers than GCC, and other processors, lack some flags."""
    try:
        cxx([*flags, "-fsyntax-only", "-x", "c++", os.devnull], Path("/"))
    except ToolError:
        return False
    return True


def _units(
    work: Path, stems: Sequence[str], level: Sequence[str]
) -> list[tuple[Path, Sequence[str]]]:
    """Gather generated files into at most one translation unit for each core."""
    sizes = {f"{stem}.cpp": (work / f"{stem}.cpp").stat().st_size for stem in stems}
    count = max(1, min(jobs(), len(sizes), sum(sizes.values()) // _UNIT_BYTES))
    groups: list[list[str]] = [[] for _ in range(count)]
    for name in sorted(sizes, key=lambda name: -sizes[name]):
        min(groups, key=lambda group: sum(sizes[member] for member in group)).append(name)
    units = [work / f"unit_{stems[0]}_{index}.cpp" for index in range(count)]
    for unit, group in zip(units, groups, strict=True):
        unit.write_text("".join(f'#include "{name}"\n' for name in group))
    return [(unit, level) for unit in units]


def _compile(unit: Path, flags: Sequence[str]) -> None:
    """Parsing Verilator's header is most of a small design's build, so that is done only once."""

    def fill(folder: Path) -> None:
        (folder / "runtime.h").write_text('#include "verilated.h"\n')
        cxx([*flags, "-x", "c++-header", "runtime.h", "-o", "runtime.h.gch"], folder)

    header = cached("runtime", [*identity(), "header", *flags], fill) / "runtime.h"
    cxx(["-c", *flags, "-include", header, unit], unit.parent)


def _runtime_object(stem: str) -> Path:
    source = verilator().include / f"{stem}.cpp"
    command = ["-c", "-O1", str(source), "-o", "runtime.o"]
    return cached("runtime", [*identity(), stem], lambda folder: cxx(command, folder)) / "runtime.o"

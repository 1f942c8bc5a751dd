"""Builds a project: two programs that call its top, and one that is its test bench."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bittrue._cache import cached
from bittrue._templating import render
from bittrue.errors import InputError
from bittrue.testbenches.cpp import headers
from bittrue.testbenches.cpp.signature import read_function
from bittrue.testbenches.cpp.units import CACHE_KIND, Unit, compiled, compiler, preprocessed
from bittrue.testbenches.design.function import Function
from bittrue.testbenches.readers.vitis.project import Project, Source, defines
from bittrue.testbenches.toolchain.children import Pool
from bittrue.testbenches.toolchain.compiler import jobs
from bittrue.testbenches.toolchain.tools import ProgramError, verilator

_SANITIZERS = "-fsanitize=address,undefined,float-cast-overflow"
# Unset variables differ between these two builds, so a result that depends on one does too.
_PLAIN = ("-ftrivial-auto-var-init=zero", "-fsanitize-coverage=trace-pc")
_SANITIZED = (
    "-ftrivial-auto-var-init=pattern",
    _SANITIZERS,
    # The ap_int headers shift negative numbers. The others say nothing about the hardware.
    "-fno-sanitize=shift-base,alignment,vptr,null,object-size,pointer-overflow,return",
    "-fno-sanitize-address-use-after-scope",
)
# Checking each constant of a large table for undefined behaviour takes the compiler many minutes.
_MAX_CHECKED_BYTES = 256 << 10
_UNCHECKED_ARITHMETIC = "-fno-sanitize=undefined,float-cast-overflow"
# Nothing of a test bench is checked, but the sanitizer can then tell the size of its variables.
_MEASURED = (
    "-ftrivial-auto-var-init=zero", "-fsanitize=address", "-fno-sanitize-address-use-after-scope",
    "--param=asan-instrument-reads=0", "--param=asan-instrument-writes=0",
    "-D_GLIBCXX_NO_ASSERTIONS",
)  # fmt: skip
# Guards, type information, and the static data of the compiler, of `std` and of the HLS headers.
_LIBRARY_DATA = re.compile(r"_Z(GV|T|Z?N?K?(St|3hls|\d+ap_(private|int|fixed)))|__|\.|DW\.ref")
_LIBRARY_MATHEMATICS = re.compile(
    r"(a?(sin|cos|tan)h?|atan2|exp(2|m1)?|log(2|10|1p)?|pow|erfc?|cbrt|hypot|sincos)f?"
)
_STATE_SOURCES = "State its files with --source, or with bittrue.cpp_model"


@dataclass(frozen=True)
class Symbols:
    #: Whether the code has a variable that outlives a call.
    has_state: bool
    #: The functions of the C library whose last bits differ from one library to the next.
    mathematics: tuple[str, ...]


class Programs:
    """Each part is built when it is first needed."""

    def __init__(self, project: Project) -> None:
        self.project = project

    @functools.cached_property
    def function(self) -> Function:
        return self._top[1]

    @property
    def files(self) -> list[Path]:
        """The user's sources and headers that the top is made of."""
        return list(dict.fromkeys(path for unit in self._units for path in unit.files))

    @functools.cached_property
    def large_units(self) -> list[Unit]:
        """These are checked for overruns, but not for other undefined behaviour."""
        sizes = (sum(path.stat().st_size for path in unit.files) for unit in self._units)
        return [u for u, size in zip(self._units, sizes, strict=True) if size > _MAX_CHECKED_BYTES]

    @functools.cached_property
    def models(self) -> tuple[Path, Path]:
        """The plain build, which counts its steps, and the one with sanitizers."""
        with Pool(jobs()) as pool:
            sanitized = pool.submit(self._model, _SANITIZED, [_SANITIZERS])
            return self._model(_PLAIN, []), sanitized.result()

    @functools.cached_property
    def test_bench(self) -> Path:
        """In this program every call of the top goes to Python."""
        own = [compiled(unit, _MEASURED) for unit in self.test_bench_units]
        redirect = f"-Wl,--defsym={self.function.symbol}=bittrue_forward"
        return self._link(
            [*own, *self._objects(_PLAIN)], "test_bench", [redirect, "-fsanitize=address"]
        )

    @functools.cached_property
    def test_bench_units(self) -> list[Unit]:
        return self._preprocessed(self.project.test_bench)

    @functools.cached_property
    def symbols(self) -> Symbols:
        objects = self._objects(_PLAIN)

        def fill(folder: Path) -> None:
            (folder / "symbols").write_text(binary_tool("nm", objects))

        text = (cached(CACHE_KIND, ["symbols", *map(str, objects)], fill) / "symbols").read_text()
        found = re.findall(r"^[\da-f ]{16} (\w) (.*)", text, re.M)
        data = (name for kind, name in found if kind in "bBdDCuV")
        called = (name for kind, name in found if kind == "U")
        return Symbols(
            any(not _LIBRARY_DATA.match(name) for name in data),
            tuple(sorted({name for name in called if _LIBRARY_MATHEMATICS.fullmatch(name)})),
        )

    @functools.cached_property
    def _units(self) -> list[Unit]:
        project = self.project
        if not project.sources:
            top = project.top or "the top"
            raise InputError(f"the C++ of {top} was not found{self._missing}. {_STATE_SOURCES}.")
        return self._preprocessed(project.sources)

    @property
    def _missing(self) -> str:
        missing = ", ".join(self.project.missing)
        return f". The project lists {missing}, not found there or nearby" if missing else ""

    def _preprocessed(self, sources: Sequence[Source]) -> list[Unit]:
        with Pool(jobs()) as pool:
            return list(
                pool.map(lambda each: preprocessed(each, self.project.surroundings), sources)
            )

    @functools.cached_property
    def _top(self) -> tuple[Unit, Function]:
        name = self.project.top
        units = sorted(self._units, key=lambda unit: not defines(unit.source.path, name))
        for unit in (unit for unit in units if name.rpartition("::")[2] in unit.text):
            try:
                if function := read_function(unit, name):
                    return unit, function
            except InputError:
                compiled(unit, _PLAIN)  # The compiler's message is the clearer one.
                raise
        for unit in units:
            compiled(unit, _PLAIN)
        files = ", ".join(str(unit.source.path) for unit in units)
        raise InputError(
            f"no function `{name}` is defined in {files}{self._missing}. {_STATE_SOURCES}."
        )

    def _objects(self, flags: Sequence[str]) -> list[Path]:
        top, function = self._top
        shim = render("testbenches.cpp/shim.j2", function=function)

        def build(unit: Unit) -> Path:
            is_spared = _SANITIZERS in flags and unit in self.large_units
            own = [*flags, _UNCHECKED_ARITHMETIC] if is_spared else flags
            return compiled(unit, own, shim if unit is top else "")

        return [build(top), *(build(unit) for unit in self._units if unit is not top)]

    def _model(self, flags: Sequence[str], link_flags: Sequence[str]) -> Path:
        return self._link(self._objects(flags), "model", ["-Wl,--wrap=main", *link_flags])

    def _link(self, objects: Sequence[Path], main: str, flags: Sequence[str]) -> Path:
        runtime = [_runtime_object(name) for name in (main, "faults", "streams", "wire")]
        # A test bench may include the top's file, or be listed among the sources too.
        options = ["-no-pie", "-Wl,--allow-multiple-definition", *flags]
        command = [*map(str, objects), *map(str, runtime), *options]

        def fill(folder: Path) -> None:
            try:
                compiler([*command, "-pthread", "-o", "program"], folder)
            except ProgramError as error:
                names = re.findall(r"undefined reference to .(.*).$", error.output, re.M)
                if not names:
                    raise
                if other := [name for name in names if name.startswith(f"{self.project.top}(")]:
                    raise InputError(
                        f"the test bench calls {other[0]}, but the top at {self.function.place} "
                        "has other arguments"
                    ) from None
                what = "the test bench" if main == "test_bench" else self.project.top
                raise InputError(
                    f"{what} uses {', '.join(list(dict.fromkeys(names))[:5])}, which none of its "
                    f"files defines{self._missing}. {_STATE_SOURCES}."
                ) from None

        return cached(CACHE_KIND, command, fill) / "program"


def binary_tool(name: str, arguments: Sequence[str | Path]) -> str:
    """Run `nm` or `addr2line`, as the compiler finds it."""
    tool = verilator()
    beside = Path(re.sub(r"(c\+\+|g\+\+)$", name, tool.compiler))
    return tool.run([beside if beside.is_file() else name, *arguments], Path("/"))


@functools.cache
def _runtime_object(name: str) -> Path:
    source = headers.HOME / f"runtime/{name}.cpp"
    needed = (source, headers.HOME / "runtime/runtime.h", headers.HOME / "include/bittrue/queue.h")
    command = ["-std=gnu++17", "-O1", "-w", *headers.own_flags(), "-c", str(source), "-o", "unit.o"]
    key = [repr(verilator()), *(path.read_text("utf-8") for path in needed)]
    return cached("runtime", key, lambda folder: compiler(command, folder)) / "unit.o"

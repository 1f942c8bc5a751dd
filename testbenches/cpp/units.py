"""Preprocesses and compiles one file of the user's. Objects are cached by the preprocessed text."""

import functools
import logging
import re
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from bittrue._cache import cached, digest
from bittrue.errors import InputError
from bittrue.testbenches.cpp import headers
from bittrue.testbenches.cpp.odd_widths import with_widths_kept
from bittrue.testbenches.readers.vitis.moved_files import Surroundings
from bittrue.testbenches.readers.vitis.project import Source
from bittrue.testbenches.toolchain.tools import ProgramError, verilator

_log = logging.getLogger(__name__)

CACHE_KIND = "cpp"
_MAX_MOVED_HEADERS = 64
_SHOWN_LINES, _SHOWN_COLUMNS = 12, 300
# Any optimisation takes many minutes over a table of ap_fixed constants. The rest keeps old code
# compiling, and makes it behave as it did under the vendor's much older compiler.
_COMMON = (
    "-O0", "-g1", "-fPIC", "-w", "-fpermissive", "-ffp-contract=off", "-fsigned-char",
    "-fno-unreachable-traps", "-fno-strict-aliasing", "-fdiagnostics-color=never",
)  # fmt: skip
_C = ("-std=gnu11", "-fcommon")
_CXX = ("-std=gnu++14", "-fno-lifetime-dse", "-Wno-narrowing", "-Wno-template-body")
# The vendor's compiler has no sanitizer, and its standard is at most C++14 unless one is stated.
_OLD_STANDARD = re.compile(r"-std=(c|gnu)\+\+(98|03|0x|11|1y)")
_LINE_MARK = re.compile(r'^# (\d+) "(.*)".*$', re.M)
_MISSING_HEADER = re.compile(r"fatal error: (.+): No such file or directory")
_STATE_FLAGS = "State the flags with --cflags, or with flags= of cpp_model"


@dataclass(frozen=True)
class Unit:
    source: Source
    #: All but those of one build.
    flags: tuple[str, ...]
    #: Preprocessed, with line marks.
    text: str

    @functools.cached_property
    def key(self) -> str:
        return digest([repr(verilator()), *self.flags, self.text])

    @functools.cached_property
    def files(self) -> list[Path]:
        """The user's own files in it."""
        marks = (found for found in _LINE_MARK.finditer(self.text) if found[1] == "1")
        paths = (Path(found[2]) for found in marks if not found[0].endswith((" 3", " 3 4")))
        return [path for path in dict.fromkeys(paths) if is_users(path)]

    def pragmas(self) -> Iterator[tuple[Path, int, str]]:
        """Yield what follows each `#pragma HLS`, with its file and line."""
        for found in re.finditer(r"^[ \t]*#pragma HLS (.*)", self.text, re.M | re.I):
            mark = _LINE_MARK.match(self.text, self.text.rfind("\n# ", 0, found.start(1)) + 1)
            if mark:
                line = int(mark[1]) + self.text.count("\n", mark.end() + 1, found.start(1))
                yield Path(mark[2]), line, found[1]


def is_users(path: Path) -> bool:
    libraries = [headers.HOME, Path(verilator().compiler).resolve().parent.parent, Path("/usr")]
    libraries.append(headers.vendor_folder() or headers.open_ap_types())
    inside = any(path.resolve().is_relative_to(folder) for folder in libraries)
    return path.is_absolute() and not inside and path.is_file()


def compiler(arguments: Sequence[str | Path], cwd: Path | None = None) -> str:
    tool = verilator()
    return tool.run([tool.compiler, *arguments], cwd or Path("/"))


def preprocessed(source: Source, around: Surroundings | None) -> Unit:
    """A header that is not where the project has it is looked for in the project's folders."""
    own = (flag for flag in source.flags if not _is_unfit(flag, source))
    flags = (*_COMMON, *(_C if source.is_c else _CXX), *headers.own_flags(), *own)
    flags += headers.library_flags()
    for _ in range(_MAX_MOVED_HEADERS):
        try:
            with tempfile.TemporaryDirectory(prefix="bittrue-") as folder:
                compiler([*flags, *_language(source), "-E", source.path, "-o", f"{folder}/text"])
                return Unit(source, flags, Path(folder, "text").read_text("latin-1"))
        except ProgramError as error:
            failure = error
        missing = _MISSING_HEADER.search(failure.output)
        found = missing and around and around.find(missing[1], ())
        if not missing or not found or (moved := _moved(missing[1], found)) in flags:
            break
        flags += (moved,)
    raise refusal(source, failure)


def compiled(unit: Unit, flags: Sequence[str], shim: str = "") -> Path:
    """Return an object file. `shim` is text to compile after the unit's own."""

    def fill(folder: Path) -> None:
        how = " with sanitizers" if any("undefined" in flag for flag in flags) else ""
        _log.info("Compiling %s%s", unit.source.path.name, how)
        # The file's name is in the object, so it is one that no path of a user's can be.
        (folder / "shim").write_text(shim)
        text = ["-include", str(unit.source.path), *_language(unit.source), "shim"]
        if unit.source.is_c and "/ap_cint.h" in unit.text:
            (folder / "shim").write_text(
                with_widths_kept(unit.text) + f'# 1 "shim"\n{shim}', "latin-1"
            )
            text = ["-x", "c", "shim"]
        command = [*unit.flags, *flags, "-c", *text, "-o", "unit.o"]
        try:
            compiler([*command, *_exception_flags(unit)], folder)
        except ProgramError as error:
            raise refusal(unit.source, error) from None

    return cached(CACHE_KIND, [unit.key, *flags, shim], fill) / "unit.o"


def refusal(source: Source, error: ProgramError) -> Exception:
    """Return the compiler's own words, and what to state. A full disk stays a ToolError."""
    lines = error.output.splitlines()
    first = next((n for n, line in enumerate(lines) if re.search(r"\berror: ", line)), None)
    if first is None or not error.is_refusal:
        return error
    said = "".join(f"\n  {line[:_SHOWN_COLUMNS]}" for line in lines[first:][:_SHOWN_LINES])
    advice = f"If it needs a macro, an include folder or a standard: {_STATE_FLAGS.lower()}."
    if missing := _MISSING_HEADER.search(error.output):
        advice = f"{_STATE_FLAGS}: --cflags=-I<the folder that has {missing[1]}>."
        if re.match(r"hls_|ap_|xf_", missing[1]) and not headers.vendor_folder():
            advice += " For a header of the vendor's, set XILINX_HLS to its installation."
    elif (
        re.search(r"\bhls\b", lines[first].partition("error: ")[2]) and not headers.vendor_folder()
    ):
        advice = (
            "bittrue's own headers lack that part of the vendor's library. Set XILINX_HLS to the "
            "vendor's installation."
        )
    elif undeclared := re.search(
        r"\b([A-Z][A-Z\d_]*)\W* (was not declared|undeclared)", lines[first]
    ):
        advice = f"{_STATE_FLAGS}: --cflags=-D{undeclared[1]}=<value>."
    elif newer := re.search(r"only available with \W(-std=c\+\+\d+)", error.output):
        advice = f"{_STATE_FLAGS}: --cflags={newer[1]}."
    return InputError(f"{shlex.quote(str(source.path))} does not compile:{said}\n{advice}")


def _is_unfit(flag: str, source: Source) -> bool:
    is_other_language = flag.startswith("-std=") and ("++" in flag) == source.is_c
    return is_other_language or bool(_OLD_STANDARD.fullmatch(flag))


def _language(source: Source) -> list[str]:
    return ["-x", "c" if source.is_c else "c++"]


def _exception_flags(unit: Unit) -> list[str]:
    """Clean-up code for a large table of objects takes the compiler minutes."""
    texts = (path.read_bytes() for path in unit.files)
    throws = any(re.search(rb"\b(throw|try)\b", text) for text in texts)
    return [] if throws or unit.source.is_c else ["-fno-exceptions"]


def _moved(name: str, found: Path) -> str:
    """Return a flag under which `name` leads to a header, whatever its case or its folders."""
    parts = PureWindowsPath(name).parts
    if found.parts[-len(parts) :] == parts and "\\" not in name:
        return f"-idirafter{found.parents[len(parts) - 1]}"
    depth = Path(name).parts.count("..")

    def fill(folder: Path) -> None:
        inner = folder.joinpath(*["in"] * depth)
        inner.mkdir(parents=True, exist_ok=True)
        if not Path(name).is_absolute():
            (inner / name).parent.mkdir(parents=True, exist_ok=True)
            (inner / name).write_text(f'#include "{found}"\n')

    aliases = cached(CACHE_KIND, ["alias", name, str(found)], fill)
    return f"-idirafter{aliases.joinpath(*['in'] * depth)}"

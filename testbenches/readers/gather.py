"""The files of a design that is given as one path, as a `.f` file list, or as several of them."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from bittrue._cache import digest
from bittrue._reading import read_bytes, to_text
from bittrue.errors import InputError
from bittrue.testbenches.readers.locate import Files, listed_files, locate
from bittrue.testbenches.readers.references import without_comments

#: What names a design.
Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
MAX_LIST_DEPTH, MAX_LIST_BYTES, MAX_LISTS = 8, 4 << 20, 256


def paths_of(given: Paths) -> list[Path]:
    paths: Sequence[Any] = given if isinstance(given, list | tuple) and given else [given]
    for path in paths:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"an export is given by its path, not by a {type(path).__name__}")
    return [Path(os.path.expanduser(path)) for path in paths]  # noqa: PTH111 (pathlib's can raise)


def gather(given: Paths) -> Files:
    found = []
    for path in paths_of(given):
        try:
            is_list = path.suffix.lower() == ".f" and not path.is_dir()
            found.append(_from_list(path) if is_list else _with_its_solution(locate(path), path))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
    return found[0] if len(found) == 1 else _joined(found)


# ---- A packaged IP has no C types, but the solution that it came from may lie beside it. ----


def _with_its_solution(files: Files, path: Path) -> Files:
    if not files.is_packaged:
        return files
    for folder in _solutions_near(path.resolve(), next(iter(files.tops), "")):
        try:
            solution = locate(folder)
        except InputError:
            continue
        if _is_same_design(files, solution):
            reports = {**files.reports, **solution.reports}
            return replace(files, reports=reports, top_reports=solution.top_reports, home=folder)
    return files


def _solutions_near(path: Path, top: str) -> Iterator[Path]:
    """The tool leaves a zip in `impl/ip`, in `impl`, or in or above the project's folder."""
    for rank, folder in enumerate(path.parents[:4] if top else ()):
        for below in ("", "*/", "*/*/")[: 3 if rank == 0 else 1]:
            for verilog in sorted(folder.glob(f"{below}syn/verilog")):
                if (verilog / top).is_file():
                    yield verilog.parent.parent


def _is_same_design(packaged: Files, solution: Files) -> bool:
    """A zip is often older than its solution, whose types may then be another design's."""
    shared = packaged.verilog.keys() & solution.verilog.keys()
    return shared.issuperset(packaged.tops) and all(
        _logic(packaged.verilog[name]) == _logic(solution.verilog[name]) for name in shared
    )


def _logic(text: str) -> list[str]:
    """Return the ports and the datapath. Packaging edits ROM paths, and adds a deadlock monitor."""
    statements = re.findall(r"^[ \t]*(?:assign|input|output)\b[^;]*", without_comments(text), re.M)
    return [" ".join(each.split()) for each in statements if "ap_local_" not in each]


# ---- File lists ----

_LIST_COMMENT = re.compile(r"(?<!\S)(//[^\n]*|/\*.*?(?P<end>\*/|\Z))", re.S)


def _from_list(path: Path) -> Files:
    sources: list[Path] = []
    includes: list[Path] = []
    defines: dict[str, str] = {}
    parameters: dict[str, int | float | str] = {}
    for home, option, value in _entries(path, [], set()):
        if option in ("", "-v"):
            sources.append(_found(home, value, path))
        elif option == "-y":
            sources += sorted(_found(home, value, path).glob("*.*v"))
        elif option in ("+incdir+", "-I"):
            includes.append(_found(home, value, path))
        elif option in ("+define+", "-D"):
            name, _, text = value.partition("=")
            defines[name] = text
        elif option == "-G":
            name, _, text = value.partition("=")
            is_number = re.fullmatch(r"-?\d{1,1000}", text)
            parameters[name] = int(text) if is_number else text.strip('"')
    if not sources:
        raise InputError(f"{path} lists no Verilog")
    files = _joined(list(listed_files(list(dict.fromkeys(sources)), includes)))
    return replace(files, origin=str(path), defines=defines, parameters=parameters)


def _entries(path: Path, within: list[Path], seen: set[Path]) -> Iterator[tuple[Path, str, str]]:
    """Yield the folder of each entry's list, its option, and its value."""
    if path.resolve() in within or len(within) >= MAX_LIST_DEPTH or len(seen) >= MAX_LISTS:
        raise InputError(
            f"{path} includes itself, or lists nest over {MAX_LIST_DEPTH} deep or number over "
            f"{MAX_LISTS}"
        )
    if path.resolve() in seen:
        return
    seen.add(path.resolve())
    text = to_text(read_bytes(path, MAX_LIST_BYTES, "a file list"))
    if any(comment["end"] == "" for comment in _LIST_COMMENT.finditer(text)):
        raise InputError(f"{path}: a comment that starts with /* is not closed")
    lexer = shlex.shlex(_LIST_COMMENT.sub("", text), posix=True)
    lexer.whitespace_split, lexer.escape, lexer.quotes = True, "", '"'
    try:
        words = iter(list(lexer))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    for word in words:
        if word in ("-f", "-F"):
            inner = _found(path.parent, next(words, ""), path)
            yield from _entries(inner, [*within, path.resolve()], seen)
        elif word in ("-v", "-y"):
            yield path.parent, word, next(words, "")
        elif plus := re.fullmatch(r"(\+incdir\+|\+define\+)(.*)", word):
            yield from ((path.parent, plus[1], each) for each in plus[2].split("+") if each)
        elif word[:2] in ("-I", "-D", "-G"):
            yield path.parent, word[:2], word[2:] or next(words, "")
        elif word.startswith(("-", "+")) and not re.match(r"-sv|-Wno-|\+libext\+", word):
            raise InputError(
                f"{path}: {word!r:.80} is not known. A file list holds files, -f, -F, -v, -y, "
                "+incdir+, -I, +define+, -D and -G"
            )
        elif not word.startswith(("-", "+")):
            yield path.parent, "", word


def _found(home: Path, name: str, listed_in: Path) -> Path:
    """Tools differ in whether a name is relative to its list or to the working folder."""
    expanded = os.path.expandvars(re.sub(r"\$\((\w+)\)", r"${\1}", name)).replace("\\", "/")
    for path in (home / expanded, Path(expanded)):
        if name and os.path.exists(path):  # noqa: PTH110 (pathlib's raises for a very long name)
            return path
    raise InputError(f"{listed_in} names {name!r:.200}, which is not there")


# ---- Several folders ----


def _joined(parts: Sequence[Files]) -> Files:
    """Each export's reports describe its own top, so only the cores' descriptions are kept."""
    verilog: dict[str, str] = {}
    for name, text in (item for part in parts for item in part.verilog.items()):
        if verilog.setdefault(name, text) != text:
            if PurePath(name).suffix.lower() not in (".v", ".sv"):
                raise InputError(f"there are two different headers called {name}")
            # Two versions of one module are refused later, and only if it is used.
            verilog[f"{digest([text])[:8]}_{name}"] = text
    return Files(
        origin=", ".join(dict.fromkeys(part.origin for part in parts)),
        verilog=verilog,
        roms=_merged((part.roms for part in parts), verilog.values()),
        elsewhere=_merged((part.elsewhere for part in parts), verilog.values()),
        cores={f"{n}/{name}": t for n, part in enumerate(parts) for name, t in part.cores.items()},
        defines={name: value for part in parts for name, value in part.defines.items()},
        parameters={name: value for part in parts for name, value in part.parameters.items()},
    )


def _merged(tables: Iterable[Mapping[str, str]], sources: Iterable[str]) -> dict[str, str]:
    merged: dict[str, str] = {}
    for name, text in (item for table in tables for item in table.items()):
        if merged.setdefault(name, text) != text and any(name in each for each in sources):
            raise InputError(f"there are two different files called {name}. Rename one of them.")
    return merged

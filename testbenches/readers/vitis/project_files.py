"""What a project's own files list: the top, sources, test bench files and flags. None is run."""

import contextlib
import logging
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from bittrue._reading import MALFORMED, cause, parse_json, read_bytes, to_text

_log = logging.getLogger(__name__)

MAX_FILE_BYTES = 64 << 20
_MAX_VALUE_LENGTH = 1 << 16
_TCL_WORD = re.compile(r'"((?:[^"\\]|\\.)*)"|\{([^{}]*)\}|(\[[^\]]*\]?|\S+)')
_TCL_VARIABLE = re.compile(r"\$(?:::)?env\((\w+)\)|\$\{(\w+)\}|\$(\w+)")


@dataclass(frozen=True)
class Entry:
    path: str
    is_test_bench: bool
    flags: str = ""


@dataclass
class Listing:
    origin: Path
    #: The folders that its paths may be relative to.
    bases: tuple[Path, ...]
    top: str = ""
    entries: list[Entry] = field(default_factory=list)
    #: For the test bench's `main`.
    arguments: str = ""


def listings(solution: Path) -> Iterator[Listing]:
    """Yield what each project file near a solution lists, the most trustworthy first."""
    project = solution.parent
    readers = (
        (_config, _config_files(solution)),
        (_app, sorted(project.glob("*hls.app"))),
        (_script, [solution / "script.tcl"]),
        (_json, sorted(solution.glob("*_data.json"))),
        (_script, [*sorted(project.glob("*.tcl")), *sorted(project.parent.glob("*.tcl"))]),
    )
    for reader, paths in readers:
        for path in filter(Path.is_file, paths):
            listing = Listing(path, (project.parent, solution, project, path.parent))
            try:
                reader(to_text(read_bytes(path, MAX_FILE_BYTES, "a project file")), listing)
            except (*MALFORMED, ElementTree.ParseError) as error:
                _log.warning("%s is damaged, so it is not used: %s", path, cause(error))
                continue
            if listing.entries:
                yield listing


def words_of(flags: str) -> list[str]:
    """Split compiler flags. A backslash is a Windows path's, unless a quote follows it."""
    lexer = shlex.shlex(flags.replace('\\"', "\0"), posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    try:
        return [word.replace("\0", '"') for word in lexer]
    except ValueError:
        return flags.split()


def _config_files(solution: Path) -> Iterator[Path]:
    for folder in solution.parents[:2]:
        with contextlib.suppress(*MALFORMED):
            text = to_text(read_bytes(folder / "vitis-comp.json", MAX_FILE_BYTES, "a project file"))
            for name in parse_json(text)["configuration"]["configFiles"]:
                yield folder / name.replace("\\", "/")
        yield from sorted(folder.glob("*.cfg"))


def _config(text: str, listing: Listing) -> None:
    settings: dict[str, list[str]] = {}
    for key, value in re.findall(r"^[ \t]*([\w.]+)[ \t]*=(.*)", text, re.M):
        settings.setdefault(key, []).append(value.strip())
    listing.bases = (listing.origin.parent, *listing.bases)
    listing.top = settings.get("syn.top", [""])[-1]
    listing.arguments = (settings.get("cosim.argv") or settings.get("csim.argv") or [""])[-1]
    for kind in ("syn", "tb"):
        common = [*settings.get(f"{kind}.cflags", ()), *settings.get(f"{kind}.csimflags", ())]
        own = [
            *settings.get(f"{kind}.file_cflags", ()),
            *settings.get(f"{kind}.file_csimflags", ()),
        ]
        for path in settings.get(f"{kind}.file", ()):
            flags = [each.partition(",")[2] for each in own if each.partition(",")[0] == path]
            listing.entries.append(Entry(path, kind == "tb", " ".join([*common, *flags])))


def _app(text: str, listing: Listing) -> None:
    root = ElementTree.fromstring(text.lstrip())
    listing.top = root.get("top", "")
    for element in root.iter():
        tag = element.tag.rpartition("}")[2]
        if tag == "file" and element.get("blackbox") != "true":
            flags = f"{element.get('cflags', '')} {element.get('csimflags', '')}"
            is_test_bench = element.get("tb") in ("1", "true")
            listing.entries.append(Entry(element.attrib["name"], is_test_bench, flags))
        elif tag == "Simulation":
            listing.arguments = element.get("argv", "")


def _json(text: str, listing: Listing) -> None:
    data = parse_json(text)
    listing.bases, listing.top = (listing.origin.parent, *listing.bases), str(data.get("Top", ""))
    for key in ("CSource", "TestBench"):
        paths = data.get("Files", {}).get(key, ())
        listing.entries += [Entry(str(path), key == "TestBench") for path in paths]


def _script(text: str, listing: Listing) -> None:
    """Plain `set` commands are followed. Conditions and loops are not."""
    variables: dict[str, str] = {}

    def value_of(found: re.Match[str]) -> str:
        known = os.environ.get(found[1]) if found[1] else variables.get(found[2] or found[3])
        return found[0] if known is None else known

    if listing.origin.name != "script.tcl":
        listing.bases = (listing.origin.parent, *listing.bases)
    for line in re.split(r"[\n;]", re.sub(r"(?m)^[ \t]*#.*", "", text.replace("\\\n", " "))):
        command, *words = [
            braced or _TCL_VARIABLE.sub(value_of, quoted or bare)[:_MAX_VALUE_LENGTH]
            for quoted, braced, bare in _TCL_WORD.findall(line)
        ] or [""]
        options, names = _tcl_options(words)
        if command == "set" and len(words) == 2:
            variables[words[0]] = words[1]
        elif command == "set_top" and names:
            listing.top = names[0]
        elif command == "add_files" and "-blackbox" not in options:
            flags = f"{options.get('-cflags', '')} {options.get('-csimflags', '')}"
            paths = (path for name in names for path in _tcl_list(name))
            listing.entries += [Entry(path, "-tb" in options, flags) for path in paths]
        elif command in ("csim_design", "cosim_design"):
            listing.arguments = options.get("-argv", listing.arguments)


def _tcl_options(words: list[str]) -> tuple[dict[str, str], list[str]]:
    options, names, rest = {}, [], iter(words)
    for word in rest:
        if word.startswith("-"):
            options[word] = next(rest, "") if word.endswith(("flags", "argv")) else ""
        else:
            names.append(word)
    return options, names


def _tcl_list(text: str) -> list[str]:
    """A quoted word is several files, or one with spaces in its path."""
    parts = text.split()
    return parts if all(re.search(r"\.\w+$", part) for part in parts) else [text]

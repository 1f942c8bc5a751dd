"""Finds the RTL, the ROM files and the reports among an export's files."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath, PurePosixPath

from bittrue._cache import digest
from bittrue._reading import read_bytes, to_text
from bittrue.errors import InputError
from bittrue.testbenches.readers.references import REFERENCE, with_folders
from bittrue.testbenches.readers.tree import MAX_READ_BYTES, Tree, open_tree, tree_of_files

SOURCE_SUFFIXES = (".v", ".sv")
_HEADER_SUFFIXES = (".vh", ".svh", ".h", ".inc")
_ROM_SUFFIXES = (".dat", ".mem", ".hex", ".mif", ".txt")
_TOP_MARK = "CORE_GENERATION_INFO"
# Where the tools put Verilog below a solution, an IP or a bare folder, best first. `syn` leads
# because `impl` may be left over from an earlier design.
_LAYOUTS = ("syn/verilog", "impl/ip/hdl/verilog", "impl/verilog", "hdl/verilog", "")


@dataclass(frozen=True)
class Files:
    origin: str
    #: Sources and headers, by file name.
    verilog: Mapping[str, str]
    roms: Mapping[str, str]
    #: For a file that a source names by a path, its name in those two.
    elsewhere: Mapping[str, str]
    #: `*_data.json`, `csynth.xml`, `kernel.xml` and `*_hw.h`, where they describe this RTL.
    reports: Mapping[str, str] = field(default_factory=dict)
    #: `<top>_csynth.xml`, `<top>.tbgen.tcl` and `directives.tcl`.
    top_reports: Mapping[str, str] = field(default_factory=dict)
    #: The scripts, reports and wrappers that may describe a vendor's core, the best last.
    cores: Mapping[str, str] = field(default_factory=dict)
    #: The solution's folder, if there is one on disk.
    home: Path | None = None
    is_packaged: bool = False
    #: What a file list sets.
    defines: Mapping[str, str] = field(default_factory=dict)
    parameters: Mapping[str, int | float | str] = field(default_factory=dict)

    @property
    def tops(self) -> list[str]:
        """The files that the tool has marked as holding its top."""
        return [name for name, text in self.verilog.items() if _TOP_MARK in text]


def locate(path: Path) -> Files:
    if path.suffix.lower() in SOURCE_SUFFIXES or path.name.lower() == "component.xml":
        path = path.parent if path.is_file() else path
    if path.is_dir() and _folded(path.resolve()).match("syn/verilog"):
        path = path.resolve().parent.parent
    with open_tree(path) as tree:
        base, layout, folder = _choose(tree)
        beside = [file for file in tree.paths if file.parent == folder]

        def texts(files: list[PurePosixPath], *suffixes: str) -> dict[str, str]:
            chosen = (file for file in files if file.suffix.lower() in suffixes)
            return {file.name: to_text(tree.read(file)) for file in chosen}

        reports = [file for file in tree.paths if _describes(file, base, layout)]
        reports = _without_stale(reports, tree, base)
        verilog = texts(beside, *SOURCE_SUFFIXES, *_HEADER_SUFFIXES)
        roms = texts(beside, *_ROM_SUFFIXES)
        elsewhere = _add_named(tree, folder, verilog, roms)
        is_solution = layout == "syn/verilog"
        own = texts(reports, ".json", ".xml", ".h")
        cores = {name: text for name, text in own.items() if name.lower().endswith(".json")}
        cores |= texts(_core_files(tree, folder), ".tcl", ".xci", ".v", ".vhd")
        return Files(
            origin=str(path / folder),
            verilog=verilog,
            roms=roms,
            elsewhere=elsewhere,
            reports=own,
            top_reports=dict(_top_reports(tree, base, verilog, own)) if is_solution else {},
            cores=cores,
            home=path / base if is_solution and path.is_dir() else None,
            is_packaged=layout.endswith("hdl/verilog"),
        )


def listed_files(sources: Sequence[Path], includes: Sequence[Path]) -> Iterator[Files]:
    """Yield each of these sources, and then the headers, ROMs and cores in each folder."""
    for source in sources:
        if source.suffix.lower() not in (*SOURCE_SUFFIXES, *_HEADER_SUFFIXES):
            raise InputError(f"{source} is not Verilog, which ends in .v or .sv")
        verilog = {source.name: to_text(read_bytes(source, MAX_READ_BYTES, "a source"))}
        roms: dict[str, str] = {}
        elsewhere: dict[str, str] = {}
        for folder in (source.parent, *includes):
            elsewhere = (
                _add_named(tree_of_files(folder), PurePosixPath(), verilog, roms) | elsewhere
            )
        yield Files("", verilog, roms, elsewhere)
    for folder in dict.fromkeys([*includes, *(source.parent for source in sources)]):
        tree = tree_of_files(folder)
        headers, roms, cores = (
            {f.name: to_text(tree.read(f)) for f in tree.paths if f.suffix.lower() in suffixes}
            for suffixes in (_HEADER_SUFFIXES, _ROM_SUFFIXES, (".tcl", ".xci"))
        )
        yield Files("", headers, roms, {}, cores=cores)


def _core_files(tree: Tree, folder: PurePosixPath) -> list[PurePosixPath]:
    """A packaged IP has each core in `hdl/ip`, or its script in `subcore`."""
    is_ip = _folded(folder).match("hdl/verilog")
    homes = [_folded(folder.parent / "ip"), _folded(folder.parent.parent / "subcore")] * is_ip
    packaged = [file for file in tree.paths if not set(homes).isdisjoint(_folded(file).parents)]
    beside = (file for file in tree.paths if file.parent == folder)
    return packaged + [file for file in beside if file.suffix.lower() in (".tcl", ".xci")]


def _top_reports(
    tree: Tree, base: PurePosixPath, verilog: Mapping[str, str], reports: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    """They are named after the C function, which the RTL's top may have a prefix before."""
    marked = [PurePath(name).stem for name, text in verilog.items() if _TOP_MARK in text]
    named = (top for text in reports.values() for top in re.findall(r'"Top": *"(\w+)"', text))
    by_folded = {_folded(file): file for file in tree.paths}
    for top in dict.fromkeys([*marked, *named]):
        if file := by_folded.get(_folded(base / f"syn/report/{top}_csynth.xml")):
            yield file.name, to_text(tree.read(file))
        if content := tree.read_named(base, f".autopilot/db/{top}.tbgen.tcl"):
            yield f"{top}.tbgen.tcl", to_text(content)
    if file := by_folded.get(_folded(base / "directives.tcl")):
        yield file.name, to_text(tree.read(file))


def _add_named(
    tree: Tree, folder: PurePosixPath, verilog: dict[str, str], roms: dict[str, str]
) -> dict[str, str]:
    """Read the includes and ROM files that lie in other folders, so that the copy has them all."""
    elsewhere: dict[str, str] = {}
    unread = list(verilog.values())
    while unread:
        for name, is_rom in with_folders(unread.pop()):
            if name in elsewhere or (content := tree.read_named(folder, name)) is None:
                continue
            text = to_text(content) if is_rom else _from_its_folder(tree, folder, name, content)
            elsewhere[name] = digest([text])[:16] + (".dat" if is_rom else ".vh")
            (roms if is_rom else verilog)[elsewhere[name]] = text
            unread += [] if is_rom else [text]
    return elsewhere


def _from_its_folder(tree: Tree, folder: PurePosixPath, name: str, content: bytes) -> str:
    """Return a header in which each include that lies beside it is named by its path."""
    home = PurePosixPath(name.replace("\\", "/")).parent

    def moved(found: re.Match[str]) -> str:
        if not found["start"] or found["rom"]:
            return found[0]
        path = os.path.normpath(home / found["name"])
        return found[0] if tree.read_named(folder, path) is None else f'{found["start"]}{path}"'

    return REFERENCE.sub(moved, to_text(content))


def _folded(path: PurePath) -> PurePosixPath:
    """Windows ignores letter case, so an export that has been there may come back in any."""
    return PurePosixPath(str(path).lower())


def _choose(tree: Tree) -> tuple[PurePosixPath, str, PurePosixPath]:
    """Return the folder of the one design in `tree`, and the layout and folder of its Verilog."""
    folders = {file.parent for file in tree.paths if file.suffix.lower() in SOURCE_SUFFIXES}
    designs: dict[PurePosixPath, tuple[str, PurePosixPath]] = {}
    for layout in _LAYOUTS:
        depth = len(PurePosixPath(layout).parts)
        for folder in sorted(folders):
            if not layout or _folded(folder).parts[-depth:] == PurePosixPath(layout).parts:
                base = folder.parents[depth - 1] if layout else folder
                designs.setdefault(base, (layout, folder))
                folders.remove(folder)
    if not designs:
        raise InputError(f"{tree.origin} holds no Verilog: {_why_empty(tree)}")
    if PurePosixPath() not in designs:
        designs = {base: found for base, found in designs.items() if found[0]} or designs
    outermost = [base for base in designs if designs.keys().isdisjoint(base.parents)]
    if len(outermost) > 1:
        names = ", ".join(str(base) for base in sorted(outermost)[:8])
        raise InputError(f"{tree.origin} holds several designs; name one of them: {names}")
    return outermost[0], *designs[outermost[0]]


def _why_empty(tree: Tree) -> str:
    if any(file.suffix.lower() in (".vhd", ".vhdl") for file in tree.paths):
        return "it has only VHDL, which Verilator cannot simulate. Export it as Verilog."
    if any(file.name.lower() == "kernel.xml" for file in tree.paths):
        return "it was built for software emulation. Build it for hw or hw_emu."
    return "run C synthesis, then name the solution or component folder."


def _without_stale(
    reports: list[PurePosixPath], tree: Tree, base: PurePosixPath
) -> list[PurePosixPath]:
    """A solution that was renamed or copied keeps the JSON of its old name beside the new one."""
    solutions = (file.stem for file in tree.paths if file.parent == base and file.suffix == ".aps")
    described = {file.name: file for file in reports if file.name.lower().endswith("_data.json")}
    for name in ((tree.origin / base).resolve().name, *solutions):
        if current := described.get(f"{name}_data.json"):
            return [file for file in reports if file == current or file.name not in described]
    return reports


def _describes(file: PurePosixPath, base: PurePosixPath, layout: str) -> bool:
    name = file.name.lower()
    if layout == "hdl/verilog":
        is_own = base in file.parents and name.endswith(("_hw.h", "_data.json", "component.xml"))
        return name == "kernel.xml" or is_own
    if layout.startswith("impl") or base not in file.parents:
        return False
    in_base = file.parent == base and name.endswith(("_data.json", "_hw.h", "csynth.xml"))
    return in_base or str(file.relative_to(base)).lower() == "syn/report/csynth.xml"

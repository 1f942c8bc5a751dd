"""The C or C++ project that an export was made from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath

from bittrue.testbenches.readers.locate import Files
from bittrue.testbenches.readers.references import without_comments
from bittrue.testbenches.readers.vitis.moved_files import (
    CODE_SUFFIXES,
    HEADER_SUFFIXES,
    Surroundings,
    source_text,
)
from bittrue.testbenches.readers.vitis.project_files import Listing, listings, words_of
from bittrue.testbenches.readers.vitis.signature import read_signature

# Other flags could load or run a program, or change the layout that bittrue relies on.
_KEPT_FLAG = re.compile(r"-[DU].+|-std=.+|-f(un)?signed-char|-fwrapv|-ftemplate-depth[-=]\d+")
PATH_FLAGS = ("-I", "-isystem", "-iquote", "-include")


@dataclass(frozen=True)
class Source:
    path: Path
    flags: tuple[str, ...] = ()

    @property
    def is_c(self) -> bool:
        return self.path.suffix == ".c"


@dataclass(frozen=True)
class Project:
    #: The C function's name.
    top: str
    sources: tuple[Source, ...] = ()
    test_bench: tuple[Source, ...] = ()
    #: The files and folders that a test bench finds in its working folder.
    data: tuple[Path, ...] = ()
    arguments: tuple[str, ...] = ()
    #: What is listed but was not found, as written.
    missing: tuple[str, ...] = ()
    #: Where a header or a data file that has moved is looked for.
    surroundings: Surroundings | None = field(default=None, compare=False)


def read_project(files: Files) -> Project:
    """Return what is found of the project, which may be nothing."""
    solution = (files.home or _solution_of(Path(files.origin))).resolve()
    signature = read_signature(files.reports)
    marked = (Path(name).stem for name in files.tops)
    top = signature.function or signature.top or next(marked, "")

    def resolved(listing: Listing) -> Project:
        return _resolved(listing, solution, signature.function or listing.top or top)

    # The RTL's top may have a prefix before the function's name.
    fitting = [each for each in listings(solution) if not top or top.endswith(each.top)]
    # A project can move on to another source, but the report names the one that was synthesised.
    reports = (resolved(each) for each in fitting if each.origin.suffix == ".json")
    synthesised = {name for report in reports for name in _defining_files(report)}
    listed = []
    for project in map(resolved, fitting):
        if (names := _defining_files(project)) and (names & synthesised or not synthesised):
            return _completed(project)
        listed.append(project)
    empty = Project(top, surroundings=Surroundings(solution, top))
    return _completed(max(listed, key=lambda project: bool(project.sources), default=empty))


def _defining_files(project: Project) -> set[str]:
    return {each.path.name for each in project.sources if defines(each.path, project.top)}


def defines(path: Path, function: str) -> bool:
    """Whether a file seems to hold a function's body."""
    head = rf"\b{re.escape(function.rpartition('::')[2])}\s*\([^;{{}}]*\)\s*(#.*\s*)*\{{"
    return bool(re.search(head, without_comments(source_text(path))))


def _solution_of(origin: Path) -> Path:
    """Verilog without its reports may still lie where the tool put it."""
    inner = (folder for folder in (origin, *origin.parents) if folder.name in ("syn", "impl"))
    return next(inner, origin / "syn").parent


def _resolved(listing: Listing, solution: Path, top: str) -> Project:
    around = Surroundings(solution, top)
    code: dict[bool, dict[Path, Source]] = {False: {}, True: {}}
    data: list[Path] = []
    headers: list[Path] = []
    missing = []
    for entry in listing.entries:
        suffix = PureWindowsPath(entry.path).suffix.lower()
        # In hls.app a test bench file is relative to the solution.
        is_from_solution = entry.is_test_bench and listing.origin.suffix == ".app"
        bases = (solution, *listing.bases) if is_from_solution else listing.bases
        if not (path := around.find(entry.path, bases)):
            missing += [entry.path] * (suffix not in HEADER_SUFFIXES)
        elif suffix in CODE_SUFFIXES:
            flags = _flags(words_of(entry.flags), around, bases)
            code[entry.is_test_bench].setdefault(path, Source(path, flags))
        else:
            (headers if suffix in HEADER_SUFFIXES else data).append(path)
    folders = tuple(dict.fromkeys(f"-idirafter{path.parent}" for path in headers))
    sources, test_bench = (
        tuple(replace(source, flags=source.flags + folders) for source in each.values())
        for each in code.values()
    )
    arguments = tuple(words_of(listing.arguments))
    return Project(top, sources, test_bench, tuple(data), arguments, tuple(missing), around)


def _flags(words: Sequence[str], around: Surroundings, bases: Sequence[Path]) -> tuple[str, ...]:
    flags, rest = [], iter(words)
    for word in rest:
        word += next(rest, "") if word in ("-D", "-U", *PATH_FLAGS) else ""
        if option := next((each for each in PATH_FLAGS if word.startswith(each)), None):
            path = around.find(word.removeprefix(option), bases, is_folder=option != "-include")
            flags += [f"{option}{path}"] if path else []
        elif _KEPT_FLAG.fullmatch(word):
            flags.append(word)
    return tuple(dict.fromkeys(flags))


def _completed(project: Project) -> Project:
    """Look for the top and for a `main` in files that the project does not list."""
    around = project.surroundings
    assert around is not None
    if not project.sources:
        defining = [path for path in around.code() if defines(path, project.top)]
        project = replace(project, sources=tuple(map(Source, around.nearest(defining))))
    listed = [source.path for source in project.sources]
    if not project.test_bench and listed:
        # Only a `main` that lies with the sources can be taken for theirs.
        beside = (path for path in around.code() if path.parent == listed[0].parent)
        own = [path for path in beside if path in listed or not defines(path, project.top)]
        flags = project.sources[0].flags
        mains = [path for path in dict.fromkeys([*listed, *own]) if defines(path, "main")]
        project = replace(project, test_bench=tuple(Source(path, flags) for path in mains[:1]))
    return project

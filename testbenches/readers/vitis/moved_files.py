"""Finds the files that a project names, although it was written in another folder or on Windows."""

import functools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath

from bittrue._reading import read_bytes, to_text

CODE_SUFFIXES = (".c", ".cpp", ".cc", ".cxx", ".c++")
HEADER_SUFFIXES = (".h", ".hpp", ".hh", ".hxx", ".inc")
MAX_SOURCE_BYTES = 256 << 20
MAX_DEPTH, MAX_ENTRIES = 4, 50_000
# The tools keep copies of the sources in these.
_GENERATED = {"syn", "sim", "csim", "impl", "bittrue-out", "__pycache__", "node_modules"}


def source_text(path: Path) -> str:
    return to_text(read_bytes(path, MAX_SOURCE_BYTES, "a source file"))


class Surroundings:
    """A solution, its project's folder, and the folder above that. `top` is the C function."""

    def __init__(self, solution: Path, top: str) -> None:
        self.solution, self._top = solution, top

    def find(self, written: str, bases: Sequence[Path], is_folder: bool = False) -> Path | None:
        """Return what a path names from one of `bases`, or else what has most of its ending."""
        parts = PureWindowsPath(written).parts
        for base in bases if parts else ():
            path = Path(os.path.normpath(base / written.replace("\\", "/")))
            if os.path.isdir(path) if is_folder else os.path.exists(path):  # noqa: PTH110, PTH112
                return path
        endings = (Path(*parts[start:]) for start in range(1, len(parts) - 1))
        for path in (root / ending for ending in endings for root in self._roots()):
            if os.path.exists(path) and ".." not in path.parts:  # noqa: PTH110
                return path
        named = self._by_name.get(parts[-1].lower(), ()) if parts else ()
        found = [path for path in named if path.is_dir() or not is_folder]
        shared = {path: _shared_ending(path.parts, parts) for path in found}
        related = [path for path in found if self._is_related(path, shared[path])]
        most = max(map(shared.__getitem__, related), default=0)
        return next(iter(self.nearest([path for path in related if shared[path] == most])), None)

    def nearest(self, paths: Sequence[Path]) -> list[Path]:
        """Return the one nearest to the solution, or none if it ties with another that differs."""

        def distance(path: Path) -> tuple[int, int]:
            return os.path.relpath(path, self.solution).count("../"), len(path.parts)

        least = min(map(distance, paths), default=None)
        tied = [path for path in paths if distance(path) == least]
        versions = {source_text(path) if path.is_file() else path for path in tied[:8]}
        return tied[:1] if len(versions) == 1 else []

    def code(self) -> Iterator[Path]:
        """Yield the C and C++ files that mention the top, the nearest first."""
        files = (path for path in self._entries if path.suffix.lower() in CODE_SUFFIXES)
        return (path for path in files if self._mentions_top(path))

    @functools.cached_property
    def _entries(self) -> list[Path]:
        found: dict[Path, None] = {}
        for root in self._roots():
            for folder, folders, files in os.walk(root):
                is_deeper = len(Path(folder).relative_to(root).parts) < MAX_DEPTH
                kept = (n for n in sorted(folders) if n not in _GENERATED and n[0] != ".")
                folders[:] = [n for n in kept if is_deeper and Path(folder, n) not in found]
                found |= dict.fromkeys(Path(folder, name) for name in (*sorted(files), *folders))
                if len(found) > MAX_ENTRIES:
                    return list(found)
            found[root] = None
        return list(found)

    def _roots(self) -> Iterator[Path]:
        # A component has a work folder between it and its `hls` folder.
        levels = 3 if self.solution.name == "hls" else 2
        for folder in (self.solution, *self.solution.parents[:levels]):
            if folder in (Path.home(), Path(folder.anchor)):
                return
            yield folder
            if (folder / ".git").exists():
                return

    @functools.cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        named: dict[str, list[Path]] = {}
        for path in self._entries:
            named.setdefault(path.name.lower(), []).append(path)
        return named

    def _is_related(self, path: Path, shared_parts: int) -> bool:
        """Another project's `main.cpp` must not be run just because it has the same name."""
        if path.is_relative_to(self.solution.parent) or shared_parts > 2:
            return True
        beside = [*path.parent.iterdir(), *(path.iterdir() if path.is_dir() else ())]
        is_code = (*CODE_SUFFIXES, *HEADER_SUFFIXES)
        return any(self._mentions_top(file) for file in beside if file.suffix.lower() in is_code)

    def _mentions_top(self, path: Path) -> bool:
        pattern = rf"\b{re.escape(self._top)}\s*\("
        return bool(self._top and path.is_file() and re.search(pattern, source_text(path)))


def _shared_ending(one: Sequence[str], other: Sequence[str]) -> int:
    pairs = zip(reversed(one), reversed(other), strict=False)
    equal = [a.lower() == b.lower() for a, b in pairs]
    return [*equal, False].index(False)

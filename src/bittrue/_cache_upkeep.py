"""Measures, prunes and clears the cache.

Its folder may hold the user's files too, even under `builds` or `templates`. So nothing is taken
for bittrue's by where it is alone, and no link is followed.
"""

import contextlib
import fcntl
import os
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bittrue._cache import GROWN, IN_USE, MARKER, TOOLS, cache_root, release
from bittrue.errors import InputError, ToolError

BYTECODE = "bytecode"
DEFAULT_LIMIT_GB = 10
_KINDS = {
    TOOLS: "Verilator with its compiler, Icarus and Yosys",
    "builds": "Compiled designs and bus models",
    "runtime": "Verilator's compiled runtime",
    "cpp": "Compiled C++ models and test benches",
    "exports": "Copies of the exports that were read",
    "reference": "The built-in accelerators, as exports",
    "xls": "Verilog from XLS",
    "netlists": "Netlists for mutation proofs",
    "synthesis": "Results of Yosys",
    "route": "Results of nextpnr",
    BYTECODE: "The simulator's compiled Python",
    "templates": "Compiled report templates",
    "hypothesis": "Hypothesis's tables",
}
#: Libraries write these kinds, as single files with such paths.
_LOOSE = {
    BYTECODE: re.compile(r".+/[^/]+\.cpython-[\w.-]+\.pyc(\.\d+)?"),
    "templates": re.compile(r"[\w.]+/__jinja2_[0-9a-f]{40}\.cache"),
    "hypothesis": re.compile(r"constants/[0-9a-f]{16}|unicode_data/[\d.]+/[\w-]+\.json\.gz"),
}
_KEY = re.compile(r"[0-9a-f]{24}")


@dataclass(frozen=True)
class Usage:
    kind: str
    meaning: str
    size_bytes: int


def usage() -> list[Usage]:
    found = (Usage(kind, _KINDS.get(kind, ""), sum(map(_size, _ours(kind)))) for kind in _kinds())
    return sorted((each for each in found if each.size_bytes), key=lambda each: -each.size_bytes)


def clear(tools: bool) -> int:
    """Delete all that can be built again, and return how many bytes that freed."""
    root = cache_root()
    try:
        if not any(any(_ours(kind)) for kind in _kinds()):
            return 0
        with _alone():
            (root / GROWN).unlink(missing_ok=True)
            return sum(discard(kind) for kind in _kinds() if tools or kind != TOOLS)
    except BlockingIOError:
        raise ToolError(
            f"the cache at {root} is in use, so nothing was deleted. Try again when every run, "
            "and every Python session that has simulated, has ended."
        ) from None
    except OSError as error:
        raise ToolError(f"cannot clear the cache at {root}: {error}") from None


def limit_bytes() -> float:
    """Return how much may stay of what was built. The tools do not count."""
    text = os.environ.get("BITTRUE_CACHE_GB") or str(DEFAULT_LIMIT_GB)
    with contextlib.suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise InputError(f"BITTRUE_CACHE_GB must be a number of gigabytes from 0, not {text!r:.80}")


def prune() -> None:
    """Delete the builds that were used least recently, until the rest is within the limit.

    This is for the end of a run. While another uses the cache, it is left to the last to end.
    """
    root = cache_root()
    try:
        if not release() or not (root / GROWN).exists():
            return
        with _alone():
            room, kinds = limit_bytes(), set(_kinds()) - {TOOLS, *_LOOSE}
            entries = [path for kind in kinds for path in _ours(kind) if path.is_dir()]
            for path in sorted(entries, key=_last_use, reverse=True):
                room -= _size(path)
                if room < 0:
                    _delete([path, path.with_suffix(".lock")])
            (root / GROWN).unlink()
    except InputError as error:
        print(f"note: the cache is not pruned: {error}", file=sys.stderr)
    except (OSError, KeyboardInterrupt):
        pass  # The verdict is out, and a later run tries again.


def _last_use(entry: Path) -> float:
    marker = entry / MARKER
    return marker.stat().st_mtime if marker.exists() else 0


@contextlib.contextmanager
def _alone() -> Iterator[None]:
    """Raises BlockingIOError if a run is using the cache."""
    with (cache_root() / IN_USE).open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def discard(kind: str) -> int:
    return _delete(list(_ours(kind)))


def _delete(paths: list[Path]) -> int:
    root, freed_bytes = cache_root(), 0
    for path in paths:
        freed_bytes += _size(path)
        if path.is_dir():
            (path / MARKER).unlink(missing_ok=True)  # First, in case this is interrupted.
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # It stops at the first folder that is not empty.
            for folder in path.relative_to(root).parents[:-1]:
                (root / folder).rmdir()
    return freed_bytes


def _kinds() -> list[str]:
    root = cache_root()
    return [path.name for path in root.iterdir()] if root.is_dir() else []


def _ours(kind: str) -> Iterator[Path]:
    folder = cache_root() / kind
    if folder.is_symlink() or not folder.is_dir() or not os.access(folder, os.R_OK | os.X_OK):
        return
    if kind in _LOOSE:
        for path in _files(folder):
            if _LOOSE[kind].fullmatch(str(path.relative_to(folder))) and not path.is_symlink():
                yield path
        return
    keys = {path.stem for path in folder.iterdir() if _KEY.fullmatch(path.stem)}
    for key in sorted(keys):
        filled, lock = folder / key, folder / f"{key}.lock"
        is_locked = lock.is_file() and not lock.is_symlink() and not lock.stat().st_size
        # An entry with no marker is one that a killed run left.
        if (filled / MARKER).is_file() or (is_locked and kind in _KINDS):
            if filled.is_dir() and not filled.is_symlink():
                yield filled
            if is_locked:
                yield lock


def _files(folder: Path) -> Iterator[Path]:
    return (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)


def _size(path: Path) -> int:
    sizes = {}
    for file in _files(path) if path.is_dir() else [path]:
        with contextlib.suppress(OSError):  # A build may be tidying up just now.
            status = file.lstat()
            sizes[status.st_ino] = status.st_size
    return sum(sizes.values())

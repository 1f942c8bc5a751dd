"""From a path to an `Export`. The user's files are only read.

Elaborating takes longer than a short simulation, so the result is cached under all that decides
it: the files' content, the options, and bittrue's own source.
"""

import contextlib
import functools
import importlib.util
import json
import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bittrue import errors
from bittrue._cache import cached, entry, is_whole
from bittrue.errors import InputError, ToolError
from bittrue.testbenches.design.export import RECORDS, Export
from bittrue.testbenches.design.function import Function
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.readers.gather import Paths, gather
from bittrue.testbenches.readers.locate import Files
from bittrue.testbenches.readers.stated import with_stated
from bittrue.vectors import codec

_FILE = "export.json"
_SOURCE_FOLDERS = (
    *("testbenches/readers", "testbenches/design", "testbenches/ports"),
    *("golden/fixed", "vectors"),
)


def read_export(path: Paths, options: Options) -> Export:
    return read_files(gather(path), options)


def read_files(files: Files, options: Options, function: Function | None = None) -> Export:
    """`function` is the top as its source declares it, which tells more than the reports do."""
    key = _key(files, options, function)
    if not (export := key and _recalled(key)):
        from bittrue.testbenches.readers.describe import describe  # It imports slang.

        with _warnings() as warnings:
            export, is_self_contained = describe(files, options, function)
        if key and is_self_contained and not warnings:
            _keep(key, export)
    # Where the files lie tells nothing of the design.
    home = str(files.home) if export.home else None
    return with_stated(replace(export, origin=files.origin, home=home), options)


def _key(files: Files, options: Options, function: Function | None) -> list[str] | None:
    """None if an option holds what is not plain data."""
    arrays: list[object] = []
    content = {**vars(files), "origin": "", "home": files.home is not None}
    try:
        given = codec.encode([content, options, function], arrays)  # type: ignore[arg-type]
    except InputError:
        return None
    return None if arrays else [_source_identity(), json.dumps(given)]


@functools.cache
def _source_identity() -> str:
    """As for Python's own bytecode, a file's size and time stand for its content."""
    root, slang = Path(errors.__file__).parent, importlib.util.find_spec("pyslang")
    paths = list(map(str, root.glob("*.py")))
    if slang and slang.origin:
        paths.append(slang.origin)
    for top in _SOURCE_FOLDERS:
        for folder, _, names in os.walk(root / top):
            paths += (f"{folder}/{name}" for name in names if name.endswith((".py", ".j2")))
    states = ((path, os.stat(path)) for path in sorted(paths))  # noqa: PTH116
    return json.dumps([(path, state.st_size, state.st_mtime_ns) for path, state in states])


def _recalled(key: list[str]) -> Export | None:
    folder = entry("exports", key)
    with contextlib.suppress(OSError, ValueError, ToolError):
        if is_whole(folder):
            # Asking for an entry also keeps the cache from being cleared.
            text = (cached("exports", key, _never_filled, verify=False) / _FILE).read_text()
            export: Export = codec.decode(json.loads(text), (), RECORDS)
            copy = folder.with_name(export.rtl_hash)
            return replace(export, folder=str(copy)) if is_whole(copy) else None
    return None


def _never_filled(folder: Path) -> None:
    raise ToolError(f"{folder} was removed")


def _keep(key: list[str], export: Export) -> None:
    text = json.dumps(codec.encode(export, []))
    with contextlib.suppress(ToolError):
        cached("exports", key, lambda folder: (folder / _FILE).write_text(text))


@contextlib.contextmanager
def _warnings() -> Iterator[list[object]]:
    """Yield a list that is empty unless a reader may have warned, as it must do every time."""
    names = [name for name in [*logging.root.manager.loggerDict] if name.startswith(__package__)]
    loggers = list(map(logging.getLogger, names))
    found: list[object] = [each for each in loggers if not each.isEnabledFor(logging.WARNING)]

    def note(record: logging.LogRecord) -> bool:
        found.append(record)
        return True

    with contextlib.ExitStack() as stack:
        for logger in loggers:
            logger.addFilter(note)
            stack.callback(logger.removeFilter, note)
        yield found

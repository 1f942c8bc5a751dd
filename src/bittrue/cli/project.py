"""A project's benches and defaults, from `bittrue.toml` or `[tool.bittrue]`."""

import difflib
import glob
import os
import tomllib
import typing
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from bittrue._reading import cause, read_bytes, to_text
from bittrue.errors import InputError
from bittrue.testbenches.bench import loader

_MAX_BYTES = 1 << 20
_LISTS = ("benches", "exports")
#: The commands that take a bench, each with the name of that argument.
_ON_A_BENCH = {
    "sim": "benches", "cosim": "export", "fuzz": "bench", "profile": "bench", "fifos": "bench",
    "mutate": "bench", "export": "bench", "synth": "bench", "replay": None,
}  # fmt: skip
#: Outside a command's table, these hold for all commands that simulate, and others only for `sim`.
_GENERAL = "seed timing platform clock-mhz bus-models simulator out no-html no-waves verbose"
_SIMULATING = ("sim", "cosim", "fuzz", "profile", "fifos", "mutate", "replay")


def defaults(root: Any, command: str) -> tuple[Path, dict[str, Any]] | None:
    """Return the nearest project file, if it gives `command` anything, and its values by parameter.

    `root` is the group of all commands. Every key is checked, whichever of them runs.
    """
    if command not in _ON_A_BENCH or not (found := _find()):
        return None
    path, table = found
    try:
        values = _by_command(root, path.parent, table)[command]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return (path, values) if values else None


def _find() -> tuple[Path, dict[str, Any]] | None:
    for folder in (Path.cwd(), *Path.cwd().parents):
        for name in ("bittrue.toml", "pyproject.toml"):
            if not os.path.isfile(path := Path(os.path.relpath(folder / name))):  # noqa: PTH113
                continue
            text = to_text(read_bytes(path, _MAX_BYTES, "a project file"))
            # Another tool's pyproject.toml is not for bittrue to find fault with.
            if name == "pyproject.toml" and "bittrue" not in text:
                continue
            try:
                document = tomllib.loads(text)
            except (tomllib.TOMLDecodeError, RecursionError) as error:
                raise InputError(f"{path} is not valid TOML: {cause(error)}") from None
            tools = document.get("tool")
            table = tools.get("bittrue") if isinstance(tools, dict) else None
            if name == "bittrue.toml" and (table is None or len(document) > 1):
                return path, document
            if table is not None:
                if not isinstance(table, dict):
                    raise InputError(f"{path}: `tool.bittrue` must be a table")
                return path, table
    return None


def _by_command(root: Any, folder: Path, table: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    targets = [path for key in _LISTS for path in _targets(folder, key, table.get(key, []))]
    if not targets and table.keys() & _LISTS:
        raise InputError("it lists no bench or export, so `sim` would run only the built-in ones")
    tables = {key: value for key, value in table.items() if isinstance(value, dict)}
    if unknown := sorted(tables.keys() - _ON_A_BENCH.keys()):
        raise InputError(f"the table {unknown[0]!r} is not one of {', '.join(_ON_A_BENCH)}")
    top = {key.replace("_", "-"): table[key] for key in table if key not in (*_LISTS, *tables)}
    result: dict[str, dict[str, Any]] = {}
    for name, argument in _ON_A_BENCH.items():
        flags = {
            flag.removeprefix("--"): parameter.name
            for parameter in root.commands[name].params
            for flag in parameter.opts
            if flag.startswith("--")
        }
        hints = typing.get_type_hints(root.commands[name].callback)
        general = {
            key: value
            for key, value in top.items()
            if name == "sim" or (name in _SIMULATING and key in flags and key in _GENERAL.split())
        }
        stated = general | {key.replace("_", "-"): v for key, v in tables.get(name, {}).items()}
        values = result[name] = {}
        for key, value in stated.items():
            if key not in flags:
                close = difflib.get_close_matches(key, [*flags, *_LISTS], n=1)
                hint = "".join(f". Did you mean `{each}`?" for each in close)
                raise InputError(f"`{name}` has no option {key!r:.80}{hint}")
            values[flags[key]] = _converted(folder, key, hints[flags[key]], value)
        if argument and targets and (name == "sim" or len(targets) == 1):
            values[argument] = targets if name == "sim" else targets[0]
    return result


def _targets(folder: Path, key: str, entries: Any) -> list[str]:
    """An entry that matches nothing is an error, since leaving it out could give a false pass."""
    if not isinstance(entries, list) or not all(isinstance(each, str) and each for each in entries):
        raise InputError(f'`{key}` must be a list of paths, such as ["hls/solution1"]')
    found = []
    for entry in entries:
        if key == "benches" and loader.is_builtin(entry):
            found.append(entry)
            continue
        is_there = os.path.lexists(folder / entry)
        matches = [entry] if is_there else sorted(glob.glob(entry, root_dir=folder, recursive=True))  # noqa: PTH207
        if not matches:
            raise InputError(f"`{key}` lists {entry!r:.200}, which matches no file or folder")
        paths = (os.path.normpath(folder / match) for match in matches)
        found += [f"./{path}" if loader.is_builtin(path) else path for path in paths]
    return list(dict.fromkeys(found))


def _converted(folder: Path, key: str, hint: Any, value: Any) -> Any:
    """Return a value as the command line would give it, for Typer to check as it does those.

    `hint` is the parameter's type. A path starts at the project's folder.
    """
    kinds = set(_types_in(hint))
    items = value if list in kinds and isinstance(value, list) else [value]
    allowed, is_flag = (str, int, float), bool in kinds
    if not all(isinstance(x, allowed) and isinstance(x, bool) == is_flag for x in items):
        wanted = "true or false" if is_flag else "a number or text"
        raise InputError(f"`{key}` must be {wanted}, not {value!r:.80}")
    if is_flag:
        return value
    texts = [os.path.normpath(folder / str(x)) if Path in kinds else str(x) for x in items]
    return texts if list in kinds else texts[0]


def _types_in(hint: Any) -> Iterator[Any]:
    yield typing.get_origin(hint) or hint
    for inner in typing.get_args(hint):
        yield from _types_in(inner)

"""Finds benches by the names that the command line takes."""

import importlib
import logging
import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any

from bittrue._cache import digest
from bittrue._reading import read_bytes
from bittrue._user_code import describe_error, run_source
from bittrue.errors import InputError, ToolError
from bittrue.hls.flow import Core
from bittrue.testbenches.bench import family
from bittrue.testbenches.bench.definition import BenchDefinition, Origin
from bittrue.testbenches.bench.imports import Imports
from bittrue.testbenches.cpp.model import CppModel

_log = logging.getLogger(__name__)

_MAX_BYTES = 256 << 20
# Kernels are found by name, so the harness imports none.
_KERNELS = "bittrue.testbenches.kernels"


def builtin_names() -> list[str]:
    folders = resources.files(_KERNELS).iterdir()
    return sorted(folder.name for folder in folders if folder.joinpath("bench.py").is_file())


def builtin_cores() -> list[Core]:
    """Return the configurations that are kept in `rtl/exported`."""
    return [core for kernel in builtin_names() for core in _module(kernel).cores()]


def _module(kernel: str) -> Any:
    return importlib.import_module(f"{_KERNELS}.{kernel}.bench")


def load(name: str) -> list[BenchDefinition]:
    """Return the benches of a `.py` file, an export or a built-in kernel, or one as `fast-sad`."""
    if name.lower().endswith(".py"):
        return _from_file(name)
    if _is_file(inside := Path(name) / "bench.py"):
        if not is_builtin(name):
            return _from_file(str(inside))
        _log.warning("`%s` is the built-in bench. To run %s, write %s/", name, inside, name)
    kernel = name.partition("-")[0]
    if is_builtin(name):
        module = _module(kernel)
        found = (hasattr(module, "on_demand") and module.on_demand(name)) or module.benches()
        for bench in found:
            corpus = Path(str(resources.files("bittrue.vectors"))) / "corpus"
            bench.origin = Origin(bench.name, corpus, found)
        if chosen := [bench for bench in found if name in (kernel, bench.name)]:
            return chosen
    if os.path.exists(name):  # noqa: PTH110
        return [of_export(name)]
    raise InputError(
        f"there is no bench `{name}`. Give an export, a .py file, or one of: "
        f"{', '.join(builtin_names())}"
    )


def of_export(path: str, model: CppModel | None = None, **options: Any) -> BenchDefinition:
    """Return the bench whose model is the C++ of an export's own project."""
    bench = BenchDefinition(Path(path).absolute(), model, **options)
    assert bench.cpp is not None
    bench.name = bench.cpp.programs.project.top or Path(path).absolute().stem
    bench.origin = Origin(path, Path("corpus"), (bench,))
    return bench


def load_exactly(name: str) -> list[BenchDefinition]:
    """As `load`, but a built-in kernel's name means only its default configuration."""
    found = load(name)
    return [bench for bench in found if bench.name == name] or found


def for_saved(name: str, rtl: str, given: str | None) -> BenchDefinition:
    """Return the bench for cases that were saved from the bench `name` with this RTL."""
    if given is None and not is_builtin(name):
        # A case file is data, so it never chooses code to run from outside the working folder.
        given = f"{name}.py"
        if Path(given).name != given or not _is_file(Path(given)):
            raise InputError(
                f"these cases are from the bench `{name}`; give its file with --bench, or the "
                "export that it was made of"
            )
    found = load(given or name)
    named = [bench for bench in found if bench.name == name] or [
        b for b in found if b.name == given
    ]
    fitting = named or [bench for bench in found if bench.design.rtl_hash == rtl] or found
    if len(fitting) > 1:
        names = ", ".join(bench.name for bench in fitting)
        raise InputError(f"these cases are from `{name}`, and could be meant for any of: {names}")
    return fitting[0]


def is_builtin(name: str) -> bool:
    return (
        not name.lower().endswith(".py")
        and "/" not in name
        and name.partition("-")[0] in builtin_names()
    )


def is_export(name: str) -> bool:
    """Whether `load` takes this name for an export."""
    is_bench = name.lower().endswith(".py") or is_builtin(name) or _is_file(Path(name) / "bench.py")
    return not is_bench and os.path.exists(name)  # noqa: PTH110


def benches_in(module: Mapping[str, Any], imports: Imports | None = None) -> list[BenchDefinition]:
    """Return every bench that a file has made or holds, and make them a family."""
    found: dict[BenchDefinition, str] = family.labelled(module, BenchDefinition)
    names, file = [bench.name for bench in found], module.get("__file__")
    for bench, label in found.items():
        bench.origin = replace(bench.origin, siblings=list(found))
        if file:
            corpus = Path(file).absolute().parent / "corpus"
            bench.origin = Origin(file, corpus, list(found), imports or bench.origin.imports)
        if names.count(bench.name) > 1:
            bench.name = f"{bench.name}-{label}"
    return list(found)


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (pathlib's raises for a name that is too long)


def _from_file(name: str) -> list[BenchDefinition]:
    path = Path(name).absolute()
    if not _is_file(path):
        raise InputError(f"{name}: no such bench file")
    content = read_bytes(path, _MAX_BYTES, "a bench file")
    module = type(sys)(f"bittrue_bench_{digest([str(path)])}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    # As when Python runs a script, it can import the files beside it.
    imports = Imports(path.parent)
    imports.activate()
    try:
        run_source(content, path, vars(module))
    except ToolError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{name}: {describe_error(error)}") from error
    if not (found := benches_in(vars(module), imports)):
        raise InputError(f"{name} must define `bench = bittrue.Bench(...)`")
    for bench in found:
        bench.origin = replace(bench.origin, command_name=name)
    return found

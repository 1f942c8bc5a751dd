"""The sparse engine's builds, each cached by the content that it is made from."""

import functools
import logging
from dataclasses import replace
from importlib import resources
from pathlib import Path

from bittrue._cache import cached
from bittrue._templating import package_texts
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.toolchain import builds, compiler, tools

_log = logging.getLogger(__name__)

SETTINGS_FILE = "bittrue_lockstep.txt"


def sparse_library(export: Export) -> Path:
    """Return the device, with the interface of a Verilated one. Raises InputError if refused."""

    def fill(folder: Path) -> None:
        # Imported late, since a run whose builds are cached needs none of it.
        from bittrue.testbenches.sparse.generator import generate

        _log.info("Making the sparse engine's model of %s", export.top)
        (work := folder / "work").mkdir()
        units, start = generate(export, work, folder / export.rtl_hash)
        (folder / "start.sv").write_text(start)
        compiler.link_library(compiler.compile_plain(units), folder / "sparse.so")
        compiler.discard_work(folder)

    key = [*compiler.identity(), *builds.device_identity(export), *package_texts(f"{__package__}")]
    return cached("builds", [*key, *tools.YOSYS_PACKAGES], fill) / "sparse.so"


def reference_library(export: Export, waves: bool = False, is_quick: bool = False) -> Path:
    """Return the Verilated device that starts from the same state as the sparse one."""
    # The nets that a waveform's run watches would need a sparse build of their own.
    folder = sparse_library(replace(export, watches=()) if waves else export).parent
    copy = replace(export, folder=str(folder / export.rtl_hash))
    start = (folder / "start.sv").read_text()
    return builds.device_library(copy, waves, is_quick=is_quick, start=start)


@functools.cache
def lockstep_library() -> Path:
    """Return the device that runs those two side by side. It depends on no design."""
    text = (resources.files(f"{__package__}.native") / "lockstep.cpp").read_text("utf-8")

    def fill(folder: Path) -> None:
        (folder / "lockstep.cpp").write_text(text)
        flags = ["-O2", f'-DSETTINGS_FILE="{SETTINGS_FILE}"', "lockstep.cpp"]
        compiler.link_library(flags, folder / "lockstep.so", ["-ldl"])

    return cached("builds", [*compiler.identity(), text], fill) / "lockstep.so"

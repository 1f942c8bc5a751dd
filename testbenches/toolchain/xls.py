"""Runs XLS in a child interpreter. Its wheel is for one Python, which may have to be installed."""

import functools
import importlib.util
import json
import logging
import platform
import sys
import tempfile
from importlib import resources
from pathlib import Path

from bittrue._cache import cached
from bittrue.errors import ToolError
from bittrue.hls.flow import Core
from bittrue.testbenches.toolchain import tools

_log = logging.getLogger(__name__)

PACKAGES, WHEELS = ("python=3.11", "pip"), ("xls-python==0.1.9934",)


def has_wheel() -> bool:
    return platform.machine() == "x86_64"


@functools.cache
def interpreter() -> Path:
    if importlib.util.find_spec("xls"):
        return Path(sys.executable)
    if not has_wheel():
        raise ToolError("this needs XLS, which has a wheel only for Linux on x86-64")
    return tools.install(PACKAGES, "XLS", wheels=WHEELS) / "bin" / "python"


def generate(core: Core) -> str:
    """Return a core's Verilog. The result is deterministic."""
    python, script = interpreter(), resources.files("bittrue.hls") / "xls_job.py"
    _log.info("Exporting %s with XLS", core.title or core.file_name)
    # Another interpreter must not see this one's packages.
    isolation = "-P" if python == Path(sys.executable) else "-I"
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "job.json").write_text(json.dumps(core.job()))
        command = [str(python), isolation, str(script), "job.json", "core.v"]
        tools.run_tool(command, Path(scratch), python.parent, f"XLS, on {core.kernel}.x,")
        return core.header + (Path(scratch) / "core.v").read_text("utf-8")


def verilog(core: Core, committed: Path) -> str:
    """Return the Verilog: from the folder `committed` if it is fresh there, else from the cache."""
    path = committed / core.file_name
    if path.is_file() and (text := path.read_text(encoding="utf-8")).startswith(core.header):
        return text
    folder = cached("xls", [core.header], lambda into: (into / "core.v").write_text(generate(core)))
    return (folder / "core.v").read_text()

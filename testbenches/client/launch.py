"""Starts a simulator's program, ahead of time where it can.

The program takes as long to start as the parent takes to import NumPy and read an export, and
needs to know nothing of the design. So this module imports little, and both can happen at once.
"""

import atexit
import contextlib
import functools
import importlib.machinery
import importlib.util
import os
import resource
import shutil
import socket
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from bittrue import _cache, _cache_upkeep
from bittrue.errors import ToolError
from bittrue.testbenches.sim.startup import SOCKET_VARIABLE
from bittrue.testbenches.toolchain.children import Child

# cocotb's own, after ours.
_ENTRY_POINTS = (
    "bittrue.testbenches.sim.startup:prepare",
    "cocotb.logging:_configure",
    "cocotb._init:init_package_from_simulation",
    "cocotb.regression:_run_regression",
)
# A cache entry names the program that the last native simulation ran in, and its top.
_LATEST_KEY, _LATEST_FILE = ("the latest simulator", sys.executable), "latest.txt"

# Every process that simulates imports this module.
atexit.register(_cache_upkeep.prune)


class Launch:
    """A program that runs sim/environment.py in a scratch folder, and waits at its socket."""

    def __init__(self, command: Sequence[str | Path], environment: Mapping[str, str]) -> None:
        self._purpose = _purpose(command, environment)
        with contextlib.ExitStack() as stack:
            with in_temporary_folder():
                self.folder = Path(tempfile.mkdtemp(prefix="bittrue-"))
                stack.callback(shutil.rmtree, self.folder, ignore_errors=True)
                self.log = stack.enter_context((self.folder / "simulator.log").open("a+b"))
            self.socket, theirs = socket.socketpair()
            stack.callback(self.socket.close)
            try:
                with theirs:
                    child = Child(
                        command, self.folder, cwd=self.folder,
                        env={**environment, SOCKET_VARIABLE: str(theirs.fileno())},
                        stdout=self.log, stderr=self.log, pass_fds=[theirs.fileno()],
                    )  # fmt: skip
            except OSError as error:
                raise ToolError(f"cannot start the simulator: {error}") from None
            self.process = child.process
            stack.callback(child.close)
            stack.callback(self.process.wait)
            stack.callback(self.process.kill)
            self.close = weakref.finalize(self, stack.pop_all().close)

    def serves(self, command: Sequence[str | Path], environment: Mapping[str, str]) -> bool:
        return self._purpose == _purpose(command, environment) and self.process.poll() is None


def _purpose(command: Sequence[str | Path], environment: Mapping[str, str]) -> object:
    """A bench adds its folder to the path, from which the simulator imports nothing.

    A child belongs to the thread that started it, whose pool can stop it.
    """
    owner = os.getpid(), threading.get_ident()
    return [*map(str, command)], {**environment, "PYTHONPATH": ""}, owner


_spares: list[Launch] = []


def launch_ahead() -> None:
    """Start the program that the last native simulation ran in. It is only a guess."""
    with contextlib.suppress(OSError, ValueError, ToolError):
        latest = _cache.entry("builds", _LATEST_KEY) / _LATEST_FILE
        top, program = latest.read_text().split("\n", 1)
        if not _spares and _cache.is_whole(Path(program).parent):
            _spares.append(Launch([program], environment_for("verilator", top)))


def launch(command: Sequence[str | Path], environment: Mapping[str, str]) -> Launch:
    """Return the program that was started ahead if that is the very same, or else start it."""
    with contextlib.suppress(IndexError):
        if (spare := _spares.pop()).serves(command, environment):
            return spare
        spare.close()
    return Launch(command, environment)


def discard_spare() -> None:
    with contextlib.suppress(IndexError):
        _spares.pop().close()


@functools.cache
def remember(program: str, top: str) -> None:
    """Make this the program that `launch_ahead` starts."""
    text, folder = f"{top}\n{program}", _cache.entry("builds", _LATEST_KEY)
    with contextlib.suppress(OSError, ValueError):
        if (folder / _LATEST_FILE).read_text() == text:
            return
    shutil.rmtree(folder, ignore_errors=True)
    with contextlib.suppress(ToolError, ValueError):
        _cache.cached("builds", _LATEST_KEY, lambda into: (into / _LATEST_FILE).write_text(text))


@contextlib.contextmanager
def in_temporary_folder() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolError(
            f"cannot write the simulator's files in {tempfile.tempdir or 'a temporary folder'}: "
            f"{error.strerror}. Set TMPDIR to a writable folder with free space."
        ) from None


def environment_for(simulator: str, top: str) -> dict[str, str]:
    """Return what cocotb's own runner would set, without the caller's cocotb settings."""
    unwanted = ("COCOTB_", "GPI_", "PYGPI_", "PYTHONDONTWRITEBYTECODE")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    extension = _cocotb_extension()
    libraries = [str(extension.with_name("libs")), os.environ.get("LD_LIBRARY_PATH")]
    if resource.getrlimit(resource.RLIMIT_FSIZE)[0] >= 0:
        kept["PYTHONDONTWRITEBYTECODE"] = "1"  # Python keeps a file that the limit cut short.
    return kept | {
        "COCOTB_TOPLEVEL": top,
        "COCOTB_TEST_MODULES": "bittrue.testbenches.sim.environment",
        # Verilator needs this, and Icarus loses writes under it.
        "COCOTB_TRUST_INERTIAL_WRITES": str(int(simulator == "verilator")),
        "COCOTB_REWRITE_ASSERTION_FILES": "",
        "COCOTB_LOG_LEVEL": "WARNING",
        "COCOTB_ANSI_OUTPUT": "0",
        # cocotbext-axi raises on an X even in a byte that is not kept. PinEngine judges those.
        "COCOTB_RESOLVE_X": "random",
        "COCOTB_RANDOM_SEED": "1",
        "GPI_USERS": f"{_libpython()};{extension},initialize",
        "PYGPI_USERS": ",".join(_ENTRY_POINTS),
        "PYGPI_PYTHON_BIN": sys.executable,
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, libraries)),
        "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
        "PYTHONPYCACHEPREFIX": str(_cache.cache_root() / _cache_upkeep.BYTECODE),
        "OPENBLAS_NUM_THREADS": "1",
        # Otherwise every call's buffers are returned to the kernel, and faulted in again.
        "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
        "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    }


@functools.cache
def _cocotb_extension() -> Path:
    """Return the file of `cocotb.simulator`. cocotb's own way to tell imports it, and pytest."""
    package = importlib.util.find_spec("cocotb")
    folders = package and package.submodule_search_locations
    found = folders and importlib.machinery.PathFinder.find_spec("cocotb.simulator", folders)
    if not found or not found.origin:
        raise ModuleNotFoundError("No module named 'cocotb.simulator'")
    return Path(found.origin).resolve()


@functools.cache
def _libpython() -> str:
    """The library that this very Python runs on needs no search."""
    with contextlib.suppress(OSError, ValueError):
        mapped = (
            line.split(None, 5)[-1] for line in Path("/proc/self/maps").read_text().split("\n")[:-1]
        )
        own = "/libpython{}.{}".format(*sys.version_info)
        found = next((path for path in mapped if own in path), None)
        if found and Path(found).is_file() and not os.environ.get("LIBPYTHON_LOC"):
            return found
    from bittrue.testbenches.toolchain import tools

    return tools.libpython()

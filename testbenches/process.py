"""A simulator's child process."""

import contextlib
import ctypes
import functools
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cocotb_tools.config
import find_libpython

from bittrue._cache import cache_root
from bittrue.errors import DeviceError, InputError, ToolError
from bittrue.testbenches import messages

# A running simulator reports progress several times a second.
_SILENCE_SECONDS = 120
_LOG_LINES = 12
_LOG_TAIL_BYTES = 1 << 16


class SimulatorProcess:
    """Runs sim/environment.py in a simulator, in a scratch folder that holds the ROM files."""

    def __init__(
        self, command: Sequence[str | Path], simulator: str, top: str, setup: messages.Setup
    ) -> None:
        self.on_progress: Callable[[int], None] = lambda cycle: None
        environment = _environment(simulator, top)
        with contextlib.ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bittrue-")))
            for rom in setup.export.roms:
                (self.folder / rom).symlink_to(Path(setup.export.folder) / rom)
            ours, theirs = socket.socketpair()
            ours.settimeout(_SILENCE_SECONDS)
            self._channel = messages.Channel(ours)
            stack.callback(self._channel.close)
            lifeline, held = os.pipe()
            stack.callback(os.close, held)
            environment[messages.SOCKET_VARIABLE] = str(theirs.fileno())
            environment[messages.LIFELINE_VARIABLE] = str(lifeline)
            with theirs, os.fdopen(lifeline), (self.folder / "simulator.log").open("wb") as log:
                # In its own session, Ctrl-C reaches only the parent, which then cleans up.
                self._process = subprocess.Popen(
                    command, cwd=self.folder, env=environment, start_new_session=True,
                    stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                    pass_fds=(theirs.fileno(), lifeline),
                )  # fmt: skip
            stack.callback(self._process.wait)
            stack.callback(self._process.kill)
            try:
                self.ask(setup)
            except DeviceError as error:
                raise ToolError(f"the simulator did not start: {error}") from None
            self._resources = stack.pop_all()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, message: object) -> Any:
        """Send a request and return its answer. The device's faults are raised."""
        try:
            self._channel.send(message)
            while isinstance(answer := self._channel.receive(), messages.Progress):
                self.on_progress(answer.cycle)
        except TimeoutError:
            self._kill()
            raise DeviceError(
                "hang",
                f"simulated time stood still for {_SILENCE_SECONDS} s; the RTL may loop forever",
            ) from None
        except (EOFError, ConnectionError):
            raise self._death() from None
        except InputError:
            raise
        except BaseException:
            self._kill()  # The answer is still to come, so the conversation cannot go on.
            raise
        if isinstance(answer, messages.Failed):
            if answer.kind == "input":
                raise InputError(answer.message)
            log = self._log_tail() if answer.kind == "crash" else ""
            raise DeviceError(answer.kind, answer.message + log)  # type: ignore[arg-type]
        return answer

    def log(self) -> str:
        """Return the end of what the simulator has printed."""
        with (self.folder / "simulator.log").open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
            return file.read().decode(errors="replace")

    def finish(self) -> None:
        """Let the simulator end by itself, which completes its waveform."""
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self._channel.send(None)
            self._process.wait(30)

    def close(self) -> None:
        self._resources.close()

    def _kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def _death(self) -> Exception:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(10)
        self._kill()
        log, status = self.log(), self._process.returncode
        if "Traceback" in log and "SimFailure" not in log and status >= 0:
            return ToolError(f"the testbench failed inside the simulator:\n{log[-4000:]}")
        how = f"by {signal.Signals(-status).name}" if status < 0 else f"with status {status}"
        return DeviceError("crash", f"the simulator ended {how}{self._log_tail()}")

    def _log_tail(self) -> str:
        lines = [line for line in self.log().splitlines() if line.strip()]
        said = [
            line for line in lines if line.startswith(("%", "- ", "[", "FATAL", "ERROR"))
        ] or lines
        return "".join(f"\n  {line}" for line in said[-_LOG_LINES:])


@contextlib.contextmanager
def on_one_core() -> Iterator[None]:
    """Keep this thread, and the simulators that it starts, on the core where it is now.

    They only take turns, and with short calls, waking an idle core for each turn is a quarter of
    the time.
    """
    allowed = os.sched_getaffinity(0)
    with contextlib.suppress(OSError, ValueError):
        os.sched_setaffinity(0, {ctypes.CDLL(None).sched_getcpu()})
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            os.sched_setaffinity(0, allowed)


@functools.cache
def _libpython() -> str:
    if not (path := os.environ.get("LIBPYTHON_LOC") or find_libpython.find_libpython()):
        version = "{}.{}".format(*sys.version_info)
        raise ToolError(
            f"cocotb needs Python's shared library, and {sys.executable} has none. On Debian or "
            f"Ubuntu, run: apt install libpython{version}"
        )
    return path


def _environment(simulator: str, top: str) -> dict[str, str]:
    """Return what cocotb's own runner would set, without the caller's cocotb settings."""
    unwanted = ("COCOTB_", "GPI_", "PYGPI_", "PYTHONDONTWRITEBYTECODE")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    libraries = [str(cocotb_tools.config.libs_dir), os.environ.get("LD_LIBRARY_PATH")]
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
        "GPI_USERS": f"{_libpython()};{cocotb_tools.config.pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, libraries)),
        "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
        "PYTHONPYCACHEPREFIX": str(cache_root() / "bytecode"),
        "OPENBLAS_NUM_THREADS": "1",
        # Otherwise every call's buffers are returned to the kernel, and faulted in again.
        "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
        "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    }

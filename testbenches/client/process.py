"""A simulator's child process."""

import contextlib
import functools
import logging
import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from bittrue import _cache_upkeep
from bittrue._cache import cache_root
from bittrue.errors import DeviceError, InputError, ToolError
from bittrue.testbenches.client.launch import environment_for, in_temporary_folder, launch, remember
from bittrue.testbenches.sim import messages
from bittrue.testbenches.sim.channel import ParentChannel

_log = logging.getLogger(__name__)

# A running simulator reports progress several times a second.
_SILENCE_SECONDS = 120
_LOG_LINES = 12
_LOG_TAIL_BYTES = 1 << 16
_PROBE_BYTES = 1 << 16
_IF_STOPPED = os.WSTOPPED | os.WNOHANG | os.WNOWAIT
# No RTL can cause these. SIGBUS is a program's file that was cut short while it ran.
_FROM_OUTSIDE = {
    *(signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT),
    *(signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGXCPU, signal.SIGBUS),
}
_SIGNAL_NAMES = {number.value: number.name for number in signal.Signals}
_BAD_BYTECODE = re.compile("marshal data|EOF read where")


class KilledError(ToolError):
    """Something other than the device ended the simulator."""


class BytecodeError(ToolError):
    """The cache's bytecode was damaged, and has been discarded."""


class SimulatorProcess:
    """Runs sim/environment.py in a simulator, in a scratch folder that holds the ROM files."""

    def __init__(
        self, command: Sequence[str | Path], simulator: str, top: str, setup: messages.Setup
    ) -> None:
        self.on_progress: Callable[[int], None] = lambda cycle: None
        self._top, self._is_end_known = setup.export.top, False
        with contextlib.ExitStack() as stack:
            started = self._launch = launch(command, environment_for(simulator, top))
            stack.callback(started.close)
            self.folder, self._log, self._process = started.folder, started.log, started.process
            stack.callback(self._kill)
            with in_temporary_folder():
                # A link would break silently, between power-ups, if the cache were deleted.
                for rom in setup.export.roms:
                    shutil.copyfile(Path(setup.export.folder) / rom, self.folder / rom)
            started.socket.settimeout(_SILENCE_SECONDS)
            self._channel = ParentChannel(started.socket)
            stack.callback(self._channel.close)
            try:
                self.ask(setup)
            except DeviceError as error:
                raise ToolError(f"the simulator did not start: {error}") from None
            if setup.device_library:
                remember(str(command[0]), top)
            self._resources = stack.pop_all()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, message: object) -> None:
        """Send a request that has no results. The device's faults are raised."""
        if failure := self.answer(message).failure:
            raise failure.as_error()

    def answer(self, message: object) -> messages.Answer:
        """Send a request and return its answer. Bad input, and the simulator's end, are raised."""
        try:
            self._channel.send(message)
            while isinstance(answer := self._channel.receive(), messages.Progress):
                self.on_progress(answer.cycle)
                if answer.is_mostly_idle:
                    _suggest_sparse(self._top)
        except TimeoutError:
            is_stopped = self.alive and os.waitid(os.P_PID, self._process.pid, _IF_STOPPED)
            self._kill()
            if is_stopped:
                raise KilledError("the simulator was stopped from outside") from None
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
        failure = answer.failure
        if failure and failure.kind == "input":
            raise InputError(failure.message)
        if failure and failure.kind == "crash":
            self.check_files()
            return replace(
                answer, failure=replace(failure, message=failure.message + self._log_tail())
            )
        return answer

    def log(self) -> str:
        """Return the end of what the simulator has printed."""
        descriptor = self._log.fileno()
        start = max(0, os.fstat(descriptor).st_size - _LOG_TAIL_BYTES)
        return os.pread(descriptor, _LOG_TAIL_BYTES, start).decode(errors="replace")

    def write(self, name: str, text: str) -> None:
        with in_temporary_folder():
            (self.folder / name).write_text(text)

    def check_files(self) -> None:
        """Raise if what the simulator wrote may be cut short. It does not notice that itself."""
        limit_bytes, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
        with in_temporary_folder():
            if any(0 <= limit_bytes <= path.stat().st_size for path in self.folder.iterdir()):
                raise ToolError(
                    f"the simulator reached the file size limit of {limit_bytes:,} bytes. "
                    "Raise it with `ulimit -f`."
                )
            with tempfile.TemporaryFile(dir=self.folder) as probe:
                probe.write(bytes(_PROBE_BYTES if limit_bytes < 0 else 1))
        if not self._is_end_known and not self.alive and (killed := self._killed()):
            raise killed

    def finish(self) -> None:
        """Let the simulator end by itself, which completes its waveform."""
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self._channel.send(None)
            self._process.wait(30)

    def close(self) -> None:
        self._resources.close()

    def _kill(self) -> None:
        self._is_end_known = True
        self._process.kill()
        self._process.wait()

    def _killed(self) -> KilledError | None:
        if -self._process.returncode not in _FROM_OUTSIDE:
            return None
        number = signal.Signals(-self._process.returncode)
        hint = " The system also does that when memory runs out." * (number == signal.SIGKILL)
        return KilledError(
            f"the simulator ended by {number.name}, which came from outside and says nothing "
            f"about the device.{hint}"
        )

    def _death(self) -> Exception:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(10)
        killed = None if self.alive else self._killed()
        self._kill()
        if killed:
            return killed
        self.check_files()
        log, status = self.log(), self._process.returncode
        if _BAD_BYTECODE.search(log):
            with contextlib.suppress(OSError):
                _cache_upkeep.discard(_cache_upkeep.BYTECODE)
            return BytecodeError(f"bytecode in {cache_root()} was damaged. Run the command again.")
        if "KeyboardInterrupt" in log:
            return KilledError("the simulator ended by SIGINT, which came from outside")
        if "Traceback" in log and "SimFailure" not in log and status >= 0:
            return ToolError(f"the testbench failed inside the simulator:\n{log[-4000:]}")
        how = f"by {_SIGNAL_NAMES.get(-status, -status)}" if status < 0 else f"with status {status}"
        return DeviceError("crash", f"the simulator ended {how}{self._log_tail()}")

    def _log_tail(self) -> str:
        lines = [line for line in self.log().splitlines() if line.strip()]
        said = [
            line for line in lines if line.startswith(("%", "- ", "[", "FATAL", "ERROR"))
        ] or lines
        return "".join(f"\n  {line}" for line in said[-_LOG_LINES:])


@functools.cache
def _suggest_sparse(top: str) -> None:
    _log.warning(
        "most of %s is idle in each cycle, so --simulator sparse may run it several times as fast",
        top,
    )

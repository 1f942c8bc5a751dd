"""The `bittrue` command. Whatever else goes wrong, only a wrong device gives status 1."""

import io
import signal
import sys
import traceback
from typing import Any, TextIO

from bittrue._importing import importing
from bittrue.errors import DeviceError, InputError, ToolError

__all__ = ["main"]

_STATUS = {ToolError: 3, InputError: 2, DeviceError: 1}
_INTERRUPTED = 128 + signal.SIGINT
# These commands simulate in the main thread, on the native path unless they have one of the words.
_SIMULATING, _NOT_NATIVE = {"cosim", "replay", "run"}, {"icarus", "cocotbext", "--help"}


def main() -> None:
    signals = _interrupt_on(signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    sys.stdout, sys.stderr = _unfailing(sys.stdout), _unfailing(sys.stderr)
    try:
        status, message = _run()
    except KeyboardInterrupt:
        status, message = _INTERRUPTED, ""
    # Libraries, and the loader of a user's bench, can turn an interrupt into another error.
    if status == _INTERRUPTED or (signals and message):
        number = signals[0] if signals else signal.SIGINT
        status, message = 128 + number, f"Interrupted by {signal.Signals(number).name}"
    if sys.stdout:
        sys.stdout.flush()
    lost = getattr(getattr(getattr(sys.stdout, "buffer", None), "raw", None), "error", None)
    # A reader that has seen enough, such as `head`, changes no verdict.
    if lost and not isinstance(lost, BrokenPipeError) and not message:
        status, message = status or 3, f"error: cannot write the standard output: {lost.strerror}"
    if message:
        print(message, file=sys.stderr)
    sys.exit(status)


def _run() -> tuple[int, str]:
    """Return the exit status, and any error's message."""
    try:
        if sys.argv[1:] == ["doctor"]:  # It must work when Typer does not.
            from bittrue.cli.doctor import doctor

            doctor()
        else:
            _launch_simulator_ahead(sys.argv[1:])
            with importing():
                from bittrue.cli.app import app

            app(prog_name="bittrue")
    except SystemExit as end:
        return (3, f"error: {end.code}") if isinstance(end.code, str) else (end.code or 0, "")
    except (DeviceError, InputError, ToolError) as error:
        return next(n for kind, n in _STATUS.items() if isinstance(error, kind)), f"error: {error}"
    except OSError as error:
        return 3, f"error: {error}"
    except MemoryError:
        return 3, "error: out of memory"
    except ImportError as error:
        return 3, f"error: {error}. To see what is missing, run: bittrue doctor"
    except Exception:
        # Python's own status would be 1, which says that the device is wrong.
        return 3, f"{traceback.format_exc()}error: this is a fault in bittrue, not in the device"
    return 0, ""


def _launch_simulator_ahead(words: list[str]) -> None:
    if words[1:] and words[0] in _SIMULATING and _NOT_NATIVE.isdisjoint(words):
        from bittrue.testbenches.client.launch import launch_ahead

        launch_ahead()


def _interrupt_on(*numbers: int) -> list[int]:
    """Make these signals clean up as Ctrl-C does. Returns a list that gets those that came."""
    received: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    for number in numbers:
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup
            signal.signal(number, interrupt)
    return received


class _Sink(io.FileIO):
    """Notes a failure and goes on. Typer and Rich would exit with 1, and leave files unwritten."""

    error: OSError | None = None

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.error = error
            return len(data)


def _unfailing(stream: TextIO) -> TextIO:
    if not isinstance(stream, io.TextIOWrapper) or stream not in (sys.__stdout__, sys.__stderr__):
        return stream
    sink = io.BufferedWriter(_Sink(stream.fileno(), "w", closefd=False))
    # The locale may be plain ASCII.
    return io.TextIOWrapper(sink, stream.encoding, "backslashreplace", line_buffering=True)

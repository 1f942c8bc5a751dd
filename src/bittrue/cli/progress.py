"""Shows the log of a running command."""

import contextlib
import logging
import time
from collections.abc import Iterator

from rich.status import Status
from rich.text import Text

from bittrue.reports import terminal

_QUIET_SECONDS = 30


class Progress(logging.Handler):
    """Notes and build steps get a line each. The rest turns a spinner, or in a log a rare line."""

    def __init__(self, status: Status) -> None:
        super().__init__()
        #: The bench in hand. Several can have one top module, which is all that a build knows.
        self.subject = ""
        self._status = status
        self._last_line = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        console, text = self._status.console, record.getMessage()
        if self.subject and record.levelno == logging.INFO and self.subject not in text:
            text = f"{self.subject}: {text}"
        self._status.update(Text(text))
        overdue = not console.is_terminal and time.monotonic() - self._last_line > _QUIET_SECONDS
        if record.levelno >= logging.INFO or overdue:
            is_note = record.levelno >= logging.WARNING
            console.print(
                f"note: {text}" if is_note else text, style="yellow" if is_note else "dim"
            )
            self._last_line = time.monotonic()


@contextlib.contextmanager
def progress() -> Iterator[Progress]:
    logger = logging.getLogger("bittrue")
    console = terminal.make_console(stderr=True)
    status = Status("", console=console)
    handler = Progress(status)
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)
    try:
        with status if console.is_terminal else contextlib.nullcontext():
            yield handler
    finally:
        logger.removeHandler(handler)

"""Runs a user's own code, and describes the errors that it raises."""

import contextlib
import traceback
from pathlib import Path
from typing import Any

from bittrue._reading import to_text
from bittrue.errors import InputError


def run_source(content: bytes, path: Path, names: dict[str, Any]) -> None:
    # Python reads a declared encoding by itself, but not the UTF-16 that PowerShell writes.
    source = to_text(content) if b"\0" in content else content
    exec(compile(source, path, "exec"), names)


def describe_error(error: BaseException) -> str:
    """Return an exception from a user's code in one line, with the place that raised it."""
    ours = (str(Path(__file__).parent), "<", contextlib.__file__)
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [
        f for f in frames if not f.filename.startswith(ours) and "site-packages" not in f.filename
    ]
    where = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return f"{kind}{error}{where}"

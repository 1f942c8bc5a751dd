"""A cache of folders, keyed by content and safe to share between processes."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

import platformdirs
from filelock import FileLock

from bittrue.errors import ToolError

_COMPLETE = ".complete"


def cache_root() -> Path:
    chosen = os.environ.get("BITTRUE_CACHE")
    return (
        Path(chosen).expanduser().absolute() if chosen else platformdirs.user_cache_path("bittrue")
    )


def digest(parts: Iterable[bytes | str]) -> str:
    """Return a hash in which the borders between the parts count."""
    total = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        total.update(hashlib.sha256(data).digest())
    return total.hexdigest()[:24]


def cached(kind: str, key: Iterable[bytes | str], fill: Callable[[Path], object]) -> Path:
    """Return the folder for `key`, which `fill` fills once however many processes ask.

    It is filled in place, because installed tools record their own path. A marker, written last,
    tells a whole entry from one that an interrupted run left behind.
    """
    folder = cache_root() / kind / digest(key)
    try:
        if (folder / _COMPLETE).exists():
            return folder
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not (folder / _COMPLETE).exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                try:
                    fill(folder)
                except BaseException:
                    shutil.rmtree(folder, ignore_errors=True)
                    raise
                (folder / _COMPLETE).touch()
    except OSError as error:
        raise ToolError(
            f"cannot fill the cache at {cache_root()}: {error}. "
            "Set BITTRUE_CACHE to a writable folder with free space."
        ) from None
    return folder

"""A cache of folders, keyed by content and safe to share between processes.

Libraries are imported late, so that `bittrue doctor` can say that they are missing.
"""

import contextlib
import fcntl
import hashlib
import json
import logging
import os
import shutil
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

from bittrue.errors import ToolError

_log = logging.getLogger(__name__)

#: Written last, it lists an entry's files with the size and checksum of each. Its time is that of
#: the entry's last use.
MARKER = ".complete"
#: Every run holds this file shared. Clearing the cache needs it alone.
IN_USE = ".bittrue-in-use"
#: It is there if the cache has grown since it was last pruned.
GROWN = ".bittrue-grown"
#: The kind that holds installed programs. They are too large to be read for a checksum.
TOOLS = "tools"
ADVICE = "Set BITTRUE_CACHE to a writable folder with free space."

_holds: dict[Path, int] = {}


def cache_root() -> Path:
    if chosen := os.environ.get("BITTRUE_CACHE"):
        return Path(os.path.expanduser(chosen)).absolute()  # noqa: PTH111 - it never raises
    import platformdirs

    return platformdirs.user_cache_path("bittrue")


def digest(parts: Iterable[bytes | str]) -> str:
    """Return a hash in which the borders between the parts count."""
    total = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        total.update(hashlib.sha256(data).digest())
    return total.hexdigest()[:24]


def entry(kind: str, key: Iterable[bytes | str]) -> Path:
    """Return where the folder for `key` is, or would be."""
    return cache_root() / kind / digest(key)


def cached(
    kind: str, key: Iterable[bytes | str], fill: Callable[[Path], object], verify: bool = True
) -> Path:
    """Return the folder for `key`, which `fill` fills once however many processes ask.

    It is filled in place, because installed tools record their own path. One that was left half
    written, or has been damaged since, is filled again. Without `verify` a marker is enough.
    """
    folder = entry(kind, key)
    try:
        _hold(cache_root())
        if is_whole(folder) if verify else (folder / MARKER).exists():
            with contextlib.suppress(OSError):
                os.utime(folder / MARKER)
            return folder
        from filelock import FileLock, Timeout

        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.with_suffix(".lock"))
        try:
            held = lock.acquire(timeout=0)
        except Timeout:
            _log.debug("Waiting for %s, which is being filled", folder)
            held = lock.acquire()
        with held:
            if not is_whole(folder):
                _refill(folder, fill)
                with contextlib.suppress(OSError):
                    (cache_root() / GROWN).touch()
    except OSError as error:
        raise ToolError(f"cannot fill the cache at {cache_root()}: {error}. {ADVICE}") from None
    return folder


def is_whole(folder: Path) -> bool:
    try:
        if not (text := (folder / MARKER).read_bytes()):
            # Earlier versions listed nothing.
            return any(path.is_file() and path.stat().st_size for path in folder.rglob("*"))
        summed = folder.parent.name != TOOLS
        files = json.loads(text)["files"]
        return all(_state(f"{folder}/{name}", summed) == files[name] for name in files)
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _refill(folder: Path, fill: Callable[[Path], object]) -> None:
    with contextlib.suppress(FileNotFoundError):
        (folder / MARKER).unlink()
        _log.warning("%s is damaged, so it is made again", folder)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    try:
        fill(folder)
        _seal(folder)
    except BaseException as error:
        # A compiler's or an installer's own words for a full disk can be anything.
        is_full = isinstance(error, Exception) and shutil.disk_usage(folder.parent).free < 1 << 20
        # Ctrl-C does not wait for a tool's thousands of files to go. The next fill removes them.
        if isinstance(error, Exception) or folder.parent.name != TOOLS:
            shutil.rmtree(folder, ignore_errors=True)
        if is_full:
            raise ToolError(f"the cache at {cache_root()} has no space left. {ADVICE}") from None
        raise


def _seal(folder: Path) -> None:
    summed = folder.parent.name != TOOLS
    files = {
        str(path.relative_to(folder)): _state(str(path), summed)
        for path in folder.rglob("*")
        # An installed Python rewrites its bytecode, and a link may lead nowhere from the start.
        if path.is_file() and path.suffix != ".pyc"
    }
    draft = folder / f"{MARKER}.part"
    with draft.open("w") as file:
        json.dump({"files": files}, file)
        file.flush()
        os.fsync(file.fileno())  # An empty marker, after a power cut, would vouch for too much.
    draft.replace(folder / MARKER)


def _state(path: str, summed: bool) -> list[int]:
    """It takes a string, because making a Path for each of a tool's files is most of the time."""
    if not summed:
        return [os.stat(path).st_size]  # noqa: PTH116
    size = checksum = 0
    with Path(path).open("rb") as file:
        while block := file.read(1 << 18):
            size, checksum = size + len(block), zlib.crc32(block, checksum)
    return [size, checksum]


def _hold(root: Path) -> None:
    """Keep the cache from being cleared until this process ends. A read-only one cannot be."""
    if root not in _holds:
        with contextlib.suppress(OSError):
            root.mkdir(parents=True, exist_ok=True)
            _holds[root] = os.open(root / IN_USE, os.O_RDONLY | os.O_CREAT, 0o666)
            fcntl.flock(_holds[root], fcntl.LOCK_SH)


def release() -> bool:
    """Let the cache be pruned, at the end of a run. Returns whether this process had used it."""
    descriptor = _holds.pop(cache_root(), None)
    if descriptor is not None:
        os.close(descriptor)
    return descriptor is not None

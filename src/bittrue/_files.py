"""Atomic file writes: a reader sees the old file or the whole new one."""

import contextlib
import fcntl
import hashlib
import os
import secrets
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from bittrue.errors import InputError

_STARTED = time.time()
#: The files that `write_unclaimed` wrote, each with the descriptor that holds its lock.
_claims: dict[Path, int] = {}
_MOST_CLAIMS = 64
_LOCK_SECONDS = 30


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds."""
    target = Path(os.path.realpath(path))
    temporary = target.parent / f".{secrets.token_hex(8)}.part"
    try:
        if path.exists() and not path.is_file() and not path.is_dir():
            yield path  # A device or a pipe, such as /dev/null, must not be replaced.
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        if target.exists():  # A power cut must not leave an empty file in place of a whole one.
            with temporary.open("rb") as file:
                os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def write_atomically(path: Path, content: bytes | str) -> None:
    with replacing(path) as temporary:
        data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
        temporary.write_bytes(data)


def write_unclaimed(path: Path, content: bytes) -> Path:
    """Write `path`, or `NAME-2` if a run that overlaps this one points to other content there."""
    chosen, number = path.absolute(), 1
    with locked(path.parent):
        while _is_claimed(chosen, content):
            number += 1
            chosen = chosen.with_stem(f"{path.stem}-{number}")
        write_atomically(chosen, content)
        with contextlib.suppress(OSError):
            if chosen in _claims or len(_claims) == _MOST_CLAIMS:
                os.close(_claims.pop(chosen if chosen in _claims else next(iter(_claims))))
            _claims[chosen] = os.open(chosen, os.O_RDONLY)
            fcntl.flock(_claims[chosen], fcntl.LOCK_SH | fcntl.LOCK_NB)
    return path.with_name(chosen.name)


def _is_claimed(path: Path, content: bytes) -> bool:
    """Whether another run wrote this file, and did so since this one began or is still going."""
    try:
        if path in _claims or not path.is_file() or path.read_bytes() == content:
            return False
        if _STARTED < path.stat().st_mtime <= time.time():
            return True
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs from writing to a folder meanwhile, where its file system has such locks."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, descriptor)
            # It is not waited for without end: `flock . bittrue …` holds it for this very run.
            for _ in range(_LOCK_SECONDS * 20):
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(1 / 20)
        yield


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and its like until the block has ended."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    is_main = threading.current_thread() is threading.main_thread()
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in numbers
        if is_main and signal.getsignal(number) is not None
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def write_folder(folder: Path, files: Mapping[str, bytes], earlier: Mapping[str, str]) -> None:
    """Write `files`, in order, over the ones whose hashes an earlier run recorded.

    A file that the user made or edited is never replaced or removed. Nothing is replaced until all
    has been written, so a full disk or Ctrl-C leaves the earlier files as they were.
    """

    def is_ours(name: str) -> bool:
        content = (folder / name).read_bytes() if (folder / name).is_file() else None
        return content is not None and (
            content == files.get(name) or sha256(content) == earlier.get(name)
        )

    for name in files:
        check_writable(folder / name)
        if (folder / name).exists() and not is_ours(name):
            raise InputError(
                f"{folder / name} is not as bittrue left it, so nothing was written. "
                "Move it away, or choose another folder."
            )
    with contextlib.ExitStack() as staged:
        # The stack is undone from its end, and the last file is the one that vouches for the rest.
        for name, content in reversed(list(files.items())):
            if not (folder / name).exists() or (folder / name).read_bytes() != content:
                staged.enter_context(replacing(folder / name)).write_bytes(content)
        with _uninterrupted():
            staged.close()
            for name in earlier:
                is_inside = not Path(name).is_absolute() and ".." not in Path(name).parts
                if name not in files and is_inside and is_ours(name):
                    (folder / name).unlink()


def check_writable(path: Path) -> None:
    """Refuse an output file before the long work that would fill it."""
    try:
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    if not folder.is_dir():
        raise InputError(f"cannot write {path}: {folder} is not a folder")
    if not os.access(path if path.exists() else folder, os.W_OK):
        is_read_only = os.statvfs(folder).f_flag & os.ST_RDONLY
        cause = "the file system is read-only" if is_read_only else "permission denied"
        raise InputError(f"cannot write {path}: {cause}")

"""Atomic file writes: a reader sees the old file or the whole new one."""

import contextlib
import hashlib
import os
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path

from bittrue.errors import InputError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds."""
    if path.exists() and not path.is_file() and not path.is_dir():
        yield path  # A device or a pipe, such as /dev/null, must not be replaced.
        return
    target = Path(os.path.realpath(path))
    temporary = target.parent / f".{secrets.token_hex(8)}.part"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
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


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def write_folder(folder: Path, files: Mapping[str, bytes], earlier: Mapping[str, str]) -> None:
    """Write `files`, in order, over the ones whose hashes an earlier run recorded.

    A file that the user made or edited is never replaced or removed.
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
    for name, content in files.items():
        write_atomically(folder / name, content)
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
        raise InputError(f"cannot write {path}: permission denied")

"""The files of a folder or a zip archive, by relative path. An archive is never unpacked."""

import contextlib
import os
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath

from bittrue._reading import cause, read_bytes
from bittrue.errors import InputError
from bittrue.vectors.container import DAMAGE, read_entry

MAX_FILES = 100_000
MAX_DEPTH = 8
#: The most that is read from one export, and the most that an archive may claim to hold.
MAX_READ_BYTES = 256 << 20
MAX_ARCHIVE_BYTES = 1 << 30


@dataclass
class Tree:
    origin: Path
    paths: list[PurePosixPath]
    _read: Callable[[PurePosixPath, int], bytes]
    _budget_bytes: int = MAX_READ_BYTES

    def read(self, path: PurePosixPath) -> bytes:
        try:
            content = self._read(path, self._budget_bytes + 1)
        except (OSError, *DAMAGE) as error:
            raise InputError(f"{self.origin}: cannot read {path}: {cause(error)}") from None
        return self._charged(content)

    def read_named(self, folder: PurePosixPath, name: str) -> bytes | None:
        """Return a file that a source in `folder` names by a path, or None if it is not there."""
        path = PurePosixPath(os.path.normpath(folder / name.replace("\\", "/")))
        if path in self.paths:
            return self.read(path)
        on_disk = self.origin / folder / name.replace("\\", "/")
        if not os.path.isfile(on_disk):  # noqa: PTH113 (pathlib's raises for a name that is too long)
            return None
        return self._charged(read_bytes(on_disk, MAX_READ_BYTES, "an include or a ROM file"))

    def _charged(self, content: bytes) -> bytes:
        self._budget_bytes -= len(content)
        if self._budget_bytes < 0:
            raise InputError(f"{self.origin} is too large: over {MAX_READ_BYTES >> 20} MiB of RTL")
        return content


@contextlib.contextmanager
def open_tree(path: Path) -> Iterator[Tree]:
    if path.is_dir():
        yield _folder(path)
        return
    if not path.is_file():
        raise InputError(f"{path}: no such export; give a folder, a .zip or an .xo")
    try:
        archive = zipfile.ZipFile(path)
    except (OSError, *DAMAGE) as error:
        raise InputError(f"{path} is not a folder or a readable zip archive: {error}") from None
    with archive:
        yield _archive(path, archive)


def tree_of_files(folder: Path) -> Tree:
    """Return the files in a folder, without those in the folders below it."""
    return _folder(folder, max_depth=0)


def _folder(root: Path, max_depth: int = MAX_DEPTH) -> Tree:
    paths: list[PurePosixPath] = []
    seen = 0
    for folder, subfolders, names in os.walk(root, followlinks=True):
        relative = PurePosixPath(Path(folder).relative_to(root))
        deeper = len(relative.parts) < max_depth
        subfolders[:] = [name for name in subfolders if deeper and not name.startswith(".")]
        paths += [relative / name for name in names if not name.startswith(".")]
        seen += 1 + len(names)
        if seen > MAX_FILES:
            raise InputError(f"{root} holds over {MAX_FILES:,} files; name the export's own folder")

    def read(path: PurePosixPath, limit: int) -> bytes:
        if not (root / path).is_file():
            raise OSError("it is not a regular file")
        with (root / path).open("rb") as file:
            return file.read(min(limit, os.fstat(file.fileno()).st_size))

    return Tree(root, sorted(paths), read)


def _archive(origin: Path, archive: zipfile.ZipFile) -> Tree:
    entries = archive.infolist()
    if len(entries) > MAX_FILES or sum(entry.file_size for entry in entries) > MAX_ARCHIVE_BYTES:
        raise InputError(
            f"{origin} is too large: the limits are {MAX_FILES:,} files and "
            f"{MAX_ARCHIVE_BYTES >> 30} GiB unpacked"
        )
    members: dict[PurePosixPath, zipfile.ZipInfo] = {}
    for entry in entries:
        # Archives made on Windows may separate folders with backslashes.
        name = PureWindowsPath(entry.filename)
        is_folder = entry.filename.endswith(("/", "\\"))
        if not name.parts and not is_folder:
            raise InputError(f"{origin} is damaged: it holds a file without a name")
        if name.anchor or ".." in name.parts:
            raise InputError(f"{origin} holds a path outside the archive: {entry.filename}")
        hidden = [part for part in name.parts if part.startswith((".", "__MACOSX"))]
        if is_folder or (hidden and not (hidden == [".autopilot"] and name.suffix == ".tcl")):
            continue
        if members.setdefault(PurePosixPath(*name.parts), entry).CRC != entry.CRC:
            raise InputError(f"{origin} holds two versions of {entry.filename}")

    def read(path: PurePosixPath, limit: int) -> bytes:
        return read_entry(archive, members[path], min(limit, members[path].file_size + 1))

    return Tree(origin, sorted(members), read)

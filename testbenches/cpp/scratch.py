"""The folder in which the user's programs run, with copies of the files that they read."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from bittrue.errors import InputError, ToolError
from bittrue.testbenches.readers.vitis.moved_files import (
    CODE_SUFFIXES,
    HEADER_SUFFIXES,
    source_text,
)
from bittrue.testbenches.readers.vitis.project import Project

MAX_DATA_BYTES = 4 << 30
# The vendor runs a test bench several folders down, and some name their files from there.
_WORKING_FOLDER = "1/2/3/4/5/6/solution/csim/build"
_FILE_NAME = re.compile(r'"((?:[\w .:/+-]|\\\\){1,240}\.[A-Za-z]\w{0,7})"')
_MAX_NAMES = 500


@contextlib.contextmanager
def scratch_folder(project: Project, code: Iterable[Path]) -> Iterator[Path]:
    """`code` are the files whose string literals may name more data files."""
    with tempfile.TemporaryDirectory(prefix="bittrue-", ignore_cleanup_errors=True) as root:
        work = Path(root, _WORKING_FOLDER)
        copies: dict[Path, Path | None] = {work / path.name: path for path in project.data}
        for name, beside in list(_named_files(code).items())[:_MAX_NAMES]:
            target = Path(os.path.normpath(work / name))
            is_given = any(target.is_relative_to(other) and copies[other] for other in copies)
            if target.is_relative_to(root) and not is_given:
                copies[target] = _find(project, name, beside)
        try:
            work.mkdir(parents=True)
            _copy(copies)
        except OSError as error:
            raise ToolError(f"cannot copy the test bench's files to {root}: {error}") from None
        yield work


def _named_files(code: Iterable[Path]) -> dict[str, Path]:
    named = ((name, path.parent) for path in code for name in _FILE_NAME.findall(source_text(path)))
    is_code = (*CODE_SUFFIXES, *HEADER_SUFFIXES)
    return {
        name.replace("\\\\", "\\"): folder for name, folder in named if not name.endswith(is_code)
    }


def _find(project: Project, name: str, beside: Path) -> Path | None:
    if around := project.surroundings:
        found = around.find(name, (around.solution / "csim/build", beside))
        # What an earlier run wrote must not stand in for what this one fails to write.
        is_leftover = found and found.is_relative_to(around.solution)
        return found if found and found.is_file() and not is_leftover else None
    return beside / name if os.path.isfile(beside / name) else None  # noqa: PTH113


def _copy(copies: dict[Path, Path | None]) -> None:
    """A file that was not found may be an output, so its folder is made all the same."""
    copied_bytes = 0

    def copy(source: str | Path, target: str | Path) -> None:
        nonlocal copied_bytes
        if (copied_bytes := copied_bytes + Path(source).stat().st_size) > MAX_DATA_BYTES:
            raise InputError(
                f"with {source}, the test bench's data is over {MAX_DATA_BYTES >> 30} GiB"
            )
        shutil.copyfile(source, target)

    for target, source in copies.items():
        with contextlib.suppress(FileExistsError, NotADirectoryError):
            target.parent.mkdir(parents=True, exist_ok=True)
        if source and source.is_dir():
            shutil.copytree(source, target, copy_function=copy, ignore_dangling_symlinks=True)
        elif source:
            copy(source, target)

"""Checks the sparse engine against Verilator. native/lockstep.cpp compares every pin."""

import contextlib
from pathlib import Path

from bittrue.errors import ToolError
from bittrue.testbenches.design.export import Export
from bittrue.testbenches.sparse import builds

#: A new build runs in lockstep until one simulator process has compared this many cycles.
TRIAL_CYCLES = 200_000
_FOREVER = 2**63
# In the simulator's folder.
_DIFFERENCE_FILE, _AGREED_FILE = "bittrue_difference.txt", "bittrue_agreed"


class Lockstep:
    """The library that a simulator is to load, and the files that it needs in its folder."""

    def __init__(self, export: Export, is_forever: bool) -> None:
        self._top = export.top
        self.library = sparse = builds.sparse_library(export)
        self.files: dict[str, str] = {}
        self._trusted = sparse.with_name("trusted")
        #: Whether every cycle so far has been compared.
        self.is_comparing = is_forever or not self._trusted.exists()
        if not self.is_comparing:
            return
        self.library = builds.lockstep_library()
        lines = [_quoted(sparse), _quoted(builds.reference_library(export))]
        lines += [_DIFFERENCE_FILE, _AGREED_FILE, str(_FOREVER if is_forever else TRIAL_CYCLES)]
        lines += [f"{_quoted(pin.name)} {pin.bytes} {pin.is_input:d}" for pin in export.signals]
        self.files[builds.SETTINGS_FILE] = "\n".join(lines)

    def review(self, folder: Path) -> None:
        """Raise ToolError if the engines have differed. Trust the build if its trial has passed."""
        if not self.is_comparing:
            return
        if (found := folder / _DIFFERENCE_FILE).exists():
            with contextlib.suppress(OSError):
                self._trusted.unlink()
            cycle, pin, sparse, verilator = found.read_text().splitlines()
            raise ToolError(
                f"the sparse engine differs from Verilator on {self._top}, so this says nothing "
                f"about the device. Run it without --simulator.\n"
                f"  cycle {cycle}, {pin}: sparse 0x{sparse}, Verilator 0x{verilator}"
            )
        if (folder / _AGREED_FILE).exists():
            self.is_comparing = False
            with contextlib.suppress(OSError):  # In a read-only cache, every run makes the trial.
                self._trusted.touch()


def _quoted(text: object) -> str:
    """As C++'s std::quoted reads it."""
    return '"{}"'.format(str(text).replace("\\", "\\\\").replace('"', '\\"'))

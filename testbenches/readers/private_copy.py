"""The copy of a design that is built: its sources, the stated settings, and any stand-ins."""

import re
from collections.abc import Mapping
from pathlib import Path

from bittrue._cache import cached, digest
from bittrue.testbenches.design.export import StandIn
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.readers.locate import SOURCE_SUFFIXES, Files
from bittrue.testbenches.readers.settings import DEFINES_FILE, defines_text, with_parameters
from bittrue.testbenches.readers.sources import adapted
from bittrue.testbenches.readers.verilog import (
    Design,
    MissingModulesError,
    VerilogSyntaxError,
    elaborate,
)
from bittrue.testbenches.readers.vitis.cores.described import described_cores, wraps_core
from bittrue.testbenches.readers.vitis.cores.stand_ins import stand_ins


class PrivateCopy:
    def __init__(self, files: Files, options: Options, reported_top: str | None) -> None:
        self.verilog, self._roms = adapted(files), dict(files.roms)
        self._top, self._hint = options.top, reported_top
        self.stand_ins: tuple[StandIn, ...] = ()
        cores = dict(files.cores)
        if not any(re.search(r"\bmodule\s+floating_point_v", t) for t in self.verilog.values()):
            for name in [name for name, text in self.verilog.items() if wraps_core(text)]:
                cores[name] = self.verilog.pop(name)
        if defines := defines_text({**files.defines, **options.defines}):
            self.verilog = {DEFINES_FILE: defines, **self.verilog}
        parameters = {**files.parameters, **options.parameters}
        if parameters:
            self._top = self._top or self._found_top()
            self.verilog |= with_parameters(self.verilog, self._top, parameters)
        try:
            self.folder, self.design = self._elaborated()
        except MissingModulesError as error:
            made = stand_ins(error.names, described_cores(cores))
            self.stand_ins = tuple(made)
            self.verilog |= {core.source: text for core, text in made.items()}
            self.folder, self.design = self._elaborated()
        if outsiders := self.design.outsiders:
            # Builds are cached by the copy's content, so that must change whenever they do.
            self._roms["bittrue_includes.txt"] = digest(path.read_bytes() for path in outsiders)
            self.folder, self.design = self._elaborated()

    def _found_top(self) -> str:
        try:
            return self._elaborated()[1].top
        except MissingModulesError as error:
            return error.top

    def _elaborated(self) -> tuple[Path, Design]:
        """Read `.v` as SystemVerilog, or else as the Verilog in which `bit` is no keyword."""
        sources = [name for name in self.verilog if name.endswith(SOURCE_SUFFIXES)]
        try:
            folder = _snapshot({**self._roms, **self.verilog})
            return folder, elaborate(folder, sources, self._top, self._hint)
        except VerilogSyntaxError as error:
            older = {
                name: f'`begin_keywords "1364-2005" {text}\n`end_keywords\n'
                for name, text in self.verilog.items()
                if name.endswith(".v")
            }
            folder = _snapshot({**self._roms, **self.verilog, **older})
            try:
                return folder, elaborate(folder, sources, self._top, self._hint)
            except VerilogSyntaxError:
                raise error from None


def _snapshot(texts: Mapping[str, str]) -> Path:
    def fill(folder: Path) -> None:
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")

    return cached("exports", (part for item in sorted(texts.items()) for part in item), fill)

"""Checks the files that a command is to write, and writes its report to them."""

import os
import shlex
import sys
from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field
from pathlib import Path
from typing import Any, NoReturn

import typer

from bittrue._files import check_writable, write_atomically
from bittrue.cli.conditions import Conditions
from bittrue.cli.progress import progress
from bittrue.errors import InputError
from bittrue.reports import baseline as baselines
from bittrue.reports import json_view, terminal
from bittrue.reports.html import is_report, to_html
from bittrue.reports.junit import to_junit
from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.run.close_up import with_close_ups
from bittrue.testbenches.run.regression import DEFAULT_OUT, Settings, is_one_waveform
from bittrue.testbenches.run.report import Report
from bittrue.testbenches.sim.backend import Backend
from bittrue.testbenches.toolchain import tools

_PAGE = "report.html"


@dataclass
class Views:
    """A command's shared options: how it simulates, and where its report goes.

    The files are checked, and the baseline read, before the work starts. `cli/shared.py` makes one.
    """

    json: Path | None = None
    _: KW_ONLY
    junit: Path | None = None
    html: Path | None = None
    no_html: bool = False
    #: Where failures are saved. Without `html` or `no_html`, the HTML report goes there too.
    folder: Path | None = None
    baseline: Path | None = None
    #: It is recorded, and a baseline from the other models is refused.
    bus_models: str | None = None
    seed: int | None = None
    simulator: str | None = "verilator"
    conditions: Conditions = field(default_factory=Conditions)
    #: A command without the option is there for its tables.
    verbose: bool = True

    def __post_init__(self) -> None:
        if self.html and self.no_html:
            raise InputError("--html and --no-html contradict each other")
        _ = self.backend  # It refuses names that it does not know.
        check_outputs([], self.json, self.junit, self.html)
        check_outputs([self.baseline] if self.baseline else [], self.junit, self.html)
        self._earlier = self.baseline and baselines.Baseline.load(self.baseline, self.bus_models)

    @property
    def backend(self) -> Backend:
        return Backend(self.bus_models or "native", self.simulator or "verilator")

    def settings(self, **others: Any) -> Settings:
        """Return the settings of a regression, but for its timing, which can need the export."""
        return Settings(
            self.seed or 0, backend=self.backend, out=self.folder or DEFAULT_OUT, **others
        )

    def check_native(self, command_name: str) -> None:
        if not self.backend.is_native:
            raise InputError(
                f"`{command_name}` runs on verilator, sparse or lockstep, not {self.simulator}"
            )

    def check_inputs(self, inputs: Sequence[Path], *more_outputs: Path | None) -> None:
        """Refuse a report, or another of the command's outputs, that would replace an input."""
        check_outputs(inputs, self.json, self.junit, self.html, *more_outputs)
        check_outputs([self.baseline] if self.baseline else [], *more_outputs)

    def check_baseline(
        self, benches: Collection[str], timing: str | None = None, inputs: str | None = None
    ) -> None:
        """Refuse a baseline of other benches, timing or inputs, as soon as those are known."""
        if self._earlier:
            self._earlier.check(benches, timing, inputs)

    def finish(
        self,
        report: Report,
        cases: bool = True,
        bandwidth: bool = True,
        traced: Sequence[BenchDefinition] = (),
        **extra: Any,
    ) -> NoReturn:
        """`extra` joins the JSON. Its `inputs`, if any, is a hash of what the device was given.

        Once the verdict is out, the first failure of each bench in `traced` is rerun and traced.
        """
        console = terminal.make_console()
        benches = tuple(map(self.conditions.applied_to, report.benches))
        report = Report(benches, tools.versions(self.simulator), self.seed)
        if self.bus_models:
            extra["bus_models"] = self.bus_models
        if self._earlier:
            report, comparison = self._earlier.judge(report, extra.get("inputs"))
            extra["baseline"] = asdict(comparison)
            baselines.show(console, comparison)
        if page := self._write(report, extra):
            console.print(f"Report: {page}")
        if self.verbose:
            terminal.show(console, report, cases, bandwidth, extra.get("bottleneck"))
        else:
            asked = self.conditions.platform_name or self.conditions.clock_mhz
            terminal.show_briefly(console, report, bandwidth=bool(asked))
        if traced and self.folder and self.backend.is_native and not report.passed:
            with progress():
                closer = with_close_ups(report, traced, self.folder, self.backend)
            if closer != report:
                self._write(closer, extra, only_files=True)
                terminal.show_close_ups(console, report, closer)
        raise typer.Exit(0 if report.passed else 1)

    def _write(
        self, report: Report, extra: dict[str, Any], only_files: bool = False
    ) -> Path | None:
        """Return the page, if one was written. A pipe cannot take back what it was given."""

        def is_wanted(path: Path) -> bool:
            return not only_files or (path.is_file() and not path.is_relative_to("/dev"))

        document = json_view.to_document(report, **extra)
        if self.json and is_wanted(self.json):
            write_json(self.json, document)
        if self.junit and is_wanted(self.junit):
            write_atomically(self.junit, to_junit(report))
        page = self.html or Path(self.folder or "") / _PAGE
        return self._write_page(document) if is_wanted(page) else None

    def _write_page(self, document: dict[str, Any]) -> Path | None:
        if self.html:
            write_atomically(self.html, to_html(document, command()))
            return self.html
        if self.no_html or not self.folder:
            return None
        path = self.folder / _PAGE
        try:
            check_writable(path)
            if path.exists() and not is_report(path):
                raise InputError(f"{path} is another file")
            write_atomically(path, to_html(document, command()))
        except InputError as error:  # Nobody asked for this file, so the verdict stands.
            note = f"note: no HTML report: {error}. Name a file with --html."
            terminal.make_console(stderr=True).print(note, style="yellow")
            return None
        return path


def command(*words: object) -> str:
    """Return a command line that can be pasted: this run's, or one of these words."""
    return shlex.join(["bittrue", *map(str, words or sys.argv[1:])])


def write_json(path: Path | None, document: dict[str, Any]) -> None:
    if path:
        write_atomically(path, json_view.as_text(document))


def check_outputs(inputs: Sequence[Path], *outputs: Path | None) -> None:
    """Refuse, before the work starts, a file that cannot be written or that is an input."""
    paths = [path for path in outputs if path]
    for index, path in enumerate(paths):
        check_writable(path)
        is_device = path.exists() and not path.is_file()
        if not is_device and path.resolve() in (other.resolve() for other in paths[:index]):
            raise InputError(f"two outputs both name {path}")
        if path.exists() and any(os.path.exists(i) and path.samefile(i) for i in inputs):  # noqa: PTH110
            raise InputError(f"{path} is an input; choose another name for the output")


def check_waves(waves: Path | None) -> None:
    if waves:
        check_writable(waves if is_one_waveform(waves) else waves / "case.fst")

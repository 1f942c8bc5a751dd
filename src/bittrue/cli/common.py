"""The options, progress display and report writing that the commands share."""

import contextlib
import logging
import os
import shlex
import sys
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from rich.status import Status
from rich.text import Text

from bittrue._files import check_writable, write_atomically
from bittrue.errors import InputError
from bittrue.reports import baseline as baselines
from bittrue.reports import json_view, terminal
from bittrue.reports.html import is_report, to_html
from bittrue.reports.junit import to_junit
from bittrue.testbenches import loader
from bittrue.testbenches.bench import Bench
from bittrue.testbenches.regression import is_one_waveform
from bittrue.testbenches.report import Report

Seed = Annotated[
    int, typer.Option(min=0, max=2**63, help="Decides inputs, stalls and initial state.")
]
BusModels = Annotated[str, typer.Option(metavar="NAME", help="native or cocotbext.")]
SimulatorName = Annotated[str, typer.Option(metavar="NAME", help="verilator or icarus.")]
JsonFile = Annotated[
    Path | None, typer.Option("--json", metavar="FILE", help="Write the report as JSON.")
]
JunitFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the report as JUnit XML.")
]
HtmlFile = Annotated[
    Path | None,
    typer.Option("--html", metavar="FILE", help="Default: report.html in the output folder."),
]
NoHtml = Annotated[bool, typer.Option("--no-html", help="Write no HTML report.")]
Baseline = Annotated[
    Path | None,
    typer.Option(
        "--baseline", metavar="FILE", help="An earlier --json report. Fail if cycle counts grew."
    ),
]
Waves = Annotated[
    Path | None,
    typer.Option(
        metavar="PATH", help="Write FST waveforms: one .fst file, or a folder with every case."
    ),
]
WavesFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Write an FST waveform.")]
TimingName = Annotated[str, typer.Option(metavar="NAME", help="ideal, random or zynq.")]
Mean = Annotated[
    str | None,
    typer.Option(metavar="M[,M,M]", help="A pixel p means (p / 255 - mean) / std. Default: 0."),
]
Std = Annotated[str | None, typer.Option(metavar="S[,S,S]", help="See --mean. Default: 1.")]
BenchName = Annotated[str, typer.Argument(metavar="BENCH", help="A built-in name or a .py file.")]
SavedBench = Annotated[
    str | None,
    typer.Option("--bench", metavar="BENCH", help="Default: the one that the cases name."),
]
Out = Annotated[
    Path, typer.Option(metavar="DIR", help="Where failing cases and their pictures go.")
]

_QUIET_SECONDS = 10
_PAGE = "report.html"


@dataclass
class Views:
    """Where a report goes. The files are checked, and the baseline read, before the work starts.

    `folder` is where the command saves failures. The HTML report goes there unless `html` names
    a file or `no_html` is set. A command that passes no folder writes none by default:

        Views(json, junit, html=html, no_html=no_html, folder=out, baseline=baseline)

    Pass `bus_models` too: it is recorded, and a baseline from the other models is refused.
    """

    json: Path | None
    junit: Path | None = None
    html: Path | None = None
    no_html: bool = False
    folder: Path | None = None
    baseline: Path | None = None
    bus_models: str | None = None

    def __post_init__(self) -> None:
        if self.html and self.no_html:
            raise InputError("--html and --no-html contradict each other")
        check_outputs([], self.json, self.junit, self.html)
        check_outputs([self.baseline] if self.baseline else [], self.junit, self.html)
        self._earlier = self.baseline and baselines.Baseline.load(self.baseline, self.bus_models)

    def check_baseline(
        self, benches: Collection[str], timing: str | None = None, inputs: str | None = None
    ) -> None:
        """Refuse a baseline of other benches, timing or inputs, as soon as those are known."""
        if self._earlier:
            self._earlier.check(benches, timing, inputs)

    def finish(
        self, report: Report, cases: bool = True, bandwidth: bool = True, **extra: Any
    ) -> NoReturn:
        """`extra` joins the JSON. Its `inputs`, if any, is a hash of what the device was given."""
        console = terminal.make_console()
        if self.bus_models:
            extra["bus_models"] = self.bus_models
        if self._earlier:
            report, comparison = self._earlier.judge(report, extra.get("inputs"))
            extra["baseline"] = asdict(comparison)
            baselines.show(console, comparison)
        document = json_view.to_document(report, **extra)
        write_json(self.json, document)
        if self.junit:
            write_atomically(self.junit, to_junit(report))
        if page := self._write_page(document):
            console.print(f"Report: {page}")
        terminal.show(console, report, cases, bandwidth, extra.get("bottleneck"))
        raise typer.Exit(0 if report.passed else 1)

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


def one_bench(name: str, command_name: str) -> Bench:
    bench, *others = loader.load_exactly(name)
    if others:
        raise InputError(f"{name} holds {1 + len(others)} benches, and `{command_name}` takes one")
    return bench


def numbers(option: str, text: str | None) -> tuple[float, ...] | None:
    try:
        return None if text is None else tuple(float(part) for part in text.split(","))
    except ValueError:
        raise InputError(f"{option} takes numbers with commas between, not {text!r}") from None


def check_percent(option: str, value: float | None) -> None:
    if value is not None and not 0 <= value < 100:
        raise InputError(f"{option} is a percentage from 0 to under 100, not {value:g}")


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


class _Progress(logging.Handler):
    """Notes and build steps get a line each. The rest turns a spinner, or in a log a rare line."""

    def __init__(self, status: Status) -> None:
        super().__init__()
        self._status = status
        self._last_line = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        console, text = self._status.console, record.getMessage()
        self._status.update(Text(text))
        overdue = not console.is_terminal and time.monotonic() - self._last_line > _QUIET_SECONDS
        if record.levelno >= logging.INFO or overdue:
            is_note = record.levelno >= logging.WARNING
            console.print(
                f"note: {text}" if is_note else text, style="yellow" if is_note else "dim"
            )
            self._last_line = time.monotonic()


@contextlib.contextmanager
def progress() -> Iterator[None]:
    logger = logging.getLogger("bittrue")
    console = terminal.make_console(stderr=True)
    status = Status("", console=console)
    handler = _Progress(status)
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)
    try:
        with status if console.is_terminal else contextlib.nullcontext():
            yield
    finally:
        logger.removeHandler(handler)

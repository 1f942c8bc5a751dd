"""The options that the commands share."""

from pathlib import Path
from typing import Annotated

import typer

from bittrue.errors import InputError
from bittrue.testbenches.bench import loader
from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.vectors.platforms import PLATFORMS

Seed = Annotated[
    int,
    typer.Option(min=0, max=2**63, help="Decides all that is random, such as inputs and stalls."),
]
BusModels = Annotated[str, typer.Option(metavar="NAME", help="native or cocotbext.")]
SimulatorName = Annotated[
    str, typer.Option(metavar="NAME", help="verilator, sparse, lockstep or icarus.")
]
NativeSimulator = Annotated[
    str, typer.Option(metavar="NAME", help="verilator, sparse or lockstep.")
]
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
Verbose = Annotated[
    bool,
    typer.Option(
        "--verbose", "-v", help="Show the tables of cases, bandwidth and coverage as well."
    ),
]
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
NoWaves = Annotated[
    bool,
    typer.Option(
        "--no-waves", envvar="BITTRUE_NO_WAVES", help="Do not trace the cycles around a failure."
    ),
]
Transactions = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Write every transfer on every port as CSV."),
]
TimingName = Annotated[
    str | None, typer.Option(metavar="NAME", help="ideal, random or zynq. Default: ideal.")
]
MixedTiming = Annotated[
    str | None, typer.Option(metavar="NAME", help="ideal, random or zynq. Default: a mix.")
]
PlatformName = Annotated[
    str | None,
    typer.Option(metavar="NAME", help=f"A model of a board's memory: {', '.join(PLATFORMS)}."),
]
ClockMhz = Annotated[
    float | None, typer.Option(metavar="MHZ", help="Default: the export's target clock.")
]
CaseGlob = Annotated[str | None, typer.Option(metavar="GLOB", help="Run only these cases.")]
Mean = Annotated[
    str | None,
    typer.Option(metavar="M[,M,M]", help="A pixel p means (p / 255 - mean) / std. Default: 0."),
]
Std = Annotated[str | None, typer.Option(metavar="S[,S,S]", help="See --mean. Default: 1.")]
BenchName = Annotated[
    str,
    typer.Argument(metavar="BENCH", help="An export with its C++, a .py file or a built-in name."),
]
SavedBench = Annotated[
    str | None,
    typer.Option("--bench", metavar="BENCH", help="Default: the one that the cases name."),
]
Out = Annotated[
    Path, typer.Option(metavar="DIR", help="Where failing cases and their pictures go.")
]


def one_bench(name: str, command_name: str) -> BenchDefinition:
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

"""`bittrue halide` and `bittrue run halide`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bittrue._files import write_atomically
from bittrue.cli import common, shared, sim
from bittrue.cli.outputs import Views, command
from bittrue.cli.progress import progress
from bittrue.errors import InputError
from bittrue.testbenches.run.regression import DEFAULT_OUT, bench_report
from bittrue.testbenches.run.report import Report
from bittrue.testbenches.run.runner import Runner, file_stem
from bittrue.vectors.case import Call
from bittrue.vectors.timing import IDEAL

if TYPE_CHECKING:
    from bittrue.halide.design import Design

_File = Annotated[
    Path, typer.Argument(metavar="FILE", help="A .hlpipe, or a .py that defines `pipeline`.")
]
_Lanes = Annotated[
    int | None, typer.Option(help="Pixels a clock: 1, 2, 4, 8 or 16. Default: the schedule's.")
]
_USUAL_FRAME = 1920, 1080


def _design(file: Path, lanes: int | None) -> "Design":
    from bittrue.halide import design, source

    return design.lay_out(source.load(file), lanes)


@shared.options(shared.SEED, shared.JSON, shared.PAGE, shared.VERBOSE)
def compile_pipeline(
    views: Views,
    file: _File,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: bittrue-out/ and the file's name.")
    ] = None,
    lanes: _Lanes = None,
    verify: Annotated[bool, typer.Option(help="Run its regression.")] = True,
) -> None:
    """Compile a Halide pipeline to hardware, and verify that against Halide's own JIT."""
    from bittrue.testbenches.kernels.halide import bundle, description

    out = out or DEFAULT_OUT / file_stem(file.stem)
    views.check_inputs([file], out / description.FILE)
    with progress():
        design = _design(file, lanes)
        bundle.write_bundle(design, out)
    interface = design.interface
    width, height = (
        min(max(size, extent.least), extent.most)
        for size, extent in zip(_USUAL_FRAME, (interface.width, interface.height), strict=True)
    )
    cycles = interface.predicted_cycles(width, height)
    print(
        f"Wrote {out}. A {width}x{height} frame is predicted to take {cycles:,} cycles, "
        f"{width * height / cycles:.2f} pixels a clock.",
        flush=True,
    )
    if verify:
        sim.regress(views, [str(out / bundle.BENCH)], views.settings())


@shared.options(shared.SEED, shared.CONDITIONS, shared.REPORTS)
def run_pipeline(
    views: Views,
    file: _File,
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="NAME=FILE", help="An image, or .npy. Once for each."),
    ] = None,
    params: Annotated[
        list[str] | None, typer.Option("--param", metavar="NAME=VALUE", help="Once for each.")
    ] = None,
    lanes: _Lanes = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The device's output: .npy, .npz or .png.")
    ] = None,
    waves: common.WavesFile = None,
) -> None:
    """Put real images through a Halide pipeline's RTL, and check it against Halide's own JIT."""
    from bittrue.testbenches.kernels.halide import benches, host

    timing, seed = views.conditions.timing() or IDEAL, views.settings().seed
    files = _pairs("--input", inputs or ())
    views.check_inputs([file, *map(Path, files.values())], out, waves)
    with progress():
        design = _design(file, lanes)
        interface = design.interface
        if out:
            host.check_output(interface, out)
        call = host.call(interface, files, _pairs("--param", params or ()))
        bench = benches.bench(benches.export(design), design.source.pipeline, interface)
        case = bench.make_case(interface.name, [Call(call)], timing, seed)
        with Runner(bench, views.backend, traces=waves is not None, verifies=False) as runner:
            outcome = runner.run(case, waves)
            if outcome.failure:
                stem = (out.parent if out else DEFAULT_OUT) / file_stem(file.stem, "mismatch")
                outcome = runner.investigate(outcome, stem, command())
    width, height = call["width"], call["height"]
    predicted = interface.predicted_cycles(width, height)
    if outcome.verdicts:
        result = outcome.verdicts[0].result
        if out:
            outputs = {each.argument: result[each.argument] for each in interface.outputs}
            write_atomically(out, host.output_file(outputs, out.suffix))
        print(
            f"{width}x{height}: {result.cycles:,} cycles, {width * height / result.cycles:.2f} "
            f"pixels a clock. Under ideal timing {predicted:,} are predicted."
        )
    report = Report((bench_report(bench, [outcome.report()]),))
    views.finish(report, cases=False, predicted_cycles=predicted)


def _pairs(option: str, texts: Sequence[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        name, _, value = text.partition("=")
        if not name or not value or name in pairs:
            raise InputError(f"{option} {text}: write NAME=VALUE, and each name once")
        pairs[name] = value
    return pairs

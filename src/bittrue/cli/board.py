"""`bittrue export` and `bittrue compare`."""

from pathlib import Path
from typing import Annotated

import typer

from bittrue.cli import common, shared
from bittrue.cli.outputs import Views, command
from bittrue.cli.progress import progress
from bittrue.testbenches.bench import loader
from bittrue.testbenches.board.comparer import compare_outputs
from bittrue.testbenches.board.exporter import vector_set
from bittrue.testbenches.board.selection import select_cases
from bittrue.testbenches.run.regression import DEFAULT_OUT
from bittrue.testbenches.run.report import Report
from bittrue.testbenches.run.runner import file_stem
from bittrue.vectors import manifest
from bittrue.vectors.board import write_set


def export(
    bench: common.BenchName,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the set goes.")] = DEFAULT_OUT
    / "vectors",
    examples: Annotated[int, typer.Option(min=0, help="Calls drawn from the strategy.")] = 8,
    seed: common.Seed = 0,
    max_bytes: Annotated[int, typer.Option(min=1, help="Leave out cases with a larger call.")] = 1
    << 17,
    dma_length_bits: Annotated[
        int, typer.Option(min=8, max=26, help="Width of the AXI DMA's length register.")
    ] = 14,
) -> None:
    """Write a bench's vectors for a board, with runners in C and for PYNQ."""
    with progress():
        benches = loader.load_exactly(bench)
        for each in benches:
            folder = out / file_stem(each.name) if len(benches) > 1 else out
            cases = select_cases(each, seed, examples, max_bytes)
            # A set that `generate` wrote has the design in it, and keeps it.
            with_design = loader.is_builtin(bench) or (folder / "vivado").is_dir()
            calls, files = vector_set(each, cases, dma_length_bits, with_design)
            write_set(folder, calls, files)
            size = sum(map(len, files.values()))
            print(f"Wrote {len(calls.calls)} calls and a README to {folder} ({size / 1e6:.1f} MB)")
            named = () if loader.is_builtin(bench) else ("--bench", bench)
            print(f"Check them in simulation: {command('replay', folder, *named)}")


@shared.options(shared.OUT, shared.JSON, shared.JUNIT, shared.VERBOSE)
def compare(
    views: Views,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The set that `export` wrote.")],
    outputs: Annotated[
        Path | None,
        typer.Argument(
            metavar="[OUTPUTS]", help="A runner's folder or console log. Default: DIR/outputs."
        ),
    ] = None,
    bench: common.SavedBench = None,
) -> None:
    """Compare the outputs that a runner saved on a board with the expected ones."""
    views.simulator, outputs = None, outputs or folder / "outputs"
    views.check_inputs([folder / manifest.NAME, outputs, Path(bench or "")])
    with progress():
        calls = manifest.load(folder)
        target = loader.for_saved(calls.bench, calls.rtl, bench)
        report = compare_outputs(target, folder, calls, outputs, views.settings().out)
    views.finish(Report((report,)))

"""The commands, gathered."""

from importlib import metadata
from typing import Annotated

import typer
from hypothesis.configuration import set_hypothesis_home_dir

from bittrue._cache import cache_root
from bittrue.cli import (
    board,
    cache,
    cosim,
    doctor,
    exports,
    fifos,
    flow,
    fuzz,
    halide,
    mutate,
    net,
    profile,
    quantize,
    run_fast,
    sim,
    synth,
    ternary,
)

app = typer.Typer(
    help="Verify HLS accelerators against bit-accurate golden models.",
    epilog="Exit status: 0 passed, 1 the device is wrong, 2 bad input, 3 a tool failed.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
run = typer.Typer(
    help="Put one real input through the RTL.", no_args_is_help=True, rich_markup_mode=None
)

app.command()(cosim.cosim)
app.command()(sim.sim)
app.add_typer(run, name="run")
run.command()(run_fast.fast)
run.command()(ternary.ternary)
run.command()(net.net)
run.command("halide")(halide.run_pipeline)
app.command()(fuzz.fuzz)
app.command()(sim.replay)
app.command()(board.export)
app.command()(board.compare)
app.command()(exports.inspect)
app.command()(exports.init)
app.command()(quantize.quantize)
app.command()(ternary.generate)
app.command("halide")(halide.compile_pipeline)
app.command()(net.schedules)
app.add_typer(flow.app, name="flow")
app.command()(profile.profile)
app.command()(fifos.fifos)
app.command()(mutate.mutate)
app.command()(synth.synth)
app.command()(doctor.doctor)
app.add_typer(cache.app, name="cache")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"bittrue {metadata.version('bittrue')}")
        raise typer.Exit


@app.callback()
def _before(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    # Hypothesis would otherwise leave a folder in the user's.
    set_hypothesis_home_dir(cache_root() / "hypothesis")

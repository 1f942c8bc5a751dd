"""The commands, gathered."""

import sys
from importlib import metadata
from typing import Annotated, Any

import typer
from hypothesis.configuration import set_hypothesis_home_dir
from typer.core import TyperGroup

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
    project,
    quantize,
    run_fast,
    sim,
    synth,
    ternary,
)

_SECTIONS = {
    "Every day": {
        "cosim": "Run your C test bench, and check each call on the RTL",
        "sim": "Run the regression",
        "fuzz": "Search for a failing case, and shrink it",
        "profile": "Show where the cycles go",
        "export": "Write vectors and runners for a board",
    },
    "Benches and cases": {
        "inspect": "Show an export's ports, arguments and types",
        "init": "Write a bench for a model in Python",
        "replay": "Run saved cases",
        "compare": "Check the outputs that a board saved",
    },
    "Analysis": {
        "fifos": "Explain a deadlock, and find small FIFO depths",
        "mutate": "Plant faults, and count those that are caught",
        "synth": "Estimate area and clock rate with open tools",
    },
    "Accelerators and networks": {
        "run": "Put a real input through a built-in accelerator",
        "quantize": "Make an ONNX or QONNX model an integer network",
        "generate": "Generate hardware for an integer network",
        "halide": "Compile a Halide pipeline to hardware, and verify it",
        "schedules": "Compare what the host copies under each schedule",
        "flow": "Check the queues of a flow graph",
    },
    "Upkeep": {"doctor": "Say what is missing", "cache": "Show or clear the cache"},
}


class _Sections(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), text) for name, text in commands.items()])


app = typer.Typer(
    cls=_Sections,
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
app.command()(fuzz.fuzz)
app.command()(profile.profile)
app.command()(board.export)
app.command()(exports.inspect)
app.command()(exports.init)
app.command()(sim.replay)
app.command()(board.compare)
app.command()(fifos.fifos)
app.command()(mutate.mutate)
app.command()(synth.synth)
app.add_typer(run, name="run")
run.command()(run_fast.fast)
run.command()(ternary.ternary)
run.command()(net.net)
run.command("halide")(halide.run_pipeline)
app.command()(quantize.quantize)
app.command()(ternary.generate)
app.command("halide")(halide.compile_pipeline)
app.command()(net.schedules)
app.add_typer(flow.app, name="flow")
app.command()(doctor.doctor)
app.add_typer(cache.app, name="cache")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"bittrue {metadata.version('bittrue')}")
        raise typer.Exit


@app.callback()
def _before(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
    no_project: Annotated[
        bool, typer.Option("--no-project", help="Ignore bittrue.toml and [tool.bittrue].")
    ] = False,
) -> None:
    # Hypothesis would otherwise leave a folder in the user's.
    set_hypothesis_home_dir(cache_root() / "hypothesis")
    command = context.invoked_subcommand or ""
    if not no_project and (found := project.defaults(context.command, command)):
        path, values = found
        context.default_map = {command: values}
        print(f"Project: {path}", file=sys.stderr)

"""Gives a command groups of the shared options, which reach it gathered in its `views`."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import typer

from bittrue.cli import common
from bittrue.cli.conditions import Conditions
from bittrue.cli.outputs import Views
from bittrue.testbenches.run.regression import DEFAULT_OUT

#: Each option's annotation and default, by its parameter's name.
Group = Mapping[str, tuple[Any, Any]]
_Command = Callable[..., None]

SEED: Group = {"seed": (common.Seed, 0)}
CONDITIONS: Group = {
    "timing": (common.TimingName, None),
    "platform": (common.PlatformName, None),
    "clock_mhz": (common.ClockMhz, None),
}
MIXED_CONDITIONS: Group = {**CONDITIONS, "timing": (common.MixedTiming, None)}
BACKEND: Group = {
    "bus_models": (common.BusModels, "native"),
    "simulator": (common.SimulatorName, "verilator"),
}
NATIVE_BACKEND: Group = {"simulator": (common.NativeSimulator, "verilator")}
OUT: Group = {"out": (common.Out, DEFAULT_OUT)}
JSON: Group = {"json": (common.JsonFile, None)}
PAGE: Group = {"html": (common.HtmlFile, None), "no_html": (common.NoHtml, False)}
JUNIT: Group = {"junit": (common.JunitFile, None)}
REPORTS: Group = {**JSON, **JUNIT, **PAGE}
BASELINE: Group = {"baseline": (common.Baseline, None)}
VERBOSE: Group = {"verbose": (common.Verbose, False)}

# Where one of a pair is typed, a project's default for the other gives way.
_RIVALS = (("timing", "platform"), ("html", "no_html"))


def options(*groups: Group) -> Callable[[_Command], _Command]:
    shared = {name: each for group in groups for name, each in group.items()}
    keyword = inspect.Parameter.KEYWORD_ONLY
    added = [
        inspect.Parameter(name, keyword, annotation=annotation, default=default)
        for name, (annotation, default) in shared.items()
    ]
    added.append(inspect.Parameter("context", keyword, annotation=typer.Context))

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def run(*arguments: Any, context: typer.Context | None = None, **own: Any) -> None:
            values = {name: own.pop(name, default) for name, (_, default) in shared.items()}
            for pair in _RIVALS:
                typed = [name for name in pair if context and _is_typed(context, name)]
                for name in (name for name in pair if typed and name not in typed):
                    values.pop(name, None)
            conditions = Conditions(*(values.pop(name, None) for name in CONDITIONS))
            values.setdefault("no_html", "no_html" not in shared)
            folder = values.pop("out", DEFAULT_OUT)
            command(Views(folder=folder, conditions=conditions, **values), *arguments, **own)

        _, *own = inspect.signature(command).parameters.values()
        parameters = [*own, *added]
        # Typer reads both of these.
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def _is_typed(context: typer.Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"

"""The bench of a compiled pipeline."""

import os
from pathlib import Path

from bittrue.halide import source
from bittrue.halide.core import Proc
from bittrue.halide.design import Design
from bittrue.halide.interface import Interface
from bittrue.halide.syntax import Pipeline
from bittrue.halide.top import signature, top_text
from bittrue.testbenches.calls.results import Result
from bittrue.testbenches.kernels.halide import calls, description
from bittrue.testbenches.kernels.halide.model import Model
from bittrue.testbenches.kernels.shared import limits
from bittrue.testbenches.kernels.shared.assemble import assemble
from bittrue.testbenches.kernels.shared.settings import CHECKS, SLOW_WRITES
from bittrue.testbenches.run.check import Bench
from bittrue.vectors.case import Values
from bittrue.vectors.timing import IDEAL, RANDOM, Timing

PIPELINE = "pipeline.hlpipe"
_SPARE_CYCLES = 20


def export(design: Design, proc: Proc | None = None) -> Path:
    """Return a folder shaped like a vendor's solution. `proc` saves building the design's anew."""
    proc, module = proc or Proc(design), f"{design.interface.name}_top"
    text = top_text(design, proc, module)
    return assemble(module, text, [proc.core()], signature(design.interface))


def bench(folder: Path, pipeline: Pipeline, interface: Interface) -> Bench:
    def verify(call: Values, result: Result, timing: Timing) -> str | None:
        """Fail a call whose outputs are right, but which takes more cycles than predicted."""
        predicted = interface.predicted_cycles(int(call["width"]), int(call["height"]))
        return limits.first_excess(limits.cycles(result, timing, predicted + _SPARE_CYCLES))

    return Bench(
        export=folder,
        model=Model(pipeline, interface),
        strategy=calls.drawn(interface),
        cases=lambda: calls.directed(interface),
        name=interface.name,
        timings={"noise": [IDEAL, RANDOM, SLOW_WRITES]},
        verify=verify,
        **CHECKS,
    )


def halide_bench(folder: str | os.PathLike[str]) -> Bench:
    """Return the bench of a folder that `bittrue halide` wrote. Its model is Halide's own JIT."""
    home = Path(folder).absolute()
    interface = description.read(home).interface
    return bench(home, source.load(home / PIPELINE).pipeline, interface)

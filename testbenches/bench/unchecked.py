"""A bench for an export that has no model. It draws calls as `init` would, and checks no value."""

from pathlib import Path
from typing import Any

from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.bench.starter import starter_bench
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.readers.reader import read_export


def unchecked_bench(path: str) -> BenchDefinition:
    export, file = read_export(Path(path), Options()), Path("bench.py").absolute()
    names: dict[str, Any] = {"__file__": str(file)}
    exec(starter_bench(export, Path(path), file, Options(), draws_outputs=True), names)
    bench: BenchDefinition = names["bench"]
    outputs = [each.name for each in export.arguments if each.way_out or export.is_pointer(each)]
    bench.name, bench.model = export.top, lambda **_: dict.fromkeys(outputs)
    bench.options = bench.options.for_unknown_work(export.estimate)
    return bench

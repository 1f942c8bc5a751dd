"""`bittrue generate`: gathers everything that is generated for a design into one folder."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from bittrue._files import sha256, write_folder
from bittrue._reading import MALFORMED, cause, check_version, parse_json, read_bytes, typed
from bittrue._templating import render
from bittrue.errors import InputError, ToolError
from bittrue.hls import ternary as hls
from bittrue.networks import files
from bittrue.networks.pipeline import sources
from bittrue.networks.pipeline.design import Design
from bittrue.networks.pipeline.memories import from_stream
from bittrue.testbenches.analysis.fifo_sizing import study
from bittrue.testbenches.kernels.shared.assemble import files_in
from bittrue.testbenches.kernels.shared.bundles import board_cases, board_files, hashes_of
from bittrue.testbenches.kernels.ternary import bench as ternary
from bittrue.testbenches.kernels.ternary.images import exercised
from bittrue.testbenches.run.regression import Settings
from bittrue.vectors.manifest import check_inside

SYSTEM = "system.json"
_MAX_SYSTEM_BYTES = 16 << 20
_BENCH_NAME = "generated"


def with_sized_fifos(design: Design, slack_percent: float) -> Design:
    """Return the design with the depths that `bittrue fifos` finds for it."""
    found = study(ternary.bench(design), Settings(examples=0), slack_percent)
    if not found.report.passed or not found.advice or not found.advice.confirmation.passed:
        raise ToolError("the FIFOs could not be sized. Generate without that, then run `sim`.")
    return replace(design, fifo_depths=tuple(found.advice.depths.values()))


def write_bundle(design: Design, folder: Path) -> float:
    """Write over an earlier bundle. `system.json` comes last, and has the others' hashes.

    Returns the share of the weights that the board's vectors exercise.
    """
    earlier = _recorded(folder / SYSTEM)
    export = ternary.export(design)
    contents = files_in(export)
    contents["network.npz"] = files.to_bytes(design.network)

    texts = {f"c/{name}": text for name, text in sources.c_reference(design.network).items()}
    for stage in design.stages:
        core = hls.core(stage.engine)
        texts |= {f"hls/{name}.x": source for name, source in core.imports}
        texts[f"hls/{stage.layer.name}_layer.x"] = core.source
    options = {"name": _BENCH_NAME, **ternary.limits(design)}
    texts["bench.py"] = render("testbenches.kernels.ternary/generated_bench.py.j2", options=options)
    texts["README.md"] = render(
        "testbenches.kernels.ternary/generated_readme.md.j2",
        design=design,
        types=sources.stream_types(design.network),
    )
    contents |= {name: text.encode() for name, text in texts.items()}

    bench = ternary.bench(design, _BENCH_NAME)
    cases = board_cases(bench)
    contents |= board_files(bench, cases)

    system = {**sources.system(design), "files": hashes_of(contents)}
    description = json.dumps(system, indent=1) + "\n"
    write_folder(folder, {**contents, SYSTEM: description.encode()}, earlier)
    streams = (call.arguments["images"] for case in cases for call in case.calls)
    images = np.concatenate([from_stream(stream, design.network.input.shape) for stream in streams])
    return exercised(design.network, images)


def _recorded(path: Path) -> dict[str, str]:
    if not path.exists():
        return {}
    try:
        content = read_bytes(path, _MAX_SYSTEM_BYTES, "a system's description")
        document = parse_json(content)
        if document.get("format") != sources.SYSTEM_FORMAT:
            raise ValueError(f"its format is not {sources.SYSTEM_FORMAT}")
        check_version(document["version"], sources.SYSTEM_VERSION)
        hashes = typed(Mapping[str, str], document["files"], "files")
        for name in hashes:
            check_inside(name)
    except MALFORMED as error:
        raise InputError(
            f"{path} is not as `generate` left it, so nothing was written: "
            f"{cause(error).rstrip('.')}. Move it away, or choose another folder."
        ) from None
    return {**hashes, SYSTEM: sha256(content)}

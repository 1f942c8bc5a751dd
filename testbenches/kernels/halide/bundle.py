"""`bittrue halide`: gathers all that is made for a pipeline into one folder."""

from pathlib import Path

from bittrue._files import sha256, write_folder
from bittrue._templating import render
from bittrue.halide.core import Proc
from bittrue.halide.design import Design
from bittrue.testbenches.kernels.halide import benches, description
from bittrue.testbenches.kernels.shared.assemble import files_in
from bittrue.testbenches.kernels.shared.bundles import board_cases, board_files, hashes_of

BENCH = "bench.py"
_TEMPLATES = "testbenches.kernels.halide"


def write_bundle(design: Design, folder: Path) -> None:
    """Write over an earlier bundle, but over no file that the user has made or edited."""
    earlier, recorded = {}, folder / description.FILE
    if recorded.exists():
        earlier = {**description.read(folder).files, recorded.name: sha256(recorded.read_bytes())}
    interface, proc = design.interface, Proc(design)
    export = benches.export(design, proc)
    contents = files_in(export)
    contents[benches.PIPELINE] = design.source.content
    contents[f"hls/{interface.name}.x"] = proc.core().source.encode()
    contents[BENCH] = render(f"{_TEMPLATES}/bench.py.j2").encode()
    contents["README.md"] = render(f"{_TEMPLATES}/readme.md.j2", interface=interface).encode()

    bench = benches.bench(export, design.source.pipeline, interface)
    contents |= board_files(bench, board_cases(bench))
    contents[description.FILE] = description.Description(interface, hashes_of(contents)).to_bytes()
    write_folder(folder, contents, earlier)

"""`bittrue halide`: gathers all that is made for a pipeline into one folder."""

from pathlib import Path

from bittrue._files import sha256, write_folder
from bittrue._templating import render
from bittrue.halide.core import Proc
from bittrue.halide.design import Design
from bittrue.testbenches.board.exporter import DESIGN_DMA_LENGTH_BITS, vector_set
from bittrue.testbenches.board.selection import select_cases
from bittrue.testbenches.kernels.halide import benches, description
from bittrue.testbenches.kernels.shared.assemble import files_in
from bittrue.vectors.board import with_manifest

BENCH = "bench.py"
_DRAWN_CALLS = 8
_TEMPLATES = "testbenches.kernels.halide"


def write_bundle(design: Design, folder: Path) -> None:
    """Write over an earlier bundle, but over no file that the user has made or edited."""
    earlier, recorded = {}, folder / description.FILE
    if recorded.exists():
        earlier = {**description.read(folder).files, recorded.name: sha256(recorded.read_bytes())}
    interface, export = design.interface, benches.export(design)
    contents = files_in(export)
    contents[benches.PIPELINE] = design.source.content
    contents[f"hls/{interface.name}.x"] = Proc(design).core().source.encode()
    contents[BENCH] = render(f"{_TEMPLATES}/bench.py.j2").encode()
    contents["README.md"] = render(f"{_TEMPLATES}/readme.md.j2", interface=interface).encode()

    bench = benches.bench(export, design.source.pipeline, interface)
    cases = select_cases(bench, 0, _DRAWN_CALLS, max_bytes=1 << DESIGN_DMA_LENGTH_BITS)
    board = with_manifest(*vector_set(bench, cases, DESIGN_DMA_LENGTH_BITS, with_design=True))
    contents |= {f"board/{name}": content for name, content in board.items()}

    hashes = {name: sha256(contents[name]) for name in sorted(contents)}
    contents[description.FILE] = description.Description(interface, hashes).to_bytes()
    write_folder(folder, contents, earlier)

"""Area estimates from Yosys, for Xilinx 7-series. Nothing is placed or routed."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path

from bittrue._cache import cached
from bittrue.testbenches.exports.model import Export
from bittrue.testbenches.toolchain import tools

_log = logging.getLogger(__name__)

# LUTs that a cell takes, where it is not LUT1 to LUT6: inverters, shift registers and small RAMs.
_LUTS = {
    "INV": 1, "SRL16E": 1, "SRLC32E": 1, "RAM32X1S": 1, "RAM64X1S": 1, "RAM32X1D": 2,
    "RAM64X1D": 2, "RAM128X1S": 2, "RAM128X1D": 4, "RAM256X1S": 4, "RAM32M": 4, "RAM64M": 4,
}  # fmt: skip


@dataclass(frozen=True)
class Area:
    luts: int
    flip_flops: int
    #: A RAMB18 counts as a half.
    bram36: float
    dsps: int


def area(export: Export) -> Area:
    program = tools.yosys()
    # The export's reader has made the sources' names safe to write here.
    script = (
        f"read_slang -I . --top {export.top} {' '.join(export.sources)}; "
        f"synth_xilinx -family xc7 -flatten -noiopad -top {export.top}; "
        "tee -q -o area.json stat -json"
    )

    def fill(folder: Path) -> None:
        _log.info("Synthesising %s with Yosys", export.top)
        links = [folder / path.name for path in Path(export.folder).glob("[!.]*")]
        for link in links:
            link.symlink_to(Path(export.folder) / link.name)
        tools.run_tool([program, "-q", "-p", script], folder, program.parent)
        for link in links:
            link.unlink()

    result = cached("synthesis", [str(program), Path(export.folder).name, script], fill)
    cells = json.loads((result / "area.json").read_text())["design"]["num_cells_by_type"]
    return Area(
        luts=sum(n * _LUTS.get(cell, cell.startswith("LUT")) for cell, n in cells.items()),
        flip_flops=sum(n for cell, n in cells.items() if cell.startswith("FD")),
        bram36=cells.get("RAMB36E1", 0) + cells.get("RAMB18E1", 0) / 2,
        dsps=cells.get("DSP48E1", 0),
    )

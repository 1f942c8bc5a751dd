"""Puts a reference accelerator into a folder shaped like a vendor's solution."""

import json
import re
from collections.abc import Mapping
from importlib import resources
from pathlib import Path

from bittrue._cache import cached
from bittrue.hls import flow


def assemble(
    core: flow.Core, parameters: Mapping[str, int], arguments: Mapping[str, tuple[str, str | None]]
) -> Path:
    """Return the export of `core` in its top, with the top's `parameters` set.

    `arguments` gives each one's C type and, for a pointer, its m_axi port.
    """
    rtl = resources.files("bittrue.rtl")
    shell = (file for file in rtl.iterdir() if file.name.startswith("bt_"))
    files = {f"syn/verilog/{file.name}": file.read_text("utf-8") for file in shell}
    top = rtl.joinpath(f"{core.kernel}.sv").read_text("utf-8")
    for name, value in parameters.items():
        top, count = re.subn(rf"(parameter int {name} = )\d+", rf"\g<1>{value}", top)
        assert count == 1, name
    files[f"syn/verilog/{core.kernel}.sv"] = top
    files[f"syn/verilog/{core.kernel}_core.v"] = flow.verilog(core, Path(str(rtl)) / "exported")
    signature = {
        name: {
            "index": index,
            "srcType": c_type,
            "hwRefs": [{"type": "interface", "interface": port}] if port else [],
        }
        for index, (name, (c_type, port)) in enumerate(arguments.items())
    }
    files[f"{core.kernel}_data.json"] = json.dumps(
        {"Top": core.kernel, "Args": signature}, indent=1
    )

    def fill(folder: Path) -> None:
        (folder / "syn" / "verilog").mkdir(parents=True)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")

    return cached("reference", (part for item in sorted(files.items()) for part in item), fill)

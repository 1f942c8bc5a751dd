"""Puts a reference accelerator into a folder shaped like a vendor's solution."""

import json
import re
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path

from bittrue._cache import cached
from bittrue.hls.flow import Core
from bittrue.testbenches.toolchain import xls

_RTL = Path(str(resources.files("bittrue.rtl")))


def top(kernel: str, **parameters: int) -> str:
    """Return a hand-written top with its parameters set."""
    text = (_RTL / f"{kernel}.sv").read_text("utf-8")
    for name, value in parameters.items():
        text, count = re.subn(rf"(parameter int {name} = )\d+", rf"\g<1>{value}", text)
        assert count == 1, name
    return text


def assemble(
    kernel: str,
    top_text: str,
    cores: Iterable[Core],
    arguments: Mapping[str, tuple[str, str | None]],
    roms: Mapping[str, str] | None = None,
) -> Path:
    """Return the export of a top, its cores and the part of the shell that it uses.

    `arguments` gives each one's C type and, for a pointer, its m_axi port.
    """
    sources = {f"{kernel}.sv": top_text, **_shell(top_text), **(roms or {})}
    sources |= {f"{core.module}.v": xls.verilog(core, _RTL / "exported") for core in cores}
    files = {f"syn/verilog/{name}": text for name, text in sources.items()}
    signature = {
        name: {
            "index": index,
            "srcType": c_type,
            "hwRefs": [{"type": "interface", "interface": port}] if port else [],
        }
        for index, (name, (c_type, port)) in enumerate(arguments.items())
    }
    files[f"{kernel}_data.json"] = json.dumps({"Top": kernel, "Args": signature}, indent=1)

    def fill(folder: Path) -> None:
        (folder / "syn" / "verilog").mkdir(parents=True)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")

    return cached("reference", (part for item in sorted(files.items()) for part in item), fill)


def files_in(export: Path) -> dict[str, bytes]:
    """Return what `assemble` wrote, by relative path, without the cache's own files."""
    paths = (path for path in export.rglob("[!.]*") if path.is_file())
    return {path.relative_to(export).as_posix(): path.read_bytes() for path in paths}


def _shell(text: str) -> dict[str, str]:
    """Return the shell's files that `text` includes or instantiates, and those that they do."""
    found = {}
    for stem in sorted(set(re.findall(r'^(?: +|`include ")(bt_\w+)', text, re.M))):
        (path,) = _RTL.glob(f"{stem}.sv*")
        found[path.name] = path.read_text("utf-8")
        found |= _shell(found[path.name])
    return found

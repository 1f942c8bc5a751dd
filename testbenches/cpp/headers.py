"""The HLS headers: the vendor's if the user has them, and otherwise open ones."""

import functools
import importlib.util
import os
from importlib import resources
from pathlib import Path

from bittrue.errors import ToolError

#: Set by the vendor's settings script.
VENDOR_VARIABLES = ("XILINX_HLS", "XILINX_VITIS", "XILINX_VIVADO")
INSTALL_ADVICE = "Run: pip install 'bittrue[cpp]'"
HOME = Path(str(resources.files(__package__))).resolve()


def own_flags() -> tuple[str, ...]:
    """These come before the user's flags: the runtime needs its own streams, whatever else is."""
    return (f"-I{HOME / 'include'}",)


def library_flags() -> tuple[str, ...]:
    """These come after the user's."""
    if vendor := vendor_folder():
        # Without the macro, the headers want a library of the vendor's for floating point.
        return (f"-isystem{vendor}", "-DHLS_NO_XIL_FPO_LIB")
    return (f"-isystem{HOME / 'open'}", f"-isystem{open_ap_types()}")


def vendor_folder() -> Path | None:
    stated = filter(None, map(os.environ.get, VENDOR_VARIABLES))
    folders = (Path(root, "include") for root in stated)
    return next((folder for folder in folders if (folder / "ap_int.h").is_file()), None)


@functools.cache
def open_ap_types() -> Path:
    """AMD's Apache-licensed ap_int and ap_fixed come with hls4ml, which is never imported."""
    package = importlib.util.find_spec("hls4ml")
    for home in (package and package.submodule_search_locations) or ():
        if (folder := Path(home, "templates/vivado/ap_types")).is_dir():
            return folder.resolve()
    raise ToolError(f"compiling HLS C++ needs the ap_int headers of hls4ml. {INSTALL_ADVICE}")

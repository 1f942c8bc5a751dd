"""`make rtl`: export the cores of every built-in bench into the folder given, and no others."""

import sys
from pathlib import Path

from bittrue._files import write_atomically
from bittrue.testbenches.bench.loader import builtin_cores
from bittrue.testbenches.toolchain.xls import generate

if __name__ == "__main__":
    paths = {Path(sys.argv[1]) / core.file_name: core for core in builtin_cores()}
    for path, core in paths.items():
        write_atomically(path, generate(core))
        print(path)
    for path in set(Path(sys.argv[1]).glob("*_core_*.v")) - set(paths):
        path.unlink()

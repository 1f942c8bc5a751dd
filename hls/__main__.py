"""`make rtl`: export every kernel's committed configurations into the folder given."""

import sys
from pathlib import Path

from bittrue._files import write_atomically
from bittrue.hls import fast
from bittrue.hls.flow import generate

if __name__ == "__main__":
    for core in fast.committed():
        path = Path(sys.argv[1]) / core.file_name
        write_atomically(path, generate(core))
        print(path)

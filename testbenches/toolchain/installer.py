"""Installs conda-forge packages: `installer.py PREFIX PACKAGE...`.

It is a program of its own because the library's threads cannot be stopped. After Ctrl-C they would
go on downloading, into a folder that has been removed.
"""

import asyncio
import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path


async def _install(prefix: Path, packages: Sequence[str]) -> None:
    import rattler

    machine = os.uname().machine
    specs = [package.format(arch="64" if machine == "x86_64" else machine) for package in packages]
    downloads = prefix / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)
    shutil.rmtree(downloads)
    # The compiler's specs name its library folder without quoting it.
    plain = os.fsencode(prefix)
    for path in prefix.glob("lib/gcc/*/*/specs"):
        path.write_bytes(path.read_bytes().replace(plain, re.sub(rb"([ %|])", rb"\\\1", plain)))


if __name__ == "__main__":
    try:
        asyncio.run(_install(Path(sys.argv[1]), sys.argv[2:]))
    except Exception as error:  # The solver's and installer's errors share no base class.
        sys.exit(" ".join(str(error).split()))

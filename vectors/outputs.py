"""What a runner saved on a board: a folder of raw files, or a console log."""

import codecs
import re
from collections.abc import Iterable
from pathlib import Path

from bittrue.errors import InputError

_MAX_LOG_BYTES = 1 << 30
# A terminal may put a time stamp first.
_LINE = re.compile(r"\bBT (\S+) (\d{1,12}) ?((?:[0-9a-f]{2})*)\s*$", re.M | re.I)


def read_outputs(path: Path, names: Iterable[str]) -> dict[str, bytes]:
    """Return those of the outputs `names` that are there."""
    try:
        if path.is_dir():
            return {name: (path / name).read_bytes() for name in names if (path / name).is_file()}
        if path.stat().st_size > _MAX_LOG_BYTES:
            raise InputError(f"{path} is too large: a log is at most {_MAX_LOG_BYTES >> 30} GiB")
        return _from_log(path, path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read the outputs at {path}: {error.strerror}") from None


def _from_log(path: Path, content: bytes) -> dict[str, bytes]:
    """Read `BT name offset hex` lines. Offset 0 starts an output anew, so the last run counts."""
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if wide else "utf-8", errors="replace").replace("\r", "\n")
    outputs: dict[str, bytearray] = {}
    for name, offset, digits in _LINE.findall(text):
        if int(offset) == 0:
            outputs[name] = bytearray()
        if int(offset) != len(outputs.get(name, ())):
            raise InputError(f"{path} has lost a line: {name} has a gap before byte {offset}")
        outputs[name] += bytes.fromhex(digits)
    if not outputs:
        raise InputError(f"{path} is neither a folder of outputs nor a runner's console log")
    return {name: bytes(data) for name, data in outputs.items()}

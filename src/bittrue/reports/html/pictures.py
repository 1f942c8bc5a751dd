"""Failures' pictures, as URLs that hold them."""

import base64
import io
from pathlib import Path

from PIL import Image

_MOST_BYTES = 250_000
_SHRUNK_SIDE = 1024


def data_url(path: str) -> str | None:
    """Return None for a picture that cannot be read, since the page still gives its path."""
    try:
        content, kind = Path(path).read_bytes(), "png"
        with Image.open(io.BytesIO(content), formats=["PNG"]) as image:
            side = _SHRUNK_SIDE
            while len(content) > _MOST_BYTES:
                image.thumbnail((side, side))
                # Without subsampling, thin coloured marks keep their colour.
                image.convert("RGB").save(shrunk := io.BytesIO(), "JPEG", quality=80, subsampling=0)
                content, kind, side = shrunk.getvalue(), "jpeg", side * 3 // 4
    except (OSError, ValueError, Image.DecompressionBombError):
        return None
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"

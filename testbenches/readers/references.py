"""The files that sources name: includes and ROM data."""

import re

# Comments and other strings are matched too, so that what they hold is skipped.
REFERENCE = re.compile(
    r'(?P<start>(?P<rom>\$readmem[hb])\s*\(\s*"|`include\s*")(?P<name>[^"\n]*)"'
    r'|//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]++|\\.)*+"?',
    re.S,
)


def without_comments(text: str) -> str:
    return REFERENCE.sub(lambda found: " " if found[0].startswith("/") else found[0], text)


def with_folders(text: str) -> list[tuple[str, bool]]:
    """Return each name that leads out of the sources' own folder, and whether it is a ROM's."""
    if "$readmem" not in text and "`include" not in text:
        return []
    found = (match for match in REFERENCE.finditer(text) if match["start"])
    names = ((match["name"], bool(match["rom"])) for match in found)
    return [
        (name, is_rom) for name, is_rom in names if re.search(r"[/\\]", name.removeprefix("./"))
    ]

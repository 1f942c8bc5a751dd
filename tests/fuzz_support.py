"""Damages valid samples, as bytes, tokens or structure, and judges how a reader takes them."""

import copy
import io
import json
import re
import resource
import time
import zipfile
from xml.etree import ElementTree

from hypothesis import settings
from hypothesis import strategies as st
from support import IS_NIGHTLY

from bittrue.errors import InputError

MAX_CPU_SECONDS = 5
MAX_GROWTH_KIB = 512 << 10

NUMBERS = (0, 1, 2, 3, -1, 255, 4097, 2**31, 2**32, 2**63, 2**64, 10**30)
_TOKENS = (
    *map(str, NUMBERS), "9" * 5000, "0x" + "f" * 5000, "0x7", "1.5", "1e999", "nan", "٣", "²", "",
    *"\0\r\n\f\\\"'`#<>()[]{},;:*/~-= é利\ufeff\u2028", "//", "/*",
)  # fmt: skip
_VALUES = (
    *NUMBERS, None, True, False, 0.5, 2.0, 1e308, float("nan"), float("inf"), "", "x", "0", "false",
    "../x", "/x", "\0", "\ud800", "x" * 5000, [], [[]], [None], [0, 0], ["x"], {}, {"x": 1},
)  # fmt: skip
# What `json.dumps` cannot write is put in afterwards, in place of these.
_RAW = {"@deep": "[" * 100_000 + "]" * 100_000, "@long": "9" * 5000}

#: From text to its bytes, as editors and shells save them.
SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "latin-1": lambda text: text.encode("latin-1", "replace"),
    "shift-jis": lambda text: text.encode("shift-jis", "replace"),
    "gbk": lambda text: text.encode("gbk", "replace"),
    "no-last-newline": lambda text: text.rstrip().encode(),
    "padded": lambda text: ("\n" + text.replace("\n", " \t\n\n")).encode(),
}
#: In Shift JIS its last byte is a backslash. U+2028 ends a line for Python alone.
COMMENT = "größe \u2028 利得表"


def examples(count):
    """`count` examples in `make test`, and far more at night."""
    return settings(max_examples=count * (30 if IS_NIGHTLY else 1))


def attempt(read, *arguments, **options):
    """Return what a reader gives, or None if it refuses. Either must be quick and small."""
    began, peak_kib = time.thread_time(), _peak_kib()
    try:
        return read(*arguments, **options)
    except InputError as error:
        assert not str(error).rstrip().endswith(":"), "the message names no cause"
        return None
    finally:
        assert time.thread_time() - began < MAX_CPU_SECONDS
        assert _peak_kib() - peak_kib < MAX_GROWTH_KIB


def _peak_kib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _one_of(items):
    """By index, so that a failure's report stays short."""
    return st.integers(0, len(items) - 1).map(items.__getitem__)


@st.composite
def damaged_bytes(draw, content):
    content = bytearray(content)
    for _ in range(draw(st.integers(1, 3))):
        # Headers and directories are at the two ends.
        reach = draw(st.sampled_from([len(content), min(len(content), 160)]))
        at = draw(st.integers(0, reach))
        at = draw(st.sampled_from([at, len(content) - at]))
        new = draw(st.binary(min_size=1, max_size=4) | _one_of([b"\xff" * 4, b"\0" * 4, b"\x0e"]))
        how = draw(st.sampled_from(["replace", "replace", "replace", "insert", "delete", "cut"]))
        end = {"insert": at, "cut": len(content)}.get(how, at + len(new))
        content[at:end] = new if how in ("replace", "insert") else b""
    return bytes(content)


@st.composite
def damaged_text(draw, text):
    """Replace, drop or repeat words and lines. A long repeat finds what is not linear."""
    for _ in range(draw(st.integers(1, 2))):
        pieces = re.findall(draw(st.sampled_from([r"\w+|\W", r"\w+|\W", r".*\n|.+"])), text)
        if not pieces or len(text) > 100_000:
            break
        at = draw(st.integers(0, len(pieces) - 1))
        how = draw(st.sampled_from(["new", "new", "swap", "swap", "drop", "twice", "often", "cut"]))
        if how in ("new", "swap"):
            pieces[at] = draw(_one_of(_TOKENS if how == "new" else pieces))
        elif how == "cut":
            del pieces[at:]
        else:
            pieces[at] *= {"drop": 0, "twice": 2, "often": 100_000 // len(pieces[at]) + 1}[how]
        text = "".join(pieces)
    return text


def _places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _places(node[key])


@st.composite
def damaged_json(draw, text):
    """Give a value another type, or drop, repeat, move or nest it."""
    root = json.loads(text)
    for _ in range(draw(st.sampled_from([1, 1, 2]))):
        places = list(_places(root))
        parent, key = draw(_one_of(places))
        how = draw(st.sampled_from(["new", "new", "new", "swap", "drop", "twice", "nest"]))
        if how == "new":
            parent[key] = copy.deepcopy(draw(_one_of([*_VALUES, *_RAW])))
        elif how == "swap":
            other, its_key = draw(_one_of(places))
            parent[key] = copy.deepcopy(other[its_key])
        elif how == "drop":
            del parent[key]
        elif how == "nest":
            parent[key] = [parent[key]]
        elif isinstance(parent, list):
            parent.append(copy.deepcopy(parent[key]))
        else:
            parent[f"@again {key}"] = draw(_one_of(NUMBERS))
    text = json.dumps(root).replace("@again ", "")
    for mark, raw in _RAW.items():
        text = text.replace(f'"{mark}"', raw)
    return text


@st.composite
def damaged_xml(draw, text):
    """Change or drop an attribute, or drop, repeat or deeply nest an element."""
    root = ElementTree.fromstring(text)
    parent, element = draw(_one_of([(parent, child) for parent in root.iter() for child in parent]))
    how = draw(st.sampled_from(["new", "forget", "drop", "twice", "nest"]))
    if how in ("new", "forget") and element.attrib:
        key = draw(_one_of(list(element.attrib)))
        element.set(key, draw(_one_of(_TOKENS))) if how == "new" else element.attrib.pop(key)
    elif how == "drop":
        parent.remove(element)
    elif how == "twice":
        parent.append(element)
    else:
        element.text = "@deep"
    deep = f"<{element.tag}>" * 20_000 + f"</{element.tag}>" * 20_000
    return ElementTree.tostring(root, "unicode").replace("@deep", deep)


def zipped(members, method=zipfile.ZIP_STORED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return content.getvalue()


def unzipped(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def sealed(members):
    """Return a stored file whose checksum fits, so that its reader looks further."""
    from bittrue.vectors.container import _checksum

    members = {name: data for name, data in members.items() if name != "sha256.txt"}
    return zipped({**members, "sha256.txt": _checksum(members)})


@st.composite
def damaged_container(draw, members):
    """A case, network or coverage file: damaged as a whole, or with one member changed."""
    header = next(name for name in members if name.endswith(".json"))
    how = draw(st.sampled_from(["header", "header", "header", "member", "whole"]))
    if how == "whole":
        return draw(damaged_bytes(zipped(members)))
    if how == "header":
        return sealed({**members, header: draw(damaged_json(members[header])).encode()})
    name = draw(_one_of(list(members)))
    return sealed({**members, name: draw(damaged_array(members[name]))})


@st.composite
def damaged_array(draw, content):
    """`.npy` bytes, with damage anywhere or in the words of the header."""
    if not content.startswith(b"\x93NUMPY") or draw(st.booleans()):
        return draw(damaged_bytes(content))
    end = 10 + int.from_bytes(content[8:10], "little")
    header = draw(damaged_text(content[10:end].decode().strip())).encode()[:9000] + b"\n"
    return content[:8] + len(header).to_bytes(2, "little") + header + content[end:]

"""Damaged images, data sets and ONNX models give a usable result or an InputError."""

import io
import zipfile
from pathlib import Path

import numpy as np
import onnx
from fuzz_support import NUMBERS, attempt, damaged_array, damaged_bytes, examples, zipped
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import ROOT

from bittrue.networks import datasets
from bittrue.networks.importer import read_onnx
from bittrue.networks.network import Input
from bittrue.vectors import images
from bittrue.vectors.container import npy_bytes

FILE = Path("file")
PIXELS = np.arange(8 * 9 * 3, dtype=np.uint8).reshape(8, 9, 3)
MODELS = [
    path.read_bytes()
    for path in sorted((ROOT / "tests" / "networks" / "models").glob("*.onnx"))
    if path.stem != "torch_mlp_dynamo"
]


def encoded(kind, mode, **options):
    content, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6  # Turned a quarter
    Image.fromarray(PIXELS).convert(mode).save(content, kind, exif=exif, **options)
    return content.getvalue()


IMAGES = [
    *(encoded(kind, mode) for kind in ("PNG", "BMP", "TIFF") for mode in ("1", "P", "RGBA")),
    *(encoded(kind, mode) for kind in ("JPEG", "PPM") for mode in ("L", "RGB")),
    encoded("TIFF", "L", compression="tiff_lzw"),
    b"P2\n# note\n2 2\n255\n1 2\n3 4\n",
    npy_bytes(PIXELS),
]


@examples(400)
@given(st.integers(0, len(IMAGES) - 1).flatmap(lambda index: damaged_array(IMAGES[index])))
def test_images(content):
    FILE.write_bytes(content)
    if (pixels := attempt(images.read, FILE, 1, 64)) is not None:
        assert pixels.dtype == np.uint8 and pixels.shape[2:] in ((), (3,))
        assert 1 <= min(pixels.shape[:2]) <= max(pixels.shape[:2]) <= 64


ARRAYS = {"x.npy": npy_bytes(np.stack([PIXELS] * 2)), "y.npy": npy_bytes(np.array([1, 0]))}
SHAPES = st.lists(st.sampled_from([0, 1, 2, 3, 8, 9]), max_size=5)
ANY_ARRAY = st.builds(np.ones, SHAPES, st.sampled_from(["u1", ">f4", "f2", "i8", "?", "c8", "U1"]))


@examples(250)
@given(st.data(), st.sampled_from(sorted(ARRAYS)), st.sampled_from([(3, 8, 9), (72, 1, 1)]))
def test_data_sets(data, name, shape):
    array = damaged_array(ARRAYS[name]) | ANY_ARRAY.map(npy_bytes)
    archive = array.map(lambda content: zipped(ARRAYS | {name: content}))
    whole = damaged_bytes(zipped(ARRAYS, zipfile.ZIP_DEFLATED))
    FILE.write_bytes(data.draw(st.one_of(array, archive, whole)))
    if found := attempt(datasets.read_inputs, [FILE], Input(shape)):
        assert found.values.shape == (len(found.names), *shape) and found.names
        assert np.isfinite(found.values).all()
        assert found.labels is None or found.labels.shape == (len(found.names),)


def fields(message):
    """Yield each field that is set, in a message and in those inside it."""
    for field, value in message.ListFields():
        if field.name in ("doc_string", "metadata_props", "value_info"):
            continue
        yield message, field, value
        if field.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from fields(inner)


@st.composite
def damaged_models(draw):
    content = MODELS[draw(st.integers(0, len(MODELS) - 1))]
    if draw(st.integers(0, 5)) == 5:
        return draw(damaged_bytes(content))
    model = onnx.load_from_string(content)
    places = list(fields(model))
    message, field, value = places[draw(st.integers(0, len(places) - 1))]
    is_list = hasattr(value, "append")
    # Other values of the same field keep the model plausible, so that it is read further.
    others = [x for _, f, v in places if f is field for x in (v if is_list else [v])]
    odd = {
        int: [n for n in (*NUMBERS, -2, -(2**31), 2**62) if n < 2**63],
        float: [0.0, -1.0, 1e38, np.nan, np.inf],
        str: ["", "利"],
        bytes: [b"", b"\xff" * len(value), bytes(len(value))] if isinstance(value, bytes) else [],
    }.get(type(others[0]), [])
    choices = draw(st.sampled_from([odd or others, others]))
    new = choices[draw(st.integers(0, len(choices) - 1))]
    at = draw(st.integers(0, len(value) - 1)) if is_list else None
    how = draw(st.sampled_from(["set", "set", "set", "drop", "add"]))
    try:
        if is_list and how == "add":
            value.append(new)
        elif is_list and (how == "drop" or field.message_type):
            del value[at]
        elif is_list:
            value[at] = new
        elif how == "drop" or field.message_type:
            message.ClearField(field.name)
        else:
            setattr(message, field.name, new)
    except ValueError:  # Protobuf cannot hold it.
        message.ClearField(field.name)
    return model.SerializeToString()


@examples(200)
@given(damaged_models())
def test_onnx_models(content):
    FILE.write_bytes(content)
    attempt(read_onnx, FILE)

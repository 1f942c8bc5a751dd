"""What is read from a pipeline, and what is refused. None of this needs RTL."""

import halide as hl
import numpy as np
import pytest
from fuzz_support import SAVED_AS, attempt, damaged_bytes, examples
from halide_support import c, laid_out, x, y
from hypothesis import given
from support import ROOT

from bittrue import InputError
from bittrue.halide import core, design, serialized, source
from bittrue.testbenches.kernels.halide import description
from bittrue.testbenches.kernels.halide.model import Model

EXAMPLES = ROOT / "examples" / "halide"
BLUR = source.load(EXAMPLES / "blur.py")
image = hl.ImageParam(hl.UInt(8), 2, "image")
edged = hl.BoundaryConditions.repeat_edge(image)


def defined(value, name="f"):
    func = hl.Func(name)
    func[x, y] = value
    return func


def whole_frame_sum():
    frame, total = hl.RDom(image), hl.Func("total")
    total[()] = hl.sum(hl.u32(image[frame.x, frame.y]), "adds")
    return total


def running_sum():
    scan, row = defined(hl.u16(image[x, y]), "scan"), hl.RDom([(1, image.width() - 1)])
    scan[row.x, y] += scan[row.x - 1, y]
    return scan


def sized_by_param():
    window = hl.RDom([(0, hl.Param(hl.Int(32), "n"))])
    return defined(hl.sum(edged[x + window.x, y], "box"))


REFUSED = {
    "`f` cannot be compiled: it computes with floating": lambda: defined(hl.u8(image[x, y] * 0.5)),
    "`f` .* as a warp does": lambda: defined(image[x + hl.i32(edged[x, y]), y]),
    "`f` .* a flip": lambda: defined(image[image.width() - 1 - x, y]),
    "`f` .* scaling by other than two": lambda: defined(image[3 * x, y]),
    "`f` .* over 64 pixels": lambda: defined(edged[x, y + 200]),
    "`f` .* different rates": lambda: defined(edged[x, y] + edged[2 * x, y]),
    "`f` .* transposed": lambda: defined(image[x, y] + image[y, x]),
    "`adds` .* over a whole frame": whole_frame_sum,
    "`scan` .* a scan": running_sum,
    "`box` .* depends on a Param": sized_by_param,
    "`f` .* extern function, or prints": lambda: defined(hl.print(image[x, y])),
    "`f` .* Make an image an ImageParam": lambda: defined(hl.Buffer(hl.UInt(8), [99, 99])[x, y]),
    "`image` .* beyond its own bounds": lambda: defined(edged[x, y] + image[x + 1, y]),
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_refusal_names_the_func_and_the_reason(words):
    with pytest.raises(InputError, match=words):
        laid_out(REFUSED[words]())


def test_what_halide_leaves_undefined_is_warned_of(caplog):
    wide = hl.i32(image[x, y]) << 16
    laid_out([defined(wide * wide, "square"), defined(image[x, y] >> image[x, y], "shifted")])
    assert "`square`: int32 arithmetic may overflow, which Halide leaves undefined" in caplog.text
    assert "`shifted`: a shift of uint8 may be by 8 bits or more" in caplog.text
    caplog.clear()
    laid_out(defined(hl.i32(image[x, y]) * 1000 >> 3))
    assert not caplog.text


@pytest.mark.parametrize(
    ("schedule", "lanes"),
    [
        (lambda f: f, 1),
        (lambda f: f.unroll(x, 4), 4),
        (lambda f: f.vectorize(y, 4), 1),
        (lambda f: f.tile(x, y, hl.Var("xi"), hl.Var("yi"), 64, 8).vectorize(hl.Var("xi"), 8), 8),
        (lambda f: f.vectorize(x, 6), 4),
        (lambda f: f.vectorize(x, 64), 16),
    ],
)
def test_the_schedule_sets_the_lanes_and_the_bus_but_not_the_models_sizes(schedule, lanes):
    made = laid_out(schedule(defined(edged[x + 1, y])))
    assert made.interface.lanes == lanes and made.interface.images[0].bus_bytes == max(lanes, 4)
    model = Model(made.source.pipeline, made.interface)
    assert model(width=3, height=1, image=np.array([[5, 6, 7]]))["f"].tolist() == [[6, 7, 7]]


def test_bounds_are_inferred():
    half = defined(image[2 * x - 1, y] + image[2 * x + 2, y + 1])
    source_image, result = laid_out(half).interface.images
    assert (source_image.shape(10, 4), result.shape(10, 4)) == ((5, 12), (4, 5))
    mirrored = hl.BoundaryConditions.mirror_interior(image)
    assert laid_out(defined(mirrored[x - 3, y])).interface.width.least == 4
    fixed = hl.BoundaryConditions.repeat_edge(image, [(0, 640), (0, 480)])
    interface = laid_out(defined(fixed[x + 1, y])).interface
    assert (interface.width.least, interface.width.most, interface.height.most) == (640, 640, 480)


def test_a_branch_that_is_ahead_waits_in_the_line_buffer_and_values_are_narrow():
    first = defined(hl.i32(edged[x, y - 1]) + edged[x, y + 1], "first")
    second = defined(first[x, y - 1] + first[x, y + 2] + hl.i32(image[x, y]))
    rams = {ram.name: ram.word for ram in core.Proc(laid_out(second, 4)).rams}
    assert rams == {"image_rows": "u8[4][3]", "first_rows": "u9[4][3]"}


def test_channels_may_come_first():
    packed, out = hl.ImageParam(hl.UInt(8), 3, "packed"), hl.Func("swapped")
    out[c, x, y] = packed[2 - c, x, y]
    out.bound(c, 0, 3).output_buffer().dim(1).set_stride(3)
    made, pixels = laid_out(out), np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    outputs = Model(made.source.pipeline, made.interface)(width=4, height=2, packed=pixels)
    assert (outputs["swapped"] == pixels[..., ::-1]).all()


def test_a_serialised_pipeline_gives_the_same_hardware(tmp_path):
    (path := tmp_path / "blur.HLPIPE").write_bytes(BLUR.content)
    ours, theirs = (core.Proc(design.lay_out(s)).core() for s in (BLUR, source.load(path)))
    assert ours == theirs
    path.write_bytes(BLUR.content.replace(b"21.0.0", b"22.0.0"))
    with pytest.raises(InputError, match="from Halide 22, and only Halide 21 is read"):
        source.load(path)


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_source_as_people_save_it(tmp_path, way):
    text = (EXAMPLES / "edges.py").read_text()
    (path := tmp_path / "edges.py").write_bytes(SAVED_AS[way](text))
    assert design.lay_out(source.load(path)).interface.lanes == 4


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "it must define `pipeline`"),
        ("pipeline = 3", "must be a defined Func"),
        ("import halide\npipeline = halide.Func()", "must be a defined Func"),
        ("\n1 / 0", r"ZeroDivisionError.*line 2"),
    ],
)
def test_a_source_without_a_pipeline(tmp_path, text, words):
    (tmp_path / "p.py").write_text(text)
    with pytest.raises(InputError, match=words):
        source.load(tmp_path / "p.py")


@examples(50)
@given(damaged_bytes(BLUR.content))
def test_a_damaged_pipeline_is_bad_input(content):
    def compiled():
        design.lay_out(source.Source("p", content, serialized.read(content)))

    attempt(compiled)


def test_the_description_of_version_1_opens(tmp_path):
    (tmp_path / "pipeline.json").write_bytes((ROOT / "tests/samples/pipeline-v1.json").read_bytes())
    found = description.read(tmp_path)
    assert found.interface.predicted_cycles(1920, 1080) // 1000 == 261 and "bench.py" in found.files
    assert [each.argument for each in found.interface.settings] == ["nms", "threshold"]

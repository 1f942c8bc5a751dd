"""Drawn pipelines as RTL against Halide's JIT, and faults planted in the compiler."""

import halide as hl
import hypothesis
import pytest
from halide_support import first_failure, laid_out, pipelines, x, y
from support import needs_xls, nightly, plant

from bittrue import InputError
from bittrue.halide import choices, core, geometry

pytestmark = needs_xls


@pytest.mark.parametrize(
    ("seed", "count"), [(0, 4), *(pytest.param(n, 30, marks=nightly) for n in range(1, 11))]
)
def test_drawn_pipelines_are_exact(seed, count):
    seen = set()

    @hypothesis.seed(seed)
    @hypothesis.settings(max_examples=count, phases=[hypothesis.Phase.generate])
    @hypothesis.given(pipelines())
    def check(drawn):
        try:
            made = laid_out(drawn.output, drawn.lanes)
        except InputError as error:  # The operators may leave nothing of the input.
            hypothesis.assume("is not read in raster order" not in str(error))
            raise
        source = core.Proc(made).core().source
        hypothesis.assume(source not in seen)
        assert first_failure(made) is None
        seen.add(source)

    check()
    assert len(seen) == count


def mirrored_stencil():
    image, out = hl.ImageParam(hl.UInt(8), 2, "image"), hl.Func("out")
    near = hl.BoundaryConditions.mirror_interior(image)
    out[x, y] = near[x - 2, y + 1] + 3 * near[x + 2, y - 2]
    return out


FAULTS = {
    "the right border is a column late": (core, "_picked", "(positions)", "(positions - 1)"),
    "a line buffer gives the wrong row": (core, "Proc._window", "{-o - 1}", "{max(-o - 2, 0)}"),
    "the top and left borders are lost": (core, "_picked", "in choice.near_start]", "in ()]"),
    "a window keeps a pixel too few": (core, "Proc._index", "offset //", "max(offset, -5) //"),
    "the scan ends a row early": (geometry, "Axis._extra", "max(ends)", "max(ends) - self._index"),
    "a frame too small to mirror is taken": (
        choices,
        "Choice.wrong_sizes",
        "!= reads.offset",
        "> 99",
    ),
}


def test_the_pipeline_for_the_faults_is_exact_without_them():
    assert first_failure(laid_out(mirrored_stencil(), 4)) is None


@pytest.mark.parametrize(
    "fault", [pytest.param(f, marks=[nightly] if n > 1 else []) for n, f in enumerate(FAULTS)]
)
def test_a_fault_in_the_compiler_is_caught(monkeypatch, fault):
    plant(monkeypatch, *FAULTS[fault])
    assert first_failure(laid_out(mirrored_stencil(), 4))

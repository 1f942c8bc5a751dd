"""A call that is planned from an earlier one's signature is planned as if it came first."""

import numpy as np
import pytest
from export_support import shapes
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from same_support import outcome, spelled
from support import ADDER, DEVICES, GAIN, HANDSHAKES, PIXELS, REGISTERS

from bittrue.golden import fixed
from bittrue.testbenches.calls import signatures
from bittrue.testbenches.calls.plan import call_random, make_plan
from bittrue.testbenches.design.c_types import CType
from bittrue.testbenches.design.options import Options
from bittrue.testbenches.design.wholes import Cut, Part, Whole
from bittrue.testbenches.ports.registry import Ports
from bittrue.testbenches.readers.reader import read_export
from bittrue.vectors.case import Call

SHORTS = dict.fromkeys(("src", "dst", "factor"), "short")
# An export, its options, and the shapes of its inputs and of its outputs.
GAIN_SHAPES = {"src": 5, "factor": (), "n": ()}, {"dst": 5}
DEVICE_SHAPES = {
    "gain": (GAIN, {}, *GAIN_SHAPES),
    "in-place": (GAIN, {"same_buffer": {"dst": "src"}, "types": SHORTS}, *GAIN_SHAPES),
    "addresses": (GAIN, {"addresses": {"src": 4096}}, *GAIN_SHAPES),
    "handshakes": (
        HANDSHAKES,
        {},
        {"a": 3, "step": (), "offset": (), "table_r": 3, "n": (), "count": ()},
        {"log_r": 3, "b": 3, "sum": (), "latest": (), "return": ()},
    ),
    "pixels": (PIXELS, {}, {"in_r": (2, 6)}, {"out_r": (2, 6)}),
    "registers": (
        REGISTERS,
        {},
        {"bias": (), "gain": (), "total": (), "in_r": 6},
        {"out_r": 6, "echo": ()},
    ),
    "adder": (ADDER, {}, {"a": (), "b": ()}, {"return": ()}),
    "samples": (DEVICES / "average", {"sample_latency": 1}, {"sample": 4}, {"return": 4}),
    "shapes": (
        None,
        {},
        {"wide": 4, "z": (), "lanes": 4, "h": (), "grid": (2, 3), "row": 8},
        {"picked": 3, "third": ()},
    ),
}
FORMAT = fixed.Format.parse("ap_fixed<16,6>")
KINDS = st.sampled_from(["u1", "u1", "i2", "i8", "f8", "O", FORMAT])


def values(kind, shape):
    """Most fit any port, and a few fit none."""
    numbers = st.sampled_from([*range(100), 255 if kind == "u1" else -30_000])
    plain = arrays("i8", shape, elements=numbers)
    return plain.map(FORMAT.from_raw if kind is FORMAT else lambda array: array.astype(kind))


@pytest.mark.parametrize("name", DEVICE_SHAPES)
def test_the_second_call_of_a_signature_is_planned_like_a_first(name, tmp_path, monkeypatch):
    path, stated, inputs, outputs = DEVICE_SHAPES[name]
    ports = Ports(read_export(path or shapes(tmp_path), Options(**stated)), Options(**stated))
    replays, replay = [], signatures.Signature.plan
    monkeypatch.setattr(signatures.Signature, "plan", lambda *a: replays.append(1) or replay(*a))
    known = signatures.Signatures()

    @settings(max_examples=25)
    @given(st.data(), st.booleans(), st.booleans())
    def check(data, scatter, has_model):
        def some(shapes):
            return {
                name: values(
                    data.draw(KINDS if data.draw(st.integers(0, 3)) == 3 else st.just("u1")), shape
                )
                for name, shape in shapes.items()
            }

        passed = {name: shape for name, shape in outputs.items() if data.draw(st.booleans())}
        arguments = st.fixed_dictionaries(some(inputs | (passed if has_model else outputs)))
        expected = st.fixed_dictionaries(some(outputs)) if has_model else st.none()

        def generally(call, index):
            rng = call_random(7, index)
            return make_plan(ports, call, scatter, rng), rng.getrandbits(64)

        for index in range(3):
            call = Call(data.draw(arguments), data.draw(expected))
            planned = outcome(known.plan, ports, call, scatter, (7, index), skip=["call"])
            assert planned == outcome(generally, call, index, skip=["call"])

    check()
    assert len(replays) > 10


@settings(max_examples=60)
@given(
    st.sampled_from(["block", "cyclic"]),
    st.sampled_from([(6,), (7,), (4, 3), (2, 4)]),
    st.sampled_from(["u1", "f8", "O"]),
    st.booleans(),
)
def test_a_whole_is_split_and_joined_by_indices_as_without(style, shape, dtype, has_like):
    parts = tuple(Part(f"a_{number}", numbers=(number,), depth=4) for number in range(2))
    whole = Whole("a", CType("int", shape=shape), parts, (Cut(style, 1, 2, False),))
    value = (np.arange(np.prod(shape)) * 3).astype(dtype).reshape(shape)
    taken = {part.argument: whole.take(part, value) for part in parts}
    assert spelled(taken) == spelled({part.argument: whole._taken(part, value) for part in parts})
    for own in (taken, taken | {"a_1": taken["a_1"][:-1]}):
        like = value if has_like else None
        assert spelled(whole.joined(own, like)) == spelled(whole._joined(own, like))


@given(
    st.builds(
        fixed.Format,
        st.integers(1, 65),
        st.integers(-4, 66),
        st.booleans(),
        st.sampled_from(["AP_TRN", "AP_RND"]),
        st.sampled_from(["AP_WRAP", "AP_SAT"]),
    ),
    st.lists(st.floats() | st.integers(-300, 300).map(lambda n: n / 16), min_size=1, max_size=5),
)
def test_a_few_floats_are_converted_as_many_are(form, floats):
    few = outcome(form.quantize, np.array(floats))
    assert few == outcome(lambda: form.quantize(np.array(floats * 100))[: len(floats)])

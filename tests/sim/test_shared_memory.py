"""Large arrays go through shared memory, which changes no result and no message."""

import gc
import mmap
import os
import pickle

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as drawn
from same_support import spelled
from support import GAIN, edited

import bittrue
from bittrue.testbenches.run.runner import Runner
from bittrue.testbenches.sim import channel, messages
from bittrue.testbenches.sim.backend import Backend
from bittrue.vectors.case import Call

COUNT = 140_001
SHORTS = dict.fromkeys(("src", "dst", "factor"), "short")


def samples(seed):
    return np.random.default_rng(seed).integers(-999, 999, COUNT, np.int16)


def doubled(dut, src):
    """2048 is a factor of 2."""
    return dut.call(src=src, dst=np.zeros_like(src), factor=2048, n=len(src))


def test_results_outlive_later_calls_and_the_arguments_stay_as_they_were(monkeypatch):
    monkeypatch.setattr(channel, "_MOST_LENT", 3)
    gc.collect()
    descriptors = psutil.Process().num_fds()
    with bittrue.simulate(GAIN, types=SHORTS, timing="ideal") as dut:
        sources = [samples(seed) for seed in range(6)]
        results = [doubled(dut, src) for src in sources[:2]]
        assert isinstance(results[0]["dst"].base, mmap.mmap)
        results[0]["src"][:] = 0
        assert all((doubled(dut, src)["dst"] == 2 * src).all() for src in sources[::-1])
        results += [doubled(dut, src) for src in sources[2:]]
    for seed, result in enumerate(pickle.loads(pickle.dumps(results))):
        assert (sources[seed] == samples(seed)).all() and (result["dst"] == 2 * samples(seed)).all()
    del results
    gc.collect()
    assert psutil.Process().num_fds() <= descriptors + 1  # The cache's lock


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_keeps_its_results():
    with bittrue.simulate(GAIN, types=SHORTS, timing="ideal") as dut:
        result, (reader, writer) = doubled(dut, samples(0)), os.pipe()
        if not (child := os.fork()):
            os.read(reader, 1)
            os._exit(int((result["dst"] != 2 * samples(0)).any()))
        del result
        doubled(dut, samples(1))
        os.write(writer, b"!")
        assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(
    ("edits", "changes", "words"),
    [
        ((), {}, ""),
        ((), {"dst": 2 * samples(0)}, "prefilled=('dst',)"),
        ((), {"n": COUNT - 9}, "but it is unchanged, as are 8 more"),
        ((), {"factor": 1024, "dst": samples(1)}, "values are wrong"),
        ((("base(dst)", "base(src)"),), {}, "`src` changed, but the model did not return it"),
    ],
    ids=["right", "prefilled", "unwritten", "wrong", "stray"],
)
def test_a_verdict_is_that_of_the_socket(tmp_path, monkeypatch, edits, changes, words):
    export = edited(tmp_path, GAIN, *edits)
    bench = bittrue.Bench(export, lambda src, **_: {"dst": src * np.int16(2)}, types=SHORTS)
    call = {"src": samples(0), "factor": 2048, "n": COUNT} | changes
    calls = [Call(call), Call(call, gap_cycles=0), Call(call, reset_after_cycles=900)]
    case = bench.make_case("large", calls, bittrue.Timing(reorder=True), 0)
    with Runner(bench, Backend()) as runner:
        shared = runner.run(case)
        monkeypatch.setattr(channel, "LARGE_BYTES", 1 << 40)
        assert spelled(shared) == spelled(runner.run(case))
    assert words in repr([verdict.comparison for verdict in shared.verdicts])
    assert (call["src"] == samples(0)).all()


ARRAYS = drawn.arrays(
    drawn.scalar_dtypes() | st.just(np.dtype([("a", "i1"), ("b", ">f4", 2)])),
    drawn.array_shapes(min_dims=0, min_side=0, max_side=3),
)
LEAVES = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.floats(), st.text(), ARRAYS.map(np.transpose)),
    st.integers(0, 9).map(np.float64),
    st.lists(st.integers()).map(lambda items: np.array(items, object)),
)


def containers(items):
    keys = st.text() | st.integers()
    return (
        st.lists(items) | st.tuples(items) | st.dictionaries(keys, items) | st.builds(Call, items)
    )


@given(st.recursive(LEAVES, containers, max_leaves=6))
def test_a_message_keeps_every_type_and_bit(message):
    assert spelled(messages.from_bytes(messages.to_bytes(message))) == spelled(message)

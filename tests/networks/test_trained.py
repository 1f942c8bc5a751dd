"""A model that was trained quantised keeps its integers, and equals QONNX's own executor."""

import copy
import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_support import FLATTEN, RELU, aside, average_pool, max_pool, model_of, normal, op
from support import IS_NIGHTLY, ROOT, cli, plant
from trained_support import BATCH, BREVITAS, DOMAIN, Drawn, bipolar, compared, quant, save

from bittrue import InputError
from bittrue.golden import _low_bit
from bittrue.golden._low_bit import BIPOLAR, Levels, Thresholds
from bittrue.networks import checks, datasets, files, inference, keeping
from bittrue.networks.importer import read_onnx, read_trained
from bittrue.networks.importer.trained import chain, comparison, endings, integers

SAMPLE = ROOT / "tests" / "samples" / "network-v1-trained.npz"
CODES = np.random.default_rng(0).integers(-7, 8, (6, 40))


def check_drawn(seed, path):
    drawn = Drawn(seed)
    found = compared(drawn.save(path), drawn.inputs())
    assert found.wrong == 0, seed
    return found


@pytest.mark.parametrize("part", range(30 if IS_NIGHTLY else 2))
def test_drawn_graphs_equal_the_executor(part, tmp_path):
    found = [check_drawn(seed, tmp_path / "m.onnx") for seed in range(50 * part, 50 * part + 50)]
    # Neither the flags nor dead networks may be what makes this pass.
    assert sum(each.ambiguous for each in found) < 0.01 * sum(each.activations for each in found)
    assert sum(len(np.unique(each.output, axis=0)) > 1 for each in found) > 30


@pytest.mark.parametrize(
    ("module", "function", "right", "wrong"),
    [
        (chain, "crossings", "codes >= wanted", "codes > wanted"),
        (endings, "thresholded", "if not mirrored.any():", "if True:"),
        (integers, "product", "if is_padded else", "if False else"),
        (_low_bit, "threshold", "np.where(falling,", "np.where(0 * falling,"),
    ],
    ids=["level", "negative gain after a pool", "zero point under padding", "falling"],
)
def test_a_planted_fault_is_found(module, function, right, wrong, monkeypatch, tmp_path):
    plant(monkeypatch, module, function, right, wrong)
    monkeypatch.setattr(endings, "crossings", chain.crossings)
    with pytest.raises(AssertionError):
        for seed in range(100):
            check_drawn(seed, tmp_path / "m.onnx")


@pytest.mark.parametrize("path", sorted(BREVITAS.glob("*.onnx")), ids=lambda path: path.stem)
def test_brevitas_exports_equal_the_executor_and_our_own(path):
    trained = read_trained(path)
    x = normal(6, *trained.model.dims)
    found = compared(path, x)
    assert found.wrong == 0 and len(np.unique(found.output, axis=0)) > 3
    ours = comparison.compare(
        trained, x.reshape(6, *trained.network.input.shape), comparison.executor(trained)
    )
    np.testing.assert_allclose(ours.output, found.output, atol=1e-5)
    assert (ours.activations, ours.wrong) == (found.activations, 0)


def perceptron(path, step, *middle):
    """With an output step of two products, every odd sum is a tie."""
    weights = quant(step, 4, x=CODES * step)
    layers = (quant(step, 4), weights, op("Gemm", "t1", transB=1), *middle)
    return save(path, *layers, quant(2 * step * step, 8), shape=(40,), batch=200)


def test_codes_stay_under_a_negative_gain_and_exact_ties_are_not_ambiguous(tmp_path):
    path = perceptron(tmp_path / "m.onnx", 0.25, op("Mul", [1.0, -1, 1, -1, -1, 1]))
    trained = read_trained(path)
    (layer,) = trained.network.layers
    np.testing.assert_array_equal(layer.weights, CODES)
    assert layer.thresholds.falling.tolist() == [0, 1, 0, 1, 1, 0]
    # Ties go to even: 0.5 to 0, 1.5 to 2, and 2.5 to 2.
    assert layer.thresholds.values[0, 128:131].tolist() == [2, 3, 6]
    found = compared(path, normal(200, 40))
    assert (trained.ambiguous("fc1"), found.ambiguous, found.wrong) == ([], 0, 0)


def test_ties_that_float32_rounds_either_way_are_flagged(tmp_path):
    path = perceptron(tmp_path / "m.onnx", 0.1)
    trained, x = read_trained(path), normal(200, 40) * np.float32(0.4)
    assert {each.latest - each.earliest for each in trained.ambiguous("fc1")} == {1}
    found = compared(path, x)
    assert (found.ambiguous > 50, found.wrong) == (True, 0)
    assert compared(path, x, replace(trained, crossings={})).wrong == found.ambiguous


def test_a_stated_input_type_and_integer_weights_need_no_quantisers(tmp_path):
    layers = (op("Add", 1.0), op("Div", 2.0), op("MatMul", CODES.T * 1.0), bipolar(1.0))
    path = save(tmp_path / "m.onnx", *layers, shape=(40,), stated="BIPOLAR")
    network = read_trained(path).network
    assert (network.input.levels, network.levels_of("fc1")) == (BIPOLAR, BIPOLAR)
    np.testing.assert_array_equal(network.layers[0].weights, CODES)
    assert compared(path, np.sign(normal(BATCH, 40))).wrong == 0


def test_channels_last_with_a_gain_for_each_channel_and_scaled_weights(tmp_path):
    path = save(
        tmp_path / "m.onnx",
        op("Mul", [1.0, -2.0, 0.5]), quant(0.1, 5), op("Transpose", perm=[0, 2, 1]),
        quant(1.0, 2, x=normal(4, 3, 2)), aside("Mul", "t3", normal(4, 1, 1)),
        op("Conv", "t4", kernel_shape=[2]), op("Transpose", perm=[0, 2, 1]), quant(0.5, 3),
        shape=(3, 3),
    )  # fmt: skip
    assert compared(path, normal(BATCH, 3, 3)).wrong == 0


PAIRS = normal(4, 2, 2, 2)
EXACT = {
    "zero point of a half": [quant(0.1, 4), quant(0.5, 2, 1.5, PAIRS, signed=0), op("Conv", "t1")],
    "relu after a quantiser": [quant(0.3, 4), RELU, quant(0.5, 3, x=PAIRS), op("Conv", "t2")],
    "relu after a sign": [bipolar(1.0), RELU, quant(0.5, 3, x=PAIRS), op("Conv", "t2")],
    "average with no quantiser": [
        quant(0.1, 4, 3, signed=0),
        average_pool(3, strides=[2, 1], pads=[1, 0, 1, 1], count_include_pad=1),
        FLATTEN, quant(0.3, 3, x=normal(24, 5)), op("MatMul", "t3"),
    ],
    "global mean": [quant(0.1, 4), op("GlobalAveragePool"), FLATTEN, op("MatMul", CODES[:2] / 4)],
}  # fmt: skip


@pytest.mark.parametrize("name", EXACT)
def test_less_usual_forms_are_exact(name, tmp_path):
    path = save(tmp_path / "m.onnx", *EXACT[name], shape=(2, 5, 5))
    found = compared(path, normal(BATCH, 2, 5, 5))
    assert (found.wrong, found.ambiguous, read_trained(path).rounded) == (0, 0, ())


def test_a_wrong_score_counts_although_every_activation_is_right():
    trained = read_trained(BREVITAS / "sequence.onnx")
    *hidden, last = trained.network.layers
    network = replace(trained.network, layers=(*hidden, replace(last, scale=1.01 * last.scale)))
    assert compared(
        BREVITAS / "sequence.onnx", normal(2, 3, 20), replace(trained, network=network)
    ).wrong


@pytest.mark.parametrize("has_zero_points", [True, False])
def test_qdq_on_4_bit_types_equals_onnx_runtime(has_zero_points, tmp_path):
    def pair(scale, kind):
        grid = (scale, np.zeros((), helper.tensor_dtype_to_np_dtype(kind)))[: 1 + has_zero_points]
        stated = {} if has_zero_points else {"output_dtype": kind}
        return op("QuantizeLinear", *grid, **stated), op("DequantizeLinear", *grid)

    codes = CODES.astype(helper.tensor_dtype_to_np_dtype(TensorProto.INT4))
    model = model_of(
        *pair(0.3, TensorProto.INT4), aside("DequantizeLinear", codes, 0.07),
        op("Gemm", "t2", transB=1), *pair(0.17, TensorProto.UINT4), shape=(1, 40), opset=21,
    )  # fmt: skip
    onnx.save(model, tmp_path / "m.onnx")
    kept = keep(tmp_path / "m.onnx", normal(50, 40))
    assert (kept.network.input.levels, kept.network.levels_of("fc1")) == (
        Levels(-8, 7),
        Levels(0, 15),
    )
    np.testing.assert_array_equal(kept.network.layers[0].weights, CODES)
    assert (kept.compared.activations, kept.compared.wrong) == (50 * 46, 0)


def keep(path, data, **normalisation):
    np.save("data.npy", data)
    options = {"mean": None, "std": None, **normalisation}
    return keeping.keep(path, read_trained(path), ["data.npy"], **options)


def test_an_input_without_a_quantiser_is_exact_for_pixels_and_rounded_otherwise(tmp_path):
    layers = (quant(0.2, 3, x=normal(3, 1, 3, 3)), op("Conv", "t0", pads=[1] * 4), quant(0.5, 4))
    path = save(tmp_path / "m.onnx", *layers, shape=(1, 5, 5), batch=1)
    pixels = np.random.default_rng(0).integers(0, 256, (30, 5, 5), np.uint8)
    kept = keep(path, pixels, mean=(0.1307,), std=(0.3081,))
    assert (kept.is_exact, kept.compared.wrong, kept.ours.error) == (True, 0, 0)
    kept = keep(path, normal(30, 5, 5))
    assert not kept.is_exact and 0 < kept.ours.error < 0.1
    assert not keep(path, normal(30, 5, 5) / 1e7).is_exact


def test_the_command_reports_the_layers_and_says_what_is_not_exact(tmp_path):
    np.savez("data.npz", x=normal(9, 3, 20), y=np.arange(9) % 3)
    model = BREVITAS / "sequence.onnx"
    output = cli("quantize", model, "--data", "data.npz", "--json", "r.json", cwd=tmp_path)
    assert "On 9 inputs, 0 of 1,035 activations differ" in output
    report = json.loads((tmp_path / "r.json").read_text())
    levels = [(row["weights"], row["activations"]) for row in report["layers"]]
    assert levels[:2] == [(None, "-32 to 31"), ("-1 to 1", "0 to 3")]
    assert report["exact"] and report["precisions"]["trained"]["agreement"] == 1

    save(tmp_path / "m.onnx", quant(0.1, 4), op("MatMul", normal(40, 5)), shape=(40,))
    output = cli("quantize", "m.onnx", "--precision", 2, cwd=tmp_path)
    assert "fc1 are floats in the model" in output and "--precision is not used" in output


@pytest.mark.parametrize("form", ["QONNX", "QCDQ"])
def test_trained_weights_under_float_activations_are_not_clustered_again(form, tmp_path):
    grid = (np.asarray(0.1), np.int8(0))
    weights = {
        "QONNX": [aside("Identity", CODES * 0.1), aside("Identity", "t0"), quant(0.1, 4, x="t1")],
        "QCDQ": [
            aside("QuantizeLinear", CODES * 0.1, *grid),
            aside("Clip", "t0", np.int8(-7), np.int8(7)),
            aside("DequantizeLinear", "t1", *grid),
        ],
    }[form]
    save(tmp_path / "m.onnx", *weights, op("Gemm", "t2", transB=1), RELU, shape=(40,))
    np.save("data.npy", normal(64, 40))
    assert "(4 bits)" in cli("quantize", "m.onnx", "--data", "data.npy", cwd=tmp_path)
    np.testing.assert_array_equal(files.load("bittrue-out/m.npz").layers[0].weights, CODES)


FIRST, CONV = quant(0.1, 4), op("Conv", np.ones((2, 2, 1, 1)))
REFUSED = {
    "reads the result of 'n1' in floats": [FIRST, CONV, RELU, CONV],
    "reads the result of 'n1' in floats. In": [FIRST, CONV, quant(0.1, 12), CONV],
    "not in even steps after node 'n1'": [FIRST, op("Tanh"), CONV],
    "must compute in float32": [FIRST, CONV, op("Cast", to=onnx.TensorProto.FLOAT16), FIRST],
    "or be quantised to at most 8": [quant(1.0, 8), CONV, quant(2.0, 16)],
    "varies within a channel": [FIRST, CONV, op("Add", normal(4)), FIRST],
    "before they are quantised": [FIRST, CONV, FIRST, quant(1, 2, x="t1"), op("Add", "t3"), FIRST],
    "only Add can join": [FIRST, CONV, FIRST, op("Mul", "t2")],
    "negative gain lies between": [FIRST, CONV, max_pool(), op("Mul", -1.0), max_pool(), FIRST],
    "straight from its own layer": [FIRST, CONV, max_pool()],
    "sums times a gain": [FIRST, CONV, op("LeakyRelu")],
    "scale must be positive": [quant(0.0, 4), CONV],
    "one whole number from 1 to 32": [quant(0.1, 2.5), CONV],
    "rounding_mode='SOMETIMES'": [quant(0.1, 4, rounding_mode="SOMETIMES"), CONV],
    "it must have 2 inputs": [op("BipolarQuant", domain=DOMAIN), CONV],
    "only one level": [quant(0.1, 1, signed=0, narrow=1), CONV],
    "do not fit its input": [
        FIRST,
        quant(np.ones(3), 4, x=np.ones((2, 2, 1, 1))),
        op("Conv", "t1"),
    ],
    "See docs/trained.md": [FIRST, op("Concat", axis=1), FLATTEN],
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_trained(save(tmp_path / "m.onnx", *REFUSED[message], shape=(2, 4, 4)))


def test_an_8_bit_engine_refuses_it():
    with pytest.raises(InputError, match="trained quantised, and this engine has 8-bit"):
        read_onnx(BREVITAS / "binary.onnx")


@pytest.mark.parametrize("name", ["mobile", "sequence_qcdq"])
def test_a_damaged_file_raises_nothing_but_an_input_error(name, tmp_path):
    model, rng, refused = onnx.load(BREVITAS / f"{name}.onnx"), np.random.default_rng(0), 0
    for _ in range(1000 if IS_NIGHTLY else 60):
        damaged = copy.deepcopy(model)
        node, other = (damaged.graph.node[k] for k in rng.integers(len(model.graph.node), size=2))
        if node.input and other.input:
            node.input[rng.integers(len(node.input))] = str(rng.choice(other.input))
        onnx.save(damaged, tmp_path / "m.onnx")
        try:
            read_trained(tmp_path / "m.onnx")
        except InputError:
            refused += 1
    assert refused > 10


def test_the_stored_sample_opens_whole():
    stored, fresh = files.load(SAMPLE), read_trained(BREVITAS / "mobile.onnx").network
    assert files.to_bytes(stored) == SAMPLE.read_bytes()
    x = datasets.to_int8(normal(20, 3, 6, 6), stored.input)
    np.testing.assert_array_equal(inference.run(stored, x), inference.run(fresh, x))
    with pytest.raises(InputError, match="integers -128 to 127"):
        inference.run(stored, x.astype(int) + 200)


def test_a_network_whose_integers_cannot_work_is_refused():
    network = files.load(SAMPLE)
    first, last = network.layers[0], network.layers[-1]
    found, scores = first.thresholds, last.scores
    for layer, change, words in [
        (first, {"thresholds": replace(found, values=found.values[:, ::-1])}, "rising order"),
        (first, {"thresholds": replace(found, levels=Levels(0, 300))}, "1 to 8 bits"),
        (first, {"thresholds": replace(found, falling=found.falling[:2])}, "one direction"),
        (first, {"scores": scores}, "either thresholds or scores"),
        (first, {"factors": (1, 2)}, "2 factors, and needs 3"),
        (first, {"bias": np.zeros(4, np.int32)}, "has no bias"),
        (last, {"scores": replace(scores, fraction_bits=0), "factors": (999,)}, "scores must be"),
    ]:
        layers = tuple(replace(x, **change) if x is layer else x for x in network.layers)
        with pytest.raises(InputError, match=words):
            checks.check(replace(network, layers=layers))


def test_a_sum_moves_one_level_for_each_threshold_that_it_reaches():
    found = Thresholds(Levels(-1, 1), np.array([[0, 3], [2, 2]]), np.array([0, 1]))
    sums = np.broadcast_to(np.arange(-1, 4), (2, 1, 5))
    assert _low_bit.threshold(sums, found)[:, 0].tolist() == [[-1, 0, 0, 0, 1], [1, 1, 1, -1, -1]]

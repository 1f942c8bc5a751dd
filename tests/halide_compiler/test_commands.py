"""`bittrue halide`, `bittrue run halide`, and the other commands on what they make."""

import json
import os
import re
import shutil
import threading

import numpy as np
import pytest
from support import ROOT, cli, needs_xls, nightly

from bittrue.golden import fast
from bittrue.vectors import images

pytestmark = needs_xls
EXAMPLES = ROOT / "examples" / "halide"
BLUR = EXAMPLES / "blur.py"


@pytest.fixture(scope="module")
def blur(tmp_path_factory):
    folder = tmp_path_factory.mktemp("halide") / "blur"
    assert "PASS" in cli("halide", BLUR, "--out", folder, cwd=folder.parent)
    return folder


def test_the_folder_has_its_sources_and_vectors_and_keeps_the_users_edits(blur, tmp_path):
    assert "fn across_at(image_m1_p0: u8, " in (blur / "hls" / "blur.x").read_text()
    assert "PASS" in cli("replay", blur / "board", "--bench", blur, cwd=tmp_path)
    assert "PASS" in cli("fuzz", blur, "--examples", 30, cwd=tmp_path)
    top = shutil.copytree(blur, copy := tmp_path / "copy") / "syn" / "verilog" / "blur_top.sv"
    top.write_text(top.read_text().replace(".EXTRA_ROWS(2)", ".EXTRA_ROWS(1)"))
    assert "blur_top.sv" in cli("halide", BLUR, "--out", copy, cwd=tmp_path, status=2)
    assert "FAIL" in cli("sim", copy, "--case", "smallest/ideal", cwd=tmp_path, status=1)


def test_the_papers_fast_equals_the_sad8_model(tmp_path, camera):
    np.save(tmp_path / "frame.npy", frame := np.tile(camera, (3, 4))[:1080, :1920])
    how = "--input", "image=frame.npy", "--param", "threshold=25", "--out", "o.npy"
    cli("run", "halide", EXAMPLES / "fast.py", *how, "--json", "r.json", cwd=tmp_path)
    assert (np.load(tmp_path / "o.npy") == fast.scores(frame, 25, "sad8")).all()
    report = json.loads((tmp_path / "r.json").read_text())
    assert frame.size / report["cycles"] > 7.9
    assert abs(report["predicted_cycles"] - report["cycles"]) < 20


def test_a_picture_goes_through_even_from_a_pipe(blur, tmp_path, camera_path, camera):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[camera_path.read_bytes()], daemon=True).start()
    cli("run", "halide", BLUR, "--input", "image=pipe", "--out", "o.png", cwd=tmp_path)
    blurred = images.read(tmp_path / "o.png", 1, 512)
    assert blurred[101, 201].tolist() == [(camera[100:103, 200:203].sum() + 4) // 9] * 3


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ((), "the pipeline reads `image`. Give --input image=FILE"),
        (("--input", "picture=a.npy"), "no input `picture`; it has image"),
        (("--input", "a.npy"), "write NAME=VALUE"),
        (("--input", "image=a.npy"), "makes a frame of 2×2, and this hardware takes 4×4 to"),
        (("--input", "image=b.npy"), "not of `image`'s type, uint8"),
        (("--input", "image=cut.npy"), "cut.npy: the file is truncated or damaged"),
        (("--input", "image=header.npy"), "header.npy: the file is truncated or damaged"),
        (("--param", "threshold=256"), "`threshold` is an integer from 0 to 255, not '256'"),
        (("--out", "o.txt"), "must end in .npy or .npz or .png"),
        (("--lanes", "3"), "1, 2, 4, 8 or 16 lanes, not 3"),
    ],
)
def test_bad_arguments_are_refused_before_any_build(tmp_path, words, said):
    np.save(tmp_path / "a.npy", np.zeros((2, 2), int))
    np.save(tmp_path / "b.npy", np.full((9, 9), 300))
    whole = (tmp_path / "a.npy").read_bytes()
    (tmp_path / "cut.npy").write_bytes(whole[:-1])
    (tmp_path / "header.npy").write_bytes(whole.replace(b"}", b"("))
    assert said in cli("run", "halide", EXAMPLES / "fast.py", *words, cwd=tmp_path, status=2)


@nightly
def test_mutation_profile_and_synthesis(blur, tmp_path):
    cli("mutate", blur, "--mutants", 40, "--min-score", 60, "--no-proofs", cwd=tmp_path)
    assert "m_axi_gmem0" in cli("profile", blur, cwd=tmp_path)
    cli("halide", EXAMPLES / "fast.py", "--out", "fast", cwd=tmp_path)
    luts = re.search(r"^ +([\d,]+) ", cli("synth", "./fast", cwd=tmp_path), re.M)[1]
    assert int(luts.replace(",", "")) <= 14_000

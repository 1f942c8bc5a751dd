"""`bittrue run fast`."""

import io
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from numpy.typing import NDArray

from bittrue._cache import digest
from bittrue._files import write_atomically
from bittrue.cli import common, shared
from bittrue.cli.outputs import Views, command
from bittrue.cli.progress import progress
from bittrue.errors import InputError
from bittrue.testbenches.kernels.fast import bench as fast_bench
from bittrue.testbenches.kernels.fast import corners
from bittrue.testbenches.run.regression import DEFAULT_OUT, bench_report
from bittrue.testbenches.run.report import Report
from bittrue.testbenches.run.runner import Runner, file_stem
from bittrue.vectors import images
from bittrue.vectors.case import Call
from bittrue.vectors.container import npy_bytes
from bittrue.vectors.timing import IDEAL

_log = logging.getLogger(__name__)


def _npy(image: NDArray[np.uint8], scores: NDArray[np.uint16]) -> bytes:
    return npy_bytes(scores)


def _csv(image: NDArray[np.uint8], scores: NDArray[np.uint16]) -> bytes:
    y, x = np.nonzero(scores)
    content = io.BytesIO()
    np.savetxt(
        content, np.stack([x, y, scores[y, x]], 1), "%d", ",", header="x,y,score", comments=""
    )
    return content.getvalue()


def _png(image: NDArray[np.uint8], scores: NDArray[np.uint16]) -> bytes:
    return images.encode_png(corners.draw(image, {corners.GREEN: scores != 0}))


_WRITERS: dict[str, Callable[..., bytes]] = {".npy": _npy, ".csv": _csv, ".png": _png}


@shared.options(shared.SEED, shared.CONDITIONS, shared.BACKEND, shared.REPORTS, shared.BASELINE)
def fast(
    views: Views,
    image: Annotated[
        Path, typer.Argument(metavar="IMAGE", help="PNG, JPEG, PGM, BMP, TIFF or .npy.")
    ],
    threshold: Annotated[int, typer.Option(min=0, max=255, help="FAST's threshold.")] = 20,
    profile: Annotated[str, typer.Option(metavar="NAME", help="opencv, sad or sad8.")] = "opencv",
    nms: Annotated[bool, typer.Option(help="Non-maximum suppression.")] = True,
    lanes: Annotated[int, typer.Option(help="Pixels a clock: 1, 4, 8 or 16.")] = 8,
    bus_bits: Annotated[int, typer.Option(help="Width of the read bus: 32, 64 or 128.")] = 64,
    outstanding: Annotated[
        int, typer.Option(min=1, max=fast_bench.MAX_OUTSTANDING, help="Read bursts in flight.")
    ] = fast_bench.MAX_OUTSTANDING,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The device's output: .npy map, .csv corners or .png overlay."
        ),
    ] = None,
    waves: common.WavesFile = None,
) -> None:
    """Find an image's corners on the FAST RTL, and check them against the golden model."""
    bus_timing, seed = views.conditions.timing() or IDEAL, views.settings().seed
    if out and out.suffix.lower() not in _WRITERS:
        raise InputError(f"--out {out}: the name must end in .npy, .csv or .png")
    views.check_inputs([image], out, waves)
    with progress():
        pixels = images.read_grey(image, fast_bench.MIN_SIDE, fast_bench.MAX_SIDE)
        bench = fast_bench.bench(profile, lanes, bus_bits)
        if profile == "opencv" and threshold == 0 and not nms:
            _log.warning(
                "with threshold 0 a corner can score 0, which the device's map cannot show"
            )
        inputs = digest([pixels.tobytes(), repr((pixels.shape, threshold, nms))])
        views.check_baseline([bench.name], bus_timing.name, inputs)
        call = Call(fast_bench.call(pixels, threshold, nms, outstanding))
        with Runner(bench, views.backend, traces=waves is not None, verifies=False) as runner:
            outcome = runner.run(bench.make_case(image.name, [call], bus_timing, seed), waves)
            if outcome.failure:
                stem = (out.parent if out else DEFAULT_OUT) / file_stem(image.stem, "mismatch")
                outcome = runner.investigate(outcome, stem, command())
    extra: dict[str, Any] = {"inputs": inputs}
    if outcome.verdicts:
        result = outcome.verdicts[0].result
        scores = result["dst"].astype(np.uint16)
        if out:
            write_atomically(out, _WRITERS[out.suffix.lower()](pixels, scores))
        extra["corners"] = int(np.count_nonzero(scores))
        print(
            f"{pixels.shape[1]}x{pixels.shape[0]}: {extra['corners']:,} corners in "
            f"{result.cycles:,} cycles, {pixels.size / result.cycles:.2f} pixels a clock"
        )
    views.finish(Report((bench_report(bench, [outcome.report()]),)), cases=False, **extra)

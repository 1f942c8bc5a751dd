"""`bittrue export`: gathers the files of a vector set."""

import logging
from collections.abc import Iterator, Sequence

from bittrue._cache import digest
from bittrue._templating import render
from bittrue.errors import InputError
from bittrue.testbenches.bench.definition import BenchDefinition
from bittrue.testbenches.bench.loader import is_builtin
from bittrue.testbenches.board.calls import Vectors, host_call, plan_of
from bittrue.testbenches.design.elements import Data
from bittrue.testbenches.design.export import STREAMS, Export, Interface
from bittrue.testbenches.ports.registry import Ports
from bittrue.testbenches.ports.stream import Streams
from bittrue.testbenches.ports.transfers import Plan
from bittrue.testbenches.readers.copies import files_of
from bittrue.testbenches.run.runner import file_stem
from bittrue.vectors import board, files
from bittrue.vectors.case import Case
from bittrue.vectors.manifest import HostCall, Manifest

_log = logging.getLogger(__name__)

#: Of the AXI DMAs in the block design.
DESIGN_DMA_LENGTH_BITS = 26
_DMA_STREAM_BITS = (8, 16, 32, 64, 128, 256, 512, 1024)


def vector_set(
    bench: BenchDefinition, cases: Sequence[Case], dma_length_bits: int, with_design: bool
) -> tuple[Manifest, dict[str, bytes]]:
    export, vectors = bench.design, Vectors()
    ports = Ports(export, bench.options)
    contents, calls, has_rows = {}, [], False
    for number, case in enumerate(cases, 1):
        stem = file_stem(f"{number:02}", case.name[:60])
        path = f"cases/{stem}{files.SUFFIX}"
        contents[path] = files.to_bytes(case)
        for index, call in enumerate(case.calls):
            plan = plan_of(bench, call)
            calls.append(host_call(ports, plan, vectors, f"{stem}-{index + 1}", path, index))
            has_rows |= _is_framed_by_rows(plan)
    if not any(data.size for data in _expected(cases)):
        raise InputError(f"{bench.name} gave no expected value to export, so nothing could fail")
    bundles = [port.name for port in export.having("s_axilite")]
    manifest = Manifest(
        bench=bench.name,
        top=export.top,
        rtl=cases[0].rtl,
        control=export.control,
        control_port=export.control_interface
        if export.control_bits and not export.runs_freely
        else None,
        bundles=bundles,
        streams=[port.name for port in export.having("axis")],
        calls=calls,
        identity=digest(contents.values()),
    )
    obstacles = list(dict.fromkeys(_obstacles(bench, calls, has_rows)))
    notes = [f"there are no runners, since {obstacle}" for obstacle in obstacles]
    notes += _dma_warnings(export, calls, dma_length_bits)
    notes += () if obstacles else _unawaited(export, calls)
    if bench.has_state:
        notes.append(
            "the model keeps state from power-up, so configure the FPGA anew before each run"
        )
    for note in notes:
        _log.warning("%s", note)
    contents |= vectors.files | board.c_files(manifest, vectors.files, runners=not obstacles)
    contents |= _rtl(export) if with_design else {}
    has_block_design = with_design and not _unfit_for_dma(export)
    contents |= _block_design(export) if has_block_design else {}
    facts = {
        "top": export.top,
        "calls": len(calls),
        "runners": not obstacles,
        "rtl": with_design,
        "design": has_block_design,
        # A set travels, so it records no path. A user's bench may have a built-in one's name.
        "bench": "" if with_design and is_builtin(bench.name) else " --bench BENCH_FILE",
        "bundles": bundles,
        "streams": export.having("axis"),
        "memories": [port.name for port in export.having("m_axi")],
    }
    contents["README.md"] = render(
        "testbenches.board/board_readme.md.j2", notes=notes, **facts
    ).encode()
    return manifest, contents


def _expected(cases: Sequence[Case]) -> Iterator[Data]:
    outputs = (call.expected or {} for case in cases for call in case.calls)
    return (data for values in outputs for data in values.values() if data is not None)


def _is_framed_by_rows(plan: Plan) -> bool:
    frames = [output.frame for output in plan.outputs.values() if output.frame]
    inputs = any(
        beats.user.any() or beats.last[:-1].any() for beats in plan.inputs[Streams].values()
    )
    return inputs or any(frame.framing == "video" or frame.rows > 1 for frame in frames)


def _unfit_for_dma(export: Export) -> list[Interface]:
    return [port for port in export.having("axis") if port.data.bits not in _DMA_STREAM_BITS]


def _obstacles(bench: BenchDefinition, calls: Sequence[HostCall], has_rows: bool) -> Iterator[str]:
    """Yield what a processor cannot do through registers, memory and AXI DMA."""
    export = bench.design
    for port in _unfit_for_dma(export):
        yield (
            f"{port.name} has {port.data.bits} bits, and an AXI DMA's stream has only "
            f"{', '.join(map(str, _DMA_STREAM_BITS[:-1]))} or {_DMA_STREAM_BITS[-1]}. "
            "Give TDATA one of those widths"
        )
    pins = [port.name for port in export.interfaces.values() if not port.is_axi]
    ways = (way for a in export.arguments for way in (a.way_in, a.way_out) if way)
    pins += [way.where for way in ways if way.kind in ("pin", "base_zero")]
    if pins:
        yield f"a processor cannot reach {', '.join(dict.fromkeys(pins))}"
        return
    if bench.options.warmup or bench.options.flush:
        yield "the device needs a warm-up or a flush"
    if has_rows:
        yield "framing by rows needs a video DMA"
    for host in calls:
        served = {item.port for item in host.items}
        for port in export.having(*STREAMS):
            if port.name not in served:
                yield f"the length of the stream {port.name} is not known"


def _dma_warnings(export: Export, calls: Sequence[HostCall], length_bits: int) -> Iterator[str]:
    for port in export.having("axis"):
        sizes = (item.size_bytes for call in calls for item in call.items if item.port == port.name)
        if (longest := max(sizes, default=0)) >= 1 << length_bits:
            yield (
                f"{port.name} moves {longest:,} bytes at once, but a {length_bits}-bit AXI DMA "
                f"length register holds {(1 << length_bits) - 1:,}. Widen that register to "
                f"{longest.bit_length()} bits or more"
            )
        empty = (
            i for call in calls for i in call.items if i.port == port.name and not i.size_bytes
        )
        if not port.is_source and any(empty):
            yield f"some calls expect nothing on {port.name}, which an AXI DMA cannot check"
        if not port.is_source and "TLAST" not in port.pins:
            yield f"{port.name} has no TLAST, without which an AXI DMA never finishes receiving"


def _unawaited(export: Export, calls: Sequence[HostCall]) -> Iterator[str]:
    items = (item for call in calls for item in call.items if item.kind in ("register", "buffer"))
    names = sorted({f"`{item.name}`" for item in items if item.expected})
    if export.runs_freely and names:
        yield (
            f"{export.top} never says done, so the runners read {', '.join(names)} without waiting "
            "for more than its streams. A result that comes later shows as a mismatch"
        )


def _rtl(export: Export) -> dict[str, bytes]:
    """Return the RTL and ROM files, under a plain Verilog top."""
    contents = {f"rtl/{name}": content for name, content in files_of(export).items()}
    locks = [pin.name for pin in export.pins if pin.name.endswith("LOCK") and pin.bits == 2]
    buses = [port.name for kind in ("s_axilite", "m_axi", "axis") for port in export.having(kind)]
    top = render("testbenches.board/board_top.v.j2", export=export, buses=buses, locks=locks)
    return contents | {f"rtl/{export.top}_top.v": top.encode()}


def _block_design(export: Export) -> dict[str, bytes]:
    """Return a Vivado script that puts the RTL on a board."""
    script = render(
        "testbenches.board/block_design.tcl.j2",
        export=export,
        length_bits=DESIGN_DMA_LENGTH_BITS,
        bundles=[port.name for port in export.having("s_axilite")],
        memories=[port.name for port in export.having("m_axi")],
        streams=list(export.having("axis")),
    )
    return {"vivado/block_design.tcl": script.encode()}

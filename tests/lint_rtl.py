"""`make lint`: Verilator's lint on all hand-written RTL."""

from pathlib import Path

from bittrue.testbenches.kernels.ternary import bench as ternary
from bittrue.testbenches.toolchain.tools import verilator

ROOT = Path(__file__).parent.parent
KERNELS = ("fast", "pointwise", "conv")


def lint(top, sources, *flags):
    verilator().verilate(["--lint-only", "--top-module", top, *flags, *sources], ROOT)
    print(f"lint passed: {top}", *(flag for flag in flags if flag.startswith("-G")))


shell = [*ROOT.glob("rtl/*.vlt"), *ROOT.glob("rtl/*.sv")]
for profile, score_bits, read_bits in (("opencv", 8, 64), ("sad", 12, 128), ("sad8", 8, 32)):
    core = ROOT / f"rtl/exported/fast_core_{profile}_x8.v"
    settings = (f"-GSCORE_BITS={score_bits}", f"-GREAD_BITS={read_bits}")
    lint("fast", [*shell, core], "-Wall", "-Irtl", *settings)

for top in ("pointwise", "conv"):
    lint(top, [*shell, *ROOT.glob(f"rtl/exported/{top}_*")], "-Wall", "-Irtl")

# The ternary tops come from a hand-written template.
for name, design in ternary.designs().items():
    folder = ternary.export(design) / "syn" / "verilog"
    print(name, end=": ")
    lint("ternary", [*ROOT.glob("rtl/*.vlt"), *sorted(folder.glob("*.*v"))], "-Wall", "-Irtl")

# These parts of the shell serve only the tops that `bittrue halide` writes.
for top in ("bt_scan", "bt_row_reader", "bt_row_writer"):
    lint(top, [path for path in shell if not path.name.startswith(KERNELS)], "-Wall", "-Irtl")

# The example and the test devices imitate vendor exports, unused ports and all.
lint("gain", sorted(ROOT.glob("examples/gain/solution1/syn/verilog/*.v")))
lint("headroom", [ROOT / "examples/forkjoin/rtl/headroom.v"])
for top in ("gather", "classifier", "network"):
    lint(top, [*ROOT.glob("benchmarks/shapes/*.sv"), *ROOT.glob("examples/gain/**/*s_axi.v")])
for folder in sorted(ROOT.glob("tests/devices/*")):
    lint(folder.name, sorted(folder.glob("*.*v")))

"""Host schedules side by side, and beside the papers' figures."""

from collections.abc import Mapping
from typing import Any

from rich.console import Console

from bittrue.networks.engine.planner import Plan
from bittrue.reports.terminal import table

#: Table 6.1.1 of the paper on EfficientNet-B0: values needed, and written by its first design.
PAPER_TABLE = {
    "inputs": (2_896_028, 3_335_008),
    "biases": (9_340, 9_340),
    "weights": (3_773_312, 7_536_128),
}
_KINDS = ("inputs", "biases", "weights", "batch norm")

Figures = Mapping[str, Mapping[str, Any]]


def show_pointwise(console: Console, schedules: Figures) -> None:
    """`schedules` holds `network_view.figures` and `cycles` for each."""
    rows = table("Counted while each schedule ran on the RTL", "", *schedules)
    counts = [schedule["host"]["values"] for schedule in schedules.values()]
    for kind in _KINDS:
        rows.add_row(f"values written: {kind}", *(f"{count.get(kind, 0):,}" for count in counts))
    rows.add_row("values read", *(f"{count['outputs']:,}" for count in counts))
    for key, title in (
        ("bus_bytes", "bytes on the buses"),
        ("calls", "calls"),
        ("cycles", "cycles"),
    ):
        rows.add_row(title, *(f"{schedule[key]:,}" for schedule in schedules.values()))
    console.print(rows, soft_wrap=False)


def show_paper_table(console: Console, schedules: Figures, padded_inputs: int) -> None:
    """`padded_inputs` is the number of values in the 1×1 maps."""
    needed, first = (schedules[name]["host"]["values"] for name in ("ours", "first"))
    columns = ("paper: needed", "here", "paper: first", "here", "difference")
    rows = table("Table 6.1.1 of the paper: values written to shared memory", "", *columns)
    lines = {
        kind: (paper[0], needed[kind], paper[1], first[kind]) for kind, paper in PAPER_TABLE.items()
    }
    totals = tuple(map(sum, zip(*lines.values(), strict=True)))
    for kind, cells in (*lines.items(), ("total", totals)):
        rows.add_row(kind, *(f"{cell:,}" for cell in cells), f"{cells[3] - cells[2]:,}")
    console.print(rows, soft_wrap=False)
    theirs, ours = ((lines["inputs"][k + 2] - lines["inputs"][k]) / padded_inputs for k in (0, 1))
    console.print(
        f"The 1×1 maps hold {padded_inputs:,} values. Padding one to 7×7 takes {ours:g} more; "
        f"the paper's figure fits {theirs:g}.\n"
        "The paper applies batch norm on the host. Here it is folded in, and counted apart."
    )


def policy_figures(plan: Plan) -> dict[str, int]:
    """Return what one inference costs the host under a plan."""
    return {
        "written_bytes": plan.written_bytes,
        "read_bytes": plan.read_bytes,
        "reused_layers": len(plan.reused),
        "buffer_bytes": plan.size_bytes,
    }


def show_policies(console: Console, policies: Figures, is_papers_network: bool) -> None:
    titles = {
        "written_bytes": "bytes that the host writes",
        "read_bytes": "bytes that the host reads",
        "reused_layers": "layers that are reused in place",
        "buffer_bytes": "peak size of the buffer",
    }
    rows = table("Tensors in shared memory, as planned", "", *policies)
    for key, title in titles.items():
        rows.add_row(title, *(f"{policy[key]:,}" for policy in policies.values()))
    console.print(rows, soft_wrap=False)
    console.print("Each policy also writes the weights and the commands once.")
    if is_papers_network:
        console.print(
            "In the paper 1 layer qualified for reuse. Which layers it splits depends on a "
            "channel capacity that it does not give."
        )

"""`bittrue cache` and `bittrue cache clear`."""

from typing import Annotated

import typer

from bittrue import _cache_upkeep
from bittrue._cache import cache_root

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def show(context: typer.Context) -> None:
    """Show where the cache is and what it holds, or clear it."""
    if context.invoked_subcommand:
        return
    kinds = _cache_upkeep.usage()
    print(f"{cache_root()} holds {_size(sum(each.size_bytes for each in kinds))}")
    for each in kinds:
        print(f"  {each.kind:<11}{_size(each.size_bytes):>11}  {each.meaning}".rstrip())
    limit = _cache_upkeep.limit_bytes() / 1e9
    print(f"It is pruned to {limit:g} GB, besides the tools. BITTRUE_CACHE_GB sets that.")


@app.command()
def clear(
    tools: Annotated[bool, typer.Option("--tools", help="Delete the installed tools too.")] = False,
) -> None:
    """Delete what bittrue built. Other files in the folder stay."""
    print(f"Freed {_size(_cache_upkeep.clear(tools))} in {cache_root()}")


def _size(size_bytes: int) -> str:
    return f"{size_bytes / 1e6:,.1f} MB"

"""The cache prunes itself when the last run that uses it ends."""

import fcntl
import os
import subprocess
import sys
from pathlib import Path

SCRIPT = """
import sys
import bittrue.testbenches.client.launch
from bittrue._cache import cached
for name in sys.argv[1:]:
    kind = "tools" if name == "tool" else "builds"
    cached(kind, [name], lambda folder: (folder / name).write_bytes(bytes(1_000_000)))
"""


def use(*names, limit="0.0025"):
    """Return the entries that are left, and what the run printed."""
    env = os.environ | {"BITTRUE_CACHE": "cache", "BITTRUE_CACHE_GB": limit}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *names], env=env, capture_output=True, text=True, check=True
    )
    return sorted(path.name for path in Path("cache").glob("*/*/[!.]*")), done.stderr


def test_the_least_recently_used_go_but_not_tools_a_users_files_or_while_it_is_in_use():
    assert use("tool", "a", "b") == (["a", "b", "tool"], "")
    Path("cache/builds/mine").mkdir()
    Path("cache/builds/mine/notes").write_bytes(bytes(5_000_000))
    assert use("a", "c") == (["a", "c", "notes", "tool"], "")
    with Path("cache/.bittrue-in-use").open() as held:
        fcntl.flock(held, fcntl.LOCK_SH)
        assert use("d")[0] == ["a", "c", "d", "notes", "tool"]
    left, printed = use("d", limit="lots")
    assert len(left) == 5 and "BITTRUE_CACHE_GB must be a number" in printed
    assert use("d")[0] == ["c", "d", "notes", "tool"]

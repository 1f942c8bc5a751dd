"""The committed RTL is what XLS gives for today's DSLX, and nothing else."""

import pytest
from support import ROOT, needs_xls

from bittrue.testbenches.bench.loader import builtin_cores
from bittrue.testbenches.toolchain import xls

EXPORTED = ROOT / "rtl" / "exported"
CORES = {core.file_name: core for core in builtin_cores()}


def test_every_built_in_core_is_committed_so_that_xls_is_not_needed():
    assert {path.name for path in EXPORTED.iterdir()} == set(CORES)


@needs_xls
@pytest.mark.parametrize("name", CORES)
def test_the_committed_rtl_is_fresh(name):
    assert (EXPORTED / name).read_text() == xls.generate(CORES[name])

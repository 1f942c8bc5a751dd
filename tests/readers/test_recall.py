"""An export that was read before is recalled, unless something that decides it has changed."""

import logging
import os
import shutil

import pytest
from support import DEVICES, GAIN, edited

from bittrue.testbenches.design.options import Options
from bittrue.testbenches.readers import describe
from bittrue.testbenches.readers.reader import read_export
from bittrue.testbenches.sim.messages import to_bytes


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BITTRUE_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize("path", [GAIN, *sorted(DEVICES.iterdir())], ids=lambda path: path.name)
def test_a_recalled_export_is_the_one_that_was_read(path, monkeypatch):
    read = read_export(path, Options())
    monkeypatch.setattr(describe, "describe", pytest.fail)
    assert to_bytes(read_export(path, Options())) == to_bytes(read)


def test_a_copy_keeps_its_own_place_and_an_edit_is_seen(tmp_path):
    first, copy = read_export(GAIN, Options()), edited(tmp_path, GAIN)
    moved = read_export(copy, Options())
    assert (moved.home, moved.rtl_hash) == (str(copy), first.rtl_hash)
    assert moved.origin.startswith(str(copy))
    (report,) = copy.glob("*_data.json")
    state = report.stat()
    report.write_text(report.read_text().replace("AP_RND", "AP_TRN"))
    os.utime(report, ns=(state.st_atime_ns, state.st_mtime_ns))
    assert "AP_TRN" in read_export(copy, Options()).argument("factor").c_type


def test_a_lost_private_copy_is_made_again():
    shutil.rmtree(read_export(GAIN, Options()).folder)
    assert os.listdir(read_export(GAIN, Options()).folder)  # noqa: PTH208


def test_a_damaged_report_is_named_every_time(tmp_path, caplog):
    copy = edited(tmp_path, GAIN)
    next(copy.glob("*_data.json")).write_text("{")
    for _ in range(2):
        caplog.clear()
        with caplog.at_level(logging.WARNING):
            read_export(copy, Options())
        assert "is damaged" in caplog.text

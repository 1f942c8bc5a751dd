"""Plays bittrue's vectors on a PYNQ board. It needs only NumPy and pynq.

    sudo -E python3 run_pynq.py design.bit

Exit status: 0 passed, 1 the device is wrong, 2 the set-up is. It has not been run on a board.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import sys
import time
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any

try:
    import numpy as np
    import pynq
except ImportError as missing:
    print(f"error: {missing}. Run this on the board, with: sudo -E python3", file=sys.stderr)
    sys.exit(2)

if TYPE_CHECKING:
    from collections.abc import Callable

HERE = Path(__file__).resolve().parent
START, DONE, CONTINUE = 1, 2, 16
GUARD, GUARD_BYTES = 0xA5, 128
INSIDE = slice(GUARD_BYTES, -GUARD_BYTES)


class SetupError(Exception):
    pass


class StuckError(Exception):
    pass


class Board:
    def __init__(self, manifest: dict[str, Any], options: argparse.Namespace) -> None:
        self.manifest, self.options = manifest, options
        self.overlay = pynq.Overlay(options.bitstream)
        self.stated = dict(pair.partition("=")[::2] for pair in options.map)
        self.bundles = {}
        for bundle in manifest["bundles"]:
            found = self.overlay.ip_dict[self.find(bundle, manifest["top"])]
            self.bundles[bundle] = pynq.MMIO(found["phys_addr"], found["addr_range"])
        self.dmas = {}
        for stream in manifest["streams"]:
            dma = self.overlay
            for part in self.find(stream, "axi_dma").split("/"):
                dma = getattr(dma, part)
            self.dmas[stream] = dma

    def find(self, port: str, kind: str) -> str:
        """Return the overlay's name for the registers of a bundle, or for a stream's DMA."""
        known = self.overlay.ip_dict
        names = [name for name, ip in known.items() if f":{kind}" in ip["type"]]
        names = [name for name in names if name.endswith((f"/{port}", f"dma_{port}"))] or names
        names = [self.stated[port]] if port in self.stated else names
        if len(names) != 1 or names[0] not in known:
            raise SetupError(f"name the IP of {port} with --map {port}=NAME: {', '.join(known)}")
        return names[0]

    def vector(self, name: str) -> Any:
        content = (HERE / name).read_bytes()
        if hashlib.sha256(content).hexdigest() != self.manifest["files"][name]:
            raise SetupError(f"{name} is damaged: its checksum does not match")
        return np.frombuffer(content, np.uint8)

    def channel(self, item: dict[str, Any]) -> Any:
        dma = self.dmas[item["port"]]
        return dma.sendchannel if item["kind"] == "send" else dma.recvchannel

    def load(self, item: dict[str, Any], guard: int) -> Any:
        data = pynq.allocate((item["size_bytes"] + 2 * GUARD_BYTES,), np.uint8)
        data[:] = guard
        if item["input"]:
            data[INSIDE] = self.vector(item["input"])
        elif item["expected"]:
            data[INSIDE] = ~self.vector(item["expected"])
        data.flush()
        if data.physical_address >> 32 and item["address_words"] == 1:
            raise SetupError(f"{item['name']} lies above 4 GB, which its pointer cannot reach")
        for word in range(item["address_words"]):
            value = (data.physical_address + GUARD_BYTES) >> 32 * word & 0xFFFFFFFF
            self.bundles[item["port"]].write(item["offset"] + 4 * word, value)
        return data

    def await_true(self, what: str, condition: Callable[[], Any]) -> None:
        deadline = time.monotonic() + self.options.timeout
        while not condition():
            if time.monotonic() > deadline:
                raise StuckError(f"TIMEOUT waiting for {what}")

    def execute(self, streams: list[tuple[dict[str, Any], Any]]) -> None:
        control = self.bundles.get(self.manifest["control_port"])
        # The receivers come first, so that no result finds its DMA unready.
        for item, data in sorted(streams, key=lambda pair: pair[0]["kind"]):
            self.channel(item).transfer(data, GUARD_BYTES, item["size_bytes"])
        if control:
            control.read(0)  # Clears a done that an earlier program left.
            control.write(0, START)
        for item, _ in streams:
            channel = self.channel(item)
            # PYNQ's own wait has no timeout.
            self.await_true(item["port"], lambda dma=channel: dma.idle or dma.error)  # type: ignore[misc]
            try:
                channel.wait()
            except RuntimeError as error:
                raise StuckError(f"{item['port']}: {error}") from None
        if control:
            self.await_true(self.manifest["control_port"], lambda: control.read(0) & DONE)
            if self.manifest["control"] == "ap_ctrl_chain":
                control.write(0, CONTINUE)

    def fetch(self, item: dict[str, Any], data: Any) -> Any:
        size = item["size_bytes"]
        if item["kind"] == "register":
            if (
                item["valid_offset"]
                and not self.bundles[item["port"]].read(item["valid_offset"]) & 1
            ):
                return self.vector(item["input"]) if item["input"] else np.zeros(0, np.uint8)
            offsets = range(item["offset"], item["offset"] + size, 4)
            words = [self.bundles[item["port"]].read(offset) for offset in offsets]
            return np.array(words, "<u4").view(np.uint8)[:size]
        data.invalidate()
        if item["kind"] == "receive" and size:
            size = min(size, self.channel(item).transferred)
        return np.array(data[INSIDE][:size])

    def difference(self, item: dict[str, Any], got: Any) -> str | None:
        if got.size != item["size_bytes"]:
            return f"{item['name']}: {got.size} bytes were written, not {item['size_bytes']}"
        if not item["expected"]:
            return None
        expected, element_bytes = self.vector(item["expected"]), item["element_bytes"]
        mask = np.resize(np.frombuffer(bytes.fromhex(item["mask"]), np.uint8), got.size)
        wrong = np.flatnonzero((got ^ expected) & mask)
        if not wrong.size:
            return None
        first = int(wrong[0])
        return (
            f"{item['name']}, first at element {first // element_bytes} (byte {first}): "
            f"expected {expected[first]:#04x}, got {got[first]:#04x}"
        )

    def call(self, call: dict[str, Any]) -> tuple[bool, float]:
        """Make one call. Returns whether it was right, and the seconds that the device took."""
        # Each item's guard differs, so that a copy of one guard zone into another shows.
        guards = [(GUARD + 37 * index) % 256 for index in range(len(call["items"]))]
        items = [
            (item, None if item["kind"] == "register" else self.load(item, guards[index]))
            for index, item in enumerate(call["items"])
        ]
        for bundle, offset, value in call["writes"]:
            self.bundles[bundle].write(offset, value)
        began = time.monotonic()
        self.execute(
            [(i, d) for i, d in items if i["kind"] in ("send", "receive") and i["size_bytes"]]
        )
        seconds, right, overran = time.monotonic() - began, True, ""
        for index, (item, data) in enumerate(items):
            if item["output"]:
                got = self.fetch(item, data)
                (self.options.out / item["output"]).write_bytes(got.tobytes())
                difference = self.difference(item, got)
                if (
                    data is not None
                    and (np.delete(np.asarray(data), INSIDE) != guards[index]).any()
                ):
                    overran = item["name"]
                    difference = f"{overran}: bytes outside it were written"
                if difference:
                    print(f"{call['name']}: MISMATCH in {difference}")
                    right = False
        receipt = f"{self.manifest['identity']} {overran}"
        (self.options.out / f"{call['name']}.done").write_bytes(receipt.encode())
        return right, seconds


def play(options: argparse.Namespace) -> bool:
    manifest = json.loads((HERE / "manifest.json").read_bytes())
    calls = manifest["calls"]
    options.out.mkdir(parents=True, exist_ok=True)
    # An earlier run's receipt must not stand for a call that is never made.
    for call in calls:
        (options.out / f"{call['name']}.done").write_bytes(b"")
    board = Board(manifest, options)
    passed, size_bytes, seconds = 0, 0, 0.0
    for call in calls:
        try:
            right, elapsed = board.call(call)
        except StuckError as error:
            print(f"{call['name']}: {error}")
            break  # Later calls would mean nothing.
        passed, seconds = passed + right, seconds + elapsed
        size_bytes += sum(
            item["size_bytes"] for item in call["items"] if item["kind"] != "register"
        )
    rate = size_bytes / 1e3 / (seconds or 1)
    print(
        f"{'PASS' if passed == len(calls) else 'FAIL'}: {passed} of {len(calls)} calls passed; "
        f"{size_bytes} bytes in {seconds * 1e6:.0f} us, {rate:.0f} kB/s"
    )
    return passed == len(calls)


def main() -> int:
    parser = argparse.ArgumentParser(description="Plays bittrue's vectors on a PYNQ board.")
    parser.add_argument("bitstream", help="the .bit file, with its .hwh beside it")
    parser.add_argument(
        "--out", type=Path, default=HERE / "outputs", help="where outputs are saved"
    )
    parser.add_argument("--timeout", type=float, default=5.0, help="seconds to wait for a call")
    parser.add_argument("--map", action="append", default=[], metavar="PORT=IP", help="a port's IP")
    try:
        return 0 if play(parser.parse_args()) else 1
    except (SetupError, OSError, ValueError, RuntimeError) as error:
        print(f"error: {error}", file=sys.stderr)
    except Exception:  # Python's own status would be 1, which says that the device is wrong.
        traceback.print_exc()
    return 2


if __name__ == "__main__":
    sys.exit(main())

"""Groups a top's pins into clocks, resets and interfaces, by the names that HLS tools give them."""

import re
from collections.abc import Sequence

from bittrue.errors import InputError
from bittrue.testbenches.design.export import Pin
from bittrue.testbenches.ports.free_pins import FreePins
from bittrue.testbenches.ports.registry import port_kinds


class GroupedPins(FreePins):
    """Takes the clocks and resets, and then lets each port kind claim its pins."""

    def __init__(self, pins: Sequence[Pin], clocks: Sequence[str], reset: str | None) -> None:
        super().__init__(pins)
        # `s_axilite clock=NAME` adds the pins NAME and ap_rst_n_NAME.
        named = [name for name in self._inputs() if f"ap_rst_n_{name}" in self._inputs()]
        self.clocks = self._claim_inputs(clocks, r"ap_clk(_\w+)?|a?clk(_i)?|clock|\w+_aclk")
        self.clocks += self._claim_inputs([name for name in named if name in self.free], "")
        resets = self._claim_inputs(
            [reset.removeprefix("!")] if reset else [],
            r"ap_rst(_\w+)?|a?(rst|reset)_?n?(_?i)?|\w+_aresetn",
        )
        resets += self._claim_inputs(
            [n for name in named if (n := f"ap_rst_n_{name}") in self.free], ""
        )
        self.resets = {
            name: f"!{name}" != reset and not re.search(r"(rst|reset)_?n|_n$", name, re.I)
            for name in resets
        }
        self.tied_high += self._claim_inputs([], "ap_ce")
        for kind in port_kinds():
            kind.claim(self)

    def _inputs(self) -> list[str]:
        return [name for name, pin in self.free.items() if pin.is_input and pin.bits == 1]

    def _claim_inputs(self, stated: Sequence[str], pattern: str) -> tuple[str, ...]:
        inputs = self._inputs()
        if unknown := [name for name in stated if name not in inputs]:
            raise InputError(f"the top has no one-bit input `{unknown[0]}`")
        names = list(dict.fromkeys(stated)) or [n for n in inputs if re.fullmatch(pattern, n, re.I)]
        if not stated and any(name.startswith("ap_") for name in names):
            # Beside the tool's own names, a plain `reset` or `clk` is the user's argument.
            names = [name for name in names if name.lower().startswith(("ap_", "s_axi", "m_axi"))]
        return tuple(self.free.pop(name).name for name in names)

"""Recognises the m_axi adapters of old releases that break AXI, and that a user cannot fix."""

import re
from collections.abc import Sequence

from bittrue.testbenches.design.export import HANGS_ON_EARLY_DATA, WAITS_FOR_AWREADY

_INSTANCE = re.compile(r"^(\w+_m_axi) #\(([^;#]*?)\)\s*\w+_m_axi_U\s*\(([^;#]*)\);", re.M)
_HOLDS_DATA_BACK = re.compile(r"valid\s*&\s*\(throttl_cnt\s*>\s*0\)", re.I)


def adapter_deviations(sources: Sequence[str]) -> dict[str, str]:
    """Return how each m_axi port's adapter deviates, going by the logic of its write throttle."""
    texts = [text for text in sources if "_m_axi" in text]
    if not any("throttl_cnt" in text for text in texts):
        return {}
    deviations = {}
    for module, parameters, wires in (found for text in texts for found in _INSTANCE.findall(text)):
        port = re.search(r"\.AWVALID\(\s*(\w+)_AWVALID\s*\)", wires)
        pattern = re.compile(rf"^module {module}_throttle?\b.*?^endmodule", re.M | re.S)
        throttle = next((found[0] for text in texts if (found := pattern.search(text))), "")
        is_conservative = re.search(r"\.CONSERVATIVE\(\s*1\s*\)", parameters)
        if not port or is_conservative or "throttl_cnt" not in throttle:
            continue
        waits = _HOLDS_DATA_BACK.search(throttle)
        deviations[port[1]] = WAITS_FOR_AWREADY if waits else HANGS_ON_EARLY_DATA
    return deviations

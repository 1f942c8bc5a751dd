"""The first Python to run in bittrue's own simulator process, even before cocotb is imported."""

import gc
import sys
from types import ModuleType, SimpleNamespace
from typing import Any

#: The child finds its end of the socket in this.
SOCKET_VARIABLE = "BITTRUE_SOCKET"


def prepare() -> None:
    gc.disable()  # Imports make no garbage. environment.py turns it on again.
    if "pytest" not in sys.modules:
        _stand_in_for_pytest()


def _stand_in_for_pytest() -> None:
    """cocotb would spend a third of the start on importing pytest, for these few names.

    No user's test runs here, so nothing raises its outcomes, and no assertion is rewritten.
    """
    outcomes = {
        name: SimpleNamespace(Exception=type(name, (BaseException,), {}))
        for name in ("raises", "skip", "xfail")
    }
    contents: dict[str, dict[str, Any]] = {
        "pytest": outcomes,
        "_pytest.assertion": {"install_importhook": None},
        "_pytest.config": {"Config": None},
    }
    for name, content in contents.items():
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update(content)

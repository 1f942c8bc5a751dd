"""The errors that bittrue raises on purpose. Each has its own exit status on the command line."""

from typing import Literal

FaultKind = Literal["protocol", "hang", "out_of_bounds", "crash"]


class InputError(ValueError):
    """A file, argument or option cannot be used. The message names it and the cause."""


class ToolError(RuntimeError):
    """A tool that bittrue needs is missing or failed. This says nothing about the device."""


class DeviceError(Exception):
    """The device broke a bus rule, hung, left its buffers or stopped the simulator."""

    def __init__(self, kind: FaultKind, message: str) -> None:
        super().__init__(kind, message)
        self.kind: FaultKind = kind

    def __str__(self) -> str:
        return str(self.args[1])

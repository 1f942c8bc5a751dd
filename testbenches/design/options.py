"""What a user can state about a device, beyond what its export tells."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bittrue.errors import InputError
from bittrue.testbenches.design.export import Estimate

FRAMINGS = ("packet", "rows", "video", "none")
MAX_RAM_LATENCY = 64
_LONG_SILENCE_CYCLES = 2_000_000


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keyword options of `simulate`, `Bench` and `Driver`. See docs/options.md."""

    top: str | None = None
    #: Several are driven as one.
    clock: str | Sequence[str] | None = None
    #: A leading `!` marks a reset that is active low. Names that end in `n` need none.
    reset: str | None = None
    #: C types by argument, such as `{"gain": "ap_fixed<16,6>"}`.
    types: Mapping[str, str] = field(default_factory=dict)
    #: AXI-Lite registers by argument: an offset, `(offset, bits)` or `(offset, bits, "out")`.
    registers: Mapping[str, Any] = field(default_factory=dict)
    #: The m_axi port by pointer argument. One that has no address register starts at address 0.
    ports: Mapping[str, str] = field(default_factory=dict)
    #: Where TLAST and TUSER go, by stream argument.
    framing: Mapping[str, str] = field(default_factory=dict)
    #: Fixed buffer addresses, by pointer argument.
    addresses: Mapping[str, int] = field(default_factory=dict)
    #: Pointers that point to another argument's buffer, such as `{"dst": "src"}`.
    same_buffer: Mapping[str, str] = field(default_factory=dict)
    #: Output streams whose TKEEP and TSTRB nothing drives, so that every byte counts.
    undriven_keep: Sequence[str] = ()
    #: How often a free-running device gets its input beforehand, whenever its settings change.
    warmup: int = 0
    #: Zero beats that follow a free-running device's input, to push its results out.
    flush: int = 0
    #: `random`, or `zero` as in an FPGA that has just been configured.
    initial_state: str = "random"
    #: The memory takes no write data until it has taken that burst's address.
    address_first: bool = False
    #: A call is over when the device has been silent for this long.
    settle_cycles: int = 64
    #: A call that moves no data for this long has hung.
    watchdog_cycles: int = 100_000
    #: A call that takes longer has hung. The default grows with the arguments' size.
    max_cycles: int | None = None
    #: Between calls, read back the arguments and the control register, and try unused addresses.
    check_registers: bool = False
    #: Enable the interrupt in various ways, and check its pin and its registers.
    check_interrupt: bool = False
    #: The device is started once, and restarts itself.
    auto_restart: bool = False
    #: If off, a call starts only once the device is silent, and its inputs never change early.
    overlap: bool = True
    #: Arguments that must keep their value until ap_done, and not only until ap_ready.
    stable: Sequence[str] = ()
    #: For a device that takes one sample a clock: the cycles from a sample to its result.
    sample_latency: int | None = None
    #: The cycles from an address to its data, by argument, for an export that does not tell.
    ram_latency: Mapping[str, int] = field(default_factory=dict)
    #: Values for the top's parameters, and macros. A macro that is False is left undefined.
    parameters: Mapping[str, int | float | str] = field(default_factory=dict)
    defines: Mapping[str, int | float | str | None] = field(default_factory=dict)
    #: How many ulps a floating-point output may be from the model's, by argument.
    tolerance: Mapping[str, int] = field(default_factory=dict)
    #: A `Stream` is sent and compared as C++ holds it: with the bytes that are not kept, and with
    #: nothing expected of a `keep` or a `last` that is None.
    verbatim_streams: bool = False

    def __post_init__(self) -> None:
        counts = {
            "warmup": 0,
            "flush": 0,
            "settle_cycles": 0,
            "watchdog_cycles": 1,
            "max_cycles": 1,
            "sample_latency": 0,
        }
        for name, least in counts.items():
            value = getattr(self, name)
            if value is None and name in ("max_cycles", "sample_latency"):
                continue
            if not isinstance(value, int) or not least <= value < 2**62:
                raise InputError(f"{name} must be an integer of at least {least}, not {value!r}")
        if not all(isinstance(name, str) for name in self.clocks):
            raise InputError(f"clock must be a name or a list of names, not {self.clock!r}")
        for name in ("top", "reset"):
            if not isinstance(getattr(self, name), str | None):
                raise InputError(f"{name} must be a name, not {getattr(self, name)!r}")
        for name in ("stable", "undriven_keep"):
            names = getattr(self, name)
            if not isinstance(names, list | tuple) or not all(isinstance(n, str) for n in names):
                raise InputError(f"{name} must be a list of argument names, not {names!r}")
        switches = (
            "address_first",
            "check_registers",
            "check_interrupt",
            "auto_restart",
            "overlap",
            "verbatim_streams",
        )
        for name in switches:
            if not isinstance(getattr(self, name), bool):
                raise InputError(f"{name} must be True or False, not {getattr(self, name)!r}")
        if self.initial_state not in ("random", "zero"):
            raise InputError(f"initial_state is 'random' or 'zero', not {self.initial_state!r}")
        kinds = {"types": str, "registers": object, "ports": str, "framing": str, "addresses": int}
        kinds |= {"same_buffer": str, "ram_latency": int, "tolerance": int}
        kinds |= {"parameters": object, "defines": object}
        for name, kind in kinds.items():
            table = getattr(self, name)
            if not isinstance(table, Mapping) or not all(isinstance(key, str) for key in table):
                raise InputError(f"{name} must be a dict by argument name, not {table!r}")
            for key, value in table.items():
                if not isinstance(value, kind):
                    raise InputError(
                        f"{name}: `{key}` needs a Python {kind.__name__}, not {value!r}"
                    )
        for name, least, most in (("ram_latency", 1, MAX_RAM_LATENCY), ("tolerance", 0, 2**62)):
            for key, value in getattr(self, name).items():
                if isinstance(value, bool) or not least <= value <= most:
                    limit = f"from {least} to {most}" if least else "of at least 0"
                    raise InputError(f"{name}: `{key}` needs an integer {limit}, not {value!r}")
        for name, framing in self.framing.items():
            if framing not in FRAMINGS:
                raise InputError(
                    f"unknown framing {framing!r} for `{name}`; choose from {', '.join(FRAMINGS)}"
                )

    @property
    def clocks(self) -> Sequence[str]:
        if self.clock is None:
            return ()
        return self.clock if isinstance(self.clock, list | tuple) else [self.clock]  # type: ignore[list-item]

    def for_unknown_work(self, estimate: Estimate | None) -> "Options":
        """Return limits for calls that no user chose, which may compute silently for long."""
        least, most = (estimate and estimate.latency_cycles) or (0, _LONG_SILENCE_CYCLES)
        silence = 2 * most if least == most else max(2 * most, _LONG_SILENCE_CYCLES)
        is_stated = self.watchdog_cycles != Options.watchdog_cycles
        if is_stated or silence <= self.watchdog_cycles:
            return self
        return dataclasses.replace(self, watchdog_cycles=silence)

    @classmethod
    def of(cls, stated: Mapping[str, Any]) -> "Options":
        known = [option.name for option in dataclasses.fields(cls)]
        for name in stated:
            if name not in known:
                raise InputError(f"unknown option {name!r}; the options are {', '.join(known)}")
        return cls(**stated)

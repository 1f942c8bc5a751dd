"""The choice of simulator and bus models."""

from dataclasses import dataclass

from bittrue.errors import InputError

BUS_MODELS = ("native", "cocotbext")
SIMULATORS = ("verilator", "icarus", "sparse", "lockstep")


@dataclass(frozen=True)
class Backend:
    bus_models: str = "native"
    simulator: str = "verilator"

    def __post_init__(self) -> None:
        if self.bus_models not in BUS_MODELS:
            raise InputError(f"unknown bus models {self.bus_models!r}; choose native or cocotbext")
        if self.simulator not in SIMULATORS:
            raise InputError(
                f"unknown simulator {self.simulator!r}; choose verilator or icarus, or for the "
                "sparse engine, sparse or lockstep"
            )
        if self.is_sparse and not self.is_native:
            raise InputError(
                f"the simulator {self.simulator} works only with the native bus models"
            )

    @property
    def flags(self) -> list[str]:
        """The command-line options that select it."""
        models = ["--bus-models", self.bus_models] * (self.bus_models != BUS_MODELS[0])
        return models + ["--simulator", self.simulator] * (self.simulator != SIMULATORS[0])

    @property
    def is_native(self) -> bool:
        """Whether C++ runs every cycle. Only then can one process serve several power-ups."""
        return self.bus_models == "native" and self.simulator != "icarus"

    @property
    def is_sparse(self) -> bool:
        """`lockstep` is the sparse engine, with Verilator beside it in every cycle."""
        return self.simulator in ("sparse", "lockstep")

    def natively(self) -> "Backend":
        """Return itself or else the default, for a run that only the native path can make."""
        return self if self.is_native else Backend()

    @property
    def host(self) -> str:
        """The simulator in which cocotb runs."""
        return "verilator" if self.is_sparse else self.simulator
